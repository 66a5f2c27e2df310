"""What the attested counts say about runs: each one's evidence and posterior, its generations, and its gap."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.simulations.core.lists import ensure_list
from stressdb.tracker.analysis import gap, published
from stressdb.tracker.analysis.execution import read_axis_table
from stressdb.tracker.analysis.interface import Analysis, Caveat, Finding, Result, merge_run_notes
from stressdb.tracker.analysis.iterated_learning.best_generation import format_options
from stressdb.tracker.analysis.iterated_learning.groups import Counts
from stressdb.tracker.analysis.iterated_learning.observed_shares import (
    ObservedShares,
    build_observed_shares,
    uses_observed_shares,
)
from stressdb.tracker.analysis.iterated_learning.run_evidence import (
    RunEvidence,
    describe_rejection,
    estimate_evidence,
    estimate_observed_evidence,
)
from stressdb.tracker.analysis.iterated_learning.samples import resolve_samples
from stressdb.tracker.analysis.iterated_learning.transitions import Start, Transitions, build_transitions
from stressdb.tracker.statistics import evidence
from stressdb.tracker.statistics.evidence import Posterior, Samples
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

GAP_COLUMNS = ("gap_probability", "gap_or_more_probability")
INTERVAL_NOTE = (
    "The generations and the chance of the gap allow for the counts' sampling error and for simulation error. The "
    "intervals of that chance and of the log evidence show how far more learners may move them."
)
MAX_PRECISE_RATIO = 10_000
"""A resolved run has a caveat if the bounds of its evidence differ by more than this factor."""


@dataclass(frozen=True, eq=False, kw_only=True)
class EvidenceResult(Result):
    estimates: Sequence[RunEvidence]
    """One for each row of `table`."""
    samples: Samples
    groups: list[str]
    gaps: list[list[str]]
    """The groups that each of GAP_COLUMNS counts, as far as the run has those columns."""
    axis_names: list[str] = field(default_factory=list)
    recompute_observed: Callable[[], EvidenceResult] | None = None
    """For simulated chains that use matrix powers: computes the result from their observed shares instead."""


def compute(
    run: StoredRun, counts: Counts = None, per: str | None = None, groups: Sequence[str | int] = (), start: Start = None
) -> EvidenceResult:
    if counts is None and not (per or groups or start):
        return _compute_default_evidence(run)
    return _compute_evidence(run, counts, per, ensure_list(groups), start)


@cache_per_run
def _compute_default_evidence(run: StoredRun) -> EvidenceResult:
    return _compute_evidence(run, None, None, [], None)


def _compute_evidence(
    run: StoredRun,
    counts: Counts,
    per: str | None,
    groups: Sequence[str | int],
    start: Start,
    use_observed: bool = False,
) -> EvidenceResult:
    source: ObservedShares | Transitions
    if use_observed or uses_observed_shares(run):
        source = build_observed_shares(run, start)
    else:
        source = build_transitions(run, start, require_grouped_teachers=True).require_complete()
    names = source.groups
    if len(names) < 2:
        raise StressdbError(f"The evidence needs at least two groups, but run {run.run_id} has only {names[0]!r}.")
    samples, notes = resolve_samples(run, names, counts, per)
    gaps = []
    if groups or run.study.typology.gap or not samples.mean_counts.all():
        gaps.append(gap.resolve_gap_groups(run, source, samples.mean_counts, groups))
        gaps += filter(None, [gap.find_sizes_at_least(names, gaps[0])])
    indicators = np.array([np.isin(names, gap_groups) for gap_groups in gaps], float).reshape(-1, len(names)).T
    recompute_observed = None
    if isinstance(source, ObservedShares):
        samples = replace(samples, simulated_generation_count=source.sample.generation_count)
        estimate = estimate_observed_evidence(source, samples, indicators, run.study.seed)
        initial_shares = source.initial_shares
    else:
        estimate = estimate_evidence(source.chain, samples, indicators, run.study.seed, source.is_exact)
        initial_shares = source.chain.compute_shares(source.chain.start)
        if run.transmission.is_iterated:
            notes.append(
                Caveat("This uses powers of generation 1's confusion matrix, not the chains' later generations.")
            )
            recompute_observed = partial(_compute_evidence, run, counts, per, groups, start, use_observed=True)
    findings = _build_findings(estimate, samples)
    values = {key: value for finding in findings for key, value in finding.to_keyed_values().items()}
    has_posterior = math.isfinite(findings[0].value)
    table = pd.DataFrame([{"run_id": run.run_id, "status": estimate.status, **values}])
    table.insert(5, "posterior", 1.0 if has_posterior else math.nan)
    notes += [*_describe_gaps(gaps), INTERVAL_NOTE]
    if run.transmission.has_teacher:
        unbiased = evidence.compute_log_likelihoods(initial_shares, samples) @ samples.weights
        notes.append(f"With no learning bias, the log evidence is {evidence.restore_infinity(float(unbiased)):,.1f}.")
    notes += [*source.notes, *map(Caveat, published.get_caveats(run.study))]
    options = format_options(counts, start) | {"per": per or "", "groups": ",".join(gaps[0]) if groups else ""}
    status_notes = describe_status(estimate, samples)
    if estimate.needs_learners is not None and (counts is not None or per or start):
        status_notes = describe_status(estimate, samples, _format_teacher_options(run, estimate.needs_learners))
    notes = [*status_notes, *describe_limitations(estimate, samples), *notes]
    return EvidenceResult(
        table,
        notes,
        findings,
        options,
        estimates=[estimate],
        samples=samples,
        groups=names,
        gaps=gaps,
        recompute_observed=recompute_observed,
    )


def _build_findings(estimate: RunEvidence, samples: Samples) -> list[Finding]:
    """An unresolved run has only the bounds of its evidence. A run with no evidence at all has no posterior."""
    generations = evidence.compute_generation_quantiles(estimate.posterior, samples)
    gap_rows = np.vstack([samples.weights @ estimate.posterior.gap_probabilities, estimate.gap_bounds]).T
    log_evidence = math.nan if estimate.status == "unresolved" else estimate.log_evidence
    if not math.isfinite(log_evidence):
        generations, gap_rows = (math.nan, math.nan, math.nan), gap_rows * math.nan
    if samples.max_generation == 1:
        generations = (math.nan, math.nan, math.nan)
    findings = [
        Finding("log_evidence", log_evidence, estimate.low, estimate.high),
        Finding("generations", *generations, unit="generations"),
    ]
    for name, (value, low, high) in zip(GAP_COLUMNS, gap_rows.tolist(), strict=False):
        findings.append(Finding(name, value, low, high, unit="share"))
    return findings


def _describe_gaps(gaps: list[list[str]]) -> list[str]:
    if not gaps:
        return []
    noun = "groups" if gaps[0][1:] else "group"
    note = f"The gap is that a new survey of the same size has no language in {noun} {format_truncated_list(gaps[0])}"
    return [f"{note}; with `or_more`, none in a larger one either." if gaps[1:] else f"{note}."]


def describe_status(estimate: RunEvidence, samples: Samples, advice: str | None = None) -> list[str]:
    """`advice` has the options of `stressdb extend` that would resolve the evidence."""
    if estimate.status == "cannot fit":
        return [Caveat(f"The model {describe_rejection(samples.max_generation)}.")]
    if reason := estimate.unresolved_reason:
        advice = advice or _get_default_advice(samples)
        return [Caveat(f"The evidence is unresolved: {reason}. `stressdb extend RUN {advice}` adds learners.")]
    return []


def _get_default_advice(samples: Samples) -> str:
    """`--until` is the precision of the generations, so it does not apply to a single prediction."""
    return "--until 25%" if samples.max_generation > 1 else "--learners N"


def describe_limitations(estimate: RunEvidence, samples: Samples) -> Iterator[str]:
    """Yield the caveats of a resolved run."""
    if estimate.status != "resolved":
        return
    if estimate.high - estimate.low > math.log(MAX_PRECISE_RATIO):
        yield Caveat(
            "There are so few learners that the evidence and the chance of the gap mostly reflect simulation error. "
            f"`stressdb extend RUN {_get_default_advice(samples)}` adds more."
        )
    likelihoods = samples.weights @ estimate.posterior.generation_probabilities / samples.prior
    # The 95% likelihood interval includes the last generation.
    if samples.max_generation > 1 and likelihoods[-1] > likelihoods.max() / 7:
        yield Caveat("The counts set no upper bound on the generations: the interval's comes from the prior's limit.")


def _format_teacher_options(run: StoredRun, needs_learners: NDArray[np.bool_]) -> str:
    """`--until` resolves only the study's own counts and start, so others need the teachers to be named."""
    indices = run.get_language_indices(run.teachers)
    teachers = [teacher for teacher, index in zip(run.teachers, indices, strict=True) if needs_learners[index]]
    return "--learners N" + (f" --teacher {','.join(teachers)}" if 0 < len(teachers) <= 8 else "")


