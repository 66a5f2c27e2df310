"""Tableaux as blocks of SIMD lanes, for the MaxEnt training kernel."""

from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.kernels.arrays import (
    Float32s,
    Records,
    compute_excess_violations,
    compute_row_offsets,
    fill_empty_rows,
)
from stressdb.simulations.kernels.form_classes import FormClasses
from stressdb.simulations.kernels.lanes import NARROW, WIDE, WIDEST, Width, allocate_aligned

# The kernel's record of an overt form.
FORM_DTYPE = np.dtype(
    [
        ("spread", "f8"),  # The maximum difference between two candidates of its input on one constraint.
        ("first_block", "u4"),  # The index of its input's first block.
        ("lane_count", "u4"),  # The total number of lanes in its input's blocks.
        ("first_row", "u4"),  # The row of its input's first candidate in `Blocks.violations`.
        ("first_parse", "u4"),  # The index of its first parse, relative to `first_row`.
        ("parse_count", "u4"),
    ],
    align=True,
)


class Blocks(NamedTuple):
    """Each input's candidates in blocks, with one candidate in each lane.

    A block's harmonies are its `padding` plus a term for each constraint: weight × −violations. `padding` is the log of
    the number of identical candidates that share a lane, so it is −∞ in an unused lane.

    Terms are stored in sets of adjacent constraints, and an all-zero set may be omitted. Block b has
    `term_sets[first_set[b]:first_set[b + 1]]`, and set s begins at constraint `first_constraint[s]`.
    """

    width: Width
    forms: Records
    padding: Float32s
    first_set: Integers
    first_constraint: Integers
    term_sets: Records
    violations: Floats
    """Candidates × constraints, with the columns zero-padded to a multiple of the vector width."""
    form_of_row: Integers
    """The overt form of each row of `violations`."""
    representatives: Integers
    """For each form, the form whose lane it shares, which is usually itself."""
    rates: Floats
    max_lane_count: int
    """The maximum `lane_count` of any input."""


def build_blocks(tableaux: Tableaux, classes: FormClasses, rates: list[float]) -> Blocks:
    representative = _find_representatives(tableaux, classes)
    multiplicities = np.bincount(representative, minlength=len(representative))[tableaux.form_of_candidate]
    compact_row, constraint_count = np.append(0, np.cumsum(multiplicities > 0)), len(tableaux.constraints)
    padded_violations = allocate_aligned(
        (int(compact_row[-1]), constraint_count + -constraint_count % len(NARROW)), np.float64
    )
    violations = compute_excess_violations(
        tableaux, np.flatnonzero(multiplicities), out=padded_violations[:, :constraint_count]
    )
    first_row = compact_row[tableaux.first_row]
    sizes = np.diff(first_row)
    width = _choose_width(sizes)
    lane_count, term_count = len(width), _choose_terms_per_set(width, constraint_count)
    block_counts = -(-sizes // lane_count)
    first_block = np.cumsum(block_counts) - block_counts
    offsets = np.arange(len(violations)) + np.repeat(first_block * lane_count - first_row[:-1], sizes)
    padding = allocate_aligned(int(block_counts.sum()) * lane_count, np.float32)
    padding[:], padding[offsets] = -np.inf, np.log(multiplicities[multiplicities > 0])

    harmony = np.zeros(
        (block_counts.sum(), constraint_count + -constraint_count % term_count, lane_count), dtype=np.float32
    )
    harmony[offsets // lane_count, :constraint_count, offsets % lane_count] = violations
    harmony *= -1
    sets = harmony.reshape(len(harmony), -1, term_count, lane_count)
    # With few constraints, every block stores all the sets, so that the loop's trip count is predictable.
    is_stored = fill_empty_rows(np.asarray(sets.any(axis=(2, 3)) | (width != WIDEST and constraint_count <= 16)))
    # Memory bandwidth limits the speed of large tableaux, so small integers are stored as int8.
    dtype = "i1" if width == WIDEST and violations.max() <= 128 and (sets.astype("i1") == sets).all() else "f4"
    term_sets = allocate_aligned(int(is_stored.sum()), np.dtype([("harmony", dtype, (term_count, lane_count))]))
    term_sets["harmony"] = (sets.astype("i1") if dtype == "i1" else sets)[is_stored]

    input_of_form = tableaux.input_of_form
    forms = np.zeros(len(input_of_form), dtype=FORM_DTYPE)
    forms["first_block"], forms["lane_count"] = first_block[input_of_form], lane_count * block_counts[input_of_form]
    forms["first_row"], forms["parse_count"] = first_row[input_of_form], np.diff(tableaux.first_candidate)
    forms["first_parse"] = compact_row[tableaux.first_candidate[representative]] - first_row[input_of_form]
    forms["spread"] = np.maximum.reduceat(violations.max(axis=1), first_row[:-1])[input_of_form]
    return Blocks(
        width,
        forms,
        padding,
        compute_row_offsets(is_stored),
        np.nonzero(is_stored)[1] * term_count,
        term_sets,
        padded_violations,
        tableaux.form_of_candidate[multiplicities > 0],
        representative,
        np.pad(np.array(rates, float), (0, padded_violations.shape[1] - constraint_count)),
        int(block_counts.max()) * lane_count,
    )


def _find_representatives(tableaux: Tableaux, classes: FormClasses) -> Integers:
    """For each form with one parse, find the first such form of its input with identical violations.

    Such forms share a lane, because a mismatch between them would change no weight. Other forms represent themselves.
    """
    forms, has_single_parse = np.arange(len(tableaux.forms)), np.diff(tableaux.first_candidate) == 1
    keys = np.where(has_single_parse, tableaux.input_of_form * len(forms) + classes.class_of_form, -1 - forms)
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first_indices[inverse]


def _choose_terms_per_set(width: Width, constraint_count: int) -> int:
    """1 for large tableaux, so that every all-zero term is omitted. Otherwise 8, or 4 if that needs less padding."""
    if width == WIDEST:
        return 1
    return 4 if constraint_count <= 4 or 8 < constraint_count <= 12 else 8


def _choose_width(sizes: Integers) -> Width:
    """Choose the vector width for inputs with `sizes` candidates. Wider is faster, unless it adds much padding."""
    if sizes.max() > 128:
        return WIDEST
    narrow_lane_count, wide_lane_count = ((sizes + -sizes % len(width)).sum() for width in (NARROW, WIDE))
    return WIDE if wide_lane_count <= 1.1 * narrow_lane_count else NARROW
