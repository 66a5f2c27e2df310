"""Learning curves: each teacher's mean SSE at each checkpoint."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stressdb.tracker.analysis import means, options, selection, transmission_notes
from stressdb.tracker.analysis.interface import Analysis, Finding, Result, create_labeled_findings
from stressdb.tracker.statistics import intervals
from stressdb.tracker.store.stored_run import StoredRun


def compute(run: StoredRun, teachers: Sequence[str] = (), final: bool = False) -> Result:
    """Return a row for each teacher and checkpoint or, if `final` is true, for the last checkpoint only."""
    table = means.compute_from_stored_sums(run, "sse", "words", run.study.compute_checkpoint_words())
    table["low"] = table.low.clip(lower=0)
    final_rows = table[table.words == run.study.words]
    findings = create_labeled_findings("sse", final_rows.teacher, final_rows.sse, final_rows.low, final_rows.high)
    table = selection.filter_teacher_rows(run, final_rows if final else table, run.choose_teachers(teachers))
    notes = [*transmission_notes.get_scoring_notes(run), *transmission_notes.get_replicate_notes(run)]
    return Result(table, [*options.get_first_generation_notes(run), *notes], findings)


def compute_mean_sse(
    run: StoredRun, checkpoint_index: int, teacher_mask: NDArray[np.bool_]
) -> tuple[float, float, float]:
    """Return (mean, low, high) of generation 1's SSE at a checkpoint, over the teachers in `teacher_mask`."""
    sums = run.read_sums("sse")
    teacher_means, variances = (moment[teacher_mask, checkpoint_index] for moment in intervals.compute_moments(sums))
    mean, low, high = intervals.compute_mean_of_means(teacher_means, variances, sums.learners[teacher_mask])
    return mean, float(np.maximum(low, 0)), high


def compute_final_sse(run: StoredRun) -> Finding:
    """Return the mean final SSE over all teachers."""
    return Finding("sse", *compute_mean_sse(run, -1, np.ones(len(run.teachers), bool)))


def get_shared_teachers(runs: Sequence[StoredRun]) -> list[str]:
    return [teacher for teacher in runs[0].teachers if all(teacher in run.teachers for run in runs)]


ANALYSIS = Analysis(name="curves", compute=compute)
