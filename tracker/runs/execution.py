"""Simulate planned or unfinished runs into the store, batch by batch."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from typing import NamedTuple

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.engine.batches import Batch, Job, Simulator
from stressdb.simulations.learners.registry import get_learner_class
from stressdb.tracker.runs import duration, precision
from stressdb.tracker.runs.executors import Executor, open_executor
from stressdb.tracker.runs.plans import check_can_continue
from stressdb.tracker.runs.provenance import collect_environment, collect_provenance
from stressdb.tracker.store import edits, run_lookup, schema, sweeps
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.passwords import redact
from stressdb.tracker.store.stored_run import StoredRun, open_run, open_runs
from stressdb.tracker.store.writer import NewRun, Writer, open_writer

HEAD_START_BATCHES = 16
"""How many batches of a sweep's next run are simulated while the main thread computes a run's summary."""

log = logging.getLogger("stressdb")

FinishCallback = Callable[[StoredRun, bool], None]
"""Takes a finished run, and whether another run is simulated next."""


class Resources(NamedTuple):
    """Where to simulate, and the callbacks through which later packages process each run."""

    workers: int | None
    scheduler: str | None
    summarize: Callable[[StoredRun], object]
    """Called when a run has all its learners, before its status becomes "finished". An exception fails the run."""
    open_finish_callback: Callable[[], AbstractContextManager[FinishCallback]]
    """Entered once for all the runs. It exits after their locks are released, and may then complete deferred work."""


def start_runs(store: Store, runs: list[NewRun], resources: Resources, sweep: str | None = None) -> list[StoredRun]:
    """Store and simulate the planned `runs`. A `sweep` of "" is named after its first run."""
    for new_run in runs:
        edits.check_labels(new_run.name, new_run.tags, new_run.note)
    with (
        resources.open_finish_callback() as on_finished,
        open_executor(resources.workers, resources.scheduler) as executor,
        open_writer(schema.create_store(store)) as writer,
    ):
        duration.warn_if_long(runs, executor.count_cores())
        run_ids = writer.create_runs(runs, collect_provenance() | executor.provenance, sweep)
        stored_runs = open_runs(store, run_ids)
        # Reading a model back would hold it in memory twice.
        models = {
            model: replace(model, file_weights=None, file_strategy=None, files=())
            for model in {run.model for run in runs}
        }
        for run, new_run in zip(stored_runs, runs, strict=True):
            run.model = models[new_run.model]
            if new_run.study.user_learner:
                run.set_learner_class(new_run.study.user_learner)
        _finish_runs(writer, executor, stored_runs, resources, on_finished)
    return stored_runs


def resume_runs(store: Store, reference: run_lookup.RunReference, resources: Resources) -> list[StoredRun]:
    """Finish a run, or every unfinished run of a sweep. None means the user's latest unfinished run and its sweep."""
    run_ids = run_lookup.get_sweep_run_ids(store, str(reference))
    if not run_ids:
        row = open_run(store, reference, ("interrupted", "failed")).row
        run_ids = run_lookup.get_sweep_run_ids(store, row.sweep) if reference is None and row.sweep else [row.run_id]
    with (
        resources.open_finish_callback() as on_finished,
        open_executor(resources.workers, resources.scheduler) as executor,
        open_writer(store) as writer,
    ):
        runs = open_runs(store, run_ids)
        with store.reuse_connections():
            for index, run in enumerate(runs):
                if sweeps.is_large(len(runs)):
                    progress.report("Checking the runs", index, len(runs))
                if run.row.status != "finished":
                    check_can_continue(run)
                    if not writer.claim_run(run.uuid):
                        raise StressdbError(f"Run {run.run_id} is still running in another process, or its sweep is.")
            # Another process may have finished a run before it was claimed.
            unfinished_runs = [run for run in runs if run.refresh().row.status != "finished"]
            _warn_if_environment_changed(unfinished_runs, executor)
        if unfinished_runs:
            writer.restart_runs([run.run_id for run in unfinished_runs], collect_provenance() | executor.provenance)
        else:
            log.info("There is nothing to resume: it is finished.")
        for run in runs:
            if run.row.status == "finished":
                on_finished(run, False)
        _finish_runs(writer, executor, unfinished_runs, resources, on_finished)
    return runs


