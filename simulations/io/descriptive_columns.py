"""Exclude presumed constraints whose values show that they describe trials or words, and not candidates."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Integers, find_first_occurrences
from stressdb.simulations.io.column_roles import Columns, format_headings
from stressdb.simulations.io.column_settings import ColumnSettings
from stressdb.simulations.io.row_groups import has_fractions
from stressdb.simulations.io.row_keys import RowKeys, count_distinct, count_occurrences
from stressdb.simulations.io.sheets import Row, Sheet

SCREENED_ROW_COUNT = 2_000
"""A column is examined in full only if it passes on this many leading rows."""


def exclude_trial_columns(
    header: Row, body: Sheet, columns: Columns, settings: ColumnSettings, keys: RowKeys
) -> Columns:
    """Move to `other` each column that differs between an input's tableaux but never within one, as a rate does.

    As a constraint, it would change no probability, but would split each input into several.
    """
    if (keys.candidates == np.arange(len(keys.candidates))).all():
        return columns
    groupings = (keys.trials, find_first_occurrences(keys.inputs, count_occurrences(keys.candidates)))
    indices = [
        index
        for index in _list_undeclared_constraints(header, columns, settings)
        if any(_describes_tableaux(body.cells[:, index], tableaux, keys.inputs) for tableaux in groupings)
    ]
    return _exclude_covariates(header, columns, indices, "trials")


def exclude_word_columns(
    header: Row, body: Sheet, columns: Columns, settings: ColumnSettings, keys: RowKeys
) -> Columns:
    """Move to `other` each column with one number per input, unless its position and values suit a constraint.

    As a constraint, a word's frequency would change no probability, but would count as a parameter.
    """
    if (keys.inputs == np.arange(len(keys.inputs))).all():
        return columns
    leading_cells, indices = body.cells[:SCREENED_ROW_COUNT], []
    is_plausible = ((leading_cells == leading_cells[keys.inputs[:SCREENED_ROW_COUNT]]) & (leading_cells > 0)).all(
        axis=0
    )
    for index in _list_undeclared_constraints(header, columns, settings):
        cells = body.cells[:, index]
        if is_plausible[index] and (cells == cells[keys.inputs]).all() and (cells != cells[0]).any():
            values = np.nan_to_num(body.parse_numbers([index], allow_stars=True)[:, 0])
            if index < columns.form < columns.constraints[-1] or has_fractions(values) or np.abs(values).max() >= 10:
                indices.append(index)
    return _exclude_covariates(header, columns, indices, "words")


def _list_undeclared_constraints(header: Row, columns: Columns, settings: ColumnSettings) -> list[int]:
    headings = {index: header.get_cell(index) for index in columns.constraints}
    return [index for index, text in headings.items() if text not in settings.constraints and not text.startswith("*")]


def _exclude_covariates(header: Row, columns: Columns, indices: list[int], noun: str) -> Columns:
    if not 0 < len(indices) < len(columns.constraints):
        return columns
    note = f"Columns that describe {noun} and not candidates were left out: {format_headings(header, indices)}."
    return exclude_columns(columns, indices, note)


def _describes_tableaux(cells: NDArray[np.int32], tableaux: Integers, inputs: Integers) -> bool:
    """Whether `cells` are constant in each of `tableaux`, and differ between an input's tableaux of several rows."""
    if (cells != cells[tableaux]).any():
        return False
    has_rivals = np.bincount(tableaux)[tableaux] > 1
    return bool((count_distinct(inputs[has_rivals], cells[has_rivals]) > 1).any())


def exclude_columns(columns: Columns, indices: list[int], note: str) -> Columns:
    return replace(
        columns,
        constraints=[index for index in columns.constraints if index not in indices],
        other=replace(columns.other, indices=sorted([*columns.other.indices, *indices])),
        notes=[*columns.notes, note],
    )
