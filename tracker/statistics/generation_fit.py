"""Least-squares search for the generation at which a Markov chain's group shares match observed counts."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.tracker.statistics import markov
from stressdb.tracker.statistics.markov import MAX_FIT_GENERATION, MarkovChain, Matrices

COARSE_STRIDE = 100
"""The spacing, in generations, of the coarse grid in `refit_generations`."""
ERROR_TOLERANCE = 1e-9
"""MAX_FIT_GENERATION is the best generation if its error is within this of the minimum."""


class ResampledFits(NamedTuple):
    """The best fit under each resampled matrix."""

    generations: Floats
    shares: Floats
    """Matrices × groups, at each matrix's best generation."""
    masses: Floats
    """Matrices × languages, at the same generation."""


def compute_squared_error(shares: Floats, observed: Floats) -> Floats:
    """Return Σ (share × observed total − observed)² over the last axis, or infinity where `shares` is NaN."""
    residuals = shares * observed.sum() - observed
    errors: Floats = np.einsum("...g,...g->...", residuals, residuals)
    return np.where(np.isnan(errors), np.inf, errors)


def compute_error_curve(chain: MarkovChain, observed: Floats) -> Floats:
    """Return the squared error at each generation from 0 to MAX_FIT_GENERATION."""
    return np.concatenate(
        [compute_squared_error(chain.compute_shares(masses), observed) for masses in markov.iterate_generations(chain)]
    )


def find_best_generation(errors: Floats) -> int:
    """Return the generation of minimum error, or MAX_FIT_GENERATION if it ties, since there is then no upper bound."""
    return int(find_best_indices(errors[1:])) + 1


def find_best_indices(errors: Floats) -> Integers:
    """Return the index of the minimum along the last axis, or the last index if that ties with the minimum."""
    is_last = errors[..., -1] <= errors.min(axis=-1) + ERROR_TOLERANCE
    return np.where(is_last, errors.shape[-1] - 1, errors.argmin(axis=-1))


def refit_generations(chain: MarkovChain, resamples: Iterable[Matrices], observed: Floats) -> ResampledFits:
    """Fit each matrix in `resamples`. A best generation of MAX_FIT_GENERATION is returned as infinity.

    The error is smooth after the first COARSE_STRIDE generations. The search therefore covers all of those, every
    COARSE_STRIDE-th generation thereafter, and every generation within one stride of the best on that coarse grid.
    """
    batch_fits = [_refit_batch(chain, matrices, observed) for matrices in resamples]
    return ResampledFits(*map(np.concatenate, zip(*batch_fits, strict=True)))


def refit_merged_chain(chain: MarkovChain, resamples: Iterable[Matrices], observed: Floats) -> ResampledFits:
    """Like `refit_generations`, but faster for a small chain with pooled languages. The `masses` are NaN."""
    merged, state_indices = chain.merge_pooled_languages() if chain.is_dense else (chain, np.arange(chain.size))
    if merged.size < chain.size:
        rows, merge = np.unique(state_indices, return_index=True)[1], np.eye(merged.size)[state_indices]
        resamples = (matrices[:, rows] @ merge for matrices in resamples)
    fits = refit_generations(merged, resamples, observed)
    return fits._replace(masses=np.full((len(fits.masses), chain.size), np.nan))


def _refit_batch(chain: MarkovChain, matrices: Matrices, observed: Floats) -> ResampledFits:
    compute_trajectory, coarse_step_count = (
        markov.create_trajectory_function(matrices),
        MAX_FIT_GENERATION // COARSE_STRIDE,
    )
    coarse_masses = compute_trajectory(chain.start, coarse_step_count + 1, COARSE_STRIDE)
    matrix_indices = np.arange(len(coarse_masses))
    coarse_errors = compute_squared_error(chain.compute_shares(coarse_masses), observed)
    # The fine search starts one coarse step before the coarse minimum.
    start_steps = np.minimum(coarse_errors[:, 1:].argmin(axis=1), coarse_step_count - 2)
    early_masses = compute_trajectory(chain.start, COARSE_STRIDE, 1)
    fine_masses = compute_trajectory(coarse_masses[matrix_indices, start_steps], 2 * COARSE_STRIDE + 1, 1)
    masses = np.concatenate([early_masses[:, 1:], fine_masses[:, 1:], coarse_masses[:, -1:]], axis=1)
    shares = chain.compute_shares(masses)
    errors = compute_squared_error(shares, observed)
    errors[:, -1] -= ERROR_TOLERANCE
    best_indices, early_count = errors.argmin(axis=1), COARSE_STRIDE - 1
    fine_generations = start_steps * COARSE_STRIDE + best_indices - early_count + 1
    generations = np.where(best_indices < early_count, best_indices + 1, fine_generations).astype(float)
    generations[best_indices == errors.shape[1] - 1] = np.inf
    return ResampledFits(generations, shares[matrix_indices, best_indices], masses[matrix_indices, best_indices])
