"""Prepare MLflow's database in a store's directory: update paths after a move, and back up an unusable file."""

import logging
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import select

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.mlflow.conversion import convert_tags
from stressdb.tracker.mlflow.experiments import DEFAULT_NAME, MARKER_TAG
from stressdb.tracker.mlflow.tags import TEACHER, UUID, RunTags, SweepTags
from stressdb.tracker.store import sweeps, tables
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.stored_run import StoredRun


def is_ready(store: Store, latest_revision: str, rebuild: bool) -> bool:
    """Return False if the database must be created. An unusable one is renamed if `rebuild`, or else is an error."""
    file = store.folder / "mlflow.sqlite"
    if not file.exists():
        return False
    try:
        with closing(sqlite3.connect(file, timeout=30)) as database, database:
            revision = database.execute("SELECT version_num FROM alembic_version").fetchone()
            if revision == (latest_revision,):
                _update_artifact_locations(database, (store.folder / "artifacts").as_uri())
                return True
        label, cause = "other-version", "was made by another version of MLflow"
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR"):
            raise StressdbError(f"MLflow's database {file} cannot be used: {error}.") from None
        label, cause = "broken", f"is broken ({error})"
    if not rebuild:
        raise StressdbError(f"MLflow's database {file} {cause}.")
    _import_user_tags(store, file)
    backup_file = file.rename(store.folder / f"mlflow.{label}-{time.time_ns()}.sqlite")
    logging.getLogger("stressdb").warning("MLflow's database %s. It is kept as %s.", cause, backup_file)
    return False


def _update_artifact_locations(database: sqlite3.Connection, artifacts_uri: str) -> None:
    """Point the entries' artifact locations at `artifacts_uri`.

    MLflow stores absolute paths, and has no call to change them. Without this step, a copy of a store would write
    into the original.
    """
    query = """
        SELECT artifact_location FROM experiments AS e WHERE artifact_location != :artifacts_uri AND (
            name = :name
            OR EXISTS (SELECT 1 FROM experiment_tags WHERE experiment_id = e.experiment_id AND key = :marker)
            OR EXISTS (
                SELECT 1 FROM runs JOIN tags USING (run_uuid) WHERE experiment_id = e.experiment_id AND key = :uuid
            )
        )"""
    parameters = {"artifacts_uri": artifacts_uri, "name": DEFAULT_NAME, "marker": MARKER_TAG, "uuid": UUID}
    for (old_uri,) in database.execute(query, parameters).fetchall():
        for table, column in [("experiments", "artifact_location"), ("runs", "artifact_uri")]:
            database.execute(
                f"UPDATE {table} SET {column} = :artifacts_uri || substr({column}, length(:old_uri) + 1) "
                f"WHERE substr({column}, 1, length(:old_uri)) = :old_uri",
                {"artifacts_uri": artifacts_uri, "old_uri": old_uri},
            )


def _import_user_tags(store: Store, file: Path) -> None:
    """Store the users' tags from a database that MLflow cannot open, if its table `tags` is readable."""
    rows = []
    # The read is all or nothing, because a missing tag would be imported as a deletion by the user.
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(file, timeout=30)) as database:
        rows = database.execute("SELECT run_uuid, key, value FROM tags").fetchall()
    tags_by_entry: dict[str, dict[str, str]] = {}
    for mlflow_id, key, value in rows:
        tags_by_entry.setdefault(mlflow_id, {})[key] = value or ""
    with store.connect() as connection:
        run_ids = {row.uuid: row.run_id for row in connection.execute(select(tables.run))}
    mirrored_uuids = run_ids.keys() & {entry_tags.get(UUID) for entry_tags in tags_by_entry.values()}
    run_tags_by_uuid = {uuid: RunTags(StoredRun(store, run_ids[uuid])) for uuid in mirrored_uuids}
    run_tags_by_uuid |= {
        prefix: SweepTags(store, sweeps.read_runs(store, prefix)) for prefix in sweeps.find_large_prefixes(store)
    }
    for entry_tags in tags_by_entry.values():
        if entry_tags.get(UUID) in run_tags_by_uuid:
            run_tags, teacher = run_tags_by_uuid[entry_tags[UUID]], entry_tags.get(TEACHER, "")
            run_tags.import_user_tags(teacher, entry_tags | convert_tags(run_tags, teacher, entry_tags))
