"""The table and figure that compare the headline findings of several runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.tracker.analysis import likelihood, shared_responses
from stressdb.tracker.analysis.differences import get_varying_axes
from stressdb.tracker.analysis.fit import BEYOND_MAX_GENERATION
from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.analysis.run_comparison import (
    FINDING_COLUMNS,
    build_comparison_table,
    get_determined_keys,
    merge_caveats,
)
from stressdb.tracker.analysis.same_data import check_same_data
from stressdb.tracker.reporting.display_tables import (
    DisplayTable,
    build_display_frame,
    build_display_table,
    format_minus_signs,
)
from stressdb.tracker.reporting.interface import SummaryRow
from stressdb.tracker.reporting.number_format import format_interval, format_number
from stressdb.tracker.reporting.presenters.likelihood import build_headline_rows
from stressdb.tracker.reporting.summary import summarize_run
from stressdb.tracker.store.stored_run import StoredRun, deduplicate_runs


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    titles: Mapping[str, str] = field(default_factory=dict)
    """The title of each finding, by key. `to_frame` copies this and the next two fields to `attrs`, for the figure."""
    units: Mapping[str, str] = field(default_factory=dict)
    axes: Sequence[str] = ()
    """If the runs belong to one sweep, the columns that are its axes and have several values."""
    missing_labels: Mapping[tuple[int, str], str] = field(default_factory=dict)
    """The text that replaces each NaN value, by run ID and key."""
    rejected_run_ids: Sequence[int] = ()
    """The runs that cannot fit the attested counts. `to_frame` copies them to `attrs` too."""

    def to_frame(self) -> pd.DataFrame:
        frame = super().to_frame()
        frame.attrs |= {"titles": dict(self.titles), "units": dict(self.units), "axes": list(self.axes)}
        frame.attrs["rejected_run_ids"] = list(self.rejected_run_ids)
        return frame


def compare_runs(runs: Sequence[StoredRun], keys: Sequence[str] = ()) -> Comparison:
    """Compare the summary's findings that have `keys` or, by default, a `headline`, with the settings that differ."""
    runs = deduplicate_runs(runs)
    with runs[0].store.reuse_connections():
        return _compare_distinct_runs(runs, keys)


def _compare_distinct_runs(runs: Sequence[StoredRun], keys: Sequence[str]) -> Comparison:
    findings_by_run, notes_by_run = [], []
    for summary in map(summarize_run, runs):
        findings_by_run.append(list(summary.findings))
        notes_by_run.append(summary.notes)
    notes = merge_caveats(runs, notes_by_run)
    if shared := _refit_exact_runs(runs):
        notes.append(shared.note)
        for run, findings in zip(runs, findings_by_run, strict=True):
            if run.is_exact:
                values = likelihood.tabulate_fits(run, shared.fits[run.run_id].values())
                findings[:] = build_headline_rows(values, is_subset=True)  # Its other findings are of other data.
    rejected_run_ids = [
        run.run_id
        for run, findings in zip(runs, findings_by_run, strict=True)
        if any(finding.key == "cannot_fit" and finding.value for finding in findings)
    ]
    findings_by_run, axes = _select_findings(findings_by_run, keys), get_varying_axes(runs)
    findings_by_key = {finding.key: finding for findings in findings_by_run for finding in findings}
    return Comparison(
        build_comparison_table(runs, findings_by_run, axes),
        notes,
        infinity_label=BEYOND_MAX_GENERATION,
        titles={key: finding.headline or key for key, finding in findings_by_key.items()},
        units={key: finding.unit for key, finding in findings_by_key.items()},
        axes=list(axes),
        rejected_run_ids=rejected_run_ids,
        missing_labels={
            (run.run_id, finding.key): finding.missing_label
            for run, findings in zip(runs, findings_by_run, strict=True)
            for finding in findings
            if math.isnan(finding.value)
        },
    )


def _select_findings(findings_by_run: list[list[SummaryRow]], keys: Sequence[str]) -> list[list[SummaryRow]]:
    if not keys:
        return [[finding for finding in findings if finding.headline] for findings in findings_by_run]
    indexed_findings = [{finding.key: finding for finding in findings} for findings in findings_by_run]
    known_keys = dict.fromkeys(key for findings in indexed_findings for key in findings)
    for key in keys:
        if key not in known_keys:
            raise create_unknown_name_error("finding", key, known_keys)
    return [[findings[key] for key in dict.fromkeys(keys) if key in findings] for findings in indexed_findings]


