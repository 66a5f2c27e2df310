"""Connect to a store's MLflow: the local database in its directory, or the one in MLFLOW_TRACKING_URI."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import NullPool, create_engine, inspect

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.mlflow import local, tags
from stressdb.tracker.mlflow.client import Client
from stressdb.tracker.mlflow.experiments import Experiment, open_experiment
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.locks import acquire_file_lock
from stressdb.tracker.store.passwords import redact


def get_tracking_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def has_mirror(store: Store) -> bool:
    return get_tracking_uri() is not None or (store.folder / "mlflow.sqlite").exists()


def get_local_uri(store: Store) -> str:
    return "sqlite:///" + str(store.folder / "mlflow.sqlite").replace("%", "%25").replace("?", "%3F")


@contextmanager
def connect(store: Store, rebuild: bool = False) -> Iterator[tuple[Client, Experiment]]:
    """Yield a client and stressdb's experiment. Any MLflow failure is raised as a StressdbError.

    With `rebuild`, an unusable local database is renamed and replaced.
    """
    uri, artifacts_uri = get_tracking_uri() or get_local_uri(store), (store.folder / "artifacts").as_uri()
    try:
        client = Client()
        if get_tracking_uri():
            _check_database(uri)
            client.open(uri)
            # A server stores artifacts itself. For a database URI, MLflow's default is the working directory.
            yield client, open_experiment(client, None if uri.startswith(("http", "databricks")) else artifacts_uri)
            return
        store.create_directory()
        with acquire_file_lock(store, "mlflow"):
            # MLflow cannot complete a database whose creation was interrupted.
            creation_marker = store.folder / "mlflow.unfinished"
            is_new = creation_marker.exists() or not local.is_ready(store, client.get_latest_revision(), rebuild)
            if is_new:
                creation_marker.touch()
                for suffix in ("", "-journal", "-wal", "-shm"):
                    (store.folder / f"mlflow.sqlite{suffix}").unlink(missing_ok=True)
            client.open_file(uri, is_new, tags.UUID)
            try:
                experiment = open_experiment(client, artifacts_uri)
                creation_marker.unlink(missing_ok=True)
                yield client, experiment
            finally:
                client.close_file()
    except Exception as error:
        _raise_masked_interrupt(error)
        if isinstance(error, StressdbError):
            raise
        raise StressdbError(f"MLflow at {redact(uri)} failed: {' '.join(redact(error).split())[:300]}") from None


def _raise_masked_interrupt(error: BaseException | None) -> None:
    """Raise the KeyboardInterrupt, if any, that `error` replaced during cleanup or in a library's handler."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        error = error.__context__


def _check_database(uri: str) -> None:
    """Fail at once if `uri` is an unreachable database, which MLflow would retry for minutes."""
    if uri.startswith(("sqlite", "postgresql", "mysql", "mssql")):
        with create_engine(uri, poolclass=NullPool).connect() as connection:
            inspect(connection).get_table_names()