def _warn_if_environment_changed(runs: list[StoredRun], executor: Executor) -> None:
    run_ids_by_change: dict[str, list[int]] = {}
    keys = list(collect_environment())
    for run in runs:
        previous = run.read_attempts()[-1]
        if changed := ", ".join(key for key in keys if previous.get(key) != executor.provenance[key]):
            run_ids_by_change.setdefault(changed, []).append(run.run_id)
    for changed, run_ids in run_ids_by_change.items():
        subject = run_lookup.describe_runs(run_ids)
        log.warning("%s will match an uninterrupted run in distribution only. Changed: %s.", subject, changed)


def _finish_runs(
    writer: Writer, executor: Executor, runs: list[StoredRun], resources: Resources, on_finished: FinishCallback
) -> None:
    """Finish `runs`, which `writer` has claimed. If one stops, the later ones are marked as interrupted."""
    next_batches = None
    with writer.store.reuse_connections():
        for index, run in enumerate(runs):
            try:
                with progress.report_step("Runs", index, len(runs)) if sweeps.is_large(len(runs)) else nullcontext():
                    _simulate_run(writer, executor, run.refresh(), next_batches)
                    next_batches = None
                    if run is not runs[-1] and executor.count_cores() > 1:
                        with suppress(Exception):  # The error recurs in that run's own turn.
                            next_batches = _start_batches(executor, runs[index + 1], HEAD_START_BATCHES)
                    # The summary comes first, so that a finished run has its results however the process exits.
                    progress.report("Analysing")
                    run.has_every_learner = True
                    resources.summarize(run)
                writer.set_final_status([run.run_id], "finished")
                run.refresh()
            except BaseException as error:
                command = "stressdb resume" if len(runs) > 1 else f"stressdb resume {run.run_id}"
                log.warning(
                    "Run %s stopped, and its complete batches are stored. `%s` finishes it.", run.run_id, command
                )
                _record_stop(writer, runs[index:], error)
                raise
            on_finished(run, run is not runs[-1])


def _record_stop(writer: Writer, runs: list[StoredRun], error: BaseException) -> None:
    """Set the status of `runs[0]`, which raised `error`, and of the runs that were waiting for it."""
    if writer.has_failed(error):  # The lock may be lost, so `mark_interrupted_runs` sets the status later.
        return
    if isinstance(error, Exception):
        writer.set_final_status([runs[0].run_id], "failed", redact(error))
        runs = runs[1:]
    writer.set_final_status([run.run_id for run in runs], "interrupted")


def _start_batches(executor: Executor, run: StoredRun, head_start: int = 0) -> Iterator[Batch]:
    """Return an iterator over the batches that `run` lacks, and submit the first `head_start` of them."""
    simulator = Simulator(run.study, run.model)
    return executor.simulate_batches(simulator, _iterate_missing_jobs(run, simulator.choose_batch_size()), head_start)


def _simulate_run(writer: Writer, executor: Executor, run: StoredRun, batches: Iterator[Batch] | None) -> None:
    """Simulate the missing learners, or store the `batches` of them that are already started.

    A run with `until` repeats that in rounds, each of which plans more learners.
    """
    language_names = [language.name for language in run.languages]
    is_gradual = get_learner_class(run.study).is_gradual
    while True:
        total_count = sum(run.teachers.values())
        stored_count = sum(len(learners) for ranges in run.get_learner_ranges().values() for learners in ranges)
        progress.report("Loading the learner (the first run compiles it)" if is_gradual else "Fitting")
        for batch in batches or _start_batches(executor, run):
            writer.add_batch(run.run_id, batch, language_names)
            stored_count += len(batch.job.learners)
            progress.report(f"Run {run.run_id}: {'learners' if is_gradual else 'fits'}", stored_count, total_count)
        if run.row.until is None or not (learner_counts := precision.choose_next_learner_counts(run)):
            return
        writer.set_learner_counts(run.run_id, learner_counts)
        run.refresh()
        batches = None


def _iterate_missing_jobs(run: StoredRun, batch_size: int) -> Iterator[Job]:
    """Yield jobs for the gaps before, between and after each teacher's stored batches."""
    for teacher, stored_ranges in run.get_learner_ranges().items():
        gap_start = 1
        for stored_range in [*stored_ranges, range(run.teachers[teacher] + 1, 0)]:
            for start in range(gap_start, stored_range.start, batch_size):
                yield Job(teacher, range(start, min(start + batch_size, stored_range.start)))
            gap_start = stored_range.stop
