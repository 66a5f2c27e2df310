"""Collect the errors in a file, so that one exception reports them all."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.io.table_sources import TableSource, format_line_error

MAX_REPORTED_ERRORS = 20


@dataclass
class ErrorCollector:
    path: TableSource
    entries: list[tuple[int, str]] = field(default_factory=list)
    """The line number and message of each error."""

    @property
    def is_full(self) -> bool:
        return len(self.entries) > MAX_REPORTED_ERRORS

    def add_error(self, line: int, message: str) -> None:
        self.entries.append((line, message))

    def add_row_errors(self, row_indices: Iterable[int], describe_error: Callable[[int], tuple[int, str]]) -> None:
        """Add the line and message that `describe_error` returns for each row, until the limit is exceeded."""
        self.entries += map(describe_error, islice(row_indices, MAX_REPORTED_ERRORS + 1))

    def raise_errors(self) -> None:
        """Raise a StressdbError that lists the errors in line order, if there are any."""
        entries = sorted(self.entries)[:MAX_REPORTED_ERRORS]
        lines = [format_line_error(self.path, line, text) for line, text in entries]
        if self.is_full:
            lines.append(f"These are the first {MAX_REPORTED_ERRORS} errors; there are more.")
        if lines:
            raise StressdbError("\n".join(lines))
