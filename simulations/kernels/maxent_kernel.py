"""The MaxEnt training kernel: Stochastic Gradient Ascent with Robust Interpretive Parsing (windows paper, §2.2).

For each word, the learner produces a candidate and selects a parse of the teacher's form. On a mismatch,

    weights = max(floor, weights + rate × (produced candidate's violations − parse's violations)).

The kernel samples the same distribution in a cheaper order: first whether a mismatch occurs, and only then which one.
Most words need no evaluation. A learner caches the mismatch probability of each form, and tracks the drift of its
weights since then. The log of that probability has increased by at most

    Σ |weight changes| × the maximum difference between two candidates on a constraint,

so a word whose uniform variate exceeds that bound causes no mismatch. All other words are evaluated, so this is exact.

The package's docstring defines lanes, blocks, groups and the queue. Where a condition is random, the code is
branch-free (`stop += condition` instead of `if`), because the CPU would mispredict the branch.
"""

import math

import numpy as np

from stressdb.simulations.core.random_streams import hash_counter
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels import GROUP_SIZE, lanes
from stressdb.simulations.kernels.alias_tables import build_alias_tables
from stressdb.simulations.kernels.arrays import Float32s
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.lanes import NARROW, Lanes, Width, as_int, get_item, load, set_item, store
from stressdb.simulations.kernels.layout import Blocks
from stressdb.simulations.kernels.learner_group import Group, Rule, iter_groups
from stressdb.simulations.kernels.loops import iter_range, iter_set_bits
from stressdb.simulations.kernels.random_numbers import draw_bits
from stressdb.simulations.kernels.training_arrays import TrainingArrays

VARIATE_RANGE = 2**24
"""A uniform variate is an integer below this, which a float32 represents exactly."""
LOG_SCALE = 2**23 / math.log(2)
"""`lanes.cast_to_bits` serves as a fast logarithm. This factor converts a natural logarithm to its units."""
BOUND_OFFSET = (math.log(VARIATE_RANGE) + 0.07) * LOG_SCALE
"""Converts a log probability to the scale of a log variate. 0.07 covers the error of `cast_to_bits` and of rounding."""
NEGLIGIBLE_HARMONY = -40
"""In a large tableau, a block is skipped if no harmony, relative to the input's maximum, exceeds this."""

# The maximum underestimate of a mismatch probability, by cause. It is added to the cached bound.
UNDERFLOW_ERROR = np.float32(1e-27)
SKIPPED_BLOCKS_ERROR = np.float32(1e-10)
ROUNDING_ERROR = np.float32(3e-7)  # In 1 − P(parse), when learners update on the parse.

HARMONY_TOLERANCE = np.float32(1e-6)
"""Parses whose harmonies are within this relative tolerance are tied, since such a difference is rounding error."""
ZERO, HALF, ONE, MINUS_INFINITY = np.float32(0), np.float32(0.5), np.float32(1), np.float32(-np.inf)


def simulate_learners(blocks: Blocks, rule: Rule, arrays: TrainingArrays) -> Floats:
    """Train each learner, and return checkpoints × learners × constraints of weights."""
    tables = build_alias_tables(arrays.frequencies)
    history = np.empty((len(arrays.checkpoints), *arrays.initial_values.shape))
    for first, group in iter_groups(blocks, tables, arrays.teacher_of_learner, arrays.keys, arrays.initial_values):
        _simulate_group(blocks, rule, group, arrays.checkpoints, history, first, arrays.cancelled)
    return history


@compile_kernel
def _simulate_group(
    blocks: Blocks,
    rule: Rule,
    group: Group,
    checkpoints: Integers,
    history: Floats,
    first_learner: int,
    cancelled: Integers,
) -> None:
    word = checkpoints[0]
    for checkpoint in range(len(checkpoints)):
        while word < checkpoints[checkpoint]:
            if cancelled[0]:
                return
            evaluation_mask = _draw_words(group, hash_counter(np.uint64(2 * word)))
            if evaluation_mask:
                learn_words(blocks, rule, group, evaluation_mask, np.uint64(2 * word + 1))
            word += 1
        record_weights(group, history, checkpoint, first_learner)


