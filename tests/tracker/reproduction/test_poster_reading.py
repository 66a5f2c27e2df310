"""Which runs are shown beside the poster's values, and the caveat that accompanies them."""

from pathlib import Path

import numpy as np
import pytest
from support.mlflow_stores import create_client, get_entries, read_summary
from support.simulations import load_and_compile

import stressdb
from stressdb import StressdbError, figures

SMALL_SETTINGS = {"learners": 2, "checkpoints": 1}


def get_caption(figure):
    return " ".join(figure.get_suptitle().split())


def get_published_points(figure):
    lines = [line for line in figure.axes[0].lines if line.get_label() == "Poster"]
    return [value for line in lines for value in line.get_xdata() if np.isfinite(value)]


def test_summary_and_figure_show_published_values_with_caveat():
    run = stressdb.run("orientation-ngram", SMALL_SETTINGS, mirror=False)
    summary, patterns = run.summary().set_index("key"), run.flip().set_index("pattern")
    published = summary.published.dropna()
    assert published.index.str.contains("log_ratio").all()
    assert (published["log_ratio.from-edge"], published["most_log_ratio.same-edge"]) == (-1.067, 0.966)
    assert summary.value["log_ratio.from-edge"] == patterns.log_ratio["from-edge"]
    assert summary.value["most_log_ratio.same-edge"] == patterns.log_ratio[patterns.group == "same-edge"].max()
    assert run.stored.read_results()["difference.from-edge"] == patterns.difference["from-edge"]
    assert any("partial recovery, found by search" in note for note in run.summary().attrs["notes"])
    for by, expected in [("pattern", [-1.067, -0.824, -0.177, 0.575]), ("group", [0.023, -0.349, -0.664])]:
        figure = figures.flip(run, by)
        assert get_published_points(figure) == expected
        last_range = figure.axes[0].patches[-1]
        assert (last_range.get_x(), last_range.get_x() + last_range.get_width()) == pytest.approx((-1.081, -0.246))
        assert "partial recovery, found by search" in get_caption(figure)


@pytest.mark.slow
def test_report_shows_caveat(cli):
    stressdb.run("orientation-ngram", SMALL_SETTINGS, mirror=False)
    cli("report", "--output", "report.html")
    assert "partial recovery, found by search" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_mlflow_has_log_ratio_headline_and_published_values():
    run = stressdb.run("orientation-alignment", SMALL_SETTINGS, name="poster")
    parent = get_entries(create_client())["poster"]
    expected = run.summary().set_index("key").value["log_ratio"]
    assert parent.data.metrics["Log ratio of SSE"] == pytest.approx(expected, rel=1e-3)
    assert all(text in read_summary(parent) for text in ("2.372", "partial recovery", "are not recovered"))


@pytest.mark.parametrize("study", ["orientation-ngram", "orientation-alignment"])
def test_run_with_random_initial_weights_is_not_compared_with_poster(study):
    """Release 0.2.0 stored its runs of these studies with random initial weights."""
    run = stressdb.run(study, SMALL_SETTINGS | {"learning.initial": "truncated-normal"}, mirror=False)
    summary, figure = run.summary(), figures.flip(run)
    assert summary.published.isna().all()
    assert any("poster's values are not shown" in note for note in summary.attrs["notes"])
    assert (get_published_points(figure), list(figure.axes[0].patches), get_caption(figure)) == ([], [], "")


def test_gordon_does_not_inherit_initial_weights_of_zero():
    assert load_and_compile("gordon", {"lengths.max": 3})[0].learning.initial == "truncated-normal"


def test_normal_distribution_settings_require_random_initial_weights():
    settings = {"lengths.max": 3, "learning.sd": 3}
    with pytest.raises(StressdbError, match=r"learning\.sd would have no effect.*learning\.initial is 0"):
        load_and_compile("orientation-ngram", settings)
    assert load_and_compile("orientation-ngram", settings | {"learning.initial": "clipped-normal"})[0].learning.sd == 3
