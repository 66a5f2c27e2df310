"""Count the winners of a sample of evaluations by their harmonies, with one evaluation in each lane.

This also evaluates a ranking, by giving each constraint a weight that exceeds the total penalty of those below it.
"""

from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.random_streams import Keys
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.kernels import lanes
from stressdb.simulations.kernels.arrays import Float32s, Indices, compute_row_offsets, fill_empty_rows
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.evaluation import CandidateSets, Evaluation, start_evaluation
from stressdb.simulations.kernels.hg_evaluation import HARMONY_TOLERANCE, MINUS_INFINITY
from stressdb.simulations.kernels.lanes import WIDEST, allocate_aligned, get_item, load, set_item, store
from stressdb.simulations.kernels.loops import iter_range, iter_set_bits
from stressdb.simulations.kernels.random_numbers import draw_index, draw_nth_bits

LANE_COUNT = len(WIDEST)
EXACT_BITS = 24
"""A float32 represents integers of up to this many bits exactly."""


class HarmonyTerms(NamedTuple):
    """The candidates that can win, each with the nonzero terms of its harmony."""

    candidates: Integers
    first_candidate: Integers
    """The offset of each input's elements in `candidates`."""
    first_term: Integers
    weight_offsets: Indices
    """For each term, the offset of its weight vector in an array of constraints × lanes."""
    coefficients: Float32s
    """For each term, the multiplier of its weight."""
    radices: Float32s
    """For a ranking: 1 + the maximum difference between two candidates on each constraint."""
    tolerance: np.float32


def build_harmony_terms(tableaux: Tableaux, input_sets: CandidateSets) -> HarmonyTerms | None:
    """Return None for a ranking whose equivalent weights are too large to be exact in float32."""
    candidates = input_sets.ot.tied if input_sets.is_ranking else np.arange(len(tableaux.candidates))
    input_of_candidate = tableaux.input_of_candidate[candidates]
    first_candidate = np.searchsorted(input_of_candidate, np.arange(len(tableaux.inputs) + 1))
    violations = tableaux.violations[candidates]
    if input_sets.is_ranking:
        # Only the order of an input's violations matters, and dense ranks keep the weights small.
        for column in violations.T:
            order = np.lexsort((column, input_of_candidate))
            column[order] = np.cumsum(np.diff(column[order], prepend=0) != 0)
    violations -= np.minimum.reduceat(violations, first_candidate[:-1])[input_of_candidate]
    radices: Floats = violations.max(axis=0) + 1
    if input_sets.is_ranking and np.log2(radices).sum() > EXACT_BITS:
        return None
    is_stored = fill_empty_rows(violations != 0)
    return HarmonyTerms(
        candidates,
        first_candidate,
        compute_row_offsets(is_stored),
        np.broadcast_to(np.arange(is_stored.shape[1], dtype=np.uint32) * LANE_COUNT, is_stored.shape)[is_stored],
        -violations.astype(np.float32)[is_stored],
        radices.astype(np.float32),
        np.float32(0) if input_sets.is_ranking else HARMONY_TOLERANCE,
    )


def count_wins_vectorized(
    terms: HarmonyTerms, is_ranking: bool, values: Float32s, keys: Keys, evaluation: Evaluation, wins: Integers
) -> None:
    """Add to `wins`, grammars × candidates. `values` is grammars × evaluations × constraints."""
    max_candidate_count = int(np.diff(terms.first_candidate).max())
    weights = allocate_aligned(values.shape[2] * LANE_COUNT, np.float32)
    harmonies = allocate_aligned(max_candidate_count * LANE_COUNT, np.float32)
    winners = np.empty((max_candidate_count, 2), np.int64)
    _count_wins(terms, is_ranking, values, keys, evaluation, weights, harmonies, winners, wins)