@compile_inline
def learn_words(blocks: Blocks, rule: Rule, group: Group, evaluation_mask: int, counter: np.uint64) -> None:
    """Update the learners in `evaluation_mask` whose words cause a mismatch. `counter` indexes their random draws."""
    first, stop = sample_mismatches(blocks, rule, group, evaluation_mask, counter)
    if stop > first:
        _update(blocks, rule, group, first, stop)


@compile_inline
def sample_mismatches(
    blocks: Blocks, rule: Rule, group: Group, evaluation_mask: int, counter: np.uint64
) -> tuple[int, int]:
    """Return the start and stop indices in the queue of the learners that produced a mismatch."""
    first, stop = _fill_queue(group, evaluation_mask)
    _evaluate(blocks, group, first, stop)
    stop = _filter_mismatches(rule, group, first, stop)
    if stop > first:
        _draw_mismatches(rule, group, first, stop, hash_counter(counter))
    return first, stop


@compile_inline
def record_weights(group: Group, history: Floats, checkpoint: int, first_learner: int) -> None:
    for learner_index in range(len(group.learners)):
        for constraint in range(history.shape[2]):
            history[checkpoint, first_learner + learner_index, constraint] = group.weights[learner_index, constraint]


@compile_inline
def _draw_words(group: Group, counter_hash: np.uint64) -> int:
    """Draw each learner's word, and return the mask of the learners whose bound does not exclude a mismatch."""
    evaluation_mask = 0
    for learner_index in range(len(group.learners) - 1, -1, -1):
        learner = group.learners[np.uint64(learner_index)]
        bits = draw_bits(learner.key, counter_hash)
        row, fraction = lanes.multiply_wide(bits, np.uint64(learner.entry_count))
        row += learner.first_entry
        entry = get_item(group.choices, 2 * as_int(row) + (fraction > get_item(group.threshold, row)))
        # Shift the mask left, and set its lowest bit if the word needs evaluation.
        evaluation_mask += evaluation_mask + set_word(group, learner_index, entry, bits)
    return evaluation_mask


@compile_inline
def set_word(group: Group, learner_index: int, entry: int, bits: np.uint64) -> bool:
    """Set a learner's word, and its variate from the low `bits`. Return whether its bound allows a mismatch."""
    learner, variate = group.learners[np.uint64(learner_index)], np.float32(as_int(bits) & (VARIATE_RANGE - 1))
    spread = group.entries[np.uint64(entry)].spread
    bound = get_item(group.bounds, learner.bounds_offset + entry) + spread * learner.drift
    learner.entry, learner.variate = entry, variate
    return bool(lanes.cast_to_bits(variate) <= bound)


@compile_inline
def _fill_queue(group: Group, evaluation_mask: int) -> tuple[int, int]:
    """Enqueue the learners in `evaluation_mask`, and return the queue's start and stop indices.

    Single-block words go at the front and the rest at the back, which makes the loops over blocks predictable.
    """
    first = stop = GROUP_SIZE
    start = 0
    for slot in iter_set_bits(evaluation_mask):
        learner_index = get_item(group.slots, slot)
        learner = group.learners[learner_index]
        lane_count = as_int(group.entries[learner.entry].lane_count)
        learner.start = start
        start += lane_count
        # Write at both ends, and then advance only one of them.
        set_item(group.queue, first - 1, learner_index)
        set_item(group.queue, stop, learner_index)
        first -= lane_count == len(group.width)
        stop += lane_count != len(group.width)
    return first, stop


