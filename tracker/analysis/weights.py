"""Learned weights: means over learners, or the estimates of an exact fit."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.learners.noisy_fit import NoisyFitter
from stressdb.tracker.analysis import exact_fits, means, options, selection, transmission_notes
from stressdb.tracker.analysis.estimates import estimate_weights
from stressdb.tracker.analysis.interface import Analysis, Finding, Result, create_labeled_findings
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

MAX_SUMMARY_INTERVAL_COST = 500_000
"""Candidates × intervals. Above this, the summary omits a fit's intervals, which would delay the end of every run."""
MAX_SUMMARY_INTEGRATION_SECONDS = 8
"""The same for Stochastic OT and Noisy HG. The time is estimated from the tableaux, and not measured."""


def compute(
    run: StoredRun, teachers: Sequence[str] = (), generation: int | None = None, assume_independent: bool = False
) -> Result:
    """Return a row for each of `teachers` and each constraint, and for each slope of an exact fit."""
    teachers, generation = run.choose_teachers(teachers), options.resolve_generation(run, generation)
    notes = [*options.get_generation_notes(run, generation), *transmission_notes.get_replicate_notes(run)]
    if run.is_exact:
        table, notes = _estimate_weights(run, teachers, range(len(run.constraints)), True, assume_independent)
    elif assume_independent:
        raise StressdbError(f"`assume_independent` applies only to an exact fit, and run {run.run_id} is not one.")
    elif generation == 1:
        table = means.compute_from_stored_sums(run, "weight", "constraint", run.constraints)
    else:
        table = pd.concat([_compute_mean_weights(run, teacher, generation) for teacher in teachers], ignore_index=True)
    findings = _create_findings(table) if len(run.teachers) == 1 else []
    table = selection.filter_teacher_rows(run, table, teachers)
    stored_options = {**options.format_generation_option(generation), "assume_independent": assume_independent}
    return Result(table, notes, findings, stored_options, "∞")


def compute_largest_weights(run: StoredRun, max_count: int) -> Result:
    """Return the `max_count` weights of largest magnitude, for the summary of a run that has one teacher."""
    notes: list[str] = []
    if run.is_exact:
        names = selection.select_largest(run.constraints, np.abs(run.read_weights(None, 1)), max_count)
        with_intervals = _are_intervals_quick(run, len(names))
        table, notes = _estimate_weights(
            run, list(run.teachers), map(run.constraints.index, names), with_intervals, False
        )
    else:
        table = compute(run).table
        names = selection.select_largest(run.constraints, table.weight.abs().to_numpy(), max_count)
        table = table[table.constraint.isin(names)]
    return Result(table, notes, _create_findings(table))


def _are_intervals_quick(run: StoredRun, interval_count: int) -> bool:
    if not isinstance(run.learner, NoisyFitter):
        return len(run.model.tableaux.candidates) * interval_count <= MAX_SUMMARY_INTERVAL_COST
    fit = exact_fits.load_fit(run, next(iter(run.teachers)))
    is_regular = not (np.any(fit.unbounded_masks) or fit.objective.likelihood.has_hidden_structure)
    evaluation_count = interval_count * (30 if is_regular else 400)
    return evaluation_count * run.learner.integrator.estimate_seconds() <= MAX_SUMMARY_INTEGRATION_SECONDS


def compute_point_estimates(run: StoredRun) -> pd.DataFrame:
    """Return the table of weights, without an exact fit's intervals, which need a search for each weight."""
    if not run.is_exact:
        return compute(run).table
    return means.compute_from_stored_sums(run, "weight", "constraint", run.constraints).drop(columns=["low", "high"])


def _create_findings(table: pd.DataFrame) -> list[Finding]:
    return create_labeled_findings("weight", table.constraint, table.weight, table.low, table.high)


@cache_per_run
def _compute_mean_weights(run: StoredRun, teacher: str, generation: int) -> pd.DataFrame:
    learner_count = run.teachers[teacher] * run.transmission.member_count
    mean, low, high = means.compute_over_grammars(run, teacher, generation, learner_count, lambda weights: weights)
    return pd.DataFrame({"teacher": teacher, "constraint": run.constraints, "weight": mean, "low": low, "high": high})


def _estimate_weights(
    run: StoredRun,
    teachers: Sequence[str],
    constraint_indices: Iterable[int],
    with_intervals: bool,
    assume_independent: bool,
) -> tuple[pd.DataFrame, list[str]]:
    tables, notes, indices = {}, [], tuple(constraint_indices)
    for teacher in teachers:
        tables[teacher], (interval_note, *fit_notes) = _estimate_teacher_weights(
            run, teacher, indices, with_intervals, assume_independent
        )
        notes += [interval_note, *(f"{teacher}: {note}" if len(teachers) > 1 else note for note in fit_notes)]
    return pd.concat(tables, names=["teacher"]).reset_index(level=0).reset_index(drop=True), notes


@cache_per_run
def _estimate_teacher_weights(
    run: StoredRun, teacher: str, constraint_indices: tuple[int, ...], with_intervals: bool, assume_independent: bool
) -> tuple[pd.DataFrame, list[str]]:
    fit = exact_fits.load_fit(run, teacher)
    indices = [*constraint_indices, *range(len(run.constraints), len(fit.fixed_names))]
    return estimate_weights(fit, indices, with_intervals, assume_independent)


ANALYSIS = Analysis(name="weights", compute=compute)
