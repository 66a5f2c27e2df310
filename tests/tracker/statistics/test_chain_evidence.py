"""The evidence of Markov chains, on matrices with known results."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy import linalg, sparse, stats
from support.reference_values import REFERENCE_TRANSITIONS

from stressdb.tracker.analysis.iterated_learning import best_generation
from stressdb.tracker.analysis.iterated_learning.run_evidence import estimate_evidence
from stressdb.tracker.analysis.iterated_learning.samples import create_single_sample
from stressdb.tracker.analysis.iterated_learning.transitions import Transitions
from stressdb.tracker.runs import precision
from stressdb.tracker.statistics import evidence, markov

KAGER = np.array([121, 39, 0, 0, 0, 0, 0.0])
GAPS = np.array([[0, 0, 1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 1, 1.0]]).T
MATRIX = REFERENCE_TRANSITIONS / REFERENCE_TRANSITIONS.sum(axis=1, keepdims=True)
GENERATIONS = np.arange(1, 10_001)
PRIOR = 1 / GENERATIONS / (1 / GENERATIONS).sum()


def build_chain(counts):
    """The first seven languages are the groups, and the chain starts evenly over them."""
    size = len(counts)
    return markov.MarkovChain(
        sparse.csr_array(counts, dtype=float), (np.arange(size) < 7) / 7, sparse.eye_array(size, 7).tocsr()
    )


def estimate(counts, observed=KAGER, seed=0, is_exact=False):
    return estimate_evidence(build_chain(counts), create_single_sample(observed), GAPS, seed, is_exact)


def fit_matrix(counts, seed=0):
    transitions = Transitions(build_chain(counts), list(map(str, range(len(counts)))), [], groups=list("2345678"))
    return best_generation.fit_counts(transitions, KAGER, seed)


def compute_shares(matrix):
    """Return the shares at each generation, by one multiplication for each."""
    mass, shares = np.full(7, 1 / 7), []
    for _ in GENERATIONS:
        shares.append(mass := mass @ matrix)
    return np.array(shares) / np.sum(shares, axis=1, keepdims=True)


def scale_transition(row, column, factor):
    matrix = MATRIX.copy()
    matrix[row, column] *= factor
    matrix[row, row] += 1 - matrix[row].sum()
    return matrix


def sample_counts(generator, matrix, learner_counts):
    return generator.multinomial(np.broadcast_to(learner_counts, len(matrix)), matrix)


@pytest.mark.parametrize(
    ("counts", "log_evidence", "quantiles", "gap_probabilities"),
    [
        ((121, 39), -9.605, (1458, 1170, 1791), (0.151, 0.040)),
        ((102, 29), -8.508, (1566, 1231, 1962), (0.244, 0.091)),
        ((30, 9), -5.562, (1504, 948, 2260), (0.638, 0.465)),
        ((15, 5), -4.564, (1392, 702, 2448), (0.773, 0.644)),
    ],
)
def test_fixed_matrix_gives_reference_values(counts, log_evidence, quantiles, gap_probabilities):
    observed = np.array([*counts, 0, 0, 0, 0, 0.0])
    result = estimate(MATRIX, observed, is_exact=True)
    assert result.log_evidence == pytest.approx(log_evidence, abs=0.002)
    assert evidence.compute_generation_quantiles(result.posterior, create_single_sample(observed)) == pytest.approx(
        quantiles, abs=3
    )
    assert result.posterior.gap_probabilities[0] == pytest.approx(gap_probabilities, abs=0.001)


def test_no_learning_bias_gives_reference_evidence_and_cannot_fit():
    result = estimate(np.eye(7), is_exact=True)
    assert (round(result.log_evidence, 1), result.status) == (-225.1, "cannot fit")


@pytest.mark.parametrize("generation", [2, 40, 1500, 9900])
@pytest.mark.parametrize("sample_size", [20, 1000, 1_000_000])
def test_grid_agrees_with_sum_over_every_generation(generation, sample_size):
    shares = compute_shares(MATRIX)
    observed = np.random.default_rng(0).multinomial(sample_size, shares[generation - 1]).astype(float)
    weights = stats.multinomial.pmf(observed, sample_size, shares) * PRIOR
    result = estimate(MATRIX, observed, is_exact=True)
    assert result.log_evidence == pytest.approx(math.log(weights.sum()), abs=0.02)
    expected = 1 + (weights.cumsum() / weights.sum()).searchsorted([0.5, 0.025, 0.975])
    quantiles = evidence.compute_generation_quantiles(result.posterior, create_single_sample(observed))
    assert quantiles == pytest.approx(expected, rel=0.01, abs=1)


def test_sparse_chain_agrees_with_dense_chain():
    counts = sample_counts(np.random.default_rng(0), MATRIX, 20_000)
    counts[1, 0] = 0
    results = [estimate(counts), estimate(linalg.block_diag(counts, np.eye(70)))]
    assert [result.status for result in results] == ["unresolved"] * 2
    assert results[1].log_evidence == pytest.approx(results[0].log_evidence, abs=1)
    assert results[1].high == pytest.approx(results[0].high, abs=1)


def test_generations_after_extinction_of_groups_are_not_counted():
    """Every size leaks into an eighth language. Sizes 2 and 3 would reach Kager's ratio only near generation 2,000."""
    matrix = np.eye(8)
    matrix[:7, :7], matrix[:7, 7] = 0.9 * scale_transition(1, 0, 0.7), 0.1
    result = estimate(matrix * 1e6)
    assert result.status == "cannot fit"
    assert evidence.compute_generation_quantiles(result.posterior, create_single_sample(KAGER))[2] < 90
    assert result.posterior.gap_probabilities.max() < 0.01
    fit = fit_matrix(matrix * 1e6)  # The paper's fit must not end where the masses underflow either.
    assert fit.errors[fit.errors.argmin()] == pytest.approx(
        ((compute_shares(scale_transition(1, 0, 0.7))[fit.errors.argmin() - 1] * 160 - KAGER) ** 2).sum()
    )
    assert fit.compute_count_probability(["4"])[0] < 0.5


