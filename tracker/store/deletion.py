"""Delete runs, with the batches, models and files that no other run shares, even on a full disk."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from sqlalchemy import Connection, delete, exists, insert, select, tuple_

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.store import tables
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.locks import CLAIM_TIMEOUT_SECONDS, acquire_lock
from stressdb.tracker.store.sweeps import get_prefix
from stressdb.tracker.store.tables import run, run_batch

ROWS_PER_TRANSACTION = 200
"""The rows that one transaction deletes on a full disk. Its log must fit in the store's reserve."""


def delete_rows(store: Store, first_run_id: int, uuids: Sequence[str], is_disk_full: bool) -> None:
    """Delete runs whose `uuids` share a prefix: in one transaction or, if `is_disk_full`, in many small ones."""
    with (
        store.connect() as connection,
        acquire_lock(store, connection, get_prefix(uuids[0]), timeout=CLAIM_TIMEOUT_SECONDS) as is_acquired,
    ):
        if not is_acquired:
            raise StressdbError(f"Run {first_run_id} is running, or its sweep is. Stop it first.")
        if not is_disk_full:
            with store.begin_transaction(connection):
                _delete_runs(connection, uuids)
                _delete_unused(connection)
            return
        connection.exec_driver_sql("PRAGMA secure_delete = OFF")  # Overwriting deleted rows needs disk space too.
        for uuid in uuids:
            with _begin_step(store, connection):
                _delete_runs(connection, [uuid])
        _delete_unused_in_steps(store, connection)


def _delete_runs(connection: Connection, uuids: Sequence[str]) -> None:
    connection.execute(select(tables.run_counter).with_for_update())  # Blocks concurrent run creation.
    is_selected = run.c.uuid.in_(uuids)
    connection.execute(insert(tables.deleted_run).from_select(["uuid"], select(run.c.uuid).where(is_selected)))
    connection.execute(delete(run).where(is_selected))


def _begin_step(store: Store, connection: Connection) -> AbstractContextManager[Connection]:
    """Truncate the log and begin a transaction. SQLite logs every page that a transaction changes."""
    connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
    connection.commit()
    return store.begin_transaction(connection)


_IS_UNUSED = ~exists().where(run_batch.c.batch_id == tables.batch.c.batch_id)
_IS_UNUSED_LEARNER = tables.batch_learner.c.batch_id.in_(select(tables.batch.c.batch_id).where(_IS_UNUSED))


def _delete_unused(connection: Connection) -> None:
    connection.execute(delete(tables.batch_learner).where(_IS_UNUSED_LEARNER))
    connection.execute(delete(tables.batch).where(_IS_UNUSED))
    connection.execute(delete(tables.model).where(tables.model.c.model_id.not_in(select(run.c.model_id))))
    connection.execute(delete(tables.data_file).where(tables.data_file.c.name.not_in(select(tables.run_file.c.name))))


def _delete_unused_in_steps(store: Store, connection: Connection) -> None:
    """No run refers to these rows. If this is interrupted, the next deletion removes the remainder."""
    key = list(tables.batch_learner.primary_key)
    step_keys = select(*key).where(_IS_UNUSED_LEARNER).limit(ROWS_PER_TRANSACTION).correlate(None)
    is_done = False
    while not is_done:
        with _begin_step(store, connection):
            is_done = not connection.execute(delete(tables.batch_learner).where(tuple_(*key).in_(step_keys))).rowcount
            if is_done:
                _delete_unused(connection)