@compile_inline
def _evaluate(blocks: Blocks, group: Group, first: int, stop: int) -> None:
    """Compute the harmonies and odds, exp(harmony − maximum harmony), of each queued word's candidates."""
    for queue_index in iter_range(first, stop, 1):
        learner_index = get_item(group.queue, queue_index)
        learner, weights = group.learners[learner_index], group.weights_float32[learner_index]
        form, best = group.entries[learner.entry], lanes.broadcast(MINUS_INFINITY, group.width)
        start, block = as_int(learner.start), as_int(form.first_block)
        for offset in iter_range(start, start + form.lane_count, len(group.width)):
            harmony = _compute_harmonies(blocks, block, weights)
            store(group.harmony, offset, harmony)
            best = lanes.maximum(best, harmony)
            block += 1
        store(learner.sums, 0, best)
    for queue_index in iter_range(first, stop, 1):
        learner = group.learners[get_item(group.queue, queue_index)]
        learner.shift = lanes.reduce_max(load(learner.sums, 0, group.width))
    for queue_index in iter_range(first, stop, 1):
        learner = group.learners[get_item(group.queue, queue_index)]
        form, start, shift = group.entries[learner.entry], as_int(learner.start), learner.shift
        first_parse, parse_count = start + form.first_parse, form.parse_count
        total_odds = mismatch_sums = lanes.broadcast(ZERO, group.width)
        for offset in iter_range(start, start + form.lane_count, len(group.width)):
            harmony = load(group.harmony, offset, group.width) - shift
            if len(group.width) == len(lanes.WIDEST) and lanes.reduce_max(harmony) <= NEGLIGIBLE_HARMONY:
                store(group.odds, offset, lanes.broadcast(ZERO, group.width))
                continue
            odds = lanes.exp(harmony)
            store(group.odds, offset, odds)
            total_odds = total_odds + odds
            mismatch_sums = mismatch_sums + lanes.select_range(odds, ZERO, first_parse - offset, parse_count)
        store(learner.sums, 0, total_odds)
        store(learner.mismatch_sums, 0, mismatch_sums)


@compile_inline
def _filter_mismatches(rule: Rule, group: Group, first: int, stop: int) -> int:
    """Cache each word's mismatch probability, dequeue the learners with no mismatch, and return the new stop index."""
    new_stop = first
    is_large = len(group.width) == len(lanes.WIDEST)
    error = ROUNDING_ERROR if rule.updates_on_parse else SKIPPED_BLOCKS_ERROR if is_large else UNDERFLOW_ERROR
    for queue_index in iter_range(first, stop, 1):
        learner_index = get_item(group.queue, queue_index)
        learner = group.learners[learner_index]
        learner.total_odds = lanes.reduce_sum(load(learner.sums, 0, group.width))
        if rule.updates_on_parse:
            probability = _set_parse_odds(rule, group, learner_index)
        else:
            probability = lanes.reduce_sum(load(learner.mismatch_sums, 0, group.width)) / learner.total_odds
        drift_margin = group.entries[learner.entry].spread * learner.drift
        bound = lanes.cast_to_bits(probability + error) + BOUND_OFFSET - drift_margin
        set_item(group.bounds, learner.bounds_offset + learner.entry, bound)
        set_item(group.queue, new_stop, learner_index)
        new_stop += learner.variate + HALF < probability * np.float32(VARIATE_RANGE)
    return new_stop


