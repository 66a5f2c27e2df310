"""Fits and evidence from observed shares, on synthetic populations whose members are correlated."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats

from stressdb.tracker.analysis.iterated_learning.fits import fit_observed_shares
from stressdb.tracker.analysis.iterated_learning.observed_shares import ObservedShares
from stressdb.tracker.analysis.iterated_learning.run_evidence import estimate_observed_evidence
from stressdb.tracker.analysis.iterated_learning.samples import create_single_sample
from stressdb.tracker.statistics.population_bootstrap import PopulationSample

MEMBER_COUNT = 10
GAP = np.array([[0.0], [0], [1]])


def build_source(masses, teacher_count=1):
    """`masses` is populations × generations × 3 groups."""
    rows = np.pad(masses, [(0, 0), (0, 0), (0, 1)]).reshape(len(masses), -1)
    counts, weights = np.full(teacher_count, len(masses) // teacher_count), np.full(teacher_count, 1 / teacher_count)
    sample = PopulationSample(sparse.csr_array(rows), masses.shape[1], counts, weights)
    return ObservedShares(
        groups=list("abc"), sample=sample, initial_shares=np.full(3, 1 / 3), replicate_noun="population", method_note=""
    )


def sample_masses(generator, shares, population_count):
    """In each generation, 8 of a population's 10 members have the same group. It persists across generations."""
    uniforms = generator.random((population_count, 1, MEMBER_COUNT))
    uniforms[..., :8] = uniforms[..., :1]
    indices = (uniforms[..., None] > np.cumsum(shares, axis=1)[:, None, :-1]).sum(axis=-1)
    return np.eye(3)[indices].mean(axis=2)


def estimate_evidence(source, counts):
    samples = create_single_sample(np.array(counts, float))
    samples = replace(samples, simulated_generation_count=source.sample.generation_count)
    return estimate_observed_evidence(source, samples, GAP, 0)


def measure_gap_coverage(gap_share, population_count, teacher_count, trial_count):
    generator, covered_count = np.random.default_rng(0), 0
    for seed in range(trial_count):
        masses = sample_masses(generator, [[0.6, 0.4 - gap_share, gap_share]], population_count)
        fit = fit_observed_shares(build_source(masses, teacher_count), np.array([12.0, 8, 0]), seed)
        _, low, high = fit.compute_count_probability(["c"])
        covered_count += low[0] <= (1 - gap_share) ** 20 <= high[0]
    return covered_count / trial_count


def measure_generation_coverage(population_count, trial_count):
    generator, covered_count = np.random.default_rng(0), 0
    shares = np.linspace([0.1, 0.6, 0.3], [0.9, 0.1, 0], 21)
    for seed in range(trial_count):
        source = build_source(sample_masses(generator, shares, population_count))
        _, low, high = fit_observed_shares(source, shares[10] * 100, seed).get_best_generation()
        covered_count += low <= 11 and not high < 11
    return covered_count / trial_count


@pytest.mark.parametrize(("gap_share", "teacher_count"), [(0.01, 1), (0.2, 1), (0.2, 10)])
def test_gap_interval_covers_true_probability(gap_share, teacher_count):
    assert measure_gap_coverage(gap_share, 30, teacher_count, 100) >= 0.9


def test_generation_interval_covers_true_generation():
    assert measure_generation_coverage(40, 60) >= 0.88


def test_resampled_variance_is_unbiased_with_two_populations_per_teacher():
    masses = sample_masses(np.random.default_rng(0), [[0.5, 0.5, 0]], 40)
    resamples = np.concatenate(list(build_source(masses, 20).sample.resample_masses(0)))
    expected = masses[:, 0, 0].reshape(20, 2).var(axis=1, ddof=1).sum() / 2 / 20**2
    assert resamples[:, 0, 0].var() == pytest.approx(expected, rel=0.15)


def test_evidence_averages_likelihood_over_simulated_generations():
    shares = np.array([[0.3, 0.6, 0.1], [0.5, 0.45, 0.05], [0.8, 0.18, 0.02]])
    estimate = estimate_evidence(build_source(np.tile(shares, (2000, 1, 1))), [6, 4, 0])
    terms = stats.multinomial.pmf([6, 4, 0], 10, shares) * np.array([6, 3, 2]) / 11
    assert estimate.status == "resolved"
    assert estimate.log_evidence == pytest.approx(np.log(terms.sum()), abs=0.01)
    expected_gap = terms @ (1 - shares[:, 2]) ** 10 / terms.sum()
    assert estimate.posterior.gap_probabilities[0, 0] == pytest.approx(expected_gap, abs=0.01)


def test_unreached_gap_has_interval_of_mid_p_width():
    source = build_source(np.tile([0.6, 0.4, 0], (50, 1, 1)))
    value, low, high = fit_observed_shares(source, np.array([12.0, 8, 0]), 0).compute_count_probability(["c"])
    assert value[0] == high[0] == 1
    assert low[0] == pytest.approx(0.05 ** (20 / 50), abs=0.08)
    estimate = estimate_evidence(source, [12, 8, 0])
    assert estimate.gap_bounds[0, 0] < 0.5 < estimate.posterior.gap_probabilities[0, 0] < 1


@pytest.mark.parametrize(
    ("population_count", "counts", "status", "reason"),
    [
        (20, [12, 8, 3], "unresolved", "few or no populations"),
        (20, [0, 0, 30], "unresolved", "at least 100"),
        (500, [12, 8, 10], "cannot fit", ""),
    ],
)
def test_unreached_attested_group_has_finite_evidence(population_count, counts, status, reason):
    estimate = estimate_evidence(build_source(np.tile([0.6, 0.4, 0], (population_count, 1, 1))), counts)
    assert estimate.status == status
    assert reason in (estimate.unresolved_reason or "")
    assert -np.inf < estimate.low < estimate.high
