"""Group responses into cells: one tableau for each combination of an input and the levels of some columns."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from stressdb.simulations.core.observations import Factor, Observations
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux, check_tableaux_size, find_first_occurrences


@dataclass(frozen=True, eq=False)
class Cells:
    tableaux: Tableaux
    """A copy of its input's tableau for each cell. Names therefore repeat."""
    counts: Floats
    """The responses of each form of `tableaux`."""
    source_inputs: Integers
    """For each cell, the index of the input that it copies."""
    source_forms: Integers
    """For each form of `tableaux`, the index of the form that it copies."""
    columns: dict[str, Factor]
    """Each cell's level, by heading."""


def group_into_cells(tableaux: Tableaux, observations: Observations, headings: Iterable[str]) -> Cells:
    """Sum the rows of `observations` by input and by their levels in `headings`. No cell is empty."""
    rows, headings = np.flatnonzero(observations.counts), list(dict.fromkeys(headings))
    forms = observations.forms[rows]
    keys = inputs = tableaux.input_of_form[forms]
    for heading in headings:
        keys = find_first_occurrences(keys, observations.columns[heading].codes[rows])
    _, first_rows, cell_of_row = np.unique(keys, return_index=True, return_inverse=True)
    source_inputs = inputs[first_rows]

    check_tableaux_size(int(np.diff(tableaux.first_row)[source_inputs].sum()), len(tableaux.constraints))
    source_forms, first_form = concatenate_ranges(tableaux.first_form, source_inputs)
    source_candidates, first_candidate = concatenate_ranges(tableaux.first_candidate, source_forms)
    cell_tableaux = Tableaux(
        tableaux.constraints,
        np.array(tableaux.inputs, object)[source_inputs].tolist(),
        np.array(tableaux.forms, object)[source_forms].tolist(),
        np.array(tableaux.candidates, object)[source_candidates].tolist(),
        first_form,
        first_candidate,
        tableaux.violations[source_candidates],
    )
    cell_forms = first_form[cell_of_row] + forms - tableaux.first_form[inputs]
    counts = np.bincount(cell_forms, observations.counts[rows], len(source_forms)).astype(np.float64)
    factors = {heading: observations.columns[heading] for heading in headings}
    columns = {heading: Factor(levels, codes[rows[first_rows]]) for heading, (levels, codes) in factors.items()}
    return Cells(cell_tableaux, counts, source_inputs, source_forms, columns)


def concatenate_ranges(offsets: Integers, indices: Integers) -> tuple[Integers, Integers]:
    """Concatenate `range(offsets[i], offsets[i + 1])` for each i in `indices`. Also return the new offsets."""
    sizes = np.diff(offsets)[indices]
    new_offsets = np.append(0, sizes.cumsum())
    return np.arange(new_offsets[-1]) + np.repeat(offsets[indices] - new_offsets[:-1], sizes), new_offsets