@compile_inline
def _draw_mismatches(rule: Rule, group: Group, first: int, stop: int, counter_hash: np.uint64) -> None:
    """Draw each queued learner's parse and produced candidate, conditional on a mismatch."""
    if group.has_hidden_structure and not rule.updates_on_parse:
        for queue_index in iter_range(first, stop, 1):
            _set_parse_odds(rule, group, get_item(group.queue, queue_index))
    if group.has_hidden_structure:
        for queue_index in iter_range(first, stop, 1):
            learner = group.learners[get_item(group.queue, queue_index)]
            parse_count = group.entries[learner.entry].parse_count
            bits = draw_bits(learner.key, counter_hash) >> np.uint64(32)
            learner.parse = _draw_candidate(
                group.parse_odds, learner.parse_sums, NARROW, learner.start, parse_count, 0, 0, bits
            )
    for queue_index in iter_range(first, stop, 1):
        learner = group.learners[get_item(group.queue, queue_index)]
        form, start = group.entries[learner.entry], as_int(learner.start)
        first_excluded, excluded_count = start + form.first_parse, as_int(form.parse_count)
        if rule.updates_on_parse:  # The form's other parses are also mismatches.
            # `& -width` rounds down to the start of a block.
            for offset in iter_range(
                first_excluded & -len(group.width), first_excluded + excluded_count, len(group.width)
            ):
                other_parse_odds = lanes.select_range(
                    load(group.odds, offset, group.width), ZERO, first_excluded + learner.parse - offset, 1
                )
                other_parse_odds = lanes.select_range(
                    lanes.broadcast(ZERO, group.width), other_parse_odds, first_excluded - offset, excluded_count
                )
                store(learner.mismatch_sums, 0, load(learner.mismatch_sums, 0, group.width) + other_parse_odds)
            first_excluded, excluded_count = first_excluded + learner.parse, 1
        bits = draw_bits(learner.key, counter_hash)
        learner.produced = _draw_candidate(
            group.odds,
            learner.mismatch_sums,
            group.width,
            learner.start,
            form.lane_count,
            first_excluded,
            excluded_count,
            bits,
        )


@compile_inline
def _update(blocks: Blocks, rule: Rule, group: Group, first: int, stop: int) -> None:
    """Apply the update rule to each queued learner, and add the L1 norm of the change to its drift."""
    constraint_count = group.weights.shape[1]
    # With `updates_on_parse`, drift counts twice: it changes the odds of both the parse and the produced candidate.
    drift_scale = 2 * LOG_SCALE if rule.updates_on_parse else LOG_SCALE
    for queue_index in iter_range(first, stop, 1):
        learner_index = as_int(get_item(group.queue, queue_index))
        learner = group.learners[np.uint64(learner_index)]
        form, distance = group.entries[learner.entry], lanes.broadcast(ZERO, NARROW)
        produced_offset = as_int(form.first_row + learner.produced) * constraint_count
        parse_offset = as_int(form.first_row + form.first_parse + learner.parse) * constraint_count
        for constraint in iter_range(0, constraint_count, len(NARROW)):
            produced_violations = load(blocks.violations, produced_offset + constraint, NARROW)
            change = produced_violations - load(blocks.violations, parse_offset + constraint, NARROW)
            old_weights = load(group.weights, learner_index * constraint_count + constraint, NARROW)
            new_weights = lanes.maximum(old_weights + change * load(blocks.rates, constraint, NARROW), rule.floor)
            store(group.weights, learner_index * constraint_count + constraint, new_weights)
            store(group.weights_float32, learner_index * constraint_count + constraint, lanes.to_float32(new_weights))
            step = lanes.to_float32(new_weights - old_weights)
            distance = distance + lanes.maximum(step, step * -ONE)
        learner.drift += lanes.reduce_sum(distance) * drift_scale


@compile_inline
def _compute_harmonies(blocks: Blocks, block: int, weights: Float32s) -> Lanes:
    """Compute the harmonies of one block's candidates."""
    harmony = load(blocks.padding, block * len(blocks.width), blocks.width)
    for index in iter_range(get_item(blocks.first_set, block), get_item(blocks.first_set, block + 1), 1):
        terms, first = blocks.term_sets[np.uint64(index)], get_item(blocks.first_constraint, index)
        half = len(terms.harmony) // 2
        for term in range(half, len(terms.harmony)):
            harmony = lanes.multiply_add(
                _load_term(blocks, terms.harmony, term), get_item(weights, first + term), harmony
            )
        if half:  # Two accumulators halve the dependency chain.
            partial_sum = _load_term(blocks, terms.harmony, 0) * get_item(weights, first)
            for term in range(1, half):
                partial_sum = lanes.multiply_add(
                    _load_term(blocks, terms.harmony, term), get_item(weights, first + term), partial_sum
                )
            harmony = harmony + partial_sum
    return harmony


