"""The comparison of patterns with their flips: both measures, their intervals and missing values."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support.simulations import simulate

import stressdb
from stressdb import figures
from stressdb.tracker.analysis import flip
from stressdb.tracker.statistics import intervals

SMALL_SETTINGS = {"learners": 6, "words": 100, "lengths.max": 5, "checkpoints": 2, "grammar.ngram_size": 2}


def run_orientation(settings=None):
    return stressdb.run("orientation-ngram", SMALL_SETTINGS | (settings or {}), mirror=False)


def compute_coverage(samples, expected_log_ratio):
    """`samples` has the shape (2, trials, learners): the pattern's final SSE, and then the flip's."""
    sample_sizes = np.full(samples.shape[:2], samples.shape[2])
    logs, variances = intervals.compute_log_moments((sample_sizes, samples.sum(axis=2), (samples**2).sum(axis=2)))
    degrees_of_freedom = intervals.compute_welch_degrees_of_freedom(variances, sample_sizes)
    _, low, high = intervals.compute_t_interval(logs[0] - logs[1], variances.sum(axis=0), degrees_of_freedom)
    return ((low < expected_log_ratio) & (expected_log_ratio < high)).mean()


def test_measures_match_welch_tests_of_stored_learners():
    run = run_orientation()
    outcomes = stressdb.sql("SELECT teacher, final_sse FROM outcomes").groupby("teacher").final_sse
    for row in run.flip().itertuples():
        first, second = (outcomes.get_group(row.pattern + suffix) for suffix in ("", "-flipped"))
        assert row.difference == pytest.approx(first.mean() - second.mean(), abs=1e-6)
        interval = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
        assert (row.low, row.high) == pytest.approx(interval, abs=1e-5)
        assert row.log_ratio == pytest.approx(np.log(first.mean() / second.mean()), abs=1e-6)
        # The delta method is Welch's interval for the samples divided by their means.
        margins = stats.ttest_ind(first / first.mean(), second / second.mean(), equal_var=False).confidence_interval()
        assert (row.log_ratio_low, row.log_ratio_high) == pytest.approx(row.log_ratio + np.array(margins), abs=1e-5)


@pytest.mark.parametrize("by", ["group", "family"])
def test_means_and_ranges_summarize_patterns(by):
    run = run_orientation({"lengths.max": 8})
    patterns, means = run.flip(), run.flip(by).set_index(by)
    assert list(means)[:6] == ["patterns", "difference", "low", "high", "least", "most"]
    subsets = patterns.groupby(by)
    for measure, least, most in [("difference", "least", "most"), ("log_ratio", "least_log_ratio", "most_log_ratio")]:
        assert means[least].to_dict() == subsets[measure].min().to_dict()
        assert means[most].to_dict() == subsets[measure].max().to_dict()
        without_twins = means.patterns == subsets.size()[means.index]
        expected = subsets[measure].mean()[means.index][without_twins]
        assert len(expected) >= 3
        assert means[measure][without_twins].to_dict() == pytest.approx(expected.to_dict())
    assert ((means.log_ratio_low < means.log_ratio) & (means.log_ratio < means.log_ratio_high)).all()
    stored = stressdb.sql(f"SELECT key, value FROM results WHERE options = 'by={by}'").set_index("key").value
    assert stored[f"log_ratio_high.{means.index[0]}"] == means.log_ratio_high.iloc[0]


@pytest.mark.parametrize(("shapes", "learner_count"), [((1, 1), 100), ((1, 10), 100), ((4, 4), 10)])
def test_log_ratio_interval_coverage_on_skewed_samples(shapes, learner_count):
    """A gamma distribution of shape 1 has a skewness of 2. Its mean is its shape times its scale."""
    random = np.random.default_rng(0)
    samples = np.array([random.gamma(shape, 0.01, (10_000, learner_count)) for shape in shapes])
    assert compute_coverage(samples, np.log(shapes[0] / shapes[1])) == pytest.approx(0.95, abs=0.015)


def test_log_ratio_interval_coverage_on_simulated_learners():
    settings = {"checkpoints": 1, "lengths.max": 5}
    pools = [simulate("orientation-alignment", settings, name, 200).final_sse[0] for name in ("anejom", "alawa")]
    random = np.random.default_rng(0)
    samples = np.array([random.choice(pool, (10_000, 100)) for pool in pools], float)
    assert compute_coverage(samples, np.log(pools[0].mean() / pools[1].mean())) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize("extreme", ["least", "most"])
def test_extreme_interval_coverage_when_all_patterns_are_equal(extreme):
    random = np.random.default_rng(0)
    estimates = [
        flip.estimate_extreme(pd.DataFrame({"value": values, "variance": 1.0, "degrees_of_freedom": 1e6}), extreme)
        for values in random.normal(size=(1000, 7))
    ]
    assert np.mean([low < 0 < high for _, low, high in estimates]) >= 0.95


@pytest.mark.parametrize(
    ("initial", "learner_count", "expected"),
    [("truncated-normal", 20, True), ("truncated-normal", 100, False), (0, 20, False)],
)
def test_skewed_sse_of_few_learners_has_caveat(initial, learner_count, expected):
    settings = {"learning.initial": initial, "learners": learner_count, "teachers": "from-edge,from-edge-flipped"}
    run = stressdb.run("orientation-ngram", settings | {"checkpoints": 1}, mirror=False)
    for frame in (run.flip(), run.summary()):
        assert any("may be too narrow" in note for note in frame.attrs["notes"]) == expected


@pytest.mark.filterwarnings("error")
def test_sse_of_zero_has_no_log_ratio(cli):
    settings = {"learning.algorithm": "stochastic-ot", "learning.rate": 20, "learning.noise": 0.1, "words": 300}
    run = run_orientation(settings | {"learning.floor": "none", "learners": 2})
    table = run.flip()
    is_zero = (table.sse == 0) | (table.flipped_sse == 0)
    assert 0 < is_zero.sum() < len(table)
    for column in ("log_ratio", "log_ratio_low", "log_ratio_high"):
        assert table[column].isna().equals(is_zero)
    assert table[["difference", "low", "high"]].notna().all(axis=None)
    means = run.flip("group").set_index("group")
    for column in ("log_ratio", "least_log_ratio", "most_log_ratio"):
        assert means[column].isna().to_dict() == is_zero.groupby(table.group).any().to_dict()
    for frame in (table, run.summary()):
        (note,) = (note for note in frame.attrs["notes"] if "no log ratio" in note)
        assert table.pattern[is_zero].iloc[0] in note
    assert "undetermined" in next(line for line in cli("analyze", 1).out.splitlines() if line.startswith("Log ratio"))
    assert [text.get_text() for text in figures.flip(run).axes[0].texts] == ["none: an SSE is 0"] * is_zero.sum()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("by", ["pattern", "group"])
def test_single_learner_has_values_without_intervals(by):
    run = run_orientation({"learners": 1})
    table = run.flip(by)
    assert table[["difference", "log_ratio"]].notna().all(axis=None)
    assert table[["low", "high", "log_ratio_low", "log_ratio_high"]].isna().all(axis=None)
    assert "An interval needs `learners` to be at least 2, got 1." in table.attrs["notes"]
    assert figures.flip(run, by).axes[0].has_data()