def test_shares_are_renormalized_while_groups_survive():
    matrix = np.eye(8)
    matrix[:7, :7], matrix[:7, 7] = 0.999 * MATRIX, 0.001
    # The uniform leak leaves the shares unchanged, and scales all the groups' mass by 0.999 in each generation.
    assert estimate(matrix, is_exact=True).log_evidence == pytest.approx(-9.605, abs=0.002)


def test_unobserved_transition_makes_evidence_unresolved_and_needs_only_its_teacher():
    counts = np.round(scale_transition(1, 0, 0) * 2500)
    result = estimate(counts)
    assert result.status == "unresolved"
    assert result.log_evidence < -100 < -9.605 < result.high
    assert np.flatnonzero(result.needs_learners).tolist() == [1]
    assert np.flatnonzero(precision.plan_round(fit_matrix(counts), 0.25, 0).factors > 1).tolist() == [1]


def test_several_unobserved_transitions_are_found_together():
    assert estimate(np.eye(7) * 100).status == "unresolved"
    assert estimate(np.eye(7) * 1_000_000).status == "cannot fit"


@pytest.mark.parametrize(("factor", "reason"), [(0, "cannot fit"), (0.05, "cannot fit"), (1, "the counts allow")])
def test_rounds_end_with_a_verdict(factor, reason):
    generator, matrix = np.random.default_rng(0), scale_transition(1, 0, factor)
    counts = sample_counts(generator, matrix, 500)
    while (decision := precision.plan_round(fit_matrix(counts), 0.25, 0, is_in_sweep=True)).factors is not None:
        counts += sample_counts(generator, matrix, np.ceil(counts.sum(axis=1) * (decision.factors - 1)).astype(int))
    assert reason in decision.reason
    assert counts[1].sum() < 1_000_000
    assert np.delete(counts, 1, axis=0).sum() < counts[1].sum()


def test_imprecise_matrix_leaves_large_sample_unresolved():
    observed = np.round(compute_shares(MATRIX)[300] * 1_000_000)
    assert estimate(MATRIX * 2_000, observed).status == "unresolved"


@pytest.mark.slow
@pytest.mark.parametrize("learner_count", [500, 20_000])
def test_posterior_intervals_cover_known_cell_and_generation(learner_count, monkeypatch):
    """Each trial simulates the learners of three cells, and the counts of one cell at a generation from the prior."""
    monkeypatch.setattr(markov.MarkovChain, "resample_count", 200)  # For speed.
    generator, trial_count, totals = np.random.default_rng(0), 200, Counter()
    cells = [MATRIX, scale_transition(1, 0, 5), scale_transition(2, 1, 0.3)]
    shares = list(map(compute_shares, cells))
    for seed in range(trial_count):
        cell, generation = generator.integers(len(cells)), generator.choice(GENERATIONS, p=PRIOR)
        observed = generator.multinomial(160, shares[cell][generation - 1]).astype(float)
        samples = create_single_sample(observed)
        results = [estimate(sample_counts(generator, matrix, learner_count), observed, seed) for matrix in cells]
        totals["rejected"] += results[cell].status == "cannot fit"
        if results[cell].status == "unresolved":  # The analysis gives it no interval, and does not exclude it.
            continue
        totals["resolved"] += 1
        posteriors = [result.posterior for result in results if result.status != "unresolved"]
        for name, posterior in ("own", results[cell].posterior), ("averaged", evidence.combine_posteriors(posteriors)):
            _, low, high = evidence.compute_generation_quantiles(posterior, samples)
            totals[name] += int(low <= generation <= high)
        probabilities = evidence.compute_model_probabilities(posteriors, samples)
        is_better = [posterior.log_evidence[0] > results[cell].log_evidence for posterior in posteriors]
        totals["cell"] += int(probabilities[is_better].sum() < 0.95)
    assert totals["resolved"] >= 100, totals
    assert min(totals["own"], totals["averaged"], totals["cell"]) >= 0.92 * totals["resolved"], totals
    assert totals["rejected"] <= 0.01 * trial_count, totals


@pytest.mark.parametrize(("learner_count", "is_final"), [(20_000, False), (2_000_000, True)])
def test_fit_beyond_last_generation_is_claimed_only_when_resamples_agree(learner_count, is_final):
    fit = fit_matrix(scale_transition(1, 0, 0.115) * learner_count)
    assert "end of the grid" in fit.undetermined_reason
    factors, reason = precision.plan_round(fit, 0.9, 0, is_in_sweep=True)
    assert (factors is None, "cannot be reached" in reason) == (is_final, is_final)


def test_run_is_not_rejected_with_few_learners():
    matrix = np.full((7, 7), 1 / 7)
    result = estimate(matrix * np.array([[70]] + [[700]] * 6))
    assert (result.status, np.flatnonzero(result.needs_learners).tolist()) == ("unresolved", [0])
    assert estimate(matrix * 700).status == "cannot fit"
