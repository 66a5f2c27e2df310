"""The interface between an analysis and the command line, the summary and the report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import pandas as pd
lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis.interface import Analysis, Finding
from stressdb.tracker.store.stored_run import StoredRun

type DrawFunction = Callable[..., Figure]
"""A dataclass evaluates its fields' annotations, which would import matplotlib. A type alias is evaluated lazily."""


class Option(NamedTuple):
    """The command-line declaration of a keyword argument of an analysis."""

    name: str
    kind: Literal["text", "names", "integer", "number", "numbers", "shares", "flag", "texts", "assignments"]
    help: str
    metavar: str | None = None
    flags: tuple[str, ...] = ()
    """By default, `--name`."""


def is_always_applicable(run: StoredRun) -> bool:
    return True


def is_never_applicable(run: StoredRun) -> bool:
    return False


class RowPriority(NamedTuple):
    """Ranks the rows of a table that is too long for a report."""

    description: str
    """A noun phrase for the retained rows, such as "heaviest constraints"."""
    score: Callable[[pd.DataFrame], pd.Series[Any]]
    """Returns a score for each row. The rows with the highest scores are retained."""


class ReportSection(NamedTuple):
    """A table, a figure or both in the report, computed by an analysis with fixed `options`."""

    name: str
    heading: str | None
    """The heading of the table, or None for no table."""
    caption: str | None
    """The caption of the figure, or None for no figure."""
    rank: int = 50
    """Sections appear in ascending order of rank. The first figure is also the summary's figure."""
    options: Mapping[str, Any] = {}
    is_applicable: Callable[[StoredRun], bool] = is_always_applicable
    row_priority: RowPriority | None = None
    """If None, a long table is truncated to its first rows."""


@dataclass(frozen=True)
class SummaryRow(Finding):
    """A finding with its labels. A plain `Finding` in a summary is stored, but not shown."""

    title: str | None = None
    """The label of its row in the summary. If None, it has no row."""
    headline: str | None = None
    """The label of its column in a comparison of runs and in MLflow. If None, it is not compared."""

    @classmethod
    def from_finding(cls, finding: Finding, title: str | None = None, headline: str | None = None) -> Self:
        return cls(**vars(finding), title=title, headline=headline)


@dataclass(frozen=True)
class Presenter:
    """How an analysis appears on the command line, in the summary and in the report."""

    analysis: Analysis
    help: str
    example: str
    """Example arguments, for the command's help."""
    draw: DrawFunction
    """Takes a finished run and the `options`."""
    draw_runs: DrawFunction | None = None
    """Takes a list of runs and the `options`. If None, a figure is limited to one run."""
    draw_result: DrawFunction | None = None
    """Takes the `Result` of one run or several. It replaces `draw_runs` if the analysis is too slow to repeat."""
    options: Sequence[Option] = ()
    is_applicable: Callable[[StoredRun], bool] = is_always_applicable
    """Whether a run's summary and report include the analysis. Users can request it regardless."""
    is_primary: bool = False
    """Whether it comes first in the summary of a run that it applies to."""
    summarize: Callable[[StoredRun], Iterable[Finding | str]] | None = None
    """Yields its rows and notes for the summary."""
    sections: Sequence[ReportSection] = ()
    should_store_findings: Callable[[StoredRun], bool] = is_never_applicable
    """Whether all its findings, beyond those of the summary, are stored when a run finishes."""

    @property
    def name(self) -> str:
        return self.analysis.name
