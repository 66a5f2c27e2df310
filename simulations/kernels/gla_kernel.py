"""The Gradual Learning Algorithm kernel, for both theories. `learners/gla.py` states the update rule.

A learner has two random streams. The first gives the evaluation noise of its productions: the n-th word takes the n-th
vector of deviates. The second gives each word a key, which determines every other random choice for that word.
"""

from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.random_streams import Keys, mix_bits
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels import lanes
from stressdb.simulations.kernels.alias_tables import AliasTables, build_alias_tables, draw_entry
from stressdb.simulations.kernels.arrays import Float32s
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.evaluation import CandidateSets, Evaluation, draw_winner, rank_constraints
from stressdb.simulations.kernels.lanes import NARROW, WIDE, allocate_aligned, as_int, get_item, load, set_item, store
from stressdb.simulations.kernels.loops import iter_range, iter_set_bits
from stressdb.simulations.kernels.random_numbers import NORMAL_BATCH_SIZE, draw_nth_bits, fill_normals
from stressdb.simulations.kernels.sampler import Sampler
from stressdb.simulations.kernels.training_arrays import TrainingArrays

BEST, SAMPLE, EXPECTED = range(3)
PARSE_METHODS = {"best": BEST, "sample": SAMPLE, "expected": EXPECTED}
NO_PARSE = -1
NOISE_BATCH_WORDS = 32
"""Noise is generated in advance for this many words."""
MAX_COMPETITORS = 4
"""The number of a word's most recent mismatching winners that are used to reject tries without evaluation."""
ZERO, MINUS_INFINITY = np.float32(0), np.float32(-np.inf)


class Rule(NamedTuple):
    """The settings of the learning rule."""

    parse_method: int
    """A value of PARSE_METHODS."""
    max_tries: int
    """With EXPECTED, a word is skipped if this many evaluations do not produce its form."""
    noise: np.float32
    """The standard deviation of the evaluation noise."""
    min_noisy_value: np.float32
    floor: float
    """The lower bound of updated values."""
    rates: Floats
    """One learning rate for each constraint."""


class Layout(NamedTuple):
    """The tableaux."""

    input_sets: CandidateSets
    form_sets: CandidateSets
    input_of_form: Integers
    first_candidate: Integers
    violations: Floats


class State(NamedTuple):
    """The values of the current learner, and working arrays."""

    values: Floats
    values_float32: Float32s
    """`values`, rounded for evaluation."""
    normals: Float32s
    """The deviates for the current batch of words."""
    parse_noise: Float32s
    """The deviates for sampling a parse."""
    competitors: Integers
    evaluation: Evaluation


def create_state(sampler: Sampler) -> tuple[Layout, State]:
    tableaux, constraint_count = sampler.tableaux, len(sampler.tableaux.constraints)
    violations = np.ascontiguousarray(tableaux.violations)
    layout = Layout(sampler.input_sets, sampler.form_sets, tableaux.input_of_form, tableaux.first_candidate, violations)
    return layout, State(
        allocate_aligned(constraint_count, np.float64),
        allocate_aligned(constraint_count + len(NARROW), np.float32),
        allocate_aligned(constraint_count * NOISE_BATCH_WORDS + 3 * NORMAL_BATCH_SIZE, np.float32),
        allocate_aligned(constraint_count * len(WIDE) + NORMAL_BATCH_SIZE, np.float32),
        allocate_aligned(MAX_COMPETITORS, np.int64),
        sampler.create_evaluation(),
    )


def simulate_learners(sampler: Sampler, rule: Rule, arrays: TrainingArrays) -> Floats:
    """Train each learner, and return checkpoints × learners × constraints of values."""
    (layout, state), tables = create_state(sampler), build_alias_tables(arrays.frequencies)
    history = np.empty((len(arrays.checkpoints), *arrays.initial_values.shape))
    history[0] = arrays.initial_values
    _fill_history(
        layout,
        rule,
        state,
        tables,
        arrays.teacher_of_learner,
        arrays.keys,
        arrays.checkpoints,
        history,
        arrays.cancelled,
    )
    return history