@compile_kernel
def _count_wins(
    terms: HarmonyTerms,
    is_ranking: bool,
    values: Float32s,
    keys: Keys,
    evaluation: Evaluation,
    weights: Float32s,
    harmonies: Float32s,
    winners: Integers,
    wins: Integers,
) -> None:
    for grammar in range(len(values)):
        for first in range(0, values.shape[1], LANE_COUNT):
            active_count = min(LANE_COUNT, values.shape[1] - first)
            for lane in range(active_count):
                key = draw_nth_bits(keys[grammar], first + lane)
                _set_weights(terms, is_ranking, values[grammar, first + lane], key, evaluation, weights, lane)
            for set_index in range(len(terms.first_candidate) - 1):
                winner_count, tie_mask = _find_winners(
                    terms, set_index, weights, (1 << active_count) - 1, harmonies, winners
                )
                for index in iter_range(0, winner_count, 1):
                    untied_mask = get_item(winners, 2 * index + 1) & ~tie_mask
                    wins[grammar, get_item(winners, 2 * index)] += lanes.count_bits(untied_mask)
                for lane in iter_set_bits(tie_mask):
                    bits = draw_nth_bits(draw_nth_bits(keys[grammar], first + lane), set_index)
                    wins[grammar, _draw_tied_winner(winners, winner_count, lane, bits, evaluation.tied)] += 1


@compile_inline
def _set_weights(
    terms: HarmonyTerms,
    is_ranking: bool,
    values: Float32s,
    key: np.uint64,
    evaluation: Evaluation,
    weights: Float32s,
    lane: int,
) -> None:
    if not is_ranking:
        for constraint in iter_range(0, len(values), 1):
            set_item(weights, constraint * LANE_COUNT + lane, get_item(values, constraint))
        return
    start_evaluation(evaluation, values, is_ranking, key)
    weight = np.float32(1)
    for rank in iter_range(0, len(values), 1):
        constraint = get_item(evaluation.order, len(values) - 1 - rank)
        set_item(weights, constraint * LANE_COUNT + lane, weight)
        weight *= get_item(terms.radices, constraint)


@compile_inline
def _find_winners(
    terms: HarmonyTerms, set_index: int, weights: Float32s, active_mask: int, harmonies: Float32s, winners: Integers
) -> tuple[int, int]:
    """Write to `winners` each candidate that wins in a lane of `active_mask`, with the mask of those lanes.

    Return the number of candidates written, and the mask of the lanes that have a tie.
    """
    first, stop = get_item(terms.first_candidate, set_index), get_item(terms.first_candidate, set_index + 1)
    best = lanes.broadcast(MINUS_INFINITY, WIDEST)
    for candidate in iter_range(first, stop, 1):
        harmony = lanes.broadcast(np.float32(0), WIDEST)
        for term in iter_range(get_item(terms.first_term, candidate), get_item(terms.first_term, candidate + 1), 1):
            weight = load(weights, get_item(terms.weight_offsets, term), WIDEST)
            harmony = lanes.multiply_add(weight, get_item(terms.coefficients, term), harmony)
        store(harmonies, (candidate - first) * LANE_COUNT, harmony)
        best = lanes.maximum(best, harmony)
    threshold = best - (lanes.maximum(best, best * -1) + 1) * terms.tolerance
    winner_count = won_mask = tie_mask = 0
    for candidate in iter_range(first, stop, 1):
        mask = lanes.mask_at_least(load(harmonies, (candidate - first) * LANE_COUNT, WIDEST), threshold) & active_mask
        set_item(winners, 2 * winner_count, get_item(terms.candidates, candidate))
        set_item(winners, 2 * winner_count + 1, mask)
        winner_count += mask != 0
        tie_mask |= won_mask & mask
        won_mask |= mask
    return winner_count, tie_mask


@compile_inline
def _draw_tied_winner(winners: Integers, winner_count: int, lane: int, bits: np.uint64, tied: Integers) -> int:
    tie_count = 0
    for index in iter_range(0, winner_count, 1):
        set_item(tied, tie_count, get_item(winners, 2 * index))
        tie_count += get_item(winners, 2 * index + 1) >> lane & 1
    return lanes.as_int(get_item(tied, draw_index(bits, tie_count)))
