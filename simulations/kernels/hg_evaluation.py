"""Evaluation in Harmonic Grammar: from the constraints' weights to the most harmonic candidates of a set."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels import lanes
from stressdb.simulations.kernels.arrays import Float32s
from stressdb.simulations.kernels.compilation import compile_inline
from stressdb.simulations.kernels.lanes import NARROW, WIDE, Lanes, allocate_aligned, get_item, load, set_item, store
from stressdb.simulations.kernels.loops import iter_range, iter_set_bits

HARMONY_TOLERANCE = np.float32(1e-6)
"""Harmonies within this relative tolerance are tied, since such a difference is rounding error."""
ONE, MINUS_INFINITY = np.float32(1), np.float32(-np.inf)


class HGLayout(NamedTuple):
    """Candidate sets, laid out for evaluation in Harmonic Grammar. Set s is `bounds[s]:bounds[s + 1]`."""

    bounds: Integers
    first_term: Integers
    terms: Float32s
    """For each set, blocks × constraints × lanes: the set's minimum violations minus each candidate's.

    To save memory, a set smaller than a block is not padded. Lanes that are loaded beyond its end are masked out.
    """
    terms_int8: NDArray[np.int8]
    """`terms` as int8, or empty if they do not fit. Memory bandwidth limits the speed of large sets."""
    constraint_count: int


def build_hg_layout(violations: Floats, bounds: Integers) -> HGLayout:
    sizes, constraint_count = np.diff(bounds), violations.shape[1]
    min_violations = np.minimum.reduceat(violations, bounds[:-1])
    widths = np.minimum(sizes, len(WIDE))
    lengths = (sizes + -sizes % widths) * constraint_count
    first_term = np.append(0, (lengths + -lengths % len(NARROW)).cumsum())  # Aligned loads are faster.
    block, lane = np.divmod(np.arange(len(violations)) - np.repeat(bounds[:-1], sizes), len(WIDE))
    offsets = np.repeat(first_term[:-1], sizes) + block * len(WIDE) * constraint_count + lane
    width = np.repeat(widths, sizes)
    terms = allocate_aligned(int(first_term[-1]) + len(WIDE), np.float32)
    for constraint in range(constraint_count):
        terms[offsets + constraint * width] = min_violations[:, constraint].repeat(sizes) - violations[:, constraint]
    fits_int8 = terms.min() >= -128 and not (terms % 1).any()
    return HGLayout(bounds, first_term, terms, (terms if fits_int8 else terms[:0]).astype(np.int8), constraint_count)


@compile_inline
def find_hg_winners(layout: HGLayout, set_index: int, weights: Float32s, harmonies: Float32s, tied: Integers) -> int:
    """Write the most harmonic candidates to `tied`, and return their count. `harmonies` is a scratch buffer."""
    first = get_item(layout.bounds, set_index)
    size = get_item(layout.bounds, set_index + 1) - first
    first_term, constraint_count = get_item(layout.first_term, set_index), layout.constraint_count
    if size <= len(WIDE):  # The common case, which needs no loop over blocks.
        harmony = _compute_harmonies(layout.terms, first_term, size, size, weights, constraint_count)
        return _append_winners(harmony, lanes.reduce_max(harmony), first, tied, 0)
    best = lanes.broadcast(MINUS_INFINITY, WIDE)
    for offset in iter_range(0, size, len(WIDE)):
        term_offset = first_term + offset * constraint_count
        if len(layout.terms_int8):
            harmony = _compute_harmonies(
                layout.terms_int8, term_offset, len(WIDE), size - offset, weights, constraint_count
            )
        else:
            harmony = _compute_harmonies(layout.terms, term_offset, len(WIDE), size - offset, weights, constraint_count)
        store(harmonies, offset, harmony)
        best = lanes.maximum(best, harmony)
    max_harmony, winner_count = lanes.reduce_max(best), 0
    for offset in iter_range(0, size, len(WIDE)):
        winner_count = _append_winners(load(harmonies, offset, WIDE), max_harmony, first + offset, tied, winner_count)
    return winner_count


@compile_inline
def _compute_harmonies(
    terms: NDArray[Any], term_offset: int, width: int, candidate_count: int, weights: Float32s, constraint_count: int
) -> Lanes:
    """Compute one block's harmonies, with −∞ in the lanes from `candidate_count`."""
    even_sum = odd_sum = lanes.broadcast(np.float32(0), WIDE)  # Two accumulators halve the dependency chain.
    for constraint in iter_range(0, constraint_count, 2):
        even_sum = lanes.multiply_add(
            lanes.to_float32(load(terms, term_offset, WIDE)), get_item(weights, constraint), even_sum
        )
        if constraint + 1 < constraint_count:
            odd_sum = lanes.multiply_add(
                lanes.to_float32(load(terms, term_offset + width, WIDE)), get_item(weights, constraint + 1), odd_sum
            )
        term_offset += 2 * width
    return lanes.select_range(lanes.broadcast(MINUS_INFINITY, WIDE), even_sum + odd_sum, 0, candidate_count)


@compile_inline
def _append_winners(harmony: Lanes, max_harmony: np.float32, first: int, tied: Integers, winner_count: int) -> int:
    """Append a block's winners to the first `winner_count` elements of `tied`, and return the new count."""
    for lane in iter_set_bits(lanes.mask_at_least(harmony, max_harmony - HARMONY_TOLERANCE * (abs(max_harmony) + ONE))):
        set_item(tied, winner_count, first + lane)
        winner_count += 1
    return winner_count
