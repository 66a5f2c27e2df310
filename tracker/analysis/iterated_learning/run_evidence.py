"""One run's evidence for attested counts, and whether its learners suffice to determine it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis.iterated_learning.observed_shares import ObservedShares
from stressdb.tracker.statistics import evidence, population_bootstrap
from stressdb.tracker.statistics.evidence import MatrixScores, Posterior, Samples
from stressdb.tracker.statistics.markov import MarkovChain
from stressdb.tracker.statistics.population_bootstrap import MAX_UNOBSERVED_POPULATIONS, normalize_masses
from stressdb.tracker.statistics.resampling import compute_percentile_interval
from stressdb.tracker.statistics.unobserved_transitions import TransitionSearch

UNRESOLVED_RATIO = 10
"""The evidence is unresolved if unobserved transitions could multiply it by more than this."""
REJECTION_LEVEL = 0.001
MIN_REJECTION_LEARNERS = 100
"""With fewer learners for any teacher, the resamples miss too many plausible matrices to reject a run."""
MIN_EFFECTIVE_FRACTION = 0.02
"""The evidence is unresolved if fewer than this fraction of the resampled matrices effectively contribute to it."""

Status = Literal["resolved", "unresolved", "cannot fit"]


@dataclass(frozen=True, eq=False)
class RunEvidence:
    posterior: Posterior
    """Averaged over the resampled matrices, in which an unobserved transition has rate 0."""
    log_evidence: float
    low: float
    high: float
    """The bounds allow for simulation error: in the observed transitions, and in the unobserved ones."""
    gap_bounds: Floats
    """2 × gaps: the 95% interval of each gap's probability over the matrices, weighted by their evidence."""
    status: Status
    unresolved_reason: str | None
    """A clause that explains the status `unresolved`."""
    needs_learners: NDArray[np.bool_] | None = None
    """If the evidence of a Markov chain is unresolved, whether each language needs more learners as a teacher."""


def describe_rejection(max_generation: int) -> str:
    """Return the predicate that explains the status `cannot fit`."""
    scope = f" within {max_generation:,} generations" if max_generation > 1 else ""
    return (
        f"cannot fit the counts{scope} (p < {REJECTION_LEVEL} in a likelihood-ratio test), even with the simulation "
        "error allowed for"
    )


def estimate_evidence(
    chain: MarkovChain, samples: Samples, gaps: Floats, seed: int, is_exact: bool = False
) -> RunEvidence:
    """`gaps` is as for `compute_posterior`. If `is_exact`, the outcomes have no simulation error."""
    chain, state_indices = chain.merge_pooled_languages()
    resamples = chain.resample_matrices(np.random.default_rng(seed), chain.resample_count)
    posterior, scores = evidence.compute_posterior(chain, [chain.estimate] if is_exact else resamples, samples, gaps)
    log_evidence = float(samples.weights @ posterior.log_evidence)
    scenarios, needs_learners, reason = [scores], None, None
    if _has_few_effective_resamples(scores):
        reason = "the confusion matrix is too imprecise for these counts"
        needs_learners = np.asarray((chain.matrix > 0).sum(axis=1) > 1)[state_indices]
    if not is_exact:
        search, log_ratio = TransitionSearch(chain, samples), math.log(UNRESOLVED_RATIO)
        bound = search.find_bound()
        scenarios.append(MatrixScores(np.array([bound.log_evidence]), np.array([bound.deviance]), np.zeros((1, 0))))
        if bound.log_evidence - log_evidence > log_ratio:
            reason = "it depends on a transition that no learner made, which may be rare and not impossible"
            scenarios.append(search.score_resamples(bound, seed))
            losses = search.compute_losses(bound).clip(max=log_ratio)
            needs_learners = (losses >= losses.max() / 2)[state_indices]
    estimate = _summarize_scenarios(posterior, scenarios, samples, reason)
    if estimate.status != "cannot fit":
        return replace(estimate, needs_learners=needs_learners)
    has_few_learners = (chain.row_totals > 0) & (chain.row_totals < MIN_REJECTION_LEARNERS)
    if is_exact or not has_few_learners.any():
        return estimate
    estimate = _withhold_rejection(estimate, "learners for each teacher")
    return replace(estimate, needs_learners=has_few_learners[state_indices])


