"""Evaluation in Optimality Theory where constraints with equal values form a stratum, and their violations are summed.

A harmonically bounded profile cannot win here either, so the layout is that of `ot_evaluation.py`.
"""

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels.arrays import Float32s
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.lanes import get_item, set_item
from stressdb.simulations.kernels.loops import iter_range
from stressdb.simulations.kernels.ot_evaluation import OTLayout

SUM_TOLERANCE = 1e-9
"""Sums of fractional violations that differ by no more than this are equal."""


@compile_kernel
def find_pooled_winners(layout: OTLayout, set_index: int, values: Float32s, order: Integers, winners: Integers) -> int:
    """Write the winning candidates to `winners`, and return their count. `order` sorts `values` from the highest."""
    best = get_item(layout.first_profile, get_item(layout.first_chunk, set_index))
    stop = get_item(layout.first_profile, get_item(layout.first_chunk, set_index + 1))
    winner_count = 0
    for profile in range(best, stop):
        difference = _compare_profiles(layout.violations, profile, best, values, order)
        if difference < 0:
            best, winner_count = profile, 0
        if difference <= 0:
            for index in iter_range(get_item(layout.first_tied, profile), get_item(layout.first_tied, profile + 1), 1):
                set_item(winners, winner_count, get_item(layout.tied, index))
                winner_count += 1
    return winner_count


@compile_inline
def _compare_profiles(violations: Floats, profile: int, other: int, values: Float32s, order: Integers) -> float:
    """The violations of `profile` minus those of `other`, in the highest stratum where the sums differ, or else 0."""
    difference = 0.0
    for rank in range(len(order)):
        constraint = order[rank]
        difference += violations[profile, constraint] - violations[other, constraint]
        is_last_of_stratum = rank + 1 == len(order) or values[order[rank + 1]] != values[constraint]
        if is_last_of_stratum and abs(difference) > SUM_TOLERANCE:
            return float(difference)
    return 0.0
