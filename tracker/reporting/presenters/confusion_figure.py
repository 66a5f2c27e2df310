"""Draw the confusion matrix as a heat map."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Literal

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.colors import PowerNorm
lazy from matplotlib.figure import Figure

from stressdb.simulations.core.model import Language
from stressdb.tracker.analysis import confusion, selection
from stressdb.tracker.analysis.iterated_learning import groups, twins
from stressdb.tracker.reporting import plots, truncation
from stressdb.tracker.store.stored_run import StoredRun

REMAINDER_COLUMN = "(all others)"
MAX_NAMED_COLUMNS = 32
"""With more columns the names do not fit, so each column is labeled with the number of its row."""


@plots.apply_style
def draw(run: StoredRun, generation: float | None = None, teachers: Sequence[str] = ()) -> Figure:
    """Draw the matrix, in blocks by family and side. Twins share a row and a column."""
    shown_teachers = run.choose_teachers(teachers) if teachers else selection.select_top_teachers(run, plots.MAX_ROWS)
    generation = confusion.resolve_generation(run, generation)
    matrix, column_note = _truncate_columns(confusion.compute_point_estimates(run, generation, shown_teachers))
    languages = {
        outcome: replace(twin_set[0], name=twins.format_full_name(twin_set))
        for outcome, twin_set in twins.group_by_outcome(run.languages).items()
    }
    rows, columns = ([languages.get(name, Language(name)) for name in names] for names in matrix.axes)
    has_blocks = _has_sizes_and_sides(columns) and len(columns) <= MAX_NAMED_COLUMNS
    is_numbered = len(columns) > MAX_NAMED_COLUMNS + 1
    max_label_length = max(len(plots.truncate_label(language.name)) for language in columns)
    label_height = 0.4 if has_blocks or is_numbered else 0.06 * max_label_length
    figure, axes = plots.create_axes(
        1.7 + label_height + max(0.4, plots.compute_rows_height(len(rows), 4.2)), plots.WIDTH
    )
    image = axes.pcolormesh(matrix, cmap="Greys", norm=PowerNorm(0.5, 0, 1))
    axes.invert_yaxis()
    axes.spines[:].set_visible(True)
    axes.tick_params(length=0, labelsize=plots.MIN_FONT_SIZE)
    if is_numbered:
        _set_numbered_ticks(axes, rows, has_remainder=REMAINDER_COLUMN in matrix)
    else:
        _set_named_ticks(axes, "x", columns, has_blocks)
        _set_named_ticks(axes, "y", rows, has_blocks and _has_sizes_and_sides(rows) and len(rows) > len(columns) / 2)
    suffix = " in the long run" if math.isinf(generation) else f" after {generation:,.0f} generations"
    axes.set(xlabel=f"Nearest {groups.get_outcome_noun(run)}{'' if generation == 1 else suffix}", ylabel="Teacher")
    ticks = [0, 0.01, 0.1, 0.25, 0.5, 1]
    figure.colorbar(
        image, label="Probability", location="bottom", shrink=0.6, aspect=30, pad=0.02, ticks=ticks, format="%g"
    )
    is_simulated = generation <= run.transmission.generation_count
    plots.set_caption(
        figure,
        truncation.describe_generation(run, generation) if is_simulated else "A power of generation 1.",
        *([] if teachers else selection.get_truncation_notes(run, shown_teachers, "--teacher chooses others.")),
        column_note,
        *(twins.get_twin_notes(run.languages) if has_blocks else []),
    )
    return figure


def _truncate_columns(matrix: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Sum the columns that do not fit into REMAINDER_COLUMN. Return the matrix and a caption that describes this."""
    if len(matrix.columns) <= MAX_NAMED_COLUMNS:
        return matrix, ""
    if len(matrix) > MAX_NAMED_COLUMNS:
        shown, numbering_note = list(matrix.index), "A column has its row's number."
        remainder_note = "The last, +, adds up the other languages; the command's table has each."
    else:
        priorities = matrix.sum() + len(matrix) * matrix.columns.isin(matrix.index)
        shown = selection.select_largest(list(matrix.columns), priorities.to_numpy(), MAX_NAMED_COLUMNS)
        numbering_note = ""
        remainder_note = (
            "The columns are the teachers' own languages and the most reached; the command's table has them all."
        )
    if len(shown) == len(matrix.columns):
        return matrix[shown], numbering_note
    remainder = matrix.drop(columns=shown).sum(axis=1)
    return matrix[shown].assign(**{REMAINDER_COLUMN: remainder}), f"{numbering_note} {remainder_note}".strip()


def _has_sizes_and_sides(languages: list[Language]) -> bool:
    return all(language.size and language.side for language in languages)


def _set_numbered_ticks(axes: Axes, rows: list[Language], has_remainder: bool) -> None:
    """Number the rows, and label the columns with those numbers, staggered on two lines to avoid overlap."""
    numbers = range(1, len(rows) + 1)
    max_length = 40 if len(rows) < 48 else 24  # Shorter row labels leave enough width for many columns.
    row_labels = [f"{plots.truncate_label(row.name, max_length)}  {number}" for number, row in enumerate(rows, 1)]
    axes.set_yticks(np.arange(len(rows)) + 0.5, row_labels)
    column_labels = [*map(str, numbers), *(["+"] if has_remainder else [])]
    centers = np.arange(len(column_labels)) + 0.5
    axes.set_xticks(centers[::2], column_labels[::2])
    axes.set_xticks(centers[1::2], column_labels[1::2], minor=True)
    axes.tick_params("x", which="minor", length=0, pad=12, labelsize=plots.MIN_FONT_SIZE)
    for position in numbers[4::5]:
        axes.axvline(position, color=plots.LIGHT_BLUE, linewidth=0.4)
        axes.axhline(position, color=plots.LIGHT_BLUE, linewidth=0.4)


def _set_named_ticks(axes: Axes, axis_name: Literal["x", "y"], languages: list[Language], has_blocks: bool) -> None:
    """Label each language by name. With `has_blocks`, label it by size, and each block by family and side."""
    axis, rotation = (axes.xaxis, 90) if axis_name == "x" else (axes.yaxis, 0)
    centers = np.arange(len(languages)) + 0.5
    if not has_blocks:
        axis.set_ticks(centers, [plots.truncate_label(language.name) for language in languages], rotation=rotation)
        return
    axis.set_ticks(centers, [str(language.size) for language in languages])
    blocks = groupby(languages, lambda language: f"{language.family}, {language.side}")
    titles, sizes = zip(*[(title, len(list(block))) for title, block in blocks], strict=True)
    ends = np.cumsum(sizes)
    for end in ends[:-1]:
        (axes.axvline if axis_name == "x" else axes.axhline)(end, color=plots.BLUE, linewidth=0.7)
    block_axis = axes.secondary_xaxis("top") if axis_name == "x" else axes.secondary_yaxis("right")
    block_axis.set_ticks(
        ends - np.array(sizes) / 2, titles, rotation=90 - rotation, va="bottom" if rotation else "center"
    )
    block_axis.tick_params(length=0)
