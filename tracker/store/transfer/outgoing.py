"""Stream the rows of some runs out of a store."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import BindParameter, Select, Table, bindparam, select

from stressdb.tracker.store import array_codec, tables
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.transfer.arrow_tables import is_array, to_arrow

CHUNK_BYTES = 4_000_000
"""The approximate size of the rows that are read at a time."""


def iter_table_chunks(store: Store, table: Table, run_ids: Sequence[int]) -> Iterator[Any]:
    """Yield Arrow tables with the rows of `table` that belong to `run_ids`, in the order of its primary key."""
    with store.connect() as connection:
        result = connection.execute(_build_query(store, table, run_ids).execution_options(stream_results=True))
        row_count = 1
        while rows := result.fetchmany(row_count):
            yield (chunk := to_arrow(table, rows))
            row_count = max(1, min(20 * len(rows), 20_000, CHUNK_BYTES * len(rows) // chunk.nbytes))


def _build_query(store: Store, table: Table, run_ids: Sequence[int]) -> Select[*tuple[Any, ...]]:
    # There may be more ids than a statement may have parameters.
    ids: BindParameter[Any] = bindparam("ids", list(run_ids), expanding=True, literal_execute=True)
    run, run_batch, key = tables.run.alias(), tables.run_batch, table.columns[0]
    key_values: Any = {
        "run_id": ids,
        "model_id": select(run.c.model_id).where(run.c.run_id.in_(ids)),
        "batch_id": select(run_batch.c.batch_id).where(run_batch.c.run_id.in_(ids)),
    }[key.name]
    columns = [
        array_codec.select_encoded(column, store.is_sqlite) if is_array(column) else column for column in table.columns
    ]
    if table is tables.run:
        columns.append(select(run.c.uuid).where(run.c.run_id == table.c.parent_run_id).scalar_subquery())
    return select(*columns).where(key.in_(key_values)).order_by(*table.primary_key)
