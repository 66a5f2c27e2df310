"""Array types, and helpers that build the kernels' sparse layouts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux

Indices = NDArray[np.uint32]
Float32s = NDArray[np.float32]
Records = NDArray[Any]


def compute_excess_violations(tableaux: Tableaux, rows: Integers, out: Floats | None = None) -> Floats:
    """The violations of the candidates `rows`, minus their input's minima, which do not affect any probability."""
    minima = np.minimum.reduceat(tableaux.violations, tableaux.first_row[:-1])
    inputs = tableaux.input_of_candidate[rows]
    out = np.empty((len(rows), minima.shape[1])) if out is None else out
    chunk_size = max(1, 1_000_000 // minima.shape[1])  # A full copy of the largest tableaux would take gigabytes.
    for start in range(0, len(rows), chunk_size):
        chunk = slice(start, start + chunk_size)
        out[chunk] = tableaux.violations[rows[chunk]] - minima[inputs[chunk]]
    return out


def fill_empty_rows(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Set the first element of each all-False row of `mask`, in place, because `iter_range` runs at least once."""
    mask[:, 0] |= ~mask.any(axis=1)
    return mask


def compute_row_offsets(is_stored: NDArray[np.bool_]) -> Integers:
    """The offset of each row's elements in a compressed sparse row layout, followed by the total count."""
    return np.append(0, is_stored.sum(axis=1).cumsum())
