"""The command, summary rows, report sections and figure of the analysis `predictions`."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.analysis.interface import Caveat, Finding
from stressdb.tracker.analysis.predictions import (
    ANALYSIS,
    NEGLIGIBLE_PROBABILITY,
    compute,
    compute_absolute_errors,
    compute_largest_error,
)
from stressdb.tracker.analysis.transmission_notes import describe_missing_teacher
from stressdb.tracker.reporting import options, plots, truncation
from stressdb.tracker.reporting.interface import Option, Presenter, ReportSection, RowPriority, SummaryRow
from stressdb.tracker.reporting.truncation import MAX_SUMMARY_ROWS
from stressdb.tracker.store.stored_run import StoredRun

MAX_PANELS = 6
MAX_POINTS = 2_000
MAX_ANNOTATIONS = 8
MIN_ANNOTATED_ERROR = 0.02
MIN_ANNOTATION_SPACING = 0.045
"""The minimum vertical distance between annotations, in units of probability."""


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    """Yield the forms with the largest errors, among those whose predictions the data determine."""
    if not run.transmission.has_teacher:
        return
    result = compute(run)
    counts = zip(result.scored["input"], result.scored.inputs, strict=True)
    table = result.scored.assign(
        input=[f"{name} and {count - 1:,} more" if count > 1 else name for name, count in counts]
    )
    if "remark" in table:
        yield from (note for note in result.notes if isinstance(note, Caveat))
        table = table[table.remark == ""]
    used_forms = table[(table.observed > 0) | (table.predicted > NEGLIGIBLE_PROBABILITY)]
    rows = used_forms.loc[
        compute_absolute_errors(used_forms).fillna(0).nlargest(2 * MAX_SUMMARY_ROWS).index
    ].sort_index()
    columns = ["input", "overt", "observed", "predicted", "low", "high"]
    for input_name, form, observed, predicted, low, high in rows[columns].values:
        label = f"{input_name} → {form}"
        yield SummaryRow("predicted", predicted, low, high, label, title=label, unit="share", observed=observed)
    yield SummaryRow.from_finding(compute_largest_error(table), "Largest error of a probability", "Largest error")
    if (table.inputs > 1).any():
        yield "Inputs that share their violations are pooled, for the probabilities and their largest error."
    if len(rows) < len(used_forms):
        yield f"The {len(rows)} forms with the largest errors are shown. `stressdb analyze predictions` has them all."


@plots.apply_style
def draw(run: StoredRun, teachers: Sequence[str] = (), generation: int | None = None, **input_options: Any) -> Figure:
    """Plot each overt form's predicted against its observed probability. `input_options` select the inputs."""
    teachers = truncation.select_plotted_teachers(run, teachers, MAX_PANELS)
    table = compute(run, teachers, generation, **input_options).pooled.dropna(subset="observed")
    if table.empty and input_options:
        raise StressdbError(
            "The figure needs observed frequencies, but the inputs selected by `inputs` or `file` have none."
        )
    if table.empty:
        raise StressdbError(
            f"The figure needs observed frequencies, but {describe_missing_teacher(run)}. --file supplies some."
        )
    figure, panels = plots.create_panels(len(teachers), 3, 3.8 if len(teachers) == 1 else 2.4, sharex=True, sharey=True)
    for teacher, axes in zip(teachers, panels, strict=True):
        rows = table[table.teacher == teacher]
        rows = rows.loc[compute_absolute_errors(rows).nlargest(MAX_POINTS).index]
        axes.axline((0, 0), slope=1, color=plots.GRAY, linewidth=0.8)
        error_bars = plots.compute_error_bars(rows, "predicted")
        axes.errorbar(rows.observed, rows.predicted, error_bars, fmt="none", color=plots.BLUE, alpha=0.7)
        areas = plots.compute_marker_areas(table.tokens)[table.index.get_indexer(rows.index)]
        axes.scatter(rows.observed, rows.predicted, areas, color=plots.BLUE, alpha=0.7, linewidth=0)
        if len(teachers) == 1:
            _draw_error_labels(axes, rows)
        plots.set_panel_title(axes, teacher, min(3, len(teachers)))
        axes.set(xlabel="Observed probability", xlim=(-0.05, 1.05), ylim=(-0.05, 1.05))
    panels[0].set_ylabel("Predicted probability")
    is_truncated = table.teacher.value_counts().max() > MAX_POINTS
    plots.set_caption(
        figure,
        truncation.describe_generation(run, generation),
        truncation.describe_teacher_subset(run, teachers),
        plots.describe_pooling(table.inputs, table.tokens),
        "A label names the first input of its pool." if len(teachers) == 1 and (table.inputs > 1).any() else "",
        f"The {MAX_POINTS:,} forms with the largest errors; the command's table has them all." if is_truncated else "",
    )
    return figure


def _draw_error_labels(axes: Axes, table: pd.DataFrame) -> None:
    """Label the first forms of `table`, which is sorted by descending error. Skip labels that would overlap."""
    rows, label_heights = table[compute_absolute_errors(table) > MIN_ANNOTATED_ERROR], list[float]()
    for input_name, form, observed, predicted in rows[["input", "overt", "observed", "predicted"]].values:
        if len(label_heights) == MAX_ANNOTATIONS:
            break
        if any(abs(predicted - height) < MIN_ANNOTATION_SPACING for height in label_heights):
            continue
        label_heights.append(predicted)
        offset, alignment = (-45, "right") if observed > 0.5 else (45, "left")
        if 0.4 < observed < 0.6:  # There is room on both sides, so the label leads away from the diagonal.
            offset, alignment = (-10, "right") if predicted > observed else (10, "left")
        axes.annotate(
            plots.truncate_label(f"{input_name} → {form}"),
            (observed, predicted),
            xytext=(offset, 0),
            textcoords="offset points",
            ha=alignment,
            va="center",
            fontsize=7,
            arrowprops={"arrowstyle": "-", "color": plots.GRAY, "linewidth": 0.5, "shrinkB": 3},
        )


PRESENTER = Presenter(
    ANALYSIS,
    help="Each overt form's probability under the learned grammars, beside the teacher's.",
    example="--teacher window-right-3",
    draw=draw,
    options=[
        options.GENERATION,
        options.TEACHERS,
        Option(
            "inputs",
            "texts",
            "Only this input, which may be a new shape of word. May be repeated.",
            "INPUT",
            ("--input",),
        ),
        Option(
            "file",
            "text",
            "Predict the words of this tableau file or word list, and score any responses in it.",
            "FILE",
        ),
        Option(
            "levels",
            "assignments",
            "With effects or scales, predict for this level, this number, or a `new` level. May be repeated.",
            "COLUMN=LEVEL",
            ("--level",),
        ),
    ],
    is_applicable=lambda run: len(run.languages) <= 1 and run.has_probabilities,
    summarize=summarize,
    sections=[
        ReportSection(
            "predictions",
            "Predictions",
            "Predicted against observed probabilities of overt forms.",
            rank=30,
            is_applicable=lambda run: run.transmission.has_teacher,
            row_priority=RowPriority(
                "forms with the largest errors", lambda table: compute_absolute_errors(table).fillna(0)
            ),
        ),
        ReportSection(
            "predictions",
            "Predictions",
            None,
            rank=30,
            is_applicable=lambda run: not run.transmission.has_teacher,
            row_priority=RowPriority("likeliest forms", lambda table: table.predicted),
        ),
    ],
)
