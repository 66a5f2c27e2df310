"""Allocate the learners of `extend --until` to the teachers that resolve the evidence and narrow the fit."""

import logging
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis.fit import BEYOND_MAX_GENERATION, describe_verdict
from stressdb.tracker.analysis.iterated_learning.best_generation import estimate_fit_evidence, find_verdict, fit_run
from stressdb.tracker.analysis.iterated_learning.fits import Fit, GenerationFit, ObservedFit
from stressdb.tracker.analysis.iterated_learning.run_evidence import describe_rejection
from stressdb.tracker.analysis.iterated_learning.samples import create_single_sample
from stressdb.tracker.statistics import markov
from stressdb.tracker.statistics.evidence import compute_generation_quantiles
from stressdb.tracker.statistics.generation_fit import refit_merged_chain
from stressdb.tracker.statistics.markov import MAX_FIT_GENERATION
from stressdb.tracker.store.stored_run import StoredRun

MAX_GROWTH_FACTOR = 4
"""The most by which a round multiplies a teacher's learner count, since early variance estimates are imprecise."""
TARGET_FRACTION = 0.9
"""Aiming at this fraction of the target error avoids a series of small final rounds."""
MIN_DOUBLING_LEARNERS = 5_000
"""A teacher with fewer learners grows by MAX_GROWTH_FACTOR, since a round's analysis costs more than its learners."""
MAX_EXPLORING_LEARNERS = 10 * MAX_FIT_GENERATION
"""A transition that none of this many learners makes is too rare to determine a fit within MAX_FIT_GENERATION."""


class Round(NamedTuple):
    """The decision after one round of learners."""

    factors: Floats | None
    """A factor for each language's learner count, or one factor for all of them, or None to stop."""
    reason: str = ""
    """Why no more learners are needed."""


def choose_next_learner_counts(run: StoredRun) -> dict[str, int] | None:
    """Return each teacher's learner count for the next round, or None if the run needs no more or has reached `cap`."""
    log, fit, total_count = logging.getLogger("stressdb"), fit_run(run), sum(run.teachers.values())
    if isinstance(fit, ObservedFit):
        factors, reason = plan_observed_round(fit, run.row.until, run.study.seed)
    else:
        assert isinstance(fit, GenerationFit)
        factors, reason = plan_round(fit, run.row.until, run.study.seed, is_in_sweep=bool(run.row.sweep))
    state = f"{total_count:,} {run.transmission.replicate_noun}s: {_describe_fit(fit)}"
    if not run.row.sweep:
        log.info("With %s.", state)
    if factors is None:
        log.info("%s%s", f"Run {run.run_id}, with {state}. " if run.row.sweep else "", reason)
        return None
    if isinstance(fit, GenerationFit):
        factors = factors[run.get_language_indices(run.teachers)]
    additions = {
        teacher: math.ceil(count * (factor - 1))
        for (teacher, count), factor in zip(
            run.teachers.items(), np.broadcast_to(factors, len(run.teachers)), strict=True
        )
    }
    cap_fraction = min(1, (run.row.cap - total_count) / max(1, sum(additions.values())))
    additions = {teacher: int(count * cap_fraction) for teacher, count in additions.items()}
    if not any(additions.values()):
        log.warning(
            "--cap was reached before run %s was resolved and within ±%g%%, with %s. Extend again to continue.",
            run.run_id,
            100 * run.row.until,
            state,
        )
        return None
    return {teacher: count + additions[teacher] for teacher, count in run.teachers.items()}


def _describe_fit(fit: Fit) -> str:
    if fit.undetermined_reason or fit.max_generation == 1:
        return "no best generation"
    best, low, high = fit.get_best_generation()
    if math.isnan(high):
        return f"{best:,.0f} generations ({low:,.0f} or more)"
    return f"{best:,.0f} generations ({low:,.0f} to {f'{high:,.0f}' if math.isfinite(high) else BEYOND_MAX_GENERATION})"


def plan_observed_round(fit: ObservedFit, target: float, seed: int) -> Round:
    """Like `plan_round`, for observed shares. Every teacher's population count grows by the same factor."""
    if fit.max_generation == 1:
        return Round(None, "The run has no generations to fit, so --until does not apply. Use --learners N.")
    if fit.undetermined_reason:
        return Round(None, describe_verdict(fit))
    status = estimate_fit_evidence(fit, seed).status
    if status == "cannot fit":
        return Round(None, f"The model {describe_rejection(fit.max_generation)}.")
    if status == "unresolved":
        return Round(np.array([2.0]))
    best, low, high = fit.get_best_generation()
    if math.isnan(high):
        return Round(
            None, "The interval reaches the last simulated generation. Raise `chains.generations` to bound it."
        )
    # Generations are integers, so a tie between two adjacent ones may persist at any number of populations.
    if high - low <= 1:
        return Round(None, "That simulation error is at most one generation.")
    if max(high / best - 1, 1 - low / best) <= target:
        return Round(None, f"That simulation error is within ±{100 * target:g}%.")
    return Round(np.array([2.0]))


