"""Large, sparse chains give the same results as dense matrix powers."""

import math

import numpy as np
import pytest
from scipy import sparse

from stressdb.tracker.statistics import dense_powers, generation_fit, markov, sparse_powers

SIZE = 150


def generate_counts(seed):
    """Most transitions lead to a lower index. Some languages are stable, and three form a cycle."""
    generator, counts = np.random.default_rng(seed), np.zeros((SIZE, SIZE))
    for teacher in range(SIZE):
        counts[teacher, teacher] = generator.choice([0, 5, 3_000])
        counts[teacher, generator.integers(0, min(SIZE, teacher + 8), 3)] += generator.integers(1, 9, 3)
    counts[[20, 40, 41, 42, 60, 61]] = 0
    counts[[20, 40, 41, 42, 60, 60, 61, 61], [20, 41, 42, 40, 60, 61, 60, 61]] = [9, 9, 9, 9, 99, 1, 5, 4]
    return counts


def build_chain(counts, **pooling):
    members = sparse.csr_array(np.eye(4)[np.arange(SIZE) % 4][:, :3])
    return markov.MarkovChain(sparse.csr_array(counts), np.full(SIZE, 1 / SIZE), members, **pooling)


@pytest.mark.parametrize("max_squaring_size", [0, 2_000])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_masses_match_dense_powers(seed, max_squaring_size, monkeypatch):
    monkeypatch.setattr(sparse_powers, "MAX_SQUARING_SIZE", max_squaring_size)
    counts, generations = generate_counts(seed), [0, 1, 2, 63, 64, 65, 128, 1_000, 10_000, math.inf]
    chain, matrix = build_chain(counts), counts / counts.sum(axis=1, keepdims=True)
    expected = [np.linalg.matrix_power(matrix, generation) for generation in generations[:-1]]
    expected.append(dense_powers.compute_power(matrix, math.inf))
    assert markov.compute_masses(chain.start, chain.estimate, generations)[0] == pytest.approx(
        chain.start @ expected, abs=1e-10
    )
    for generation, power in [(generations[index], expected[index]) for index in (1, 5, -1)]:
        assert markov.compute_matrix_power(chain.estimate, generation, [3, 41, 149])[0] == pytest.approx(
            power[[3, 41, 149]], abs=1e-10
        )


def test_sparse_resamples_and_fits_match_dense_method(monkeypatch):
    def compute_fits():
        chain, observed = build_chain(generate_counts(0)), np.array([50, 25, 25.0])
        fits = generation_fit.refit_generations(chain, chain.resample_matrices(np.random.default_rng(0), 5), observed)
        return generation_fit.compute_error_curve(chain, observed), *fits

    sparse_results = compute_fits()
    monkeypatch.setattr(markov, "MAX_DENSE_SIZE", SIZE)
    assert len(set(sparse_results[1])) > 1
    for actual, expected in zip(sparse_results, compute_fits(), strict=True):
        assert actual == pytest.approx(expected, abs=1e-6)


def test_matrix_pools_reflections_and_twins_and_makes_empty_rows_absorbing():
    counts, reflections, outcome_indices = generate_counts(1), np.arange(SIZE)[::-1], np.arange(SIZE)
    outcome_indices[[5, SIZE - 6]] = 4, SIZE - 5
    counts[[9, SIZE - 10]] = counts[:, [5, SIZE - 6]] = 0
    expected = counts + counts[reflections][:, reflections]
    expected = np.array([expected[outcome_indices == index].sum(axis=0) for index in outcome_indices])
    expected += np.diag(expected.sum(axis=1) == 0)
    chain = build_chain(
        counts, reflections=(reflections, outcome_indices[reflections]), outcome_indices=outcome_indices
    )
    assert chain.matrix.toarray() == pytest.approx(expected / expected.sum(axis=1, keepdims=True))