def estimate_observed_evidence(source: ObservedShares, samples: Samples, gaps: Floats, seed: int) -> RunEvidence:
    """Like `estimate_evidence`, over resampled populations. `samples` must have the run's generation count."""
    weight, noun = source.sample.population_weight, source.replicate_noun
    limit = MAX_UNOBSERVED_POPULATIONS * weight

    def compute_posterior(is_favorable: bool) -> tuple[Posterior, MatrixScores]:
        batches = (
            population_bootstrap.raise_rare_masses(masses, samples.mean_counts, limit)
            if is_favorable
            else population_bootstrap.smooth_masses(masses, weight)
            for masses in source.resample_group_masses(seed)
        )
        shares = (normalize_masses(masses, evidence.MIN_GROUPED_MASS) for masses in batches)
        return evidence.compute_share_posterior(shares, samples, gaps)

    (posterior, scores), (bound, bound_scores), reason = compute_posterior(False), compute_posterior(True), None
    if samples.weights @ (bound.log_evidence - posterior.log_evidence) > math.log(UNRESOLVED_RATIO):
        reason = f"it depends on the share of a group that few or no {noun}s reached"
    elif _has_few_effective_resamples(scores):
        reason = "the observed shares are too imprecise for these counts"
    estimate = _summarize_scenarios(posterior, [scores, bound_scores], samples, reason)
    if estimate.status == "cannot fit" and round(1 / weight) < MIN_REJECTION_LEARNERS:
        estimate = _withhold_rejection(estimate, f"equally weighted {noun}s")
    # The rule of three, over the populations in a group and the attested languages, bounds a gap that none is in.
    survey_size, grouped_masses = samples.mean_counts.sum(), source.sample.estimate[0, :, :-1].sum(axis=1)
    trial_count = samples.weights @ posterior.generation_probabilities @ grouped_masses / weight + survey_size
    max_low = (trial_count / (trial_count + MAX_UNOBSERVED_POPULATIONS)) ** survey_size
    return replace(estimate, gap_bounds=np.minimum(estimate.gap_bounds, np.array([[max_low], [1]])))


def _compute_weights(scores: MatrixScores) -> Floats:
    return np.asarray(np.exp(scores.log_evidence - scores.log_evidence.max()))


def _has_few_effective_resamples(scores: MatrixScores) -> bool:
    weights = _compute_weights(scores)
    return bool(weights.mean() ** 2 / (weights**2).mean() < MIN_EFFECTIVE_FRACTION)  # Kish's effective sample size.


def _withhold_rejection(estimate: RunEvidence, unit: str) -> RunEvidence:
    reason = f"the run fits the counts poorly, but rejecting it needs at least {MIN_REJECTION_LEARNERS} {unit}"
    return replace(estimate, status="unresolved", unresolved_reason=reason)


def _summarize_scenarios(
    posterior: Posterior, scenarios: Sequence[MatrixScores], samples: Samples, unresolved_reason: str | None
) -> RunEvidence:
    """`scenarios[0]` has the scores of `posterior`. The others allow for outcomes that were not observed."""
    log_evidence, scores = float(samples.weights @ posterior.log_evidence), scenarios[0]
    low = min(log_evidence, float(compute_percentile_interval(scores.log_evidence)[0]))
    high = max(log_evidence, *(float(compute_percentile_interval(item.log_evidence)[1]) for item in scenarios))
    deviance = min(float(compute_percentile_interval(item.deviance)[0]) for item in scenarios)
    status: Status = "unresolved" if unresolved_reason else "resolved"
    if special.chdtrc(max(1, samples.counts.shape[1] - 1), max(0, deviance)) < REJECTION_LEVEL:
        status, unresolved_reason = "cannot fit", None
    log_evidence, low, high = map(evidence.restore_infinity, (log_evidence, low, high))
    weights = _compute_weights(scores)
    gap_bounds = (
        np.quantile(scores.gap_probabilities, [0.025, 0.975], axis=0, weights=weights, method="inverted_cdf")
        if scores.gap_probabilities.size
        else np.zeros((2, 0))
    )
    return RunEvidence(posterior, log_evidence, low, high, gap_bounds, status, unresolved_reason)
