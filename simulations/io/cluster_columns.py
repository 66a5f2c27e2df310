"""Distinguish a column of speakers, items or another covariate from a constraint, by its values and position."""

from typing import Literal

import numpy as np

from stressdb.simulations.core.tableaux import find_first_occurrences
from stressdb.simulations.io.row_keys import count_distinct
from stressdb.simulations.io.sheets import Sheet

ColumnKind = Literal["covariate", "constraint", "ambiguous", "zeros"]


def classify_values(body: Sheet, column: int, input_column: int, candidate_column: int) -> ColumnKind:
    """A covariate's value applies to every candidate of a tableau. A constraint's depends on the candidate."""
    if body.has_text(column):
        return "covariate"
    if body.match_column(column, lambda text: "*" in text).any():
        return "constraint"
    values, rows = body.parse_numbers([column])[:, 0], np.arange(len(body.lines))
    if not values.any():
        return "zeros"
    if column < candidate_column < body.cells.shape[1] - 2:
        return "covariate"
    has_input = body.cells[:, input_column] > 0
    inputs = find_first_occurrences(body.cells[np.maximum.accumulate(np.where(has_input, rows, 0)), input_column])
    candidates = find_first_occurrences(inputs, body.cells[:, candidate_column])
    levels = find_first_occurrences(inputs, np.unique(values, return_inverse=True)[1])
    if (count_distinct(levels, candidates) == count_distinct(inputs, candidates)).all():
        return "covariate"
    if not has_input.all() and ((body.cells[:, column] > 0) == has_input).all():
        return "ambiguous"  # Typed once for each tableau, or violated by each first candidate.
    if (values == values[candidates]).all():
        return "constraint"
    return "covariate" if values.all() else "ambiguous"
