"""Synchronize MLflow with the store. Every operation is idempotent, so it can be repeated after a crash."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from sqlalchemy import select

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.mlflow import connection, views
from stressdb.tracker.mlflow.artifacts import REPORT_DIRECTORY
from stressdb.tracker.mlflow.server import Server
from stressdb.tracker.mlflow.sweep_entries import SweepMirror
from stressdb.tracker.store import annotations, run_lookup, sweeps, tables
from stressdb.tracker.store.database import Store, StoreError
from stressdb.tracker.store.passwords import redact
from stressdb.tracker.store.stored_run import StoredRun

STAGE = "Mirroring to MLflow"
POLL_INTERVAL_SECONDS = 0.5

log = logging.getLogger("stressdb")


class _Target(NamedTuple):
    """A run to mirror or, if it has a `sweep_prefix`, a large sweep with its last finished run."""

    run_id: int
    sweep_prefix: str = ""


def log_tracking_uri(mirror: bool) -> None:
    """Log the destination if `mirror` is set and results go to a shared MLflow."""
    if mirror and connection.get_tracking_uri():
        log.warning(
            "Results will be mirrored to the MLflow at %s (MLFLOW_TRACKING_URI).", redact(connection.get_tracking_uri())
        )


def try_to_sync(store: Store, runs: Iterable[StoredRun] = (), deleted: Sequence[str] = ()) -> bool:
    """Mirror `runs`, remove the runs whose UUIDs are in `deleted`, and return whether that succeeded.

    A failure is only logged, because the store is the record. A shared MLflow gets figures and the saved view here,
    and a local one gets them from `stressdb ui`.
    """
    if deleted and not connection.has_mirror(store):  # A new mirror would use the disk space just freed.
        return True
    is_shared = connection.get_tracking_uri() is not None
    try:
        with _open_mirror(store, rebuild=False, adopt=False) as mirror:
            mirror.remove_runs(deleted, figures=is_shared)
            large_prefixes, changed_prefixes = sweeps.find_large_prefixes(store), set()
            for run in runs:
                if (prefix := sweeps.get_prefix(run.uuid)) in large_prefixes:
                    changed_prefixes.add(prefix)
                else:
                    mirror.update(run, figures=is_shared)
            for prefix in changed_prefixes:
                mirror.update_sweep(prefix, figures=is_shared)
            if is_shared:
                views.save_runs_view(mirror.client, mirror.experiment.id)
    except StressdbError as error:
        log.warning("The store is up to date, but its mirror is not. %s `stressdb sync` completes it.", error)
        return False
    except KeyboardInterrupt:
        log.warning("Mirroring was interrupted. The store is up to date, and `stressdb sync` completes its mirror.")
        raise
    return True


def attach_report(run: StoredRun, files: Mapping[str, bytes]) -> None:
    """Store a report's `files`, and upload them as artifacts of `run`."""
    try:
        annotations.attach_files(run, {f"{REPORT_DIRECTORY}/{path}": content for path, content in files.items()})
    except StoreError as error:
        log.warning("The report is not attached to the run in MLflow. %s", error)
    else:
        try_to_sync(run.store, [run])


def sync_store(store: Store, adopt: bool = False, figures: bool = True) -> tuple[str, int]:
    """Mirror every finished run, and remove deleted ones. Returns the experiment's id, and how many runs changed."""
    run_lookup.mark_interrupted_runs(store)
    with store.connect() as database:
        deleted = list(database.scalars(select(tables.deleted_run.c.uuid)))
    with _open_mirror(store, rebuild=True, adopt=adopt) as mirror:
        mirror.remove_runs(deleted, figures)
        changed_count = _update_all(
            store, partial(mirror.update, figures=figures), partial(mirror.update_sweep, figures=figures)
        )
        views.save_runs_view(mirror.client, mirror.experiment.id)
        return mirror.experiment.id, changed_count


