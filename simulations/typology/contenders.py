"""Contenders: the candidates that no other single candidate harmonically bounds, and their overt forms."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.grammars.bounding import iter_unbounded_groups

Output = tuple[int, ...]
"""The indices of the overt forms that win for one input. If there are several, they are in free variation."""
IndexMatrix = NDArray[np.int32]
"""Grammars or languages × inputs: the index of a contender, or of an output."""


@dataclass(frozen=True, eq=False)
class Contenders:
    """Candidates with equal violations are merged into one contender, and harmonically bounded ones are omitted.

    Input i has the contenders `offsets[i]:offsets[i + 1]`.
    """

    violations: Floats
    offsets: Integers
    output_of_contender: IndexMatrix
    """Each contender's index in `outputs`. Parses of one overt form share an index."""
    outputs: list[Output]

    @classmethod
    def from_tableaux(cls, tableaux: Tableaux) -> Self:
        rows: list[int] = []
        offsets, output_of_contender = [0], []
        output_indices: dict[Output, int] = {}
        for start, stop in pairwise(tableaux.first_row.tolist()):
            for tied_rows in iter_unbounded_groups(tableaux.violations[start:stop]):
                forms = tuple(dict.fromkeys(tableaux.form_of_candidate[start + tied_rows].tolist()))
                rows.append(start + tied_rows[0])
                output_of_contender.append(output_indices.setdefault(forms, len(output_indices)))
            offsets.append(len(rows))
        return cls(
            tableaux.violations[rows], np.array(offsets), np.array(output_of_contender, np.int32), list(output_indices)
        )

    @cached_property
    def input_of_contender(self) -> Integers:
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @cached_property
    def input_ranges(self) -> list[range]:
        return [range(start, stop) for start, stop in pairwise(self.offsets.tolist())]

    def get_violations(self, input_index: int) -> Floats:
        """Return a view of one input's rows of `violations`."""
        return self.violations[self.offsets[input_index] : self.offsets[input_index + 1]]


def find_unique_rows(rows: IndexMatrix) -> tuple[Integers, Integers]:
    """Return the index of each distinct row's first occurrence, and each row's index among the distinct rows."""
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first_indices, inverse = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first_indices, inverse
