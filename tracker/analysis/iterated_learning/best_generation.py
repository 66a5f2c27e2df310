"""Fit the number of generations to a typology's counts (windows paper, §4)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stressdb.simulations.core.snapshots import freeze_table
from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis.iterated_learning import groups
from stressdb.tracker.analysis.iterated_learning.fits import (
    ONE_GROUP_REASON,
    Fit,
    GenerationFit,
    ObservedFit,
    Verdict,
    fit_observed_shares,
)
from stressdb.tracker.analysis.iterated_learning.groups import Counts, NoFitError
from stressdb.tracker.analysis.iterated_learning.observed_shares import build_observed_shares, uses_observed_shares
from stressdb.tracker.analysis.iterated_learning.run_evidence import (
    RunEvidence,
    estimate_evidence,
    estimate_observed_evidence,
)
from stressdb.tracker.analysis.iterated_learning.samples import create_single_sample
from stressdb.tracker.analysis.iterated_learning.transitions import Start, Transitions, build_transitions
from stressdb.tracker.statistics import generation_fit, markov
from stressdb.tracker.statistics.markov import MAX_FIT_GENERATION
from stressdb.tracker.statistics.resampling import compute_percentile_interval
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run


def fit_run(run: StoredRun, counts: Counts = None, start: Start = None) -> Fit:
    """Fit `run` to `counts`. Only the default fit is cached: `counts` may be a file that is edited between calls."""
    return _compute_default_fit(run) if counts is None and not start else _compute_fit(run, counts, start)


@cache_per_run
def _compute_default_fit(run: StoredRun) -> Fit:
    return _compute_fit(run, None, None)


def _compute_fit(run: StoredRun, counts: Counts, start: Start) -> Fit:
    if uses_observed_shares(run):
        source = build_observed_shares(run, start)
        observed = groups.resolve_observed_counts(run, source.groups, counts)
        return fit_observed_shares(source, observed, run.study.seed, format_options(counts, start))
    transitions = build_transitions(run, start, require_grouped_teachers=True)
    observed = groups.resolve_observed_counts(run, transitions.groups, counts)
    fit = fit_counts(transitions, observed, run.study.seed, format_options(counts, start))
    if not fit.is_structurally_undetermined and (reason := _explain_unreachable_group(run, transitions, observed)):
        return replace(fit, undetermined_reason=reason, is_structurally_undetermined=True)
    if fit.undetermined_reason and not fit.is_structurally_undetermined:
        return replace(fit, verdict=find_verdict(fit, estimate_fit_evidence(fit, run.study.seed), run.study.seed))
    return fit


def find_verdict(fit: GenerationFit, estimate: RunEvidence, seed: int) -> Verdict:
    """Return what is known about a fit that has an `undetermined_reason`, given its evidence `estimate`."""
    chain = fit.source.chain
    if estimate.status != "resolved":
        return "cannot fit" if estimate.status == "cannot fit" else "undetermined"
    if _find_groups_without_inflow(fit.source, fit.observed):
        return "undetermined"
    resampled = generation_fit.refit_merged_chain(chain, fit.source.resample_matrices(seed), fit.observed)
    low, high = compute_percentile_interval(resampled.generations)
    return "about 10,000 or more" if low >= 0.9 * MAX_FIT_GENERATION else "1 or less" if high == 1 else "undetermined"


def estimate_fit_evidence(fit: Fit, seed: int) -> RunEvidence:
    """Return the evidence of the source of `fit` for its counts, with no gap."""
    samples, no_gaps = create_single_sample(fit.observed), np.zeros((len(fit.observed), 0))
    if isinstance(fit, ObservedFit):
        samples = replace(samples, simulated_generation_count=fit.max_generation)
        return estimate_observed_evidence(fit.source, samples, no_gaps, seed)
    assert isinstance(fit, GenerationFit)
    return estimate_evidence(fit.source.chain, samples, no_gaps, seed, fit.source.is_exact)


def fit_counts(
    transitions: Transitions, observed: Floats, seed: int, options: dict[str, str] | None = None
) -> GenerationFit:
    """Fit the estimated matrix to `observed`, and if that fit is determined, each resampled matrix too."""
    chain = transitions.chain
    errors = generation_fit.compute_error_curve(chain, observed)
    best = generation_fit.find_best_generation(errors)
    structural_reason = _explain_structural_failure(transitions, observed)
    reason = structural_reason or _explain_sample_failure(transitions, observed, errors, best)
    generations, shares, masses = (np.full(shape, np.nan) for shape in (2, (2, len(observed)), (2, chain.size)))
    if not reason:
        refit = generation_fit.refit_generations if transitions.has_unlisted else generation_fit.refit_merged_chain
        resampled = refit(chain, transitions.resample_matrices(seed), observed)
        mass = markov.compute_masses(chain.start, chain.estimate, [best])[0]
        generations = np.append(best, resampled.generations)
        shares, masses = np.vstack([chain.compute_shares(mass), resampled.shares]), np.vstack([mass, resampled.masses])
    return GenerationFit(
        transitions, observed, errors, generations, shares, masses, reason, bool(structural_reason), options or {}
    )


def _explain_structural_failure(transitions: Transitions, observed: Floats) -> str | None:
    """Return the reason why no number of learners could determine a fit, or None."""
    if len(observed) == 1:
        return ONE_GROUP_REASON
    member_counts = transitions.chain.members.sum(axis=0)
    for group, count, member_count in zip(transitions.groups, observed, member_counts, strict=True):
        if count and not member_count:
            return f"group {group} is attested, but its languages have the same forms as another group's"
    return transitions.describe_missing_teachers()


def _explain_unreachable_group(run: StoredRun, transitions: Transitions, observed: Floats) -> str | None:
    """Return a further structural reason, or None: an outcome must have a form for every input that was taught."""
    for group_index in _find_groups_without_inflow(transitions, observed):
        model, is_member = run.model, transitions.chain.members[:, [group_index]].toarray().ravel() > 0
        lacks_input = np.unique(model.tableaux.sum_by_input(model.probabilities[is_member]) == 0, axis=0)
        if not is_member.all() and (lacks_input @ (model.frequencies[~is_member] > 0).T).all():
            return (
                f"the counts need group {transitions.groups[group_index]} to grow, but no learner of another group can "
                "end in it, since its languages lack forms for inputs that the others teach"
            )
    return None


def _find_groups_without_inflow(transitions: Transitions, observed: Floats) -> list[int]:
    """Return the groups that must grow but cannot. If mass can leave for unlisted languages, any share can grow."""
    return [] if transitions.has_ungrouped_unlisted else transitions.chain.find_groups_without_inflow(observed).tolist()


def _explain_sample_failure(transitions: Transitions, observed: Floats, errors: Floats, best: int) -> str | None:
    """Return the reason why this sample of learners does not determine a fit, or None."""
    if group_indices := _find_groups_without_inflow(transitions, observed):
        group = transitions.groups[group_indices[0]]
        return f"the counts need group {group} to grow, but no learner of another group ended in it"
    if best == MAX_FIT_GENERATION:
        return f"the error is lowest at the end of the grid, {MAX_FIT_GENERATION:,} generations"
    if best == 1 and errors[0] <= errors[1]:
        return "the counts are nearer to the start than to any generation"
    return None


def is_fit_requested(run: StoredRun) -> bool:
    """Return whether a fit is among the run's main findings. That of a simulated Markov chain would ignore the run."""
    is_relevant = not run.transmission.is_iterated or uses_observed_shares(run)
    return len(run.languages) > 1 and groups.has_counts(run) and is_relevant


def explain_missing_fit(run: StoredRun) -> str | None:
    """Return the message of the NoFitError that the default fit raises, or None."""
    try:
        fit_run(run)
    except NoFitError as error:
        return str(error)
    return None


def has_fit(run: StoredRun) -> bool:
    """Return whether the run has a fit, determined or not, to its study's counts."""
    return is_fit_requested(run) and not explain_missing_fit(run)


def can_predict_shares(run: StoredRun) -> bool:
    """Return whether the run has a fit of matrix powers, and every reachable language was a teacher."""
    if not (has_fit(run) and isinstance(fit := fit_run(run), GenerationFit)):
        return False
    chain = fit.source.chain
    return bool(chain.row_totals[chain.find_reachable_languages()].all())


def format_options(counts: Counts, start: Start) -> dict[str, str]:
    """Return the options of a fit as the view `results` stores them."""

    def format_value(value: object) -> str:
        if isinstance(value, pd.DataFrame):
            return str(freeze_table(value).key)
        if hasattr(value, "items"):
            return ",".join(f"{key}:{amount:g}" for key, amount in value.items())
        if isinstance(value, list | tuple):
            return ",".join(value)
        return "" if value is None else str(value)

    return {"counts": format_value(counts), "start": format_value(start)}
