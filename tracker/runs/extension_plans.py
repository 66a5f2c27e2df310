"""Plan runs that add learners to a finished run, or to the runs of a sweep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.learners.registry import get_learner_class
from stressdb.tracker.analysis.iterated_learning.best_generation import estimate_fit_evidence, fit_run
from stressdb.tracker.runs.plans import check_can_continue, check_size
from stressdb.tracker.store.stored_run import StoredRun, deduplicate_runs
from stressdb.tracker.store.writer import NewRun

DECISIVE_RATIO = 100
"""A run whose evidence is this many times less than the best run's cannot change a sweep's conclusion."""


@dataclass(frozen=True)
class Extension:
    """Add `learners` to each of `teachers`, or up to `cap` learners to a run to reach the precision `until`."""

    learners: int | None
    teachers: Sequence[str]
    until: float | None
    cap: int

    def __post_init__(self) -> None:
        if (self.learners is None) == (self.until is None) or (self.until is not None and self.teachers):
            raise StressdbError("Pass either --learners N (with any --teacher), or --until SHARE.")
        if self.learners is not None and self.learners < 1:
            raise StressdbError(f"--learners must be at least 1, got {self.learners}.")
        if self.until is not None and not 0 < self.until < 1:
            raise StressdbError(f"--until must be between 0 and 100%, got {100 * self.until:g}%.")
        if self.until is not None and self.cap < 1:
            raise StressdbError(f"--cap must be at least 1, got {self.cap}.")


def plan_extension(parent: StoredRun, extension: Extension) -> NewRun:
    check_can_continue(parent.require_finished())
    if reason := _explain_useless_extension(parent, extension):
        raise StressdbError(reason)
    return _plan_child(parent, extension)


def plan_sweep_extension(parents: Sequence[StoredRun], extension: Extension) -> list[NewRun]:
    """Plan a child of each of `parents`. One that more learners would not help has only the learners of its parent."""
    parents, reasons, estimates = deduplicate_runs(parents), [], {}
    for index, parent in enumerate(parents):
        progress.report("Choosing the runs to extend", index, len(parents))
        check_can_continue(parent.require_finished())
        reasons.append(_explain_useless_extension(parent, extension))
        if extension.until and not reasons[-1]:
            fit = fit_run(parent)
            estimates[index] = estimate_fit_evidence(fit, parent.study.seed), bool(fit.undetermined_reason)
    if all(reasons):
        raise StressdbError(str(reasons[0]))
    resolved = [estimate.log_evidence for estimate, _ in estimates.values() if estimate.status == "resolved"]
    threshold = max(resolved, default=-math.inf) - math.log(DECISIVE_RATIO)
    skipped_indices = {
        index
        for index, (estimate, is_undetermined) in estimates.items()
        if estimate.status == "cannot fit"
        or (estimate.status == "resolved" and estimate.high < threshold and not is_undetermined)
    }
    is_one_sweep = len({parent.row.sweep for parent in parents}) == 1
    return [
        replace(
            _plan_child(parent, None if reasons[index] or index in skipped_indices else extension),
            axes=parent.read_axes() if is_one_sweep else {},
        )
        for index, parent in enumerate(parents)
    ]


def _explain_useless_extension(parent: StoredRun, extension: Extension) -> str | None:
    if "learners" in get_learner_class(parent.study).fixed(parent.study, parent.model):
        return f"Run {parent.run_id} cannot be extended: every learner would have the same grammar."
    if extension.until and parent.study.has_agents:
        return f"Run {parent.run_id} has no generations to fit, so --until does not apply. Use --learners N."
    if extension.until and (fit := fit_run(parent)).is_structurally_undetermined:
        return f"More learners cannot determine the fit: {fit.undetermined_reason}."
    return None


def _plan_child(parent: StoredRun, extension: Extension | None) -> NewRun:
    learner_counts, until, cap = dict(parent.teachers), None, None
    if extension and extension.until:
        until, cap = extension.until, sum(learner_counts.values()) + extension.cap
    elif extension and extension.learners:
        for teacher in parent.choose_teachers(extension.teachers):
            learner_counts[teacher] += extension.learners
    study = parent.study.model_copy(update={"learners": min(learner_counts.values())})
    new_run = NewRun(study, parent.model, learner_counts, parent=parent, until=until, cap=cap)
    check_size(new_run)
    return new_run
