"""Teachers' distributions as alias tables, which sample a form from one 64-bit random number."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.lanes import as_int, get_item, multiply_wide


class AliasTables(NamedTuple):
    """Alias tables (Walker 1977). Teacher t has the entries `first[t]:first[t + 1]`, one for each form that it uses.

    To sample a form, select one of those entries uniformly, and draw a 64-bit number. If the number is at most the
    entry's `threshold`, the result is the first of its two `choices` (the entry itself), and otherwise the second (its
    alias).
    """

    first: Integers
    form: Integers
    threshold: NDArray[np.uint64]
    choices: NDArray[np.uint32]


def build_alias_tables(frequencies: Floats) -> AliasTables:
    """Build the tables from `frequencies`, teachers × forms of relative frequencies."""
    # In a contiguous array, the rounding of a row's sum does not depend on the number of rows.
    frequencies = np.ascontiguousarray(frequencies)
    teacher, form = np.nonzero(frequencies)
    first = np.searchsorted(teacher, np.arange(len(frequencies) + 1))
    mass = frequencies[teacher, form] * (np.diff(first) / frequencies.sum(axis=1))[teacher]
    return _build_tables(first, form, mass)


def build_sparse_alias_tables(frequencies: sparse.csr_array) -> AliasTables:
    """Build a table for each row of `frequencies`. The field `form` then holds column indices."""
    first, entry_counts = frequencies.indptr.astype(np.int64), np.diff(frequencies.indptr)
    mass = frequencies.data * np.repeat(entry_counts / frequencies.sum(axis=1), entry_counts)
    return _build_tables(first, frequencies.indices.astype(np.int64), mass)


def _build_tables(first: Integers, form: Integers, mass: Floats) -> AliasTables:
    form = np.ascontiguousarray(form)  # A strided array would cause a recompilation.
    alias_offsets = np.zeros(len(form), dtype=np.int64)
    _fill_aliases(first, mass, alias_offsets)
    threshold = (np.minimum(mass, 1 - 2**-53) * 2.0**64).astype(np.uint64)
    entry = np.arange(len(form))
    return AliasTables(first, form, threshold, np.column_stack([entry, entry + alias_offsets]).astype(np.uint32))


@compile_inline
def draw_entry(tables: AliasTables, first: int, stop: int, bits: np.uint64) -> int:
    """Sample one of a teacher's entries, `first:stop`, in proportion to the frequency of its form."""
    row, fraction = multiply_wide(bits, np.uint64(stop - first))
    entry = first + as_int(row)
    return as_int(get_item(tables.choices, 2 * entry + (fraction > get_item(tables.threshold, entry))))


@compile_inline
def draw_outcome(tables: AliasTables, table: int, bits: np.uint64) -> int:
    """Sample a value of `form` from the table at index `table`."""
    entry = draw_entry(tables, get_item(tables.first, table), get_item(tables.first, table + 1), bits)
    return as_int(get_item(tables.form, entry))


@compile_kernel
def _fill_aliases(first: Integers, mass: Floats, alias_offsets: Integers) -> None:
    """Give each entry whose mass is below 1 an alias, which has a mass of at least 1 and supplies the deficit.

    A teacher's masses average 1. `alias_offsets` receives each alias's index minus its entry's index.
    """
    for teacher in range(len(first) - 1):
        large, stop = first[teacher], first[teacher + 1]
        for entry in range(first[teacher], stop):
            small = entry
            # The transfer may reduce the alias's mass below 1. If the outer loop has passed it, process it now.
            while small <= entry and mass[small] < 1:
                while large < stop and mass[large] < 1:
                    large += 1
                if large == stop:
                    break
                alias_offsets[small] = large - small
                mass[large] -= 1 - mass[small]
                small = large