def combine(runs: Sequence[StoredRun], run_results: Sequence[Result]) -> EvidenceResult:
    """Rank the runs by their evidence. Each has the same prior, and an unresolved run has no posterior."""
    results = [result for result in run_results if isinstance(result, EvidenceResult)]
    if any(result.samples.simulated_generation_count for result in results):
        results = [result.recompute_observed() if result.recompute_observed else result for result in results]
    _check_same_prior(runs, results)
    _check_same_counts(runs, results)
    estimates, samples = [result.estimates[0] for result in results], results[0].samples
    axes = read_axis_table(runs)
    table = pd.concat([result.table for result in results], ignore_index=True)
    table = pd.concat([table[["run_id"]], axes.reset_index(drop=True), table.drop(columns="run_id")], axis=1)
    has_posterior, notes = table.posterior.notna().to_numpy(), _describe_statuses(table, samples)
    if has_posterior.any():
        posteriors = [estimates[index].posterior for index in np.flatnonzero(has_posterior)]
        table.loc[has_posterior, "posterior"] = evidence.compute_model_probabilities(posteriors, samples)
        notes = [*_describe_mixture(table, evidence.combine_posteriors(posteriors), samples), *notes]
    table.loc[table.log_evidence == -math.inf, "posterior"] = 0 if has_posterior.any() else math.nan
    other_notes = [
        replace(result, notes=result.notes[len(describe_status(result.estimates[0], samples)) :]) for result in results
    ]
    table = table.sort_values(["log_evidence", "log_evidence_high"], ascending=False, kind="stable")
    return replace(
        results[0],
        table=table,
        notes=notes + merge_run_notes(runs, other_notes),
        findings=(),
        estimates=[estimates[index] for index in table.index],
        axis_names=list(axes.columns),
    )


