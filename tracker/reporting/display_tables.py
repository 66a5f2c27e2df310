"""Format results for display: readable headings, each interval in one column, and no empty columns."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import pandas as pd

from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.reporting import table_writers
from stressdb.tracker.reporting.number_format import format_number

INTERVAL_HEADING = "95% interval"
_HEADINGS = {
    "run_id": "Run",
    "p": "p",
    "p_holm": "p (Holm)",
    "df": "df",
    "overt": "Overt form",
    "digest": "Model",
    "lengths.min": "Shortest word",
    "lengths.max": "Longest word",
    "lengths.base": "Base of the length distribution",
    "lengths.distribution": "Length distribution",
    "learning.algorithm": "Algorithm",
    "learning.initial": "Initial weight",
    "grammar.constraints": "Constraints",
    "grammar.without": "Constraints left out",
}
_ABBREVIATIONS = {"sse": "SSE", "auc": "AUC", "aic": "AIC", "aicc": "AICc", "bic": "BIC", "sd": "SD", "hg": "HG"}
_LOG_SCALE_COLUMNS = ["log_likelihood", "aic", "aicc", "bic"]
"""Readers compare these by their differences, so they have fixed decimals whatever their magnitude."""


class DisplayTable(NamedTuple):
    """A table of formatted cells, ready to be rendered as HTML, LaTeX or Word."""

    headings: list[str]
    rows: list[list[str]]
    """In a numeric column, the optional second line of a cell is its interval."""
    is_numeric: list[bool]
    """Whether each column is numeric, and therefore right-aligned."""
    key_column_count: int = 1
    """The number of leading columns that identify a row."""


@singledispatch
def build_display_frame(result: Result) -> pd.DataFrame:
    """Return the table of `result` for display, with log-scale columns and infinite upper bounds as text.

    `Summary` and `Comparison` register their own implementations.
    """
    if result.determined_table is not None:
        return Result(result.determined_table, result.notes).to_frame()
    frame = result.to_frame()
    for column in frame.columns.intersection(_LOG_SCALE_COLUMNS):
        frame[column] = [format_number(value, "log") if isinstance(value, float) else value for value in frame[column]]
    if result.infinity_label:
        for column in frame.columns:
            if column.endswith("high") and (frame[column] == math.inf).any():
                frame[column] = frame[column].astype(object).replace(math.inf, result.infinity_label)
    return frame


def build_display_table(frame: pd.DataFrame) -> DisplayTable:
    """Format `frame`: label the columns, merge each `low` and `high` pair, and drop empty columns."""
    names, rows = list(frame.columns), list(table_writers.iterate_rows(frame))
    cells_by_name = {name: [_format_cell(row[index]) for row in rows] for index, name in enumerate(names)}
    columns = []
    for name, is_numeric in zip(names, table_writers.detect_numeric_columns(names, rows), strict=True):
        if re.fullmatch("(.*_)?low", name) and (highs := cells_by_name.pop(name.removesuffix("low") + "high", None)):
            intervals = map(_join_bounds, cells_by_name[name], highs, strict=True)
            columns.append((INTERVAL_HEADING, list(map(format_minus_signs, intervals)), False))
        elif name in cells_by_name:
            cells = cells_by_name[name]
            if is_numeric or name == INTERVAL_HEADING:
                cells = list(map(format_minus_signs, cells))
            columns.append((format_column_heading(name), cells, is_numeric))
    nonempty_columns = [column for column in columns if any(column[1])]
    headings, column_cells, numeric_flags = zip(*nonempty_columns or columns, strict=True)
    return DisplayTable(list(headings), [list(row) for row in zip(*column_cells, strict=True)], list(numeric_flags))


def build_verbatim_table(columns: Sequence[str], rows: Iterable[table_writers.Row]) -> DisplayTable:
    """Format only the numbers of `rows`. Every column is retained, under its original name."""
    rows = list(rows)
    cells = [
        [value if isinstance(value, str) else format_minus_signs(_format_cell(value)) for value in row] for row in rows
    ]
    return DisplayTable(list(columns), cells, table_writers.detect_numeric_columns(columns, rows))


def format_column_heading(column: str) -> str:
    """Convert the name of a column or setting to a heading. An input, such as `/LHL/`, is unchanged."""
    if column in _HEADINGS or column.startswith("/"):
        return _HEADINGS.get(column, column)
    text = " ".join(_ABBREVIATIONS.get(word, word) for word in re.split("[._]", column))
    return text[:1].upper() + text[1:]


def format_minus_signs(text: str) -> str:
    """Replace the hyphen of each negative number in `text` with a minus sign (U+2212)."""
    return re.sub(r"(?<!\w)-(?=[\d∞])", "−", text)


def _format_cell(value: Any) -> str:
    if isinstance(value, float) and math.isinf(value):
        return "∞" if value > 0 else "−∞"
    return table_writers.format_value(value)


def _join_bounds(low: str, high: str) -> str:
    return f"{low} to {high}" if low and high else f"{low} or more" if low else f"{high} or less" if high else ""
