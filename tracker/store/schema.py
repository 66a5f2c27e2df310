"""Create a store, check that its format is current, and upgrade it."""

import os
import threading
from importlib.resources import files
from pathlib import Path
from tempfile import mkstemp

from sqlalchemy import Connection, inspect
lazy from alembic import command, config

from stressdb.tracker.store.database import Store, StoreError
from stressdb.tracker.store.locks import CLAIM_TIMEOUT_SECONDS, acquire_lock
from stressdb.tracker.store.sweeps import get_prefix

MIGRATIONS = Path(str(files("stressdb.migrations")))
ALEMBIC_LOCK = threading.Lock()
"""Alembic's `context` and `op` are global to the process, so only one thread may migrate a database at a time."""


def list_revisions() -> list[str]:
    """Return every format's revision id, oldest first. It is read from the file names, to avoid importing Alembic."""
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def check_store(store: Store) -> Store:
    """Return `store`, or raise StoreError unless it exists and has the current format."""
    revision = _read_revision(store)
    if revision is None:
        raise StoreError(
            f"There is no store at {store}. Start one with `stressdb run`, or name another with --store or --db."
        )
    if revision != list_revisions()[-1]:
        raise StoreError(f"The store {store} has an older format ({revision}). Run `stressdb db upgrade` first.")
    return store


def create_store(store: Store) -> Store:
    """Return `store`, after creating it if it does not exist."""
    if store.is_sqlite:
        store.create_directory()
    if _read_revision(store) is None:
        with store.connect() as connection, acquire_lock(store, connection, "schema"):
            if _read_revision(store) is None:
                _migrate(store)
    return check_store(store)


def upgrade_schema(store: Store) -> str:
    """Migrate `store` to the current format, after a backup on SQLite, and return a message for the user."""
    revision = _read_revision(store)
    if revision in (None, list_revisions()[-1]):
        return f"The store {check_store(store)} already has the current format ({revision})."
    message = f"Upgraded {store} from format {revision} to {list_revisions()[-1]}."
    with store.connect() as connection, acquire_lock(store, connection, "schema"):
        _check_no_run_is_running(store, connection)
        if store.is_sqlite:
            descriptor, backup = mkstemp(prefix=f"backup-{revision}-", suffix=".sqlite", dir=store.folder)
            os.close(descriptor)
            connection.exec_driver_sql("VACUUM INTO ?", (backup,))
            message += f" The backup is {backup}."
        _migrate(store)
    return message


def _check_no_run_is_running(store: Store, connection: Connection) -> None:
    """Raise StoreError if a run is running, since its process would keep writing in the older format."""
    running = connection.exec_driver_sql("SELECT run_id, uuid FROM run WHERE status = 'running'").all()
    connection.rollback()
    for run_id, uuid in running:
        for lock_name in (get_prefix(uuid), uuid):  # Up to release 0.2.0, the whole UUID named the lock.
            with acquire_lock(store, connection, lock_name, timeout=CLAIM_TIMEOUT_SECONDS) as is_acquired:
                if not is_acquired:
                    raise StoreError(
                        f"Run {run_id} is running. Upgrade the store once it has finished or been stopped."
                    )


def _read_revision(store: Store) -> str | None:
    """Return the store's format, or None if the store does not exist."""
    if store.is_sqlite and not os.path.lexists(store.file):
        return None
    with store.connect() as connection:
        table_names = set(inspect(connection).get_table_names())
        if not {"alembic_version", "run_counter"} <= table_names:
            if "alembic_version" in table_names or (table_names and store.is_sqlite):
                raise StoreError(f"{store} is another program's database. stressdb needs a separate database.")
            return None
        revision = str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())
    if revision not in list_revisions():
        raise StoreError(
            f"The store {store} has a newer format ({revision}) than this stressdb supports. "
            "Upgrade stressdb: run `git pull` and `pip install .` in its clone."
        )
    return revision


def _migrate(store: Store) -> None:
    alembic_config = config.Config()
    alembic_config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with ALEMBIC_LOCK, store.begin_migration() as alembic_config.attributes["connection"]:
        command.upgrade(alembic_config, "head")
