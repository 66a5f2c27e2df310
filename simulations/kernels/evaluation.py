"""One evaluation in either theory: constraints' values rank them (Optimality Theory) or weight them (Harmonic Grammar).

A *candidate set* is a range of competing candidates: those of an input, or the parses of a form.
"""

from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels import lanes
from stressdb.simulations.kernels.arrays import Float32s
from stressdb.simulations.kernels.compilation import compile_inline
from stressdb.simulations.kernels.hg_evaluation import HGLayout, build_hg_layout, find_hg_winners
from stressdb.simulations.kernels.lanes import (
    NARROW,
    WIDE,
    WIDEST,
    Width,
    allocate_aligned,
    as_int,
    get_item,
    load,
    set_item,
    store,
)
from stressdb.simulations.kernels.loops import iter_range
from stressdb.simulations.kernels.ot_evaluation import OTLayout, build_ot_layout, find_winning_profile
from stressdb.simulations.kernels.pooled_strata import find_pooled_winners
from stressdb.simulations.kernels.random_numbers import draw_index, draw_nth_bits


class CandidateSets(NamedTuple):
    """Candidate sets, laid out for one theory. The other's layout is empty, so one compiled kernel serves both."""

    is_ranking: bool
    ot: OTLayout
    hg: HGLayout
    pools_ties: bool
    """Whether the violations of constraints with equal ranking values are summed."""


class Evaluation(NamedTuple):
    """The working arrays of one thread."""

    values: Float32s
    """The constraints' values in this evaluation."""
    order: Integers
    """The constraint indices, in descending order of `values`."""
    scratch: Float32s
    tied: Integers
    """The winners of the most recently evaluated candidate set."""


def build_candidate_sets(violations: Floats, bounds: Integers, is_ranking: bool, pools_ties: bool) -> CandidateSets:
    used, unused = (violations, bounds), (violations[:0], bounds[:1])
    ot, hg = build_ot_layout(*used if is_ranking else unused), build_hg_layout(*unused if is_ranking else used)
    return CandidateSets(is_ranking, ot, hg, pools_ties)


def create_evaluation(constraint_count: int, candidate_count: int) -> Evaluation:
    """Allocate the working arrays for sets of up to `candidate_count` candidates."""
    return Evaluation(
        allocate_aligned(constraint_count + len(WIDEST), np.float32),
        allocate_aligned(constraint_count, np.int64),
        allocate_aligned(max(constraint_count, candidate_count) + len(WIDEST), np.float32),
        allocate_aligned(candidate_count + 1, np.int64),
    )


@compile_inline
def start_evaluation(evaluation: Evaluation, values: Float32s, is_ranking: bool, key: np.uint64) -> None:
    """Copy `values` into `evaluation`, and rank the constraints if `is_ranking`."""
    for constraint in iter_range(0, len(values), 1):
        set_item(evaluation.values, constraint, get_item(values, constraint))
    if is_ranking:
        rank_constraints(evaluation, key)


@compile_inline
def rank_constraints(evaluation: Evaluation, key: np.uint64) -> None:
    """Set `evaluation.order` from `evaluation.values`. Equal values are ordered at random, using `key`."""
    order, greater_counts = evaluation.order, evaluation.scratch
    if len(order) <= len(NARROW):
        _count_greater(evaluation, NARROW)
    elif len(order) <= len(WIDE):
        _count_greater(evaluation, WIDE)
    else:
        _count_greater(evaluation, WIDEST)
    for index in iter_range(0, len(order), 1):
        set_item(order, index, -1)
    for constraint in iter_range(0, len(order), 1):
        index = free_index = as_int(get_item(greater_counts, constraint))
        if get_item(order, index) >= 0:  # Insert it at a random index among its ties.
            while get_item(order, free_index) >= 0:
                free_index += 1
            index += draw_index(draw_nth_bits(key, -1 - constraint), free_index - index + 1)
            set_item(order, free_index, get_item(order, index))
        set_item(order, index, constraint)


@compile_inline
def _count_greater(evaluation: Evaluation, width: Width) -> None:
    """For each value, write the number of greater values to `scratch`. Unlike a sort, this is branch-free."""
    for first in iter_range(0, len(evaluation.order), len(width)):
        values, count = load(evaluation.values, first, width), lanes.broadcast(np.float32(0), width)
        for other in iter_range(0, len(evaluation.order), 1):
            count = count + lanes.select_at_least(values, get_item(evaluation.values, other), 0, 1)
        store(evaluation.scratch, first, count)


@compile_inline
def find_winners(sets: CandidateSets, set_index: int, evaluation: Evaluation) -> int:
    """Write a set's winners to `evaluation.tied`, and return their count. In OT, call `rank_constraints` first."""
    if not sets.is_ranking:
        return find_hg_winners(sets.hg, set_index, evaluation.values, evaluation.scratch, evaluation.tied)
    ot = sets.ot
    if sets.pools_ties:
        return find_pooled_winners(ot, set_index, evaluation.values, evaluation.order, evaluation.tied)
    profile = find_winning_profile(ot, set_index, evaluation.order)
    first = get_item(ot.first_tied, profile)
    winner_count = get_item(ot.first_tied, profile + 1) - first
    for index in iter_range(0, winner_count, 1):
        set_item(evaluation.tied, index, get_item(ot.tied, first + index))
    return as_int(winner_count)


@compile_inline
def draw_winner(sets: CandidateSets, set_index: int, evaluation: Evaluation, key: np.uint64) -> int:
    """Draw one of a candidate set's winners uniformly."""
    winner_count = find_winners(sets, set_index, evaluation)
    index = draw_index(draw_nth_bits(key, set_index), winner_count) if winner_count > 1 else 0
    return as_int(get_item(evaluation.tied, index))
