"""A symmetric study predicts equal shares for reflections, whatever their groups."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse, stats
from support.runs import run_languages

import stressdb
from stressdb.tracker.analysis.interface import Caveat
from stressdb.tracker.reporting.summary import summarize_run
from stressdb.tracker.statistics import markov, resampling

GROUPS_BY_SIDE = {
    "learners": 150,
    "words": 500,
    "lengths.max": 5,
    "languages": {"window-{side}-{size}": {"size": [2, 3, 4], "group": "{side}{size}"}},
    "typology": {"counts": {"left2": 20, "left3": 2, "right2": 70, "right3": 30}, "gap": ["left4", "right4"]},
}


def run_by_side(settings=None):
    return stressdb.run("windows", GROUPS_BY_SIDE | (settings or {}), mirror=False)


def get_rejections(run):
    return [note for note in summarize_run(run.stored).notes if "reject this fit" in note]


@pytest.mark.parametrize("seed", [1, 4])
def test_reflected_groups_have_equal_predictions_and_intervals(seed):
    run = run_by_side({"seed": seed})
    left, right = run.fit()[["expected", "low", "high"]].to_numpy().reshape(2, 3, 3)
    assert left == pytest.approx(right)
    assert (left[:, 1] < left[:, 2]).all()
    assert "Mirror-image teachers are pooled: the study is symmetric." in run.summary().attrs["notes"]


def test_reflected_groups_sum_to_the_shares_of_groups_by_size():
    by_size = {"languages": {"window-{side}-{size}": {"size": [2, 3, 4]}}, "typology": {}}
    expected, actual = (
        run_by_side(settings).generations([20])[["share", "low", "high"]].to_numpy() for settings in (by_size, {})
    )
    assert actual[:3] + actual[3:] == pytest.approx(expected)


def test_tables_without_sides_and_a_surplus_twin_are_pooled():
    def make_table(*forms):
        return {"rule": "table", "forms": dict(zip(("LL", "LLL"), forms, strict=True))}

    languages = {"a": make_table("10", "100"), "b": make_table("01", "001"), "c": make_table("10", "100")}
    run = run_languages(languages, {"learners": 60, "words": 5, "lengths.max": 3, "inputs.heavy": "none"})
    counts = run.confusion().query("teacher != 'b' and learned == 'b' or teacher == 'b' and learned == 'a'")
    assert counts.learners.sum() > 10
    assert run.generations([1], ["a"]).share[1] == pytest.approx(counts.learners.sum() / 180)
    assert run.generations([1], ["b"]).share[0] == pytest.approx(counts.learners.sum() / 180)


def test_resamples_count_each_learner_once_and_are_symmetric():
    """Languages 0 and 2 are reflections of each other, and language 1 is its own reflection."""
    counts, reflections = sparse.csr_array([[90.0, 7, 3], [9, 40, 1], [1, 3, 96]]), np.array([2, 1, 0])
    chain = markov.MarkovChain(counts, np.full(3, 1 / 3), sparse.csr_array(np.eye(3)), (reflections, reflections))
    assert chain.matrix.toarray()[:2] == pytest.approx(np.array([[0.93, 0.05, 0.02], [0.1, 0.8, 0.1]]))
    matrices = np.concatenate(list(chain.resample_matrices(np.random.default_rng(0), 20_000)))
    assert np.allclose(matrices, matrices[:, ::-1, ::-1])
    for cell, distribution in [(matrices[:, 0, 1], stats.beta(10, 190)), (matrices[:, 1, 1], stats.beta(40, 10))]:
        assert resampling.compute_percentile_interval(cell) == pytest.approx(distribution.interval(0.95), rel=0.02)


def test_tableau_file_has_no_note_on_sides():
    Path("data.csv").write_text("input,output,frequency,A,B\nx,a,1,0,1\nx,b,0,1,0\n")
    run = stressdb.run("data.csv", {"typology.factorial": "ot", "learning.algorithm": "maxent"}, mirror=False)
    for frame in (run.generations([2]), run.confusion(2)):
        assert len(frame) > 1
        assert "Mirror" not in " ".join(frame.attrs["notes"])


def test_summary_has_a_caveat_if_goodness_rejects_the_fit():
    run = run_by_side()
    assert run.goodness().p[0] < 0.0001
    (caveat,) = get_rejections(run)
    assert isinstance(caveat, Caveat)
    assert "p < 0.0001" in caveat


def test_summary_has_no_caveat_if_goodness_accepts_the_fit(paper_run):
    assert paper_run.goodness().p[0] > 0.05
    assert get_rejections(paper_run) == []


def test_summary_names_the_groups_that_it_sums(paper_run):
    def get_title(run):
        return run.summary().set_index("key").finding["expected_of_rest"].strip()

    assert get_title(paper_run) == "expected windows of size 5 or more"
    languages = {"window-{side}-{size}": {"size": [2, 3, 4], "group": "{side}{size}"}}
    typology = {"counts": {"left2": 4, "right2": 4, "left3": 1, "right3": 1}, "gap": []}
    run = run_by_side({"languages": languages, "typology": typology})
    assert get_title(run) == "expected languages of the other 2 groups"
