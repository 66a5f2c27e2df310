"""The analysis of success."""

import numpy as np
import pytest
from support.runs import run_small_study

import stressdb
from stressdb import figures


@pytest.mark.parametrize(
    ("criterion", "references"), [("likeliest", [1, 0.944, 0.632, 0.311, 0]), (0.9, [0.992, 0.120, 0.026, 0.005, 0])]
)
def test_windows_success_matches_independent_implementation(criterion, references):
    teachers = [*(f"window-right-{size}" for size in range(2, 6)), "fixed-right-3"]
    settings = {"teachers": teachers, "learners": 4000, "outcome.criterion": criterion}
    actual, expected = stressdb.run("windows", settings, mirror=False).success().success, np.array(references)
    assert (np.abs(actual - expected) <= 3.5 * np.sqrt(2 * expected * (1 - expected) / 4000) + 5e-4).all()


def test_unsuccessful_learners_are_censored_not_dropped(store):
    run = run_small_study({"teachers": "window-right-3,window-right-5,fixed-left-3", "words": 1500, "learners": 41})
    rows = stressdb.sql("SELECT * FROM outcomes")
    assert (rows.censored == rows.words_to_criterion.isna()).all()
    words = rows.words_to_criterion.astype(float).fillna(np.inf).groupby(rows.teacher).median()
    actual = run.success().set_index("teacher")
    assert (np.isfinite(words).sum(), rows.query("teacher == 'window-right-5'").censored.min()) == (1, 0)
    assert actual.words.astype(float).fillna(np.inf).to_dict() == words.to_dict()
    for name in ("success", "accuracy"):
        assert actual[name].to_dict() == pytest.approx(rows.groupby("teacher")[name].mean().to_dict())


def test_unrepresentable_teacher_has_zero_success(peer_data, cli):
    lines = cli("run", peer_data / "faults/impossible-teacher.toml", "--no-mirror").out.splitlines()
    assert lines[4].startswith("Success")
    assert next(line for line in lines if "antepenult" in line).split()[1] == "0.0%"
    assert stressdb.load().success().nearest.tolist() == [1, 1]


def test_figure_matches_table(paper_run):
    rate_axes, cumulative_axes = figures.success(paper_run).axes
    assert rate_axes.lines[0].get_xdata().tolist() == paper_run.success().success.tolist()
    query = "SELECT 1 - avg(censored) FROM outcomes WHERE run_id = 1 AND teacher = 'window-right-4'"
    assert cumulative_axes.lines[2].get_ydata()[-1] == pytest.approx(
        stressdb.sql(query, paper_run.stored.store).iloc[0, 0]
    )
    assert "3 of 30 teachers" in cumulative_axes.get_title("left")
