"""The command, summary rows, report sections and figure of the analysis `generations`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis import selection, simulated_shares, time_axis
from stressdb.tracker.analysis.generations import (
    ANALYSIS,
    compute_final_shares,
    compute_hg_only_findings,
    compute_largest_shares,
)
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.analysis.iterated_learning import groups
from stressdb.tracker.analysis.iterated_learning.transitions import Start
from stressdb.tracker.reporting import applicability, group_labels, options, plots, time_plots, truncation
from stressdb.tracker.reporting.interface import Option, Presenter, ReportSection, RowPriority, SummaryRow
from stressdb.tracker.reporting.truncation import MAX_SUMMARY_ROWS
from stressdb.tracker.statistics.markov import MAX_FIT_GENERATION
from stressdb.tracker.store.stored_run import StoredRun


def is_applicable(run: StoredRun) -> bool:
    return len(run.languages) > 1 and (run.transmission.is_iterated or applicability.can_predict_shares(run))


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    """Yield the largest shares at the end of an iterated run."""
    if not run.transmission.is_iterated:
        return
    result, last_time = compute_final_shares(run), time_axis.get_time_range(run)[1]
    findings = {str(finding.label): finding for finding in result.findings}
    shown_groups = selection.select_largest(list(findings), result.table.share.to_numpy(), MAX_SUMMARY_ROWS)
    for group in shown_groups:
        title = f"{time_plots.format_time(run, last_time)}: {group_labels.describe_members(run, group)}"
        yield SummaryRow.from_finding(findings[group], title)
    yield from _summarize_hg_only(run)
    yield from result.notes
    if len(shown_groups) < len(findings):
        yield (
            f"Of {len(findings):,} groups, the {len(shown_groups)} commonest are shown. "
            "`stressdb analyze generations` has them all."
        )


def _summarize_hg_only(run: StoredRun) -> Iterator[Finding | str]:
    """Yield the total share of the languages that only HG generates, at the last time and at the first."""
    first_time, last_time = time_axis.get_time_range(run)
    # Agents with constant initial values are often equally near every language at step 0.
    has_first_languages = not run.study.has_agents or (run.has_probabilities and _has_random_start(run))
    times = tuple(sorted({first_time, last_time})) if has_first_languages else (last_time,)
    if not (findings := compute_hg_only_findings(run, times)):
        return
    title = f"{time_plots.format_time(run, last_time)}: languages that only HG generates"
    yield SummaryRow.from_finding(replace(findings[-1], label=None), title, "Share of HG-only languages")
    if len(times) > 1:
        title = f"  in {time_axis.get_time_name(run)} {first_time}"
        yield SummaryRow.from_finding(replace(findings[0], name="initial_hg_only_share", label=None), title)
    yield from simulated_shares.count_outcomes(run, times, None).notes


def _has_random_start(run: StoredRun) -> bool:
    return "learning.initial" not in run.study.unused_keys and isinstance(run.study.learning.initial, str)


def _can_classify_all_times(run: StoredRun) -> bool:
    return not run.study.has_agents or run.has_probabilities


@plots.apply_style
def draw(run: StoredRun, at: Sequence[float] = (), start: Start = None, learners: int | None = None) -> Figure:
    """Draw each group's share over the whole time, ignoring `at`. For chains, dots mark the predicted shares."""
    if run.transmission.is_iterated:
        times = time_axis.select_times(run, time_plots.MAX_EVALUATED_TIMES if run.study.has_agents else 60)
    else:
        times = np.unique(np.geomspace(1, MAX_FIT_GENERATION, 60).round()).astype(int).tolist()
    table = compute_largest_shares(run, times, start, learners, plots.MAX_LINES)
    series = {plots.truncate_label(group): rows for group, rows in table.groupby("group", sort=False)}
    # Each group gets a panel if the lines would cross often (simulated chains) or be hidden by wide bands.
    has_wide_bands = (table.high - table.low).mean() * len(series) > 0.6
    has_panels = len(series) > 3 and (run.transmission.is_iterated or has_wide_bands)
    if has_panels:
        figure, panels = plots.create_panels(len(series), 4, 2.1, sharex=True, sharey=True)
    else:
        figure, axes = plots.create_axes(3.3, 5)
        panels = [axes] * len(series)
    title, lines = group_labels.get_group_title(run), {}
    for (group, rows), axes in zip(series.items(), panels, strict=True):
        row_times = rows[time_axis.get_time_name(run)]
        lines[group] = line = time_plots.draw_series(axes, row_times, rows.share, rows.low, rows.high)
        if "predicted" in rows:
            axes.plot(row_times[::3], rows.predicted[::3], "o", color=line.get_color(), markerfacecolor="white")
        axes.set_ylim(0, 1.02)
        time_plots.configure_time_axis(axes, run, times[-1], is_narrow=has_panels)
        if has_panels:
            plots.set_panel_title(axes, f"{title} {group}" if groups.has_groups(run) else group, 4)
    panels[0].set_ylabel("Share")
    if not has_panels:
        figure.legend(lines.values(), lines, loc="outside right center", title=title)
    plots.set_caption(
        figure,
        f"Lines: real {run.transmission.replicate_noun}s. Dots: the matrix power." if "predicted" in table else "",
        *(simulated_shares.count_outcomes(run, tuple(times), learners).notes if run.study.has_agents else []),
        truncation.describe_truncation(len(series), len(groups.build_grouping(run).groups), "{} commonest"),
    )
    return figure


def _build_section(time_name: str, is_observed: bool) -> ReportSection:
    """Observed shares come before the fit in a report, and predicted shares after it."""
    return ReportSection(
        "generations",
        f"Shares over the {time_name}s",
        f"Each group's share over the {time_name}s.",
        rank=19 if is_observed else 24,
        is_applicable=lambda run: (
            (time_axis.get_time_name(run), run.transmission.is_iterated) == (time_name, is_observed)
            and _can_classify_all_times(run)
        ),
        row_priority=RowPriority("largest shares", lambda table: table.share),
    )


PRESENTER = Presenter(
    ANALYSIS,
    help="Each group's share over the generations or steps, predicted or simulated.",
    example="--at 1,100,inf",
    draw=draw,
    options=[
        Option("at", "numbers", "The generations, or agents' steps, to show; inf for the long run.", "G,G"),
        options.START,
        Option("learners", "integer", "For agents, how many populations to classify before the last step.", "N"),
    ],
    is_applicable=is_applicable,
    summarize=summarize,
    sections=[_build_section("generation", False), _build_section("generation", True), _build_section("step", True)],
)