def _refit_exact_runs(runs: Sequence[StoredRun]) -> shared_responses.SharedFits | None:
    """Refit the exact fits among `runs`, if they have the same data and some theory cannot give all of it."""
    exact_runs = [run for run in runs if run.is_exact]
    if len(exact_runs) < 2 or not any(shared_responses.has_impossible_responses(run) for run in exact_runs):
        return None
    try:
        check_same_data(exact_runs)
        return shared_responses.refit_to_shared_responses(exact_runs)
    except StressdbError:  # No likelihoods are comparable, so each run keeps its own, under its own label.
        return None


def select_extremes(comparison: Comparison) -> Comparison:
    """Keep each finding's lowest and highest row, and add a note on the omitted rows."""
    table, run_count = comparison.table, comparison.table.run_id.nunique()
    values = table.dropna(subset="value").groupby("key", sort=False).value
    extremes = pd.DataFrame({"lowest": values.idxmin(), "highest": values.idxmax()})
    notes = [f"These are each finding's lowest and highest value among {run_count:,} runs, in that order."]
    counts = values.size().reindex(table.key.unique(), fill_value=0)
    if missing := [f"{key} in {run_count - count:,}" for key, count in counts.items() if count < run_count]:
        notes.append(f"Runs without a value: {', '.join(missing)}.")
    rows = table.loc[extremes.to_numpy().ravel()]
    if has_generated_names(rows):
        rows = rows.drop(columns="name")
    return replace(comparison, table=rows.reset_index(drop=True), notes=[*comparison.notes, " ".join(notes)])


@build_display_frame.register
def _build_comparison_frame(comparison: Comparison) -> pd.DataFrame:
    """Format log likelihoods with fixed decimals, because readers compare their differences."""
    frame = build_display_frame.dispatch(Result)(comparison)
    is_log = frame.key.map(comparison.units.get) == "log"
    if is_log.any():
        for column in ("value", "low", "high"):
            frame[column] = frame[column].astype(object)
            frame.loc[is_log, column] = [format_number(value, "log") for value in comparison.table[column][is_log]]
    return frame


def build_run_table(comparison: Comparison) -> DisplayTable:
    """Pivot to a row per run: its settings, then a cell with value and interval for each determined finding."""
    runs = comparison.table.drop(columns=FINDING_COLUMNS).drop_duplicates("run_id")
    settings = build_display_table(runs.drop(columns="name") if has_generated_names(runs) else runs)
    keys = get_determined_keys(comparison.table)
    cells = {}
    for run_id, key, value, low, high in comparison.table[["run_id", *FINDING_COLUMNS]].values:
        unit = comparison.units[key]
        lines = format_number(value, unit) or comparison.missing_labels[run_id, key], format_interval(low, high, unit)
        cells[run_id, key] = format_minus_signs("\n".join(filter(None, lines)))
    return DisplayTable(
        settings.headings + [comparison.titles[key] for key in keys],
        [
            row + [cells.get((run_id, key), "–") for key in keys]
            for run_id, row in zip(runs.run_id, settings.rows, strict=True)
        ],
        settings.is_numeric + [True] * len(keys),
        key_column_count=len(settings.headings),
    )


def describe_run_table(comparison: Comparison) -> list[str]:
    """Return the note for `build_run_table`, which mentions only the intervals and dashes that the table has."""
    table = comparison.table[comparison.table.key.isin(get_determined_keys(comparison.table))]
    sentences = []
    if table.low.notna().any():
        sentences.append("A range under a finding is its 95% interval.")
    if len(table) < comparison.table.run_id.nunique() * table.key.nunique():
        sentences.append("A dash is a finding that a run does not have.")
    return [" ".join(sentences)] if sentences else []


def has_generated_names(runs: pd.DataFrame) -> bool:
    """Whether the names are a sweep's NAME-1, NAME-2 and so on, which are less informative than the settings."""
    if "name" not in runs or runs["name"].isna().any():
        return False
    return bool(runs["name"].str.fullmatch(r".+-\d+").all() and runs["name"].str.rpartition("-")[0].nunique() == 1)
