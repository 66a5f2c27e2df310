"""Group a sample of a sheet's rows by tableau and overt form, for classifying columns by their values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers, find_first_occurrences
from stressdb.simulations.io.row_keys import count_occurrences


@dataclass(frozen=True, eq=False)
class RowGroups:
    """The tableau and the overt form of each row."""

    tableau: Integers
    """Consecutive indices from 0, in order of first occurrence."""
    is_first_parse: NDArray[np.bool_]
    """Whether the row is the first of its overt form. Frequencies are repeated on the other parses."""

    @classmethod
    def from_names(cls, inputs: NDArray[np.int32], forms: NDArray[np.int32], parses: NDArray[np.int32]) -> RowGroups:
        """The nth occurrence of a candidate belongs to the nth tableau of its input, as in a file of trials."""
        occurrences = count_occurrences(find_first_occurrences(find_first_occurrences(inputs, forms), parses))
        first_rows, rows = find_first_occurrences(inputs, occurrences), np.arange(len(inputs))
        tableau = ((first_rows == rows).cumsum() - 1)[first_rows]
        return cls(tableau, find_first_occurrences(tableau, forms) == rows)

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.tableau)

    @cached_property
    def ordinals(self) -> Integers:
        """Each row's index within its tableau, from 1."""
        return count_occurrences(self.tableau) + 1

    @cached_property
    def tableau_count(self) -> int:
        """The number of tableaux with at least two rows. The others are no evidence of a pattern."""
        return int(np.count_nonzero(self.sizes > 1))

    def sum_rows(self, values: Floats) -> Floats:
        """For each row, the sum of `values` over its tableau."""
        return np.bincount(self.tableau, values).astype(np.float64)[self.tableau]

    def sum_forms(self, values: Floats) -> Floats:
        return self.sum_rows(values * self.is_first_parse)

    def compute_maxima(self, values: Floats) -> Floats:
        """For each row, the largest of `values` in its tableau."""
        maxima = np.full(len(self.sizes), -np.inf)
        np.maximum.at(maxima, self.tableau, values)
        return maxima[self.tableau]

    def normalize_rows(self, values: Floats) -> Floats:
        return values / np.maximum(self.sum_rows(values), 1e-300)

    def has_sum(self, values: Floats, expected: Floats | float, tolerance: Floats | float) -> bool:
        """Whether each tableau's rows, or else its overt forms, sum to `expected`."""
        sums = (self.sum_rows(values), self.sum_forms(values))
        return any((np.abs(total - expected) <= tolerance)[self.sizes[self.tableau] > 1].all() for total in sums)


def has_fractions(values: Floats) -> bool:
    return bool((np.abs(values - values.round()) > 0).any())
