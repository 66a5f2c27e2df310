"""An immutable copy of a DataFrame as tab-separated text, which the readers of files accept."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
lazy import pandas as pd

from stressdb.simulations.core.errors import StressdbError

SNAPSHOT_NAME = "data"
"""The name of the study and of the teacher, which a file's stem supplies otherwise."""
_KEY = re.compile(r"DataFrame:[0-9a-f]{16}")
_UNNAMED_HEADING = re.compile(r"Unnamed: \d+")


@dataclass(frozen=True)
class Snapshot:
    content: bytes = field(repr=False)
    """UTF-8 text. The first line has the headings."""
    row_labels: Any = field(default=None, repr=False, compare=False)
    """The DataFrame's index, for error messages. It is not stored with a run."""
    stem = SNAPSHOT_NAME

    def __str__(self) -> str:
        return "DataFrame"

    @cached_property
    def key(self) -> str:
        """The value of `tableaux.file` or `tableaux.teacher` that refers to this snapshot."""
        return f"DataFrame:{hashlib.sha256(self.content).hexdigest()[:16]}"

    def describe_line(self, line: int) -> str:
        if line == 1:
            return "headings"
        index = int(line) - 2
        if self.row_labels is None or not self.row_labels.is_unique:
            return f"row .iloc[{index}]"
        return f"row {self.row_labels[index : index + 1].tolist()[0]!r}"


def is_snapshot_key(value: str | None) -> bool:
    return bool(value and _KEY.fullmatch(value))


def freeze_table(value: Any) -> Any:
    """Return the snapshot of `value` if it is a DataFrame, and otherwise `value`."""
    return _create_snapshot(value) if hasattr(value, "iloc") and isinstance(value, pd.DataFrame) else value


def _create_snapshot(frame: pd.DataFrame) -> Snapshot:
    if frame.columns.nlevels > 1:
        raise StressdbError(f"A DataFrame must have one level of column headings, got {frame.columns.nlevels}.")
    if frame.empty:
        raise StressdbError(f"The DataFrame is empty: it has {len(frame):,} rows and {frame.shape[1]:,} columns.")
    index = frame.index
    # An index without a name has row numbers if it is of integers, and otherwise may have the inputs.
    columns: list[tuple[Any, Any]] = [
        (name, index.get_level_values(level))
        for level, name in enumerate(index.names)
        if (index.get_level_values(level).dtype.kind not in "iu" if name is None else name not in frame.columns)
    ]
    has_headings = not frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    columns += [(name if has_headings else None, values) for name, values in frame.items()]
    headings = ["" if _UNNAMED_HEADING.fullmatch(str(name)) else _format_cell(name) for name, _ in columns]
    if not has_headings and not any(isinstance(cell, str) for cell in frame.iloc[0, 3:]):
        # No row names the constraints, so their labels do.
        headings[3:] = [str(label) for label in frame.columns[3 - len(columns) :]] if len(columns) > 3 else []
    cells = [_format_column(name, values) for name, values in columns]
    lines = ["\t".join(headings), *map("\t".join, zip(*cells, strict=True)), ""]
    return Snapshot("\n".join(lines).encode(errors="replace"), index.copy(deep=True))


def _format_column(heading: Any, values: Any) -> list[str]:
    try:
        codes, distinct_values = pd.factorize(values)
    except TypeError:
        raise StressdbError(
            f"The DataFrame's column {heading!r} has lists or other collections. Each cell must be text or a number."
        ) from None
    texts: list[str] = np.array([*map(_format_cell, distinct_values.tolist()), ""], object)[codes].tolist()
    return texts


def _format_cell(value: Any) -> str:
    """A float keeps every digit, and an integral one has no point: a missing value makes a column of ids floats."""
    if value is None or value != value:
        return ""
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return repr(float(value)).removesuffix(".0")
    text = re.sub(r"[\t\n\r\0]", " ", str(value))
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') and text.endswith('"') else text
