"""Where a table is read from: a file, or the snapshot of a DataFrame."""

from os import PathLike
from pathlib import Path

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.snapshots import Snapshot, freeze_table

TableSource = Path | Snapshot


def to_table_source(file: object) -> TableSource:
    if isinstance(file, str | PathLike):
        return Path(file)
    if isinstance(snapshot := freeze_table(file), Snapshot):
        return snapshot
    raise StressdbError(f"`file` must be a path or a pandas DataFrame, got a {type(file).__name__}.")


def describe_line(source: TableSource, line: int) -> str:
    """Name a line of a file, or the corresponding row of a DataFrame."""
    return source.describe_line(line) if isinstance(source, Snapshot) else f"line {line}"


def format_line_error(source: TableSource, line: int, message: str) -> str:
    return f"{source}, {describe_line(source, line)}: {message}{'' if message.endswith('?') else '.'}"
