"""Binomial and multinomial probabilities, and the Monte Carlo multinomial test.

Every default run calls these for its summary, so they use `scipy.special`: `scipy.stats` is slow to import.
"""

import math

import numpy as np
from scipy import special

from stressdb.simulations.core.tableaux import Floats

MAX_DENSE_CATEGORIES = 150
"""With more categories than this, and more than there are trials, each trial's category is sampled directly."""
MAX_CHUNK_CELLS = 2_000_000
LOG_PMF_TOLERANCE = 1e-9
BINOMIAL_CHUNK_COUNT = 10


def compute_binomial_pmf(successes: Floats | int, trials: float, probability: Floats) -> Floats:
    """Return the binomial probability of `successes` in `trials`, broadcast against `probability`."""
    failures = trials - successes
    log_coefficient = special.gammaln(trials + 1) - special.gammaln(successes + 1) - special.gammaln(failures + 1)
    log_pmf = log_coefficient + special.xlogy(successes, probability) + special.xlog1py(failures, -probability)
    return np.asarray(np.exp(log_pmf))


def sample_binomial_frequencies(
    generator: np.random.Generator, trials: int, probability: float, sample_count: int
) -> Floats:
    """Return the relative frequency of each number of successes, from 0 to the largest sampled (at least 1)."""
    histogram, chunk_size = np.zeros(trials + 1), sample_count // BINOMIAL_CHUNK_COUNT
    for _ in range(BINOMIAL_CHUNK_COUNT):
        histogram += np.bincount(generator.binomial(trials, probability, chunk_size), minlength=trials + 1)
    return np.asarray(histogram[: max(1, np.flatnonzero(histogram)[-1]) + 1] / histogram.sum())


def compute_log_pmf(counts: Floats, probabilities: Floats) -> Floats:
    """Return the multinomial log probability of `counts`, with the categories along the last axis."""
    terms = special.xlogy(counts, probabilities) - special.gammaln(counts + 1)
    return np.asarray(special.gammaln(counts.sum(axis=-1) + 1) + terms.sum(axis=-1))


def compute_p_value_bound(observed: Floats, probabilities: Floats) -> Floats:
    """Return an upper bound on p without sampling: the probability of `observed` times the number of outcomes."""
    trials, category_count = observed.sum(), len(observed)
    log_outcome_count = math.lgamma(trials + category_count) - math.lgamma(trials + 1) - math.lgamma(category_count)
    return np.asarray(np.exp(np.minimum(compute_log_pmf(observed, probabilities) + log_outcome_count, 0)))


def estimate_p_value(
    generator: np.random.Generator, observed: Floats, probabilities: Floats, sample_count: int
) -> float:
    """Estimate the probability of counts that are at most as likely as `observed`. NaN if `probabilities` has NaN."""
    if np.isnan(probabilities).any():
        return math.nan
    observed_log_pmf = compute_log_pmf(observed, probabilities)
    if len(probabilities) > MAX_DENSE_CATEGORIES and observed_log_pmf == -math.inf:  # No sample has probability 0.
        return 1 / (1 + sample_count)
    log_pmfs = sample_log_pmfs(generator, int(observed.sum()), probabilities, sample_count)
    return (1 + int((log_pmfs <= observed_log_pmf + LOG_PMF_TOLERANCE).sum())) / (1 + sample_count)


def sample_log_pmfs(generator: np.random.Generator, trials: int, probabilities: Floats, sample_count: int) -> Floats:
    """Return the log probabilities of `sample_count` multinomial samples, generated in chunks to bound memory."""
    probabilities, max_dense_categories = probabilities / probabilities.sum(), max(trials, MAX_DENSE_CATEGORIES)
    chunk_size = max(1, MAX_CHUNK_CELLS // min(len(probabilities), max_dense_categories))
    chunks = []
    for offset in range(0, sample_count, chunk_size):
        size = min(chunk_size, sample_count - offset)
        if len(probabilities) <= max_dense_categories:
            counts = generator.multinomial(trials, probabilities, size).astype(float)
            chunks.append(compute_log_pmf(counts, probabilities))
            continue
        # Most counts are 0, so sample each trial's category. A category's k-th trial supplies the factor k of count!.
        categories = probabilities.cumsum()[:-1].searchsorted(np.sort(generator.random((size, trials))), side="right")
        indices = np.arange(trials)
        first_indices = np.maximum.accumulate(indices * (np.diff(categories, prepend=-1) > 0), axis=1)
        terms = np.log(probabilities[categories] / (indices - first_indices + 1))
        chunks.append(special.gammaln(trials + 1) + terms.sum(axis=1))
    return np.concatenate(chunks)