def plan_round(fit: GenerationFit, target: float, seed: int, is_in_sweep: bool = False) -> Round:
    """First resolve the evidence, and then reduce the relative simulation error of the best generation to `target`.

    A run that cannot fit the counts could not change a sweep's conclusion, so only by itself is it made precise.
    """
    chain, estimate = fit.source.chain, estimate_fit_evidence(fit, seed)
    if fit.undetermined_reason and (verdict := find_verdict(fit, estimate, seed)) != "undetermined":
        return Round(None, describe_verdict(replace(fit, verdict=verdict)))
    if estimate.status == "cannot fit" and is_in_sweep:
        return Round(None, f"The model {describe_rejection(fit.max_generation)}.")
    if estimate.needs_learners is not None:
        factors = np.where(chain.row_totals < MIN_DOUBLING_LEARNERS, MAX_GROWTH_FACTOR, 2.0)
        return Round(np.where(estimate.needs_learners, factors, 1))
    if fit.undetermined_reason and chain.find_groups_without_inflow(fit.observed).size:
        factors = np.where(chain.row_totals < MAX_EXPLORING_LEARNERS, _compute_exploration_factors(fit), 1)
        reason = f"The best fit cannot be reached within {MAX_FIT_GENERATION:,} generations: {fit.undetermined_reason}."
        return Round(factors if factors.max() > 1 else None, reason)
    _, low, high = fit.get_best_generation()
    if math.isinf(high) and low * (1 + target) >= MAX_FIT_GENERATION:  # No sample may give a finite upper bound.
        return Round(None, f"Its lower bound is within {100 * target:g}% of the last generation that is searched.")
    reason = f"That simulation error is within ±{100 * target:g}%."
    if estimate.status == "resolved":
        _, min_allowed, max_allowed = compute_generation_quantiles(
            estimate.posterior, create_single_sample(fit.observed)
        )
        reason += f" With their own sampling error, the counts allow {min_allowed:,.0f} to {max_allowed:,.0f}."
    return Round(compute_growth_factors(fit, target, seed), reason)


def compute_growth_factors(fit: GenerationFit, target: float, seed: int) -> Floats | None:
    """Return a factor for each language's learner count, or None if the relative error is within `target`.

    Resampling one row of the confusion matrix at a time estimates its component of the variance of log(generations).
    The smallest total that reaches the target variance allocates learners in proportion to √(component × learners).
    """
    chain = fit.source.chain
    if fit.undetermined_reason:
        return _compute_exploration_factors(fit)
    estimate, low, high = fit.get_best_generation()
    relative_error = max(high / estimate - 1, 1 - low / estimate)
    if relative_error <= target:
        return None
    if not chain.is_dense:  # Resampling every row would take longer than simulating.
        return _compute_exploration_factors(fit)
    generator, learners = np.random.default_rng(seed), chain.pooled_counts.sum(axis=1)
    variances = np.zeros(len(learners))
    for row in np.flatnonzero((chain.pooled_counts > 0).sum(axis=1) > 1):
        generations = refit_merged_chain(
            chain, chain.resample_matrices(generator, 100, int(row)), fit.observed
        ).generations
        variances[row] = np.log(np.minimum(generations, MAX_FIT_GENERATION)).var()
    if not variances.any():
        return _compute_exploration_factors(fit)
    target_variance = (
        variances.sum() * (TARGET_FRACTION * math.log1p(target) / math.log1p(min(relative_error, 10))) ** 2
    )
    scale = np.sqrt(variances * learners).sum() / target_variance
    factors = np.sqrt(variances / np.maximum(learners, 1)) * scale
    return np.asarray(np.clip(factors * min(1, MAX_GROWTH_FACTOR / factors.max()), 1, None)[chain.source_rows])


def _compute_exploration_factors(fit: GenerationFit) -> Floats:
    """Without variance estimates, double the learners of the most occupied languages, whose errors matter most."""
    chain = fit.source.chain
    occupancy = np.sum([masses.sum(axis=0) for masses in markov.iterate_generations(chain)], axis=0)
    occupancy = np.bincount(
        chain.source_rows,
        occupancy if chain.outcome_indices is None else occupancy[chain.outcome_indices],
        len(occupancy),
    )
    can_grow = np.ones(len(fit.observed))
    can_grow[chain.find_groups_without_inflow(fit.observed)] = 0
    growable = chain.members @ can_grow
    occupancy = occupancy * growable * (chain.pooled_counts.sum(axis=1) > 0)
    return np.where(occupancy >= occupancy.max() / 10, 2.0, 1.0)[chain.source_rows]
