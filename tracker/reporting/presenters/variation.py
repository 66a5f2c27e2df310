"""The command, summary rows, report section and figure of the analysis `variation`."""

import textwrap
from collections.abc import Iterator, Sequence

import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis import selection, stored_grammars, time_axis
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.analysis.variation import ANALYSIS, compute, compute_final_means, list_measures
from stressdb.tracker.reporting import applicability, options, plots, time_plots, truncation
from stressdb.tracker.reporting.interface import Option, Presenter, ReportSection, RowPriority, SummaryRow
from stressdb.tracker.store.stored_run import StoredRun

_LABELS = {
    "within": "Entropy within a learner (bits)",
    "between": "Entropy between members (bits)",
    "agreement": "Pairs with the same language",
}


def is_applicable(run: StoredRun) -> bool:
    return (run.transmission.is_iterated or run.transmission.member_count > 1) and run.has_probabilities


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    findings, subset = compute_final_means(run)
    time_label = time_plots.format_time(run, time_axis.get_time_range(run)[1])
    if not run.transmission.is_iterated and applicability.should_report_fit(run):  # The fit's rows fill the summary.
        yield from findings
        return
    for measure, finding in zip(list_measures(run), findings, strict=True):
        label = _LABELS[measure]
        yield SummaryRow.from_finding(finding, f"{time_label}: {label.lower()}", label)
    if subset:
        yield f"{'Entropies and pairs are' if len(findings) > 2 else 'Entropy is'} from {subset}."


@plots.apply_style
def draw(run: StoredRun, teachers: Sequence[str] = (), at: Sequence[float] = (), learners: int | None = None) -> Figure:
    """Draw a panel for each measure over the whole time, ignoring `at`. With one time, each teacher has a row."""
    times, measures = time_axis.select_times(run, time_plots.MAX_EVALUATED_TIMES), list_measures(run)
    if len(times) > 1:
        names = truncation.select_plotted_teachers(run, teachers, plots.MAX_LINES)
        captions = [truncation.describe_teacher_subset(run, names)]
        height = 3.2 if len(run.teachers) > 1 else 2.8
    else:
        names = run.choose_teachers(teachers) if teachers else selection.select_top_teachers(run, plots.MAX_ROWS)
        captions = [] if teachers else selection.get_truncation_notes(run, names, "--teacher chooses others.")
        height = 1.2 + plots.compute_rows_height(len(names))
    table = compute(run, names, times, learners).table
    figure, panels = plots.create_panels(len(measures), 3, height, sharey=len(times) == 1)
    for measure, axes in zip(measures, panels, strict=True):
        rows = table.rename(columns={measure: "value", f"{measure}_low": "low", f"{measure}_high": "high"})
        if len(times) > 1:
            _draw_lines(axes, run, rows, is_narrow=len(measures) > 1)
            axes.set(ylabel=_LABELS[measure], ylim=(0, 1.02 if measure == "agreement" else None))
        else:
            plots.draw_dot_plot(axes, rows, "value", names)
            axes.set(xlabel=textwrap.fill(_LABELS[measure], 48 // len(measures)), xlim=(0, None))
    if len(times) > 1 and len(run.teachers) > 1:
        labels = list(map(plots.truncate_label, names))
        figure.legend(panels[0].lines, labels, loc="outside lower center", ncols=2 if len(measures) == 1 else 3)
    replicate_counts = stored_grammars.choose_replicate_counts(run, names, learners)
    plots.set_caption(figure, *captions, *stored_grammars.get_subset_notes(run, replicate_counts))
    return figure


def _draw_lines(axes: Axes, run: StoredRun, table: pd.DataFrame, is_narrow: bool) -> None:
    for _, rows in table.groupby("teacher", sort=False):
        plots.draw_band(axes, rows[time_axis.get_time_name(run)], rows.value, rows.low, rows.high)
    time_plots.configure_time_axis(axes, run, time_axis.get_time_range(run)[1], is_narrow)


PRESENTER = Presenter(
    ANALYSIS,
    help="The variation within a learner and between the members of a population, over time.",
    example="--teacher window-right-3 --plot variation.pdf",
    draw=draw,
    options=[
        options.TEACHERS,
        Option("at", "numbers", "The generations, or agents' steps, to show.", "G,G"),
        time_plots.LEARNERS,
    ],
    is_applicable=is_applicable,
    summarize=summarize,
    sections=[
        ReportSection(
            "variation",
            "Variation",
            "How much variation there is, over time.",
            rank=42,
            row_priority=RowPriority("latest rows", lambda table: table.get("generation", table.index.to_series())),
        )
    ],
)
