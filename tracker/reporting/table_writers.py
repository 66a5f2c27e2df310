"""Stream rows to a terminal table, CSV or JSON. Text is escaped so that no terminal or spreadsheet interprets it."""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain, islice
from numbers import Integral, Real
from typing import Any, NamedTuple, TextIO

from rich.cells import cell_len
lazy import pandas as pd

Row = Sequence[Any]

_CHUNK_ROWS = 100_000
"""A DataFrame is converted in chunks of this many rows to bound memory, since each cell becomes a Python object."""
_LAYOUT_SAMPLE_ROWS = 2_000
"""The number of leading rows that determine a terminal table's column widths and alignment."""


def iterate_rows(frame: pd.DataFrame) -> Iterator[Row]:
    """Yield the rows of `frame`, with None for missing values."""
    for start in range(0, len(frame), _CHUNK_ROWS):
        chunk = frame if len(frame) <= _CHUNK_ROWS else frame.iloc[start : start + _CHUNK_ROWS]
        cells = chunk.astype(object).to_numpy(copy=True)
        cells[chunk.isna().to_numpy(dtype=bool)] = None
        yield from map(tuple, cells)


def write_table(columns: Sequence[str], rows: Iterable[Row], table_format: str, stream: TextIO) -> None:
    """Write `rows` to `stream`. `table_format` is "table", "csv" or "json"."""
    {"table": _write_terminal_table, "csv": _write_csv, "json": _write_json}[table_format](columns, iter(rows), stream)


def format_value(value: Any) -> str:
    """Format a cell for display: integers in full, and other numbers to at least four significant digits."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    if isinstance(value, Integral) or not isinstance(value, Real | Decimal):
        return str(value)
    number = float(value) + 0.0  # Adding zero converts -0.0 to 0.0.
    return "" if math.isnan(number) else f"{number:.0f}" if 1_000 <= abs(number) < 1e15 else f"{number:.4g}"


def format_input(name: str) -> str:
    """Enclose an input's name in slashes, unless its tableau file already did."""
    return name if name.startswith("/") else f"/{name}/"


def escape_csv_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return "'" + text if text.startswith(tuple("=+-@\t\r")) and not re.fullmatch(r"[+-][0-9]+\.?[0-9]*", text) else text


def escape_control_characters(text: str) -> str:
    """Replace control characters with escape sequences, so that `text` cannot move the cursor or change colours."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def detect_numeric_columns(columns: Sequence[str], rows: Sequence[Row]) -> list[bool]:
    """Return whether each column contains only numbers or formatted numbers. Such columns are right-aligned."""

    def is_numeric(value: Any) -> bool:
        return not isinstance(value, str | datetime) or bool(
            re.fullmatch(r"(over |[<>] )?-?[\d,.e-]+%?|undetermined|", str(value))
        )

    return [
        all(is_numeric(row[index]) for row in rows) and any(row[index] is not None for row in rows)
        for index in range(len(columns))
    ]


def deduplicate_columns(columns: Sequence[str]) -> list[str]:
    """Make the names in `columns` unique by appending `_` to duplicates."""
    names: dict[str, None] = {}
    for name in columns:
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def _write_terminal_table(columns: Sequence[str], rows: Iterator[Row], stream: TextIO) -> None:
    """Write aligned columns. Cells are never truncated or wrapped to the terminal's width."""
    sample = list(islice(rows, _LAYOUT_SAMPLE_ROWS))
    numeric_flags = detect_numeric_columns(columns, sample)
    formatted_rows = (
        [escape_control_characters(format_value(value)) for value in row] for row in chain([columns], sample, rows)
    )
    header, *formatted_sample = islice(formatted_rows, len(sample) + 1)
    widths = [max(map(cell_len, cells)) for cells in zip(header, *formatted_sample, strict=True)]
    for cells in chain([header, ["─" * width for width in widths]], formatted_sample, formatted_rows):
        paddings = (" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True))
        padded_cells = (
            padding + cell if is_numeric else cell + padding
            for cell, padding, is_numeric in zip(cells, paddings, numeric_flags, strict=True)
        )
        stream.write("  ".join(padded_cells).rstrip() + "\n")


def _write_csv(columns: Sequence[str], rows: Iterator[Row], stream: TextIO) -> None:
    escaped_rows = (
        [escape_csv_formula(cell) if isinstance(cell, str) else cell for cell in row] for row in chain([columns], rows)
    )
    # csv.writer quotes only the line-break characters in `lineterminator`, and a lone CR must be quoted too.
    csv.writer(_LineFeedStream(stream), lineterminator="\r\n").writerows(escaped_rows)


class _LineFeedStream(NamedTuple):
    """Replaces the CRLF that ends each written line with LF."""

    stream: TextIO

    def write(self, line: str) -> None:
        self.stream.write(line[:-2] + "\n")


def _write_json(columns: Sequence[str], rows: Iterator[Row], stream: TextIO) -> None:
    keys, encode = deduplicate_columns(columns), json.JSONEncoder(ensure_ascii=False, default=_to_json_value).encode
    stream.write("[")
    for index, row in enumerate(rows):
        values = (None if isinstance(value, float) and not math.isfinite(value) else value for value in row)
        stream.write((",\n " if index else "") + encode(dict(zip(keys, values, strict=True))))
    stream.write("]\n")


def _to_json_value(value: Any) -> Any:
    """Convert a value that `json` cannot serialize, such as a Decimal, a datetime or a numpy scalar."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral() else float(value)
    if isinstance(value, datetime):
        return value.isoformat()
    return value.item() if hasattr(value, "item") else str(value)
