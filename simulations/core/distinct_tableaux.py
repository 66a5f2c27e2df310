"""Merge the inputs whose candidates have the same differences in violations. No grammar distinguishes them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from stressdb.simulations.core.random_streams import mix_bits
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux


@dataclass(frozen=True, eq=False)
class DistinctTableaux:
    """A representative of each set of equivalent inputs. The order of their forms and candidates may differ."""

    tableaux: Tableaux
    """The first input of each set, with each constraint's minimum over its candidates subtracted."""
    candidate_indices: Integers
    """For each of the original candidates, the index of its equivalent in `tableaux`."""
    form_indices: Integers
    """The same, for each of the original forms."""

    @classmethod
    def from_tableaux(cls, original: Tableaux) -> Self:
        """Inputs are matched by a 64-bit hash that does not depend on the order of their forms or parses."""
        inputs, forms = original.input_of_candidate, original.form_of_candidate
        minima = np.minimum.reduceat(original.violations, original.first_row[:-1])
        row_hashes = np.zeros(len(inputs), np.uint64)
        for column, column_minima in zip(original.violations.T, minima.T, strict=True):
            row_hashes = mix_bits(~row_hashes ^ (np.round(column - column_minima[inputs], 12) + 0.0).view(np.uint64))
        form_hashes = mix_bits(~np.add.reduceat(row_hashes, original.first_candidate[:-1]))
        input_hashes = np.add.reduceat(form_hashes, original.first_form[:-1])
        _, first_inputs, groups = np.unique(input_hashes, return_index=True, return_inverse=True)
        # Sorted by hash, equivalent candidates have the same offset within their inputs.
        order, representative_rows = np.lexsort((row_hashes, forms, form_hashes[forms], inputs)), np.empty_like(inputs)
        offsets = np.arange(len(inputs)) - original.first_row[inputs]
        representative_rows[order] = order[original.first_row[first_inputs[groups]][inputs] + offsets]
        kept_rows, candidate_indices = np.unique(representative_rows, return_inverse=True)
        tableaux, _ = Tableaux.from_rows(
            original.constraints,
            [original.inputs[index] for index in inputs[kept_rows].tolist()],
            [original.forms[index] for index in forms[kept_rows].tolist()],
            [original.candidates[row] for row in kept_rows.tolist()],
            np.round(original.violations[kept_rows] - minima[inputs[kept_rows]], 12),
        )
        form_indices = tableaux.form_of_candidate[candidate_indices[original.first_candidate[:-1]]]
        return cls(tableaux, candidate_indices, form_indices)

    def pool_forms(self, form_values: Floats) -> Floats:
        """Sum `form_values`, which has an element for each of the original forms, over equivalent forms."""
        return np.bincount(self.form_indices, form_values, len(self.tableaux.forms)).astype(float)