@compile_kernel
def _fill_history(
    layout: Layout,
    rule: Rule,
    state: State,
    tables: AliasTables,
    teacher_of_learner: Integers,
    keys: Keys,
    checkpoints: Integers,
    history: Floats,
    cancelled: Integers,
) -> None:
    """Fill `history[1:]` from the initial values in `history[0]`."""
    constraint_count = len(state.values)
    for learner in range(len(keys)):
        for constraint in range(constraint_count):
            set_value(state, constraint, history[0, learner, constraint])
        first_entry = tables.first[teacher_of_learner[learner]]
        stop_entry = tables.first[teacher_of_learner[learner] + 1]
        for checkpoint in range(1, len(checkpoints)):
            for first in range(checkpoints[checkpoint - 1], checkpoints[checkpoint], NOISE_BATCH_WORDS):
                stop = min(first + NOISE_BATCH_WORDS, checkpoints[checkpoint])
                first_normal = first * constraint_count // NORMAL_BATCH_SIZE * NORMAL_BATCH_SIZE
                fill_normals(
                    state.normals, mix_bits(keys[learner]), first_normal, stop * constraint_count - first_normal
                )
                for word in iter_range(first, stop, 1):
                    if cancelled[0]:
                        return
                    key = draw_nth_bits(keys[learner], word)
                    form = get_item(tables.form, draw_entry(tables, first_entry, stop_entry, key))
                    add_noise(layout, rule, state, state.normals, word * constraint_count - first_normal, key)
                    learn_word(layout, rule, state, form, key)
            for constraint in range(constraint_count):
                history[checkpoint, learner, constraint] = state.values[constraint]


@compile_inline
def add_noise(layout: Layout, rule: Rule, state: State, normals: Float32s, offset: int, key: np.uint64) -> None:
    """Start an evaluation, with the deviates in `normals` from `offset`."""
    for first in iter_range(0, len(state.values), len(NARROW)):
        noisy = lanes.multiply_add(
            load(normals, offset + first, NARROW), rule.noise, load(state.values_float32, first, NARROW)
        )
        store(state.evaluation.values, first, lanes.maximum(noisy, rule.min_noisy_value))
    if layout.input_sets.is_ranking:
        rank_constraints(state.evaluation, key)


@compile_inline
def learn_word(layout: Layout, rule: Rule, state: State, form: int, key: np.uint64) -> None:
    """Produce a candidate for the input of `form`, and update the values if it has a different overt form."""
    produced = draw_winner(layout.input_sets, get_item(layout.input_of_form, form), state.evaluation, key)
    parse, stop = get_item(layout.first_candidate, form), get_item(layout.first_candidate, form + 1)
    if parse <= produced < stop:
        return
    key = mix_bits(key)
    if rule.parse_method == EXPECTED:
        parse = _sample_expected_parse(layout, rule, state, form, produced, key)
    elif stop - parse > 1:
        if rule.parse_method == SAMPLE:
            fill_normals(state.parse_noise, mix_bits(key), 0, len(state.values))
            add_noise(layout, rule, state, state.parse_noise, 0, key)
        parse = draw_winner(layout.form_sets, form, state.evaluation, key)
    if parse != NO_PARSE:
        _update(layout, rule, state, produced, parse)


@compile_inline
def _update(layout: Layout, rule: Rule, state: State, produced: int, parse: int) -> None:
    for constraint in iter_range(0, len(state.values), 1):
        difference = _compute_violation_difference(layout, produced, parse, constraint)
        if layout.input_sets.is_ranking:
            difference = float(as_int(difference > 0) - as_int(difference < 0))
        value = get_item(state.values, constraint) + get_item(rule.rates, constraint) * difference
        set_value(state, constraint, max(value, rule.floor))


@compile_inline
def set_value(state: State, constraint: int, value: float) -> None:
    set_item(state.values, constraint, value)
    # Round to 9 decimals, so that values that differ only by rounding error become equal.
    set_item(state.values_float32, constraint, np.rint(value * 1e9) * 1e-9)


