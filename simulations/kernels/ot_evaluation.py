"""Evaluation in Optimality Theory: from an order of the constraints to the winning candidates.

A *candidate set* is a range of competing candidates: those of an input, or the parses of a form. Its candidates with
identical violations share one violation *profile*. Harmonically bounded profiles are dropped, and exactly one of the
rest wins under any ranking.

Profiles are split into *chunks* of up to 128, so a subset of a chunk is a mask of two 64-bit integers. A profile's
*level* on a constraint is the dense rank of its violations within its chunk, from 0. For each bit plane of the levels,
from the most significant, the layout stores the mask of the profiles that have a 0 there. To filter a subset to its
minimum level, intersect it with each of those masks in turn, skipping any that would leave it empty.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.lanes import as_int, count_trailing_zeros, get_item
from stressdb.simulations.kernels.loops import iter_range
from stressdb.simulations.kernels.random_numbers import draw_index

CHUNK_SIZE = 128
MAX_BOUNDING_COMPARISONS = 256
"""To limit the cost of a large set, only its first profiles, with the fewest violations, are tested as bounders."""


class OTLayout(NamedTuple):
    """Candidate sets, laid out for evaluation in Optimality Theory."""

    first_chunk: Integers
    """The offset of each candidate set's chunks."""
    first_profile: Integers
    """The offset of each chunk's profiles."""
    first_mask: Integers
    """The offset of each chunk's masks."""
    plane_counts: Integers
    """For each chunk, the number of bit planes per constraint."""
    masks: Integers
    """For each chunk: the mask of all its profiles, and then constraints × bit planes of masks."""
    violations: Floats
    """Profiles × constraints."""
    first_tied: Integers
    """Profile p belongs to the candidates `tied[first_tied[p]:first_tied[p + 1]]`."""
    tied: Integers


