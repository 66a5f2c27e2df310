"""The tables that are copied, and the conversion of their rows to and from Arrow."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from sqlalchemy import Boolean, Column, Connection, DateTime, Double, Integer, LargeBinary, Table, Text, insert

from stressdb.tracker.store import array_codec, tables

TABLES = [
    tables.model,
    tables.model_constraint,
    tables.model_language,
    tables.model_form,
    tables.model_language_forms,
    tables.run,
    tables.run_parameter,
    tables.run_axis,
    tables.run_provenance,
    tables.run_tag,
    tables.run_source,
    tables.run_checkpoint,
    tables.run_teacher,
    tables.run_result,
    tables.run_annotation,
    tables.run_file,
    tables.run_batch,
    tables.batch,
    tables.batch_outcome,
    tables.batch_success,
    tables.batch_measure,
    tables.batch_learner,
]
"""The first column of each is `model_id`, `run_id` or `batch_id`. Caches, reports and MLflow's ids are not copied."""
PARENT_UUID = "parent_uuid"
"""An extra column of `run`, since a parent may be in another archive."""
_ARROW_TYPES = {
    Integer: pa.int64(),
    Double: pa.float64(),
    Text: pa.large_string(),
    Boolean: pa.bool_(),
    LargeBinary: pa.large_binary(),
    DateTime: pa.timestamp("us", "UTC"),
}


def is_array(column: Column[Any]) -> bool:
    return column.type is tables.NumberArray


def build_schema(table: Table) -> Any:
    def get_type(column: Column[Any]) -> Any:
        scalar_type = next(value for sql_type, value in _ARROW_TYPES.items() if isinstance(column.type, sql_type))
        return pa.large_list(pa.field("element", pa.float64())) if is_array(column) else scalar_type

    fields = [(column.name, get_type(column)) for column in table.columns]
    return pa.schema(fields + [(PARENT_UUID, pa.large_string())] * (table is tables.run))


def to_arrow(table: Table, rows: Sequence[Sequence[Any]]) -> Any:
    """Convert rows whose arrays come from `array_codec.select_encoded`."""
    schema = build_schema(table)
    arrays = [
        _decode_arrays(values).cast(field.type) if pa.types.is_large_list(field.type) else pa.array(values, field.type)
        for field, values in zip(schema, zip(*rows, strict=True), strict=True)
    ]
    return pa.table(arrays, schema=schema)


def insert_arrow(connection: Connection, table: Table, rows: Any) -> None:
    """Insert an Arrow table that has at least the columns of `table`."""
    if not len(rows):
        return
    if any(isinstance(column.type, Boolean | LargeBinary | DateTime) for column in table.columns):
        connection.execute(insert(table), rows.select(table.columns.keys()).to_pylist())
        return
    is_sqlite = connection.dialect.name == "sqlite"
    columns = [
        _encode_arrays(rows[column.name], is_sqlite) if is_array(column) else rows[column.name].to_pylist()
        for column in table.columns
    ]
    array_codec.insert_bulk(connection, table, zip(*columns, strict=True))


def _decode_arrays(values: Sequence[Any]) -> Any:
    """Decode stored arrays of any lengths, which may be NULL."""
    if not any(isinstance(value, bytes) for value in values):
        return array_codec.split_json_arrays(values).cast(pa.large_list(pa.float64()))
    numbers, lengths = array_codec.concatenate_binary_arrays([value or b"" for value in values])
    return pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), numbers, mask=pa.array(lengths == 0))


def _encode_arrays(arrays: Any, is_sqlite: bool) -> list[Any]:
    lengths = compute.list_value_length(arrays).fill_null(0).to_numpy()
    encoded = np.full(len(lengths), None)
    for length in np.unique(lengths[lengths > 0]):
        indices = np.flatnonzero(lengths == length)
        matrix = compute.list_flatten(arrays.take(indices)).to_numpy().reshape(-1, length)
        encoded[indices] = np.array(array_codec.encode_bulk_rows(matrix, is_sqlite), object)
    return list(encoded.tolist())
