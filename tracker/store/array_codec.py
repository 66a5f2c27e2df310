"""Encode and decode numeric arrays: JSON on SQLite, and binary `float8[]` on PostgreSQL."""

from collections.abc import Iterable, Sequence
from itertools import batched, chain
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pydantic import TypeAdapter
from sqlalchemy import Column, ColumnElement, Connection, LargeBinary, Table, func

from stressdb.simulations.core.tableaux import Floats, Integers

SSE_DIGITS = 6
ROWS_PER_STATEMENT = 64
"""On SQLite, a statement for each row takes a third longer than these multi-row statements."""
_POWERS_OF_TEN = np.array([float(10**power) for power in range(40)])
_FLOAT8_OID = 701
"""PostgreSQL's object identifier for the type float8."""
_MATRIX_SERIALIZER = TypeAdapter(list[list[float]])
"""Writes the same shortest round-trip digits as the json module, about six times as fast."""


def round_sse(errors: Floats) -> Floats:
    """Round SSE for storage: to SSE_DIGITS significant digits, and to 0 below 10⁻³⁰, where it is rounding error.

    An unbiased sample estimate can be slightly negative, and keeps its sign so that the mean stays unbiased.
    """
    errors = np.where(np.abs(errors) < 1e-30, 0, errors)
    scale = _POWERS_OF_TEN[
        np.clip(SSE_DIGITS - 1 - np.floor(np.log10(np.maximum(np.abs(errors), 1e-30))), 0, None).astype(int)
    ]
    return np.asarray(np.round(errors * scale) / scale)


def encode_rows(rows: Floats, is_sqlite: bool) -> list[Any]:
    """Encode each of `rows` as a value that SQLAlchemy can store."""
    if not is_sqlite:
        return list(rows.tolist())
    text = _MATRIX_SERIALIZER.dump_json(rows.tolist()).decode()
    return text[1:-1].replace("],[", "] [").split(" ")


def encode_bulk_rows(rows: Floats, is_sqlite: bool) -> list[Any]:
    """Encode each of `rows` as a value for `insert_bulk`. On PostgreSQL that is the array's binary format."""
    if is_sqlite:
        return encode_rows(rows, is_sqlite)
    arrays = np.empty(len(rows), dtype=_create_binary_dtype(rows.shape[1]))
    # The header: dimension count, null flag, element type, length, lower bound.
    arrays["header"] = (1, 0, _FLOAT8_OID, rows.shape[1], 1)
    arrays["items"]["size"], arrays["items"]["value"] = 8, rows
    return list(arrays.view(f"V{arrays.itemsize}").tolist())


def insert_bulk(connection: Connection, table: Table, rows: Iterable[tuple[Any, ...]]) -> None:
    """Insert `rows`, which have a value for every column of `table`, by the driver's fastest method."""
    column_names = ", ".join(table.columns.keys())
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        placeholders = f"({', '.join('?' * len(table.columns))})"
        for chunk in batched(rows, ROWS_PER_STATEMENT, strict=False):
            statement = f"INSERT INTO {table.name} ({column_names}) VALUES {', '.join([placeholders] * len(chunk))}"
            cursor.execute(statement, tuple(chain.from_iterable(chunk)))
        return
    copy_types = {
        "INTEGER": "int4",
        "BIGINT": "int8",
        "TEXT": "text",
        "DOUBLE PRECISION": "float8",
        "DOUBLE PRECISION[]": "bytea",
    }
    try:
        with cursor.copy(f"COPY {table.name} ({column_names}) FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types([copy_types[column.type.compile(connection.dialect)] for column in table.columns])
            for row in rows:
                copy.write_row(row)
    except BaseException as error:
        for cause in (error, error.__context__):
            if isinstance(cause, KeyboardInterrupt):
                connection.invalidate()  # It may still be in COPY mode, in which a rollback fails.
                raise cause from None
        raise


def select_encoded(column: Column[Any], is_sqlite: bool) -> ColumnElement[Any]:
    """Return an expression for the array `column`, in the encoding that `decode_rows` reads fastest."""
    return column if is_sqlite else func.array_send(column, type_=LargeBinary)


def decode_rows(values: Sequence[Any]) -> Floats:
    """Decode stored arrays of equal length into the rows of a matrix."""
    if isinstance(values[0], bytes):
        arrays = np.frombuffer(b"".join(values), _create_binary_dtype((len(values[0]) - 20) // 12))
        return arrays["items"]["value"].astype(np.float64)
    if isinstance(values[0], str):
        return np.array(split_json_arrays(values).flatten().cast(pa.float64())).reshape(len(values), -1)
    return np.array(values, dtype=np.float64)


def split_json_arrays(values: Sequence[str | None]) -> Any:
    """Return an Arrow list of the texts of each array's numbers. A JSON parser would create an object for each."""
    return compute.split_pattern(compute.ascii_trim(pa.array(values, pa.large_string()), "[]"), ",")


def concatenate_binary_arrays(values: Sequence[bytes]) -> tuple[Floats, Integers]:
    """Return the numbers of PostgreSQL's binary arrays of any lengths, and those lengths."""
    dtype = _create_binary_dtype(1)
    header_size, item_dtype = dtype["header"].itemsize, dtype["items"].base
    bodies = [value[header_size:] for value in values]
    numbers = np.frombuffer(b"".join(bodies), item_dtype)["value"].astype(np.float64)
    return numbers, np.array(list(map(len, bodies))) // item_dtype.itemsize


def _create_binary_dtype(length: int) -> np.dtype[Any]:
    return np.dtype([("header", ">i4", 5), ("items", [("size", ">i4"), ("value", ">f8")], (length,))])
