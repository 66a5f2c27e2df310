"""Arrange the runs of a sweep on a grid: two axes within a panel, and a panel for each combination of the others."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stressdb.simulations.config.settings import format_setting
from stressdb.simulations.core.formatting import pluralize
from stressdb.simulations.core.tableaux import Integers
from stressdb.tracker.reporting.truncation import select_evenly_spaced

MAX_PANEL_COLUMNS, MAX_PANEL_ROWS = 5, 8
NO_RUN = -1
UNUSED_LABEL = "unused"
"""The label of a missing value, which a run has on an axis that its algorithm does not use."""


class SweepAxis(NamedTuple):
    name: str
    labels: list[str]
    """The distinct values: numbers in ascending order, and then text in order of appearance."""
    label_indices: Integers
    """Each run's index in `labels`."""


type PanelKey = tuple[tuple[str, str], ...]
"""The name and label of each axis that a row or a column of panels holds constant."""


@dataclass(frozen=True)
class SweepGrid:
    y_axis: SweepAxis
    x_axis: SweepAxis
    row_keys: list[PanelKey]
    column_keys: list[PanelKey]
    """If `row_keys` has only the empty key, the columns of panels may be wrapped."""
    run_indices: Integers
    """Each cell's row in the table, or NO_RUN. The shape is panel rows × panel columns × y × x."""
    notes: list[str]
    """Sentences that describe the runs that have no cell."""


def build_grid(table: pd.DataFrame, axis_names: Sequence[str]) -> SweepGrid:
    """The two axes with the most values are y and x, in the order of `axis_names`."""
    axes = [_build_axis(name, table[name]) for name in axis_names]
    axes += [SweepAxis("", [""], np.zeros(len(table), dtype=np.int64))] * (2 - len(axes))
    inner = sorted(sorted(range(len(axes)), key=lambda index: -len(axes[index].labels))[:2])
    y_axis, x_axis = (axes[index] for index in (inner if len(axis_names) > 1 else inner[::-1]))
    outer = [axis for index, axis in enumerate(axes) if index not in inner and len(axis.labels) > 1]
    split = max(0, len(outer) - 1)
    while split > len(outer) // 2 and _count_combinations(outer[split - 1 :]) <= MAX_PANEL_COLUMNS:
        split -= 1
    row_axes, column_axes = outer[:split], outer[split:]
    row_keys, rows = _select_panels(row_axes, MAX_PANEL_ROWS, len(table))
    max_columns = MAX_PANEL_COLUMNS if row_axes else MAX_PANEL_COLUMNS**2
    column_keys, columns = _select_panels(column_axes, max_columns, len(table))
    run_indices = np.full((len(row_keys), len(column_keys), len(y_axis.labels), len(x_axis.labels)), NO_RUN)
    included = np.flatnonzero((rows != NO_RUN) & (columns != NO_RUN))
    cells = np.ravel_multi_index(
        [indices[included] for indices in (rows, columns, y_axis.label_indices, x_axis.label_indices)],
        run_indices.shape,
    )
    distinct_cells, first_indices = np.unique(cells, return_index=True)
    run_indices.flat[distinct_cells] = included[first_indices]
    notes = []
    if len(included) < len(table):
        notes.append(
            f"{len(row_keys) * len(column_keys)} of {_count_combinations(outer):,} panels, evenly spaced: "
            f"{len(included):,} of {len(table):,} runs."
        )
    if duplicate_count := len(included) - len(distinct_cells):
        notes.append(f"Not shown: {pluralize(duplicate_count, 'run')} with the same cell as an earlier run.")
    return SweepGrid(y_axis, x_axis, row_keys, column_keys, run_indices, notes)


def _build_axis(name: str, values: pd.Series[Any]) -> SweepAxis:
    run_labels = list(map(_format_label, values.tolist()))
    labels = sorted(dict.fromkeys(run_labels), key=_get_sort_key)
    indices = {label: index for index, label in enumerate(labels)}
    return SweepAxis(name, _round_labels(labels), np.array([indices[label] for label in run_labels]))


def _round_labels(labels: list[str]) -> list[str]:
    """Round numbers that have many decimals, as NumPy's ranges do, to the fewest digits that keep them distinct."""
    for digit_count in range(3, 8):
        rounded = [
            format_setting(float(f"{float(label):.{digit_count}g}"))
            if re.fullmatch(r"-?\d+\.\d{8,}(e-\d+)?", label)
            else label
            for label in labels
        ]
        if len(set(rounded)) == len(labels):
            return rounded
    return labels


def _format_label(value: Any) -> str:
    if not isinstance(value, list | dict) and pd.isna(value):
        return UNUSED_LABEL
    return format_setting(value) or "none"


def _get_sort_key(label: str) -> float:
    try:
        return math.inf if math.isnan(number := float(label)) else number
    except ValueError:
        return math.inf


def _count_combinations(axes: Sequence[SweepAxis]) -> int:
    return math.prod(len(axis.labels) for axis in axes)


def _select_panels(axes: Sequence[SweepAxis], max_count: int, run_count: int) -> tuple[list[PanelKey], Integers]:
    """Return at most `max_count` combinations of the values of `axes`, and each run's index among them or NO_RUN."""
    keys = list(product(*([(axis.name, label) for label in axis.labels] for axis in axes)))
    key_indices = np.zeros(run_count, dtype=np.int64)
    for axis in axes:
        key_indices = key_indices * len(axis.labels) + axis.label_indices
    selected = select_evenly_spaced(len(keys), max_count)
    panel_indices = np.full(len(keys), NO_RUN)
    panel_indices[selected] = range(len(selected))
    return [keys[index] for index in selected], panel_indices[key_indices]
