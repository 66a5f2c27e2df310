"""Binomial and multinomial probabilities, compared with `scipy.stats`."""

import numpy as np
import pytest
from scipy import stats

from stressdb.tracker.statistics import multinomial


@pytest.mark.parametrize("trials", [1, 160, 1_000_000])
def test_binomial_pmf_matches_scipy(trials):
    successes, probabilities = np.array([0, 1, trials // 2, trials], float), np.array([[0], [1e-6], [0.5], [1]])
    expected = stats.binom.pmf(successes, trials, probabilities)
    assert multinomial.compute_binomial_pmf(successes, trials, probabilities) == pytest.approx(expected)


def test_log_pmf_matches_scipy():
    counts, probabilities = np.array([[4, 2, 0], [0, 6, 0], [3, 2, 1]], float), np.array([0.75, 0.25, 0])
    expected = stats.multinomial.logpmf(counts, 6, probabilities)
    assert multinomial.compute_log_pmf(counts, probabilities) == pytest.approx(expected)


def test_sampling_by_trial_matches_multinomial_distribution():
    generator = np.random.default_rng(0)
    probabilities = generator.dirichlet(np.full(400, 0.05))
    expected = stats.multinomial(30, probabilities).logpmf(generator.multinomial(30, probabilities, 5_000))
    assert stats.ks_2samp(multinomial.sample_log_pmfs(generator, 30, probabilities, 5_000), expected).pvalue > 0.01


def test_p_value_bound_exceeds_sampled_p_values():
    assert multinomial.compute_p_value_bound(np.array([10.0, 0]), np.array([0.5, 0.5])) == pytest.approx(11 / 1024)
    generator, probabilities = np.random.default_rng(0), np.array([0.6, 0.3, 0.1])
    for observed in generator.multinomial(12, [0.3, 0.3, 0.4], 20).astype(float):
        p_value = multinomial.estimate_p_value(generator, observed, probabilities, 20_000)
        assert p_value <= multinomial.compute_p_value_bound(observed, probabilities) + 0.001
