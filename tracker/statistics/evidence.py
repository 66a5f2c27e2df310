"""The Bayesian evidence of a Markov chain: the likelihood of attested counts, averaged over the generations.

The prior of generation g is proportional to 1/g, from 1 to MAX_FIT_GENERATION. The likelihood is smooth in log(g), so
it is evaluated on a grid whose stride doubles with g. For observed shares, the prior ends at the last simulated
generation, and every generation is evaluated.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.tracker.statistics import markov, multinomial
from stressdb.tracker.statistics.markov import MAX_FIT_GENERATION, MarkovChain, Matrices

MIN_GROUPED_MASS = 1e-4
"""With less total mass, under one of the world's 7,000 languages, the groups are extinct and the likelihood is 0."""
LOG_ZERO = -1e100
"""Represents log(0) in sums and differences, where -inf would give NaN."""
MIN_POINTS_PER_OCTAVE = 16


@dataclass(frozen=True, eq=False)
class Samples:
    """Alternative samples of attested languages, over which results are averaged. Usually there is only one."""

    counts: Floats
    """Samples × groups."""
    weights: Floats
    """The probability of each sample."""
    simulated_generation_count: int | None = None
    """For observed shares, the last generation of the prior. None for matrix powers."""

    @property
    def max_generation(self) -> int:
        return self.simulated_generation_count or MAX_FIT_GENERATION

    @property
    def all_generations(self) -> Integers:
        return np.arange(1, self.max_generation + 1)

    @property
    def mean_counts(self) -> Floats:
        return self.weights @ self.counts

    @cached_property
    def saturated_log_likelihoods(self) -> Floats:
        """The largest log likelihood that any shares could give each sample."""
        return multinomial.compute_log_pmf(self.counts, self.counts / self.counts.sum(axis=1, keepdims=True).clip(1))

    @cached_property
    def generations(self) -> Integers:
        """The grid. Its density grows with the sample's size, since the likelihood's width is about 1 / √size."""
        if self.simulated_generation_count:
            return self.all_generations
        points_per_octave = max(MIN_POINTS_PER_OCTAVE, math.sqrt(self.counts.sum(axis=1).max()))
        generations = [1]
        while remaining := MAX_FIT_GENERATION - generations[-1]:
            max_stride = int(min(max(1, generations[-1] / points_per_octave), remaining))
            generations.append(generations[-1] + 2 ** (max_stride.bit_length() - 1))
        return np.array(generations)

    @cached_property
    def prior(self) -> Floats:
        """The prior on the grid. That of a generation between two points is divided between them linearly."""
        generations = self.all_generations
        positions = np.interp(generations, self.generations, np.arange(len(self.generations)))
        lower, size = positions.astype(int), len(self.generations)
        upper_prior = (positions - lower) / generations
        prior = np.bincount(lower, 1 / generations - upper_prior) + np.bincount(lower + 1, upper_prior)[:size]
        return np.asarray(prior / prior.sum())


class Posterior(NamedTuple):
    """The results for each sample. Where several posteriors are stacked, axis 0 precedes the axes named here."""

    log_evidence: Floats
    """Samples."""
    generation_probabilities: Floats
    """Samples × the grid's generations."""
    gap_probabilities: Floats
    """Samples × gaps: the probability that a new sample of the same size has no language in the gap's groups."""


class MatrixScores(NamedTuple):
    """Results for each matrix, averaged over the samples."""

    log_evidence: Floats
    deviance: Floats
    """Twice the log likelihood by which the best generation falls short of the saturated model."""
    gap_probabilities: Floats
    """Matrices × gaps."""


def compute_posterior(
    chain: MarkovChain, batches: Iterable[Matrices], samples: Samples, gaps: Floats
) -> tuple[Posterior, MatrixScores]:
    """Average over the matrices of `batches`. `gaps` is groups × gaps, with 1 where the group is part of the gap."""
    masses = (markov.compute_grid_masses(chain.start, matrices, samples.generations) for matrices in batches)
    return compute_share_posterior((chain.compute_shares(mass, MIN_GROUPED_MASS) for mass in masses), samples, gaps)