def build_ot_layout(violations: Floats, bounds: Integers) -> OTLayout:
    """Lay out the candidate sets `bounds[i]:bounds[i + 1]`. `Tableaux.first_row` gives one set for each input."""
    set_of_row = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    # A candidate sorts after any that harmonically bounds it.
    rows = np.lexsort((*violations.T, violations.sum(axis=1), set_of_row))
    profile_of_row, representatives = np.empty_like(rows), np.empty_like(rows)
    representatives = representatives[: _find_profiles(violations, rows, bounds, profile_of_row, representatives)]
    sizes = np.bincount(set_of_row[representatives], minlength=len(bounds) - 1)
    is_chunk_start = (np.arange(len(representatives)) - np.repeat(sizes.cumsum() - sizes, sizes)) % CHUNK_SIZE == 0
    first_profile = np.append(np.flatnonzero(is_chunk_start), len(representatives))
    profiles = violations[representatives]
    levels, plane_counts = np.empty(profiles.shape, np.uint8), np.empty(len(first_profile) - 1, np.int64)
    _find_levels(profiles, first_profile, levels, plane_counts, np.empty(CHUNK_SIZE))
    first_mask = np.append(0, (2 + 2 * plane_counts * violations.shape[1]).cumsum())
    masks = np.zeros(first_mask[-1], np.int64)
    _fill_masks(levels, first_profile, first_mask, plane_counts, masks)
    return OTLayout(
        first_chunk=np.append(0, (-(-sizes // CHUNK_SIZE)).cumsum()),
        first_profile=first_profile,
        first_mask=first_mask,
        plane_counts=plane_counts,
        masks=masks,
        violations=profiles,
        first_tied=np.searchsorted(profile_of_row[profile_of_row >= 0], np.arange(len(representatives) + 1)),
        tied=rows[profile_of_row >= 0],
    )


@compile_inline
def draw_ot_winner(layout: OTLayout, set_index: int, order: Integers, bits: np.uint64) -> int:
    """Return the winning candidate. `order` lists the constraints from the highest, and random `bits` break a tie."""
    profile = find_winning_profile(layout, set_index, order)
    first = get_item(layout.first_tied, profile)
    return as_int(get_item(layout.tied, first + draw_index(bits, get_item(layout.first_tied, profile + 1) - first)))


@compile_inline
def find_winning_profile(layout: OTLayout, set_index: int, order: Integers) -> int:
    """Return the profile that all the winning candidates share. `order` is a contiguous array of any integer dtype."""
    best = -1
    for chunk in iter_range(get_item(layout.first_chunk, set_index), get_item(layout.first_chunk, set_index + 1), 1):
        profile = _find_chunk_winner(layout, chunk, order)
        if best < 0 or _is_more_harmonic(layout.violations, profile, best, order):
            best = profile
    return best


@compile_inline
def _find_chunk_winner(layout: OTLayout, chunk: int, order: Integers) -> int:
    masks, start, stride = layout.masks, get_item(layout.first_mask, chunk), 2 * get_item(layout.plane_counts, chunk)
    low, high = get_item(masks, start), get_item(masks, start + 1)
    for rank in iter_range(0, len(order), 1):
        first = start + 2 + as_int(get_item(order, rank)) * stride
        for mask_offset in iter_range(first, first + stride, 2):
            low_filtered, high_filtered = low & get_item(masks, mask_offset), high & get_item(masks, mask_offset + 1)
            has_survivor = (low_filtered | high_filtered) != 0
            low, high = low_filtered if has_survivor else low, high_filtered if has_survivor else high
        if not (low & (low - 1)) | (high & (high - 1)) | ((low != 0) & (high != 0)):  # Exactly one bit is set.
            break
    return as_int(
        get_item(layout.first_profile, chunk) + count_trailing_zeros(low) + (low == 0) * count_trailing_zeros(high)
    )


@compile_inline
def _is_more_harmonic(violations: Floats, profile: int, other: int, order: Integers) -> bool:
    for rank in iter_range(0, len(order), 1):
        constraint = as_int(get_item(order, rank))
        profile_violations = get_item(violations, profile * len(order) + constraint)
        other_violations = get_item(violations, other * len(order) + constraint)
        if profile_violations != other_violations:
            return bool(profile_violations < other_violations)
    return False


@compile_kernel
def _find_profiles(
    violations: Floats, rows: Integers, bounds: Integers, profile_of_row: Integers, representatives: Integers
) -> int:
    """Write the profile index of each of the sorted `rows`, or −1 if it is bounded, and return the profile count.

    `representatives` receives one row for each profile.
    """
    profile_count = 0
    for set_index in range(len(bounds) - 1):
        first = profile_count
        for index in range(bounds[set_index], bounds[set_index + 1]):
            row = rows[index]
            # In sorted order, a row with no more violations than its predecessor is identical to it.
            if profile_count > first and _has_no_more_violations(violations, row, rows[index - 1]):
                profile_of_row[index] = profile_of_row[index - 1]
                continue
            profile_of_row[index] = profile_count
            for other in range(first, min(profile_count, first + MAX_BOUNDING_COMPARISONS)):
                if _has_no_more_violations(violations, representatives[other], row):
                    profile_of_row[index] = -1
                    break
            if profile_of_row[index] >= 0:
                representatives[profile_count] = row
                profile_count += 1
    return profile_count


@compile_inline
def _has_no_more_violations(violations: Floats, row: int, other: int) -> bool:
    constraint = 0
    while constraint < violations.shape[1] and violations[row, constraint] <= violations[other, constraint]:
        constraint += 1
    return bool(constraint == violations.shape[1])


@compile_kernel
def _find_levels(
    profiles: Floats,
    first_profile: Integers,
    levels: NDArray[np.uint8],
    plane_counts: Integers,
    distinct_values: Floats,
) -> None:
    for chunk in range(len(plane_counts)):
        plane_counts[chunk] = 1
        for constraint in range(profiles.shape[1]):
            distinct_count = 0
            for profile in range(first_profile[chunk], first_profile[chunk + 1]):
                distinct_values[distinct_count], index = profiles[profile, constraint], 0
                while distinct_values[index] != distinct_values[distinct_count]:
                    index += 1
                distinct_count += index == distinct_count
            for profile in range(first_profile[chunk], first_profile[chunk + 1]):
                level = 0
                for index in range(distinct_count):
                    level += distinct_values[index] < profiles[profile, constraint]
                levels[profile, constraint] = level
            while distinct_count > 1 << plane_counts[chunk]:
                plane_counts[chunk] += 1


@compile_kernel
def _fill_masks(
    levels: NDArray[np.uint8], first_profile: Integers, first_mask: Integers, plane_counts: Integers, masks: Integers
) -> None:
    for chunk in range(len(plane_counts)):
        for bit_index in range(first_profile[chunk + 1] - first_profile[chunk]):
            offset, bit = first_mask[chunk] + bit_index // 64, 1 << bit_index % 64
            masks[offset] |= bit
            for level in levels[first_profile[chunk] + bit_index]:
                for plane in range(plane_counts[chunk] - 1, -1, -1):
                    offset += 2
                    if not level >> plane & 1:
                        masks[offset] |= bit
