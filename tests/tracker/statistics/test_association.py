"""AUC, rho and the regression: agreement with reference implementations, and the coverage of their intervals."""

import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from stressdb.tracker.statistics.association import compute_auc, compute_spearman_rho, fit_volume_adjusted_odds


def generate_typology(seed, effect=0.0, size=300):
    """Return (scores, counts, volumes). Scores and counts depend on volume; `effect` links them beyond that."""
    generator = np.random.default_rng(seed)
    log_volumes, residuals = generator.normal(size=(2, size))
    counts = generator.poisson(np.exp(1.3 * log_volumes + effect * residuals - 2.7))
    return log_volumes + residuals, counts.astype(float), np.exp(2 * log_volumes)


@pytest.mark.parametrize("seed", range(4))
def test_auc_and_rho_handle_ties_and_censored_scores(seed):
    scores, counts, _ = generate_typology(seed)
    scores = np.where(scores < 0, -np.inf, scores.round())
    pairs = [(first > second) + (first == second) / 2 for first in scores[counts > 0] for second in scores[counts == 0]]
    assert compute_auc(scores, counts).value == pytest.approx(np.mean(pairs))
    assert compute_spearman_rho(scores, counts).value == pytest.approx(
        stats.spearmanr(scores[counts > 0], counts[counts > 0])[0]
    )


@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (1.5, 1), (3, 1), (2, 3)])
def test_auc_interval_has_nominal_coverage(shift, spread):
    generator, counts = np.random.default_rng(1), np.repeat([1.0, 0.0], [25, 277])
    true_value = special.ndtr(shift / math.hypot(1, spread))
    estimates = [compute_auc(generator.normal(shift * counts, 1 + (spread - 1) * counts), counts) for _ in range(1_000)]
    assert 0.93 < np.mean([estimate.low <= true_value <= estimate.high for estimate in estimates]) < 0.995


@pytest.mark.parametrize("slope", [0, 0.6, 2])
def test_rho_interval_has_nominal_coverage(slope):
    generator = np.random.default_rng(1)

    def draw_sample(size):
        latent, noise = generator.normal(size=(2, size))
        return slope * latent + noise, np.ceil(np.exp(2 * latent))

    true_value, estimates = (
        stats.spearmanr(*draw_sample(100_000))[0],
        [compute_spearman_rho(*draw_sample(25)) for _ in range(1_000)],
    )
    assert 0.93 < np.mean([estimate.low <= true_value <= estimate.high for estimate in estimates]) < 0.99


def test_auc_interval_is_wide_for_single_attested_language():
    value, low, high = compute_auc(np.arange(10.0), np.arange(10) // 9)
    assert (value, high, low < 0.5) == (1, 1, True)


def test_regression_matches_direct_optimization():
    scores, counts, volumes = generate_typology(1, effect=1)
    columns = stats.zscore([np.log(volumes), stats.rankdata(volumes), stats.rankdata(scores)], axis=1)

    def compute_deviance(values):
        fitted, slopes = values[0] + values[1:] @ columns, values[1:] / 2
        data = special.log_expit(np.where(counts > 0, fitted, -fitted)).sum()
        return -2 * (data + special.log_expit([slopes, -slopes]).sum())

    optimum = optimize.minimize(compute_deviance, np.zeros(4))

    def compute_profile_deviance(odds):
        return (
            optimize.minimize(
                lambda other_values: compute_deviance(np.append(other_values, math.log(odds))), np.zeros(3)
            ).fun
            - optimum.fun
        )

    odds, p = fit_volume_adjusted_odds(scores, counts, volumes)
    assert odds.value == pytest.approx(math.exp(optimum.x[-1]), rel=1e-3)
    assert [compute_profile_deviance(odds.low), compute_profile_deviance(odds.high)] == pytest.approx(
        [stats.chi2.ppf(0.95, 1)] * 2, rel=1e-3
    )
    assert p == pytest.approx(stats.chi2.sf(compute_profile_deviance(1), 1), rel=1e-3)
    assert p < 0.001


@pytest.mark.slow
def test_false_positive_rate_is_nominal_for_score_confounded_with_volume():
    samples = [generate_typology(seed) for seed in range(200)]
    assert np.mean([compute_auc(scores, counts).low > 0.5 for scores, counts, _ in samples]) > 0.9
    assert 0.01 < np.mean([fit_volume_adjusted_odds(*sample)[1] < 0.05 for sample in samples]) < 0.09


def test_rescaled_volume_is_not_significant():
    _, counts, volumes = generate_typology(1, size=4_000)
    assert fit_volume_adjusted_odds(volumes**3, counts, volumes)[1] > 0.3


@pytest.mark.parametrize("sign", [1, -1])
def test_perfect_separation_gives_finite_odds_in_correct_direction(sign):
    _, counts, volumes = generate_typology(1)
    odds, p = fit_volume_adjusted_odds(sign * counts, counts, volumes)
    assert all(0 < sign * math.log(value) < math.inf for value in odds)
    assert p < 1e-10


def test_regression_handles_separating_zero_and_constant_volumes():
    scores, counts, volumes = generate_typology(1, effect=1)
    assert fit_volume_adjusted_odds(scores, counts, counts)[1] > 0.3
    assert fit_volume_adjusted_odds(scores, counts, volumes.round())[1] < 0.01
    assert fit_volume_adjusted_odds(scores, counts, volumes * 0)[1] < 0.01


def test_undefined_statistics_are_nan():
    scores, counts, volumes = generate_typology(1)
    assert compute_auc(scores * 0, counts).value == 0.5
    undefined = [
        *compute_auc(scores, counts + 1),
        *compute_spearman_rho(scores * 0, counts),
        *compute_spearman_rho(scores, counts.clip(0, 1)),
        *compute_spearman_rho(np.arange(5.0), np.arange(5.0))[1:],
        fit_volume_adjusted_odds(scores * 0, counts, volumes)[1],
        fit_volume_adjusted_odds(scores, counts + 1, volumes)[1],
    ]
    assert np.isnan(undefined).all()
