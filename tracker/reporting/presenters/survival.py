"""The command, summary rows, report section and figure of the analysis `survival`."""

from collections.abc import Iterator, Sequence

import numpy as np
lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis import stored_grammars, time_axis
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.analysis.survival import (
    ANALYSIS,
    can_measure_survival,
    compute,
    compute_median_loss,
    compute_survival,
)
from stressdb.tracker.reporting import options, plots, time_plots, truncation
from stressdb.tracker.reporting.interface import Option, Presenter, ReportSection, SummaryRow
from stressdb.tracker.store.stored_run import StoredRun

MAX_TEACHER_ROWS = 4
"""The limit for chains. A population's summary has no such rows, since it has more rows on variation."""


def summarize_survival(run: StoredRun) -> Iterator[Finding | str]:
    last_generation = run.transmission.generation_count
    if last_generation == 1:
        return
    survival = compute_survival(run)
    yield from survival.notes
    title = f"First teacher's language still spoken{options.format_generation_suffix(run, last_generation)}"
    yield SummaryRow.from_finding(survival.mean, title, "First language still spoken")
    should_show_teachers = run.transmission.member_count == 1 and 1 < len(run.teachers) <= MAX_TEACHER_ROWS
    for finding in survival.by_teacher:
        yield SummaryRow.from_finding(finding, f"  {finding.label}" if should_show_teachers else None)
    if can_measure_survival(run):
        median, subset = compute_median_loss(run)
        title = f"Median generation in which a {run.transmission.replicate_noun} first loses it"
        yield SummaryRow.from_finding(median, title)
        if subset:
            yield f"The median generation is from {subset}."


@plots.apply_style
def draw(
    run: StoredRun,
    teachers: Sequence[str] = (),
    at: Sequence[float] = (),
    by: str = "generation",
    learners: int | None = None,
) -> Figure:
    """Draw each teacher's curve over all generations, ignoring `at` and `by`. A marker is at the median loss."""
    names = truncation.select_plotted_teachers(run, teachers, plots.MAX_LINES)
    generations = time_axis.select_times(run, 200)
    result = compute(run, names, generations, learners=learners)
    assert result.appendix is not None
    medians = result.appendix.set_index("teacher")
    figure, axes = plots.create_axes(3.3, plots.WIDTH if len(names) > 1 else plots.NARROW_WIDTH)
    lines = {}
    for teacher, rows in result.table.groupby("teacher", sort=False):
        line = time_plots.draw_series(axes, rows.generation, rows.survival, rows.low, rows.high)
        lines[plots.truncate_label(teacher)] = line
        for median in medians["median"][[str(teacher)]].dropna():
            share = np.interp(median, rows.generation, rows.survival)
            axes.plot(median, share, "D", color=line.get_color(), markerfacecolor="white", clip_on=False, zorder=3)
    axes.set(ylabel="Share that speak the\nfirst teacher's language", ylim=(0, 1.02))
    time_plots.configure_time_axis(axes, run, generations[-1])
    if len(run.teachers) > 1:
        figure.legend(lines.values(), lines, loc="outside right center", title="Teacher")
    noun = run.transmission.replicate_noun
    plots.set_caption(
        figure,
        f"Diamond: the median generation in which a {noun} first loses it." if medians["median"].notna().any() else "",
        truncation.describe_teacher_subset(run, names),
        *stored_grammars.get_subset_notes(run, dict(zip(names, medians.replicates, strict=True))),
    )
    return figure


# It has no `summarize`: the presenter of `success` yields `summarize_survival` before its own rows.
PRESENTER = Presenter(
    ANALYSIS,
    help="How many still speak the first teacher's language, and when it is first lost.",
    example="--by teacher --plot survival.pdf",
    draw=draw,
    options=[
        options.TEACHERS,
        Option("at", "numbers", "The generations to show.", "G,G"),
        Option("by", "text", "generation, for the curves; or teacher, for the median generation of loss.", "KEY"),
        time_plots.LEARNERS,
    ],
    is_applicable=lambda run: run.transmission.generation_count > 1 and can_measure_survival(run),
    sections=[
        ReportSection(
            "survival",
            "Survival of the first teacher's language",
            "The share of learners that still speak the first teacher's language.",
            rank=41,
            options={"by": "teacher"},
        )
    ],
)