def sync_while_serving(store: Store, server: Server) -> None:
    """While `server` runs, import users' edits, mirror new runs, and draw missing figures, the latest run's first."""
    updated_targets: set[_Target] = set()
    initial_targets = set(_list_targets(store))
    edited_mlflow_ids: set[str] = set()
    last_error = ""
    while server.is_running():
        time.sleep(POLL_INTERVAL_SECONDS)  # This also lets a run that has just ended take the mirror's lock.
        try:
            if edited_mlflow_ids := edited_mlflow_ids | server.read_edited_ids():
                import_user_tags(store, edited_mlflow_ids)
                edited_mlflow_ids = set()  # After a failure they remain, and the next iteration retries.
            if pending_targets := set(_list_targets(store)) - updated_targets:
                target = max(pending_targets)
                updated_targets.add(target)
                with _open_mirror(store, rebuild=False, adopt=False) as mirror:
                    if target.sweep_prefix:
                        mirror.update_sweep(target.sweep_prefix, figures=True)
                    else:
                        mirror.update(StoredRun(store, target.run_id), figures=True)
                    if target not in initial_targets:
                        views.save_runs_view(mirror.client, mirror.experiment.id)
            last_error = ""
        except StressdbError as error:
            if str(error) != last_error:
                log.warning("The page or the store's annotations may be out of date. %s", error)
            last_error = str(error)


def import_user_tags(store: Store, mlflow_ids: set[str] | None = None) -> None:
    """Store the users' text for the runs that own `mlflow_ids`, or for every run. Nothing new is mirrored."""
    with _open_mirror(store, rebuild=False, adopt=False) as mirror:
        if mlflow_ids is None:
            _update_all(store, mirror.import_user_tags, mirror.import_sweep_tags)
            return
        query = select(tables.run_mirror.c.run_id).where(tables.run_mirror.c.mlflow_id.in_(mlflow_ids))
        with store.connect() as database:
            run_ids = set(database.scalars(query))
        for run_id in run_ids:
            mirror.import_user_tags(StoredRun(store, run_id))
        for prefix in sweeps.find_large_prefixes(store):  # The store does not record the MLflow ids of sweeps.
            mirror.import_sweep_tags(prefix)


def _list_targets(store: Store) -> list[_Target]:
    """Return the finished runs outside large sweeps, and the large sweeps that are not running, oldest first."""
    large_prefixes, run = sweeps.find_large_prefixes(store), tables.run
    with store.connect() as database:
        rows = database.execute(select(run.c.run_id, run.c.uuid, run.c.status).order_by(run.c.run_id)).all()
    targets, running_prefixes = {}, set()
    for run_id, uuid, status in rows:
        prefix = sweeps.get_prefix(uuid) if sweeps.get_prefix(uuid) in large_prefixes else ""
        if status == "finished":
            targets[prefix or uuid] = _Target(run_id, prefix)
        elif status == "running" and prefix:
            running_prefixes.add(prefix)
    return [target for target in targets.values() if target.sweep_prefix not in running_prefixes]


def _update_all(store: Store, update_run: Callable[[StoredRun], bool], update_sweep: Callable[[str], bool]) -> int:
    """Update every target, and return how many changed. `update_sweep` takes a sweep's prefix."""
    changed_count, targets = 0, _list_targets(store)
    for index, (run_id, prefix) in enumerate(targets):
        progress.report(STAGE, index, len(targets))
        try:
            changed_count += update_sweep(prefix) if prefix else update_run(StoredRun(store, run_id))
        except StoreError:
            raise
        except StressdbError as error:  # For example, the run was deleted concurrently.
            log.warning("%s %s is not mirrored. %s", "The sweep of run" if prefix else "Run", run_id, error)
    return changed_count


@contextmanager
def _open_mirror(store: Store, rebuild: bool, adopt: bool) -> Iterator[SweepMirror]:
    progress.report(STAGE)
    with connection.connect(store, rebuild) as (client, experiment), store.reuse_connections():
        yield SweepMirror(store, client, experiment, adopt)
