"""The coverage and width of intervals over populations."""

import numpy as np
import pytest

from stressdb.simulations.core.proportions import compute_proportion_interval
from stressdb.tracker.statistics import intervals
from stressdb.tracker.statistics.population_shares import (
    compute_censored_median,
    compute_mean_share,
    compute_share_interval,
)

MEMBER_COUNT = 10
TOTALS = np.array(float(MEMBER_COUNT))


def draw_counts(kind, share, shape, seed=1):
    generator = np.random.default_rng(seed)
    probabilities = {
        "independent": np.full(shape, share),
        "correlated": generator.beta(share / 4, (1 - share) / 4, shape),  # The intraclass correlation is 0.8.
        "nearly unanimous": np.where(generator.random(shape) < (share - 0.02) / 0.96, 0.98, 0.02),
    }
    return generator.binomial(MEMBER_COUNT, probabilities[kind]).astype(float)


@pytest.mark.parametrize("kind", ["independent", "correlated", "nearly unanimous"])
@pytest.mark.parametrize("share", [0.1, 0.5])
@pytest.mark.parametrize("population_count", [3, 10, 100])
def test_share_interval_covers_true_share(kind, share, population_count):
    _, low, high = compute_share_interval(draw_counts(kind, share, (4000, population_count)), TOTALS)
    assert np.mean((low <= share) & (share <= high)) > 0.94


def test_share_interval_of_independent_members_is_nearly_binomial():
    counts = draw_counts("independent", 0.5, (200, 100))
    _, low, high = compute_share_interval(counts, TOTALS)
    _, binomial_low, binomial_high = compute_proportion_interval(counts.sum(axis=1), 100 * MEMBER_COUNT)
    assert 1 < np.mean(high - low) / np.mean(binomial_high - binomial_low) < 1.2


@pytest.mark.parametrize("success_count", [0, 1, 5, 12])
def test_unanimous_populations_have_clopper_pearson_interval(success_count):
    shares = (np.arange(12) < success_count).astype(float)
    expected = np.array(compute_proportion_interval(np.array(float(success_count)), 12))
    assert np.array(compute_share_interval(shares * MEMBER_COUNT, TOTALS)) == pytest.approx(expected)
    assert np.array(compute_mean_share([shares])) == pytest.approx(expected)


def test_populations_without_counted_members_are_ignored():
    counts, totals = np.array([[1.0, 4, 0], [0, 0, 0]]), np.array([[3.0, 5, 0], [0, 0, 0]])
    estimates = np.array(compute_share_interval(counts, totals))
    assert estimates[:, 0] == pytest.approx(np.array(compute_share_interval(counts[0, :2], totals[0, :2])))
    assert estimates[:, 1].tolist() == [0, 0, 1]


@pytest.mark.parametrize(("kind", "max_width"), [("independent", 0.13), ("nearly unanimous", 0.3)])
def test_mean_share_covers_mean_of_unequal_teachers(kind, max_width):
    first, second = draw_counts(kind, 0.1, (600, 20)), draw_counts(kind, 0.7, (600, 60), seed=2)
    samples = zip(first / MEMBER_COUNT, second / MEMBER_COUNT, strict=True)
    _, low, high = np.array(list(map(compute_mean_share, samples))).T
    assert np.mean((low <= 0.4) & (high >= 0.4)) > 0.93
    assert np.mean(high - low) < max_width


@pytest.mark.parametrize("share", [0.75, 0.8, 0.85, 0.9])
def test_mean_share_allows_for_unobserved_failures_of_one_teacher(share):
    samples = (np.random.default_rng(1).random((600, 12)) < share).astype(float)
    _, low, high = np.array([compute_mean_share([sample, np.zeros(12)]) for sample in samples]).T
    assert np.mean((low <= share / 2) & (share / 2 <= high)) > 0.93


@pytest.mark.parametrize(("correlation", "max_width"), [(0, 0.45), (0.9, 1.1)])
def test_median_interval_covers_true_median(correlation, max_width):
    generator = np.random.default_rng(1)
    samples = correlation**0.5 * generator.normal(size=(200, 30, 1))
    samples = samples + (1 - correlation) ** 0.5 * generator.normal(size=(200, 30, MEMBER_COUNT))
    _, low, high = np.array(list(map(compute_censored_median, np.where(samples < 1.5, samples, np.inf)))).T
    assert np.mean((low <= 0) & (high >= 0)) > 0.92
    assert np.mean(high - low) < max_width


@pytest.mark.parametrize(("population_count", "uncensored_count"), [(5, 5), (6, 6), (20, 20), (20, 12), (20, 9)])
def test_median_of_unanimous_populations_equals_that_of_single_learners(population_count, uncensored_count):
    values = np.arange(float(population_count))
    expected = intervals.compute_censored_median(values[:uncensored_count], np.ones(uncensored_count), population_count)
    populations = np.where(values < uncensored_count, values, np.inf)[:, None].repeat(MEMBER_COUNT, axis=1)
    assert compute_censored_median(populations) == pytest.approx(expected, nan_ok=True)