@compile_inline
def _compute_violation_difference(layout: Layout, candidate: int, other: int, constraint: int) -> float:
    """The violations of `candidate` minus those of `other`, on `constraint`."""
    violations, width = layout.violations, layout.violations.shape[1]
    return float(
        get_item(violations, candidate * width + constraint) - get_item(violations, other * width + constraint)
    )


@compile_inline
def _sample_expected_parse(layout: Layout, rule: Rule, state: State, form: int, produced: int, key: np.uint64) -> int:
    """Return the first winner under resampled noise that is a parse of `form`, or NO_PARSE.

    Each lane holds one try. Most tries need no full evaluation, because every parse loses to an earlier try's winner.
    """
    first, stop = get_item(layout.first_candidate, form), get_item(layout.first_candidate, form + 1)
    constraint_count, evaluation, noise_key = len(state.values), state.evaluation, mix_bits(key)
    state.competitors[0], competitor_count = produced, 1
    for first_try in range(0, rule.max_tries, len(WIDE)):
        fill_normals(state.parse_noise, noise_key, first_try * constraint_count, constraint_count * len(WIDE))
        for constraint in iter_range(0, constraint_count, 1):
            normals = load(state.parse_noise, constraint * len(WIDE), WIDE)
            value = get_item(state.values_float32, constraint)
            noisy = lanes.maximum(lanes.multiply_add(normals, rule.noise, value), rule.min_noisy_value)
            store(state.parse_noise, constraint * len(WIDE), noisy)
        active_mask, viable_mask = (1 << min(len(WIDE), rule.max_tries - first_try)) - 1, 0
        for parse in iter_range(first, stop, 1):
            undefeated_mask = active_mask & ~viable_mask
            for index in iter_range(0, min(competitor_count, MAX_COMPETITORS), 1):
                competitor = get_item(state.competitors, index)
                undefeated_mask &= _mask_undefeated(layout, state.parse_noise, parse, competitor)
                if not undefeated_mask:
                    break
            viable_mask |= undefeated_mask
        for lane in iter_set_bits(viable_mask):
            try_key = draw_nth_bits(key, first_try + lane)
            for constraint in iter_range(0, constraint_count, 1):
                set_item(evaluation.values, constraint, get_item(state.parse_noise, constraint * len(WIDE) + lane))
            if layout.input_sets.is_ranking:
                rank_constraints(evaluation, try_key)
            winner = draw_winner(layout.input_sets, get_item(layout.input_of_form, form), evaluation, try_key)
            if first <= winner < stop:
                return winner
            set_item(state.competitors, competitor_count % MAX_COMPETITORS, winner)
            competitor_count += 1
    return NO_PARSE


@compile_inline
def _mask_undefeated(layout: Layout, values: Float32s, parse: int, competitor: int) -> int:
    """Mask the tries in which `parse` may beat or tie `competitor`. `values` is constraints × tries."""
    constraint_count = layout.violations.shape[1]
    if layout.input_sets.is_ranking:  # Compare the highest constraints that prefer each.
        max_for_parse = max_for_competitor = lanes.broadcast(MINUS_INFINITY, WIDE)
        for constraint in iter_range(0, constraint_count, 1):
            difference = _compute_violation_difference(layout, parse, competitor, constraint)
            value = load(values, constraint * len(WIDE), WIDE)
            if difference < 0:
                max_for_parse = lanes.maximum(max_for_parse, value)
            elif difference > 0:
                max_for_competitor = lanes.maximum(max_for_competitor, value)
        return as_int(lanes.mask_at_least(max_for_parse, max_for_competitor))
    penalty_difference = magnitude = lanes.broadcast(ZERO, WIDE)
    for constraint in iter_range(0, constraint_count, 1):
        difference = _compute_violation_difference(layout, parse, competitor, constraint)
        term = load(values, constraint * len(WIDE), WIDE) * difference
        penalty_difference, magnitude = penalty_difference + term, magnitude + lanes.maximum(term, term * -1)
    return as_int(lanes.mask_at_least((magnitude + 1) * 1e-5, penalty_difference))  # The margin covers rounding error.