@compile_inline
def _load_term(blocks: Blocks, terms: Float32s, term: int) -> Lanes:
    return lanes.to_float32(load(terms, term * len(blocks.width), blocks.width))


@compile_inline
def _set_parse_odds(rule: Rule, group: Group, learner_index: int) -> np.float32:
    """Write the odds of each of the form's parses, conditional on a mismatch.

    With `updates_on_parse`, a parse is a mismatch only if the learner produced another candidate, and the return value
    is the mismatch probability. Otherwise the return value is meaningless.
    """
    learner = group.learners[learner_index]
    form, start = group.entries[learner.entry], as_int(learner.start)
    first, parse_count = start + form.first_parse, as_int(form.parse_count)
    best = no_parses = lanes.broadcast(MINUS_INFINITY, NARROW)
    for offset in iter_range(0, parse_count, len(NARROW)):
        harmony = load(group.harmony, first + offset, NARROW)
        best = lanes.maximum(best, lanes.select_range(no_parses, harmony, 0, parse_count - offset))
    shift = lanes.reduce_max(best)
    parse_sums = mismatch_sums = lanes.broadcast(ZERO, NARROW)
    for offset in iter_range(0, parse_count, len(NARROW)):
        odds = (
            lanes.select_range(no_parses, load(group.harmony, first + offset, NARROW), 0, parse_count - offset) - shift
        )
        odds = (
            lanes.select_at_least(odds, -HARMONY_TOLERANCE * (abs(shift) + ONE), ONE, ZERO)
            if rule.uses_best_parse
            else lanes.exp(odds)
        )
        if rule.updates_on_parse:
            parse_sums = parse_sums + odds
            odds = odds * (lanes.broadcast(learner.total_odds, NARROW) - load(group.odds, first + offset, NARROW))
        mismatch_sums = mismatch_sums + odds
        store(group.parse_odds, start + offset, odds)
    store(learner.parse_sums, 0, mismatch_sums)
    return np.float32(lanes.reduce_sum(mismatch_sums) / (lanes.reduce_sum(parse_sums) * learner.total_odds))


@compile_inline
def _draw_candidate(
    odds: Float32s,
    sums: Float32s,
    width: Width,
    start: int,
    lane_count: int,
    first_excluded: int,
    excluded_count: int,
    bits: np.uint64,
) -> int:
    """Draw a candidate from `lane_count` lanes at `start` by its odds, and return its offset from `start`.

    The `excluded_count` candidates from `first_excluded` are never drawn. A lane is drawn first, by `sums`, the
    per-lane totals of the allowed odds, and then a block by its odds in that lane.
    """
    lane, remainder = lanes.choose_lane(
        load(sums, 0, width), np.float32(as_int(bits) & (VARIATE_RANGE - 1)) / np.float32(VARIATE_RANGE)
    )
    if lane_count <= len(width):
        return as_int(lane)
    chosen_offset = 0
    for block_offset in iter_range(0, lane_count, len(width)):
        offset = start + block_offset + lane
        is_allowed = np.uint64(offset - first_excluded) >= np.uint64(excluded_count)
        allowed_odds = get_item(odds, offset) * np.float32(is_allowed)
        # Select this block if the variate reaches it and its odds are nonzero. Negating True gives a mask of all ones.
        chosen_offset = max(chosen_offset, block_offset & -as_int((remainder >= ZERO) & (allowed_odds > ZERO)))
        remainder -= allowed_odds
    return as_int(chosen_offset + lane)
