"""The command, summary rows, report sections and figure of the analysis `success`."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
lazy from matplotlib.figure import Figure, SubFigure

from stressdb.tracker.analysis import selection
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.analysis.iterated_learning import groups
from stressdb.tracker.analysis.options import resolve_generation
from stressdb.tracker.analysis.success import ANALYSIS, compute, is_frequency_insensitive
from stressdb.tracker.analysis.tallies import Tallies
from stressdb.tracker.reporting import options, plots, truncation
from stressdb.tracker.reporting.interface import Presenter, ReportSection
from stressdb.tracker.reporting.presenters.divergence import summarize_divergence
from stressdb.tracker.reporting.presenters.success_summary import summarize_success
from stressdb.tracker.reporting.presenters.survival import summarize_survival
from stressdb.tracker.reporting.presenters.variable_teachers import summarize_variation
from stressdb.tracker.store.stored_run import StoredRun


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    """Yield survival, variation and divergence before success, since they take precedence where they apply."""
    yield from summarize_survival(run)
    yield from summarize_variation(run)
    yield from summarize_divergence(run)
    yield from summarize_success(run)


@plots.apply_style
def draw(run: StoredRun, teachers: Sequence[str] = (), generation: int | None = None) -> Figure:
    """Plot each teacher's final success rate and, below it, cumulative success against the word count."""
    table = compute(run, teachers, generation).table
    row_teachers = list(table.teacher) if teachers else selection.select_top_teachers(run, plots.MAX_ROWS)
    table = table[table.teacher.isin(row_teachers)]
    tallies = Tallies.from_run(run, resolve_generation(run, generation))
    curves = {
        teacher: tallies.compute_cumulative_success(list(run.teachers).index(teacher))
        for teacher in truncation.select_plotted_teachers(run, teachers, plots.MAX_LINES)
    }
    heights = [0.8 + plots.compute_rows_height(len(table), 4.5)]
    if has_curves := any(map(len, curves.values())):
        heights.append(1.8 if len(table) > 45 else 2.6)
    figure = plots.create_figure(sum(heights) + 0.3, plots.WIDTH if len(table) > 1 else plots.NARROW_WIDTH)
    subfigures = figure.subfigures(len(heights), squeeze=False, height_ratios=heights).flat
    _draw_success_rates(subfigures[0], run, table)
    if has_curves:
        _draw_cumulative_success(subfigures[1], run, curves)
    notes = [] if teachers else selection.get_truncation_notes(run, row_teachers, "--teacher chooses others.")
    plots.set_caption(figure, truncation.describe_generation(run, generation), *notes)
    return figure


def _draw_success_rates(subfigure: SubFigure, run: StoredRun, table: pd.DataFrame) -> None:
    axes = subfigure.subplots()
    plots.draw_dot_plot(axes, table, "success", list(table.teacher))
    label = "Likeliest forms agree" if is_frequency_insensitive(run) else "Success: every form right"
    axes.containers[0].set_label(f"{'Agreement with neighbors' if run.study.has_agents else label} at the end")
    if "nearest" in table:
        label = f"Nearest {groups.get_outcome_noun(run)} is the teacher's"
        axes.plot(table.nearest, range(len(table)), "s", markerfacecolor="none", color="#555555", label=label)
    axes.set(xlabel=f"Share of {'agents' if run.study.has_agents else 'learners'}", xlim=(-0.03, 1.03))
    subfigure.legend(loc="outside lower center", ncols=2 if len(table) > 1 else 1, handlelength=1.5)


def _draw_cumulative_success(subfigure: SubFigure, run: StoredRun, curves: Mapping[str, pd.Series[float]]) -> None:
    axes = subfigure.subplots()
    for teacher, curve in curves.items():
        word_counts = sorted({*curve.index, *run.study.compute_checkpoint_words()})
        shares = curve.reindex(word_counts, method="ffill").fillna(0)
        axes.step(shares.index, shares, where="post", label=plots.truncate_label(teacher))
    plots.configure_words_axis(axes, run.study, run.unit, tick_count=5)
    event = "Matched neighbors'\nfinal forms" if run.study.has_agents else "Succeeded"
    axes.set(ylabel=f"{event}\nat least once", ylim=(-0.02, 1.02))
    axes.set_title(truncation.describe_teacher_subset(run, list(curves)), fontsize=8)
    if len(run.teachers) > 1:
        subfigure.legend(loc="outside right center")


PRESENTER = Presenter(
    ANALYSIS,
    help="How many learners get every form right, and after how many words.",
    example="--teacher window-right-4 --plot success.pdf",
    draw=draw,
    options=[options.GENERATION, options.TEACHERS],
    summarize=summarize,
    sections=[
        ReportSection(
            "success",
            "Success",
            "How many learners get every form right, and how soon.",
            rank=40,
            is_applicable=lambda run: not run.study.has_agents and (not run.is_exact or len(run.teachers) > 1),
        ),
        ReportSection(
            "success",
            "Agreement with neighbors",
            "How many agents agree with what their neighbors say at the end, and how soon.",
            rank=55,
            is_applicable=lambda run: run.study.has_agents,
        ),
    ],
)
