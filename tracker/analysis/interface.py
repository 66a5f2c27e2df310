"""The interface that every analysis implements, and the types that it returns."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis.run_notes import merge_notes
from stressdb.tracker.store.stored_run import StoredRun

Unit = Literal["number", "share", "count", "difference", "generations", "log"]
"""The kind of quantity that a finding measures, which determines its number format."""


class Caveat(str):
    """A note without which a run's findings would mislead. Unlike other notes, it is included in comparisons."""


@dataclass(frozen=True)
class Finding:
    """A scalar result, with an optional 95% interval. The view `results` stores it under `key`."""

    name: str
    value: float
    low: float | None = None
    high: float | None = None
    label: str | None = None
    """The subject of the finding, such as a teacher or a group."""
    unit: Unit = "number"
    observed: float = math.nan
    """The corresponding value in the data, or NaN if there is none."""
    missing_label: str = "undetermined"
    """The text that is displayed if `value` is NaN."""

    @property
    def key(self) -> str:
        return self._format_key("")

    def to_keyed_values(self) -> dict[str, float]:
        """Return the value and its bounds, under keys such as `sse.garawa` and `sse_low.garawa`."""
        values = {"": self.value, "_low": self.low, "_high": self.high}
        return {self._format_key(suffix): float(value) for suffix, value in values.items() if value is not None}

    def _format_key(self, suffix: str) -> str:
        return f"{self.name}{suffix}" if self.label is None else f"{self.name}{suffix}.{self.label}"


def create_labeled_findings(name: str, labels: Iterable[object], *columns: Iterable[Any]) -> list[Finding]:
    """Create one finding per label. `columns` are the values and, optionally, their lower and upper bounds."""
    return [Finding(name, *values, label=str(label)) for label, *values in zip(labels, *columns, strict=True)]  # type: ignore[misc]


def to_nullable_integers(values: Floats) -> pd.arrays.IntegerArray:
    """Convert `values` to an integer column in which NaN becomes a missing value."""
    return pd.arrays.IntegerArray(np.nan_to_num(values).astype(np.int64), np.isnan(values))


@dataclass(frozen=True, eq=False)
class Result:
    """The output of an analysis. `reporting.display_tables.build_display_frame` formats it for display."""

    table: pd.DataFrame
    notes: Sequence[str] = ()
    findings: Sequence[Finding] = ()
    options: Mapping[str, object] = field(default_factory=dict)
    """The options that the findings depend on and are stored under. An option at its default is empty."""
    infinity_label: str | None = None
    """The text that is displayed for an infinite upper bound."""
    appendix: pd.DataFrame | None = None
    """A second table, which only the terminal shows."""
    determined_table: pd.DataFrame | None = None
    """For an undetermined fit, the part of `table` that has values. It is displayed instead of `table`."""

    def to_frame(self) -> pd.DataFrame:
        """Return the table as the public API does, with the deduplicated notes in `attrs["notes"]`."""
        frame = self.table.reset_index(drop=True)
        frame.attrs = {"notes": list(dict.fromkeys(map(str, self.notes)))}
        return frame


def merge_run_notes(runs: Sequence[StoredRun], results: Sequence[Result]) -> list[str]:
    """Merge the notes of `results`, as `merge_notes` does."""
    return merge_notes([run.run_id for run in runs], [result.notes for result in results])


@dataclass(frozen=True)
class Analysis:
    name: str
    compute: Callable[..., Result]
    """Takes a finished run and the analysis's options. It must not write to the store."""
    combine: Callable[[Sequence[StoredRun], Sequence[Result]], Result] | None = None
    """Merges the results of several runs. By default their tables are concatenated."""
