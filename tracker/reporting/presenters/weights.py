"""The command, summary rows, report sections and figure of the analysis `weights`."""

import textwrap
from collections.abc import Callable, Iterator, Sequence

lazy from matplotlib.figure import Figure

from stressdb.simulations.learners.registry import get_learner_class
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.analysis.weights import ANALYSIS, compute, compute_largest_weights
from stressdb.tracker.reporting import options, plots, truncation
from stressdb.tracker.reporting.interface import Presenter, ReportSection, RowPriority, SummaryRow
from stressdb.tracker.reporting.truncation import MAX_SUMMARY_ROWS
from stressdb.tracker.store.stored_run import StoredRun

MAX_PANELS = 8


def get_value_name(run: StoredRun) -> str:
    """Return the theory's noun for a parameter value, such as "weight" or "ranking value"."""
    return get_learner_class(run.study).theory.value_name


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    """Yield the largest weights, if the study has a single language."""
    if len(run.languages) > 1:
        return
    result = compute_largest_weights(run, 2 * MAX_SUMMARY_ROWS)
    yield from result.notes
    for finding in result.findings:
        yield SummaryRow.from_finding(finding, f"{get_value_name(run).capitalize()} of {finding.label}")
    if (last_generation := run.transmission.generation_count) > 1:
        yield f"The weights and probabilities are those of generation {last_generation:,}."
    if (shown_count := result.table.constraint.isin(run.constraints).sum()) < len(run.constraints):
        yield (
            f"Of {len(run.constraints):,} weights, the {shown_count} largest are shown. "
            "`stressdb analyze weights` has them all."
        )


@plots.apply_style
def draw(
    run: StoredRun, teachers: Sequence[str] = (), generation: int | None = None, assume_independent: bool = False
) -> Figure:
    """Plot the mean learned weights, in one panel for each teacher."""
    teachers = truncation.select_plotted_teachers(run, teachers, MAX_PANELS)
    table, panel_count = compute(run, teachers, generation, assume_independent).table, len(teachers)
    column_count = 4 if panel_count in (4, 7, 8) else 3
    max_rows = 40 if panel_count <= column_count else 24
    weight_count = table.constraint.nunique()
    constraints = table.weight.abs().groupby(table.constraint).max().nlargest(max_rows).index
    table = table[table.constraint.isin(constraints)]
    height = 1.2 + plots.compute_rows_height(len(constraints), 0.14 * max_rows)
    figure, panels = plots.create_panels(panel_count, column_count, height, sharex=True, sharey=True)
    mean_label = textwrap.fill(f"Mean {get_value_name(run)}", 16 if panel_count > 1 else 50)
    for teacher, axes in zip(teachers, panels, strict=True):
        rows = table[table.teacher == teacher]
        if get_value_name(run) == "weight":  # Ranking values matter only by their differences, and may be far from 0.
            axes.axvline(0, color=plots.GRAY, linewidth=0.8)
        plots.draw_dot_plot(axes, rows, "weight", list(rows.constraint))
        plots.set_panel_title(axes, teacher, min(column_count, panel_count))
        axes.locator_params(axis="x", nbins=3 if panel_count > 1 else 6)
        axes.set_xlabel(get_value_name(run).capitalize() if run.is_exact else mean_label)
    plots.set_caption(
        figure,
        truncation.describe_generation(run, generation),
        truncation.describe_teacher_subset(run, teachers),
        truncation.describe_truncation(len(constraints), weight_count, "{} heaviest", "constraints"),
    )
    return figure


def _build_section(plural_noun: str, priority_description: str, matches: Callable[[str], bool]) -> ReportSection:
    """Build the section for the runs whose value name satisfies `matches`."""
    return ReportSection(
        "weights",
        plural_noun.capitalize(),
        f"The learned {plural_noun}.",
        rank=80,
        is_applicable=lambda run: matches(get_value_name(run)),
        row_priority=RowPriority(priority_description, lambda table: table.weight.abs()),
    )


PRESENTER = Presenter(
    ANALYSIS,
    help="The mean learned weights, or those of an exact fit with what the data allow.",
    example="--teacher window-right-3",
    draw=draw,
    options=[options.GENERATION, options.TEACHERS, options.ASSUME_INDEPENDENT],
    summarize=summarize,
    sections=[
        _build_section("weights", "heaviest constraints", lambda name: name not in ("ranking value", "probability")),
        _build_section("ranking values", "highest constraints", lambda name: name == "ranking value"),
        _build_section("ranking probabilities", "likeliest rankings", lambda name: name == "probability"),
    ],
    should_store_findings=lambda run: len(run.teachers) == 1 and not run.is_exact,
)