def compute_share_posterior(
    batches: Iterable[Floats], samples: Samples, gaps: Floats
) -> tuple[Posterior, MatrixScores]:
    """Average over batches of shares, as resamples × `samples.generations` × groups. NaN means extinct groups."""
    posteriors, scores = [], []
    for shares in batches:
        matrix_posteriors, deviances = _evaluate_shares(np.nan_to_num(shares, copy=False), samples, gaps)
        posteriors.append(_sum_posteriors(matrix_posteriors))
        gap_probabilities = samples.weights @ matrix_posteriors.gap_probabilities
        scores.append(
            (matrix_posteriors.log_evidence @ samples.weights, deviances @ samples.weights, gap_probabilities)
        )
    matrix_scores = MatrixScores(*map(np.concatenate, zip(*scores, strict=True)))
    total = combine_posteriors(posteriors)
    return total._replace(log_evidence=total.log_evidence - math.log(len(matrix_scores.deviance))), matrix_scores


def score_matrices(chain: MarkovChain, batches: Iterable[Matrices], samples: Samples) -> MatrixScores:
    return compute_posterior(chain, batches, samples, np.zeros((samples.counts.shape[1], 0)))[1]


def combine_posteriors(posteriors: Sequence[Posterior]) -> Posterior:
    """Return the mixture of `posteriors` in proportion to their evidence, and the sum of that evidence."""
    return _sum_posteriors(Posterior(*map(np.stack, zip(*posteriors, strict=True))))


def compute_model_probabilities(posteriors: Sequence[Posterior], samples: Samples) -> Floats:
    """Return the posterior probability of each model, under a uniform prior."""
    return np.asarray(special.softmax([posterior.log_evidence for posterior in posteriors], axis=0) @ samples.weights)


def compute_generation_probabilities(posterior: Posterior, samples: Samples) -> Floats:
    """Return the posterior probability of every generation from 1, by interpolating the log likelihood."""
    likelihoods = samples.weights @ posterior.generation_probabilities / samples.prior
    log_likelihoods = np.interp(samples.all_generations, samples.generations, np.log(likelihoods.clip(1e-300)))
    probabilities = np.exp(log_likelihoods) / samples.all_generations
    return np.asarray(probabilities / probabilities.sum())


def compute_generation_quantiles(posterior: Posterior, samples: Samples) -> tuple[float, float, float]:
    """Return the posterior median of the generation, and its central 95% interval."""
    cumulative = compute_generation_probabilities(posterior, samples).cumsum()
    median, low, high = samples.all_generations[cumulative.searchsorted([0.5, 0.025, 0.975])]
    return float(median), float(low), float(high)


def compute_log_likelihoods(shares: Floats, samples: Samples) -> Floats:
    """Map the last axis of `shares` from groups to samples. A share of 0 or NaN gives at most LOG_ZERO."""
    is_attested = samples.counts.any(axis=0)
    counts, shares = samples.counts[:, is_attested], shares[..., is_attested]
    log_shares = np.log(shares, out=np.full(shares.shape, LOG_ZERO), where=shares > 0)
    return np.asarray(log_shares @ counts.T + multinomial.compute_log_pmf(counts, np.ones(counts.shape[1])))


def restore_infinity(log_value: float) -> float:
    """Return -inf if `log_value` derives from LOG_ZERO, and otherwise `log_value`."""
    return -math.inf if log_value < -math.sqrt(-LOG_ZERO) else float(log_value)


def _evaluate_shares(shares: Floats, samples: Samples, gaps: Floats) -> tuple[Posterior, Floats]:
    """Return the stacked posteriors of the resamples, and their deviances as resamples × samples."""
    log_likelihoods = compute_log_likelihoods(shares, samples).swapaxes(1, 2)  # Matrices × samples × generations.
    peaks = log_likelihoods.max(axis=2)
    probabilities = np.exp((log_likelihoods - peaks[..., None]).clip(-200)) * samples.prior
    totals = probabilities.sum(axis=2)
    probabilities /= totals[..., None]
    sizes, size_indices = np.unique(samples.counts.sum(axis=1), return_inverse=True)
    outside_shares = (1 - shares @ gaps).clip(0)
    gap_probabilities = np.empty((*peaks.shape, gaps.shape[1]))
    for index, size in enumerate(sizes):
        gap_probabilities[:, size_indices == index] = probabilities[:, size_indices == index] @ outside_shares**size
    posteriors = Posterior(peaks + np.log(totals), probabilities, gap_probabilities)
    return posteriors, 2 * (samples.saturated_log_likelihoods - peaks)


def _sum_posteriors(stacked: Posterior) -> Posterior:
    peaks = stacked.log_evidence.max(axis=0)
    evidence = np.exp(stacked.log_evidence - peaks)
    weights = evidence / evidence.sum(axis=0)
    return Posterior(
        peaks + np.log(evidence.sum(axis=0)),
        np.einsum("ms,msg->sg", weights, stacked.generation_probabilities),
        np.einsum("ms,msg->sg", weights, stacked.gap_probabilities),
    )
