"""MLflow's client, configured for stressdb. MLflow is imported when the first one is constructed."""

import logging
import os
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import import_module
from itertools import starmap
from typing import Any, NamedTuple

lazy from mlflow import MlflowClient
lazy from mlflow.entities import Metric, Param, RunTag, ViewType
lazy from mlflow.store.db.utils import _get_latest_schema_revision
lazy from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
lazy from mlflow.tracking._tracking_service.utils import _tracking_store_registry
lazy from sqlalchemy import event

from stressdb.tracker.store.schema import ALEMBIC_LOCK

NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
"""Without these variables, MLflow contacts its developers' servers."""
FAIL_FAST = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "8"}
QUIET = {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true", "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}


class EntrySnapshot(NamedTuple):
    """The state of one entry in MLflow. `metrics` has the last value of each metric."""

    id: str
    experiment_id: str
    is_active: bool
    is_finished: bool
    tags: dict[str, str]
    parameters: dict[str, str]
    metrics: dict[str, float]


class Client:
    def __init__(self) -> None:
        os.environ.update(FAIL_FAST | QUIET | dict(os.environ) | NO_TELEMETRY)
        import_module("mlflow")  # The import reads those variables, and configures MLflow's logger.
        logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # Its messages may quote a password.
        self.mlflow: Any = None
        self.engine: Any = None

    @staticmethod
    @cache
    def get_latest_revision() -> str:
        """Return MLflow's schema revision. Its public API reports a mismatch only in the text of an error."""
        return str(_get_latest_schema_revision())

    def open(self, uri: str) -> None:
        with ALEMBIC_LOCK:  # MLflow creates a new database with Alembic too.
            self.mlflow = MlflowClient(uri, uri)

    def open_file(self, uri: str, is_new: bool, indexed_tag: str) -> None:
        """Open a store's local mirror until `close_file`. MLflow has no public access to its engine or caches.

        `indexed_tag` gets an SQL index, without which each search by that tag would scan every entry.
        """
        if is_new:  # MLflow's caches may refer to a database that has been replaced.
            SqlAlchemyStore._engine_map.pop(uri, None)
            _tracking_store_registry._get_store_with_resolved_uri.cache_clear()
        self.engine = SqlAlchemyStore._get_or_create_engine(uri)
        if not event.contains(self.engine, "connect", _configure_write_ahead_log):
            event.listen(self.engine, "connect", _configure_write_ahead_log)
        self.engine.dispose()
        self.open(uri)
        with self.engine.begin() as database:
            database.exec_driver_sql(f"CREATE INDEX IF NOT EXISTS searched ON tags (value) WHERE key = '{indexed_tag}'")

    def close_file(self) -> None:
        """Close the connections. This checkpoints SQLite's write-ahead log, so the database is a single file."""
        self.engine.dispose()

    def search(
        self, experiment_ids: list[str], condition: str, max_results: int, include_deleted: bool = False
    ) -> list[EntrySnapshot]:
        view_type = ViewType.ALL if include_deleted else ViewType.ACTIVE_ONLY
        return list(map(_build_snapshot, self.mlflow.search_runs(experiment_ids, condition, view_type, max_results)))

    def get_entry(self, mlflow_id: str) -> EntrySnapshot:
        return _build_snapshot(self.mlflow.get_run(mlflow_id))

    def create_entry(self, experiment_id: str, start_time: int, tags: dict[str, str]) -> EntrySnapshot:
        return _build_snapshot(self.mlflow.create_run(experiment_id, start_time, tags, tags["mlflow.runName"]))

    def log_batch(
        self, mlflow_id: str, metrics: Iterable[tuple[str, float, int, int]], parameters: dict[str, str]
    ) -> None:
        """Each of `metrics` is (name, value, timestamp, step)."""
        self.mlflow.log_batch(mlflow_id, list(starmap(Metric, metrics)), list(starmap(Param, parameters.items())))

    def update_tags(self, entry: EntrySnapshot, tags: Mapping[str, str | None]) -> bool:
        """Set the `tags` that differ, or delete those that are None, also in `entry`. Returns whether any differed."""
        changes = {key: value for key, value in tags.items() if entry.tags.get(key) != value}
        for key in [key for key, value in changes.items() if value is None]:
            self.mlflow.delete_tag(entry.id, key)
            del entry.tags[key]
        if values := {key: value for key, value in changes.items() if value is not None}:
            self.mlflow.log_batch(entry.id, tags=[RunTag(*item) for item in values.items()])
            entry.tags.update(values)
        return bool(changes)


def _build_snapshot(run: Any) -> EntrySnapshot:
    info, data = run.info, run.data
    is_active, is_finished = info.lifecycle_stage == "active", info.status == "FINISHED"
    return EntrySnapshot(
        info.run_id, info.experiment_id, is_active, is_finished, dict(data.tags), data.params, data.metrics
    )


def _configure_write_ahead_log(connection: Any, _: object) -> None:
    """Avoid an fsync for each of MLflow's many small transactions.

    A power failure may lose the last transactions, which `sync` repeats.
    """
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