def _check_same_prior(runs: Sequence[StoredRun], results: Sequence[EvidenceResult]) -> None:
    def describe_prior(result: EvidenceResult) -> str:
        if (count := result.samples.simulated_generation_count) == 1:
            return "one final prediction"
        return f"{result.samples.max_generation:,} {'simulated' if count else 'projected'} generations"

    for run, result in zip(runs, results, strict=True):
        if describe_prior(result) != describe_prior(results[0]):
            raise StressdbError(
                f"Run {runs[0].run_id} has {describe_prior(results[0])} and run {run.run_id} has "
                f"{describe_prior(result)}, so their priors over generations differ and their evidence is not "
                "comparable. Compare runs with the same `chains.generations`, and agents only with agents."
            )


def _check_same_counts(runs: Sequence[StoredRun], results: Sequence[EvidenceResult]) -> None:
    def get_counts(result: EvidenceResult) -> dict[str, float]:
        return {name: count for name, count in zip(result.groups, result.samples.mean_counts, strict=True) if count}

    for run, result in zip(runs, results, strict=True):
        if get_counts(result) != get_counts(results[0]):
            raise StressdbError(
                f"Runs {runs[0].run_id} and {run.run_id} have different counts, so their evidence is not comparable. "
                "Give both the same with --counts."
            )
        if result.gaps[:1] != results[0].gaps[:1] or len(result.gaps) != len(results[0].gaps):
            raise StressdbError(
                f"Runs {runs[0].run_id} and {run.run_id} have different gaps. Give both the same with --groups."
            )


def _describe_mixture(table: pd.DataFrame, mixture: Posterior, samples: Samples) -> list[str]:
    """Describe the results that are averaged over the runs that have a posterior."""
    ranked = table.dropna(subset="posterior").sort_values("posterior", ascending=False, kind="stable")
    credible_ids = list(map(str, ranked.run_id[: 1 + ranked.posterior.cumsum().searchsorted(0.95)]))
    subject = f"Runs {format_truncated_list(credible_ids)} have" if credible_ids[1:] else f"Run {credible_ids[0]} has"
    median, low, high = evidence.compute_generation_quantiles(mixture, samples)
    findings = (
        [f"the counts allow {median:,.0f} generations ({low:,.0f} to {high:,.0f})"]
        if samples.max_generation > 1
        else []
    )
    titles = ("the chance of the gap is", "that of none larger either is")
    probabilities = samples.weights @ mixture.gap_probabilities
    findings += [f"{title} {100 * value:.3g}%" for title, value in zip(titles, probabilities, strict=False)]
    notes = [f"{subject} at least 95% of the posterior, with the same prior for each run."]
    return [*notes, f"Averaged over the runs by their posterior, {'; '.join(findings)}."] if findings else notes


def _describe_statuses(table: pd.DataFrame, samples: Samples) -> list[str]:
    notes: list[str] = []
    if unresolved_count := int((table.status == "unresolved").sum()):
        notes.append(
            Caveat(
                f"The posterior leaves out {pluralize(unresolved_count, 'unresolved run')}, whose evidence may be "
                f"anywhere in its interval. `stressdb extend SWEEP {_get_default_advice(samples)}` resolves the "
                "study's own counts."
            )
        )
    if rejected_count := int((table.status == "cannot fit").sum()):
        notes.append(f"{rejected_count:,} of {len(table):,} runs {describe_rejection(samples.max_generation)}.")
        if not (table.status == "resolved").any():
            notes.append(Caveat("No run is known to fit the counts, so the posterior only ranks runs that do not."))
    return notes


ANALYSIS = Analysis("evidence", compute, combine)
