"""The command, summary rows, report sections and figure of the analysis `curves`."""

from collections.abc import Iterator, Sequence
from string import ascii_lowercase

lazy from matplotlib.figure import Figure

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.analysis import transmission_notes, variable_teachers
from stressdb.tracker.analysis.curves import ANALYSIS, compute, compute_final_sse, get_shared_teachers
from stressdb.tracker.analysis.differences import get_differing_keys
from stressdb.tracker.analysis.interface import Caveat, Finding
from stressdb.tracker.analysis.run_notes import merge_notes
from stressdb.tracker.reporting import options, plots, truncation
from stressdb.tracker.reporting.interface import Presenter, ReportSection, SummaryRow
from stressdb.tracker.store.stored_run import StoredRun

HEADLINE = "Mean final SSE"


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    if not variable_teachers.get_variation_mask(run).all():  # Otherwise `summarize_variation` yields this finding.
        final_sse = compute_final_sse(run)
        if run.is_exact and len(run.languages) == 1:
            yield SummaryRow("sse", final_sse.value, headline=HEADLINE)
        else:
            yield SummaryRow.from_finding(final_sse, HEADLINE + options.format_generation_suffix(run, 1), HEADLINE)
    if run.transmission.generation_count > 1:
        yield Caveat("SSE is that of generation 1.")


@plots.apply_style
def draw_runs(runs: Sequence[StoredRun], teachers: Sequence[str] = ()) -> Figure:
    """Plot the mean SSE with its 95% band, in one panel for each run."""
    if not 1 <= len(runs) <= len(ascii_lowercase):
        raise StressdbError(f"A figure of curves takes from 1 to {len(ascii_lowercase)} runs, got {len(runs):,}.")
    plotted_teachers = truncation.select_plotted_teachers(runs[0], teachers, plots.MAX_LINES)
    if not teachers and (shared := get_shared_teachers(runs)) and not set(plotted_teachers) <= set(shared):
        plotted_teachers = truncation.select_by_difficulty(runs[0], shared)
    is_single_run = len(runs) == 1
    column_count, panel_height = 2 if len(runs) == 4 else 3, 3.4 if is_single_run else 2.7
    figure, panels = plots.create_panels(len(runs), column_count, panel_height, sharey=True)
    for run, axes in zip(runs, panels, strict=True):
        rows_by_teacher = compute(run.require_finished(), plotted_teachers).table.groupby("teacher")
        curves = [rows_by_teacher.get_group(teacher) for teacher in plotted_teachers]
        lines = [plots.draw_band(axes, curve.words, curve.sse, curve.low, curve.high) for curve in curves]
        plots.configure_words_axis(axes, run.study, run.unit, tick_count=5 if is_single_run else 3)
    if not is_single_run:
        for letter, title, axes in zip(ascii_lowercase, _format_panel_titles(runs), panels, strict=False):
            axes.set_title(f"({letter}) {title}", fontsize=8)
    panels[0].set_ylim(bottom=0)
    panels[0].set_ylabel("Mean sum squared error")
    legend_columns = 2 if is_single_run and max(map(len, plotted_teachers)) > 14 else 3
    if not runs[0].study.has_agents:
        labels = map(plots.truncate_label, plotted_teachers)
        figure.legend(lines, labels, loc="outside lower center", ncols=legend_columns)
    longest_run = max(runs, key=lambda run: run.transmission.generation_count)
    subset_note = truncation.describe_teacher_subset(runs[0], plotted_teachers)
    scoring_notes = merge_notes([run.run_id for run in runs], map(transmission_notes.get_scoring_notes, runs))
    plots.set_caption(figure, subset_note, truncation.describe_generation(longest_run, 1), *scoring_notes)
    return figure


def _format_panel_titles(runs: Sequence[StoredRun]) -> Iterator[str]:
    """Yield each run's name unless it is in a sweep, or else up to three differing settings, or else its ID."""
    all_settings = [run.read_parameters() for run in runs]
    keys = [key for key in get_differing_keys(runs, all_settings) if key != "teachers" and key in all_settings[0]]
    for run, settings in zip(runs, all_settings, strict=True):
        name = "" if run.row.sweep else plots.truncate_label(run.row.name or "")
        assignments = (plots.truncate_label(f"{key.split('.')[-1]} = {settings.get(key)}") for key in keys[:3])
        yield name or "\n".join(assignments) or f"run {run.run_id}"


def _build_curves_section(rank: int, has_variation: bool) -> ReportSection:
    def is_applicable(run: StoredRun) -> bool:
        has_checkpoints = len(run.study.compute_checkpoint_words()) > 1
        return has_checkpoints and bool(variable_teachers.get_variation_mask(run).any()) == has_variation

    return ReportSection("curves", None, "Mean SSE as learning goes on.", rank, is_applicable=is_applicable)


PRESENTER = Presenter(
    ANALYSIS,
    help="Mean SSE as learning goes on.",
    example="--teacher window-right-2,window-right-3 --plot curves.pdf",
    draw=lambda run, teachers=(): draw_runs([run], teachers),
    draw_runs=draw_runs,
    options=[options.TEACHERS],
    summarize=summarize,
    sections=[
        _build_curves_section(rank=39, has_variation=True),  # Before the figure of success, which ignores frequencies.
        _build_curves_section(rank=70, has_variation=False),
        ReportSection(
            "final-sse",
            "Final SSE",
            None,
            rank=70,
            options={"final": True},
            is_applicable=lambda run: not run.is_exact or len(run.teachers) > 1,
        ),
    ],
)
