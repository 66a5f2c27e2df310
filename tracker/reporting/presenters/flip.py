"""The command, summary rows, report sections and figure of the analysis `flip`."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis import flip, published, selection
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.analysis.iterated_learning import twins
from stressdb.tracker.reporting import options, plots, truncation
from stressdb.tracker.reporting.interface import Option, Presenter, ReportSection, RowPriority, SummaryRow
from stressdb.tracker.reporting.truncation import MAX_SUMMARY_ROWS
from stressdb.tracker.store.stored_run import StoredRun

ROW_PRIORITY = RowPriority("largest log ratios", lambda table: table.log_ratio.abs().fillna(0))
MAX_LISTED_PATTERNS = 4
"""The summary lists a group's patterns only if it has at most this many."""
PUBLISHED_COLOR = "#D55E00"


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    differences, log_ratios = flip.compute_pairs(run, "difference"), flip.compute_pairs(run, "log_ratio")
    suffix = f"{options.format_generation_suffix(run, 1)}, mean of {log_ratios.outcome.nunique()}"
    yield _build_row("log_ratio", flip.estimate_mean(log_ratios), None, f"Log ratio of SSE{suffix}", "Log ratio of SSE")
    means = flip.compute(run, "group").table
    shown_groups = selection.select_largest(list(means.group), means.log_ratio.abs().to_numpy(), MAX_SUMMARY_ROWS)
    published_values = published.get_published_values(run.study)
    for group in shown_groups:
        group_pairs = log_ratios[log_ratios.group == group]
        yield from _summarize_group(group_pairs, "log_ratio")
        for extreme in ("least", "most"):
            row = _build_row(
                f"{extreme}_log_ratio",
                flip.estimate_extreme(group_pairs, extreme),
                group,
                f"    {extreme} in the group",
            )
            if row.key in published_values:
                yield row
        for row in _summarize_group(differences[differences.group == group], "difference"):
            yield replace(row, title=None)  # It is stored, but not shown.
    title = "Learnability difference"
    yield _build_row("difference", flip.estimate_mean(differences), None, f"Difference of SSE{suffix}", title)
    yield flip.SIGN_NOTE
    yield from flip.get_estimate_notes(run)
    yield from twins.get_twin_notes(run.languages, set(log_ratios.pattern[log_ratios.outcome.duplicated(keep=False)]))
    if len(shown_groups) < len(means):
        yield (
            f"Of {len(means):,} groups, the {len(shown_groups)} with the largest log ratios are shown. "
            "`stressdb analyze flip --by group` has them all."
        )


def _summarize_group(pairs: pd.DataFrame, measure: flip.Measure) -> Iterator[SummaryRow]:
    """Yield the mean of `pairs`, which share a group, and a row for each if there are few."""
    group = pairs.group.iloc[0]
    yield _build_row(
        f"group_{measure}", flip.estimate_mean(pairs), group, f"  {group}, mean of {pairs.outcome.nunique()}"
    )
    if len(pairs) <= MAX_LISTED_PATTERNS:
        for pattern, pair in pairs.groupby("pattern", sort=False):
            yield _build_row(measure, flip.estimate_mean(pair), str(pattern), f"    {pattern}")


def _build_row(
    name: str, estimate: tuple[float, float, float], label: str | None, title: str, headline: str | None = None
) -> SummaryRow:
    return SummaryRow(name, *estimate, label, unit="difference", title=title, headline=headline)


@plots.apply_style
def draw(run: StoredRun, by: str = "pattern") -> Figure:
    """Draw the log ratios with their intervals, and the poster's values if the run has its settings."""
    full_table = flip.compute(run, by).table
    indices = ROW_PRIORITY.score(full_table).nlargest(plots.MAX_ROWS).index
    table = full_table.loc[indices].sort_index().reset_index()
    figure, axes = plots.create_axes(1.6 + plots.compute_rows_height(len(table)), plots.WIDTH)
    axes.axvline(0, color="black", linewidth=0.6)
    bounds = {"low": table.log_ratio_low, "high": table.log_ratio_high}
    plots.draw_dot_plot(axes, table.assign(**bounds), "log_ratio", list(table[by]))
    for index in table.index[table.log_ratio.isna()]:
        axes.text(0.01, index, "none: an SSE is 0", transform=axes.get_yaxis_transform(), va="center", fontsize=7)
    axes.set_xlabel("Log ratio of mean final SSE, pattern ÷ flip (below 0: the pattern is easier)")
    if by == "pattern":
        _draw_group_labels(axes, table)
    published_values = published.get_published_values(run.study) if by != "family" else {}
    if published_values:
        _draw_published_values(axes, table, by, published_values)
    plots.set_caption(
        figure,
        truncation.describe_generation(run, 1),
        truncation.describe_truncation(len(table), len(full_table), "{} largest", "log ratios"),
        *(published.get_caveats(run.study) if published_values else []),
    )
    return figure


def _draw_group_labels(axes: Axes, table: pd.DataFrame) -> None:
    """Separate consecutive rows of different groups by a line, and name each group on the right."""
    blocks = [block for _, block in table.groupby((table.group != table.group.shift()).cumsum())]
    for block in blocks[1:]:
        axes.axhline(block.index[0] - 0.5, color=plots.GRAY, linewidth=0.8)
    group_axis = axes.secondary_yaxis("right")
    group_axis.set_ticks(
        [np.mean(block.index) for block in blocks], [plots.truncate_label(block.group.iloc[0]) for block in blocks]
    )
    group_axis.tick_params(length=0)
    group_axis.spines[:].set_visible(False)


def _draw_published_values(axes: Axes, table: pd.DataFrame, by: str, values: Mapping[str, float]) -> None:
    """Mark each row's published value, and shade the published range of its group. `values` has the summary's keys."""
    points, minima, maxima = (
        (prefix + table[column]).map(values).astype(float)
        for prefix, column in [
            ("log_ratio." if by == "pattern" else "group_log_ratio.", by),
            ("least_log_ratio.", "group"),
            ("most_log_ratio.", "group"),
        ]
    )
    if points.notna().any():
        axes.plot(points, table.index, "D", color=PUBLISHED_COLOR, fillstyle="none", label="Poster")
    axes.use_sticky_edges = False
    label = "Poster's range over the group's patterns"
    minima = minima.dropna()
    axes.barh(
        minima.index, (maxima - minima).dropna(), 1, minima, color=PUBLISHED_COLOR, alpha=0.15, linewidth=0, label=label
    )
    axes.figure.legend(loc="outside lower center", ncols=2)


PRESENTER = Presenter(
    flip.ANALYSIS,
    help="Whether each pattern is easier to learn than its flip, by the log ratio and the difference of their SSE.",
    example="--by group",
    draw=draw,
    options=[Option("by", "text", "pattern, the default; or group or family, for means and ranges.")],
    is_applicable=lambda run: run.has_flips,
    summarize=summarize,
    sections=[
        ReportSection(
            "flip",
            "Patterns and their flips",
            "Each pattern's log ratio of mean final SSE to its flip's.",
            rank=10,
            row_priority=ROW_PRIORITY,
        ),
        ReportSection(
            "flip-groups",
            "Patterns and their flips, by group",
            None,
            rank=11,
            options={"by": "group"},
            row_priority=ROW_PRIORITY,
        ),
    ],
)
