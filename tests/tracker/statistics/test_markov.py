"""Markov chains and the fit of the number of generations, on matrices with known results."""

import math

import numpy as np
import pytest
from scipy import sparse
from support.reference_values import REFERENCE_TRANSITIONS

from stressdb.tracker.analysis.iterated_learning import best_generation
from stressdb.tracker.analysis.iterated_learning.transitions import Transitions
from stressdb.tracker.runs import precision
from stressdb.tracker.statistics import generation_fit, markov, resampling

KAGER, WALS = np.array([121, 39, 0, 0, 0, 0, 0.0]), np.array([102, 29, 0, 0, 0, 0, 0.0])
SIZES = list("2345678")


def build_chain(counts):
    size = len(counts)
    return markov.MarkovChain(
        sparse.csr_array(counts, dtype=float), np.full(size, 1 / size), sparse.eye_array(size).tocsr()
    )


def fit_matrix(counts, observed=KAGER, seed=0):
    chain = build_chain(counts)
    return best_generation.fit_counts(
        Transitions(chain, SIZES, [], groups=SIZES[: len(counts)]), np.array(observed, dtype=float), seed
    )


def sample_counts(generator, learners):
    return np.array(
        [
            generator.multinomial(count, row / row.sum())
            for count, row in zip(learners, REFERENCE_TRANSITIONS, strict=True)
        ]
    )


def check_coverage(fit, true_fit):
    _, low, high = resampling.summarize_resamples(np.column_stack([fit.generations, fit.shares[:, 2]]))
    return (low <= [true_fit.generations[0], true_fit.shares[0, 2]]) & (
        high >= [true_fit.generations[0], true_fit.shares[0, 2]]
    )


def test_reference_matrix_gives_reference_fit():
    fit = fit_matrix(REFERENCE_TRANSITIONS * 1e6)
    assert fit.generations[0] == 1418
    assert fit_matrix(REFERENCE_TRANSITIONS * 1e6, WALS).generations[0] == 1527
    assert fit.shares[0, :3] * 160 == pytest.approx([119.4, 37.2, 1.98], abs=0.05)
    assert fit.compute_count_probability(["4"], np.arange(2.0))[0] == pytest.approx([0.137, 0.274], abs=0.002)
    assert fit.compute_count_probability(SIZES[2:])[0] == pytest.approx([0.032], abs=0.001)


def test_coarse_to_fine_search_matches_full_grid():
    chain = fit_matrix(sample_counts(np.random.default_rng(0), [2000] * 7)).source.chain
    matrices = list(chain.resample_matrices(np.random.default_rng(0), 150))
    for observed in (KAGER, np.array([25, 70, 30, 15, 10, 8, 2.0])):
        errors = [
            generation_fit.compute_error_curve(build_chain(matrix), observed) for matrix in np.concatenate(matrices)
        ]
        expected = list(map(generation_fit.find_best_generation, errors))
        actual = generation_fit.refit_generations(chain, matrices, observed).generations
        assert np.minimum(actual, markov.MAX_FIT_GENERATION).tolist() == expected


@pytest.mark.slow
def test_intervals_have_90_percent_coverage():
    generator, true_fit = np.random.default_rng(0), fit_matrix(REFERENCE_TRANSITIONS * 1e6)
    covered = [
        check_coverage(fit_matrix(sample_counts(generator, [5000] * 7), seed=seed), true_fit) for seed in range(200)
    ]
    assert (np.mean(covered, axis=0) >= 0.9).all()


@pytest.mark.slow
def test_intervals_retain_coverage_after_sequential_stopping():
    generator, true_fit, covered, cost_ratios = (
        np.random.default_rng(0),
        fit_matrix(REFERENCE_TRANSITIONS * 1e6),
        [],
        [],
    )
    for seed in range(200):
        counts = sample_counts(generator, [5000] * 7)
        while (
            factors := precision.compute_growth_factors(fit := fit_matrix(counts, seed=seed), 0.1, seed)
        ) is not None:
            counts += sample_counts(generator, np.ceil(counts.sum(axis=1) * (factors - 1)).astype(int))
        assert not fit.undetermined_reason
        covered.append(check_coverage(fit, true_fit))
        cost_ratios.append((counts.sum() + 16 * 2500) / (15 * counts[1].sum()))
    assert (np.mean(covered, axis=0) >= 0.9).all()
    assert max(cost_ratios) < 0.2


def test_group_without_inflow_makes_fit_undetermined_and_extends_size_3():
    counts = REFERENCE_TRANSITIONS * 5000
    counts[1, 0] = 0
    fit = fit_matrix(counts)
    assert "group 2" in fit.undetermined_reason
    assert np.isnan(fit.generations).all()
    assert np.flatnonzero(precision.compute_growth_factors(fit, 0.5, 0) > 1).tolist() == [1]


@pytest.mark.parametrize(
    ("counts", "observed", "reason"),
    [
        ([[1, 0], [1, 1e6]], [9, 1], "end of the grid"),
        ([[1, 0], [1, 1]], [9, 0], "end of the grid"),
        ([[9, 1], [5, 5]], [4, 6], "start"),
    ],
)
def test_optimum_at_grid_boundary_is_undetermined(counts, observed, reason):
    assert reason in fit_matrix(counts, observed).undetermined_reason


def test_upper_bound_at_grid_boundary_is_infinite():
    assert resampling.summarize_resamples(fit_matrix([[1, 0], [1, 5000]], [3, 1]).generations)[2] == math.inf


def test_limit_of_periodic_chain_is_time_average():
    assert markov.compute_matrix_power(np.array([[[0, 1], [1, 0.0]]]), math.inf, [0, 1])[0] == pytest.approx(
        np.full((2, 2), 0.5)
    )
