"""Scores of MaxEnt grammars against a teacher, and their odds of each overt form. Each lane holds one grammar.

A candidate's odds are a product of factors, exp(−weight × violations). There are so few distinct factors that this
eliminates nearly every `exp`. Large weights would make the products overflow or underflow, so the code uses scaling and
squaring: it halves the weights n times, and squares the odds n times after dividing them by their maximum.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.scores import TIE_TOLERANCE, Scores
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.kernels import lanes
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.form_classes import FormClasses
from stressdb.simulations.kernels.lanes import WIDE, Lanes, get_item, load, set_item, store
from stressdb.simulations.kernels.loops import iter_range

LANE_COUNT = len(WIDE)
MAX_HARMONY = 690
"""The bound on the magnitude of harmonies and of their differences, so that their odds fit in a float64."""
MIN_ODDS = 1e-70
"""Odds are clipped below at this before squaring, which avoids slow subnormal numbers."""


class _Workspace(NamedTuple):
    """Working arrays for one vector of grammars. A class's odds are `relative_odds * max_odds ** 2**halvings`."""

    weights: Floats
    factors: Floats
    parse_odds: Floats
    max_odds: Floats
    relative_odds: Floats


class _Targets(NamedTuple):
    """The teachers' probabilities of each form: one column for all the learners, or a column for each."""

    probabilities: Floats
    signs: Floats
    """1 for a teacher's most probable forms, and −1 for the rest."""
    is_used: NDArray[np.bool_]
    """Whether any of the teachers uses the form."""
    min_ratio: float
    """A correct form's probability must exceed every incorrect form's by this factor."""


def compute_scores(classes: FormClasses, history: Floats, targets: Floats) -> Scores:
    """Score grammars, given as checkpoints × learners × constraints. Each score is checkpoints × learners.

    `targets` gives the teacher's probability of each form, or 0 throughout an untaught input: one row for all the
    learners, or a row for each.
    """
    checkpoint_count, learner_count, constraint_count = history.shape
    # Pad to a multiple of the vector width, so that a learner and its targets share a lane at every checkpoint.
    if len(targets) > 1:
        padding = -learner_count % LANE_COUNT
        history, targets = np.pad(history, [(0, 0), (0, padding), (0, 0)]), np.pad(targets, [(0, padding), (0, 0)])
    weights = np.ascontiguousarray(history).reshape(-1, constraint_count)
    max_targets = np.repeat(
        np.maximum.reduceat(targets, classes.first_form[:-1], axis=1), np.diff(classes.first_form), 1
    )
    signs = np.where(targets >= max_targets * (1 - TIE_TOLERANCE), 1.0, -1.0)
    results = np.empty((4, len(weights) + -len(weights) % LANE_COUNT))
    _score(
        classes,
        _create_workspace(classes),
        weights,
        _Targets(targets.T.copy(), signs.T.copy(), targets.sum(axis=0) > 0, 1 + TIE_TOLERANCE),
        results,
    )
    padded_scores = results[:, : len(weights)].reshape(4, checkpoint_count, -1)
    sse, accuracy, min_overlap, min_margin = padded_scores[:, :, :learner_count]
    return Scores(sse, accuracy.clip(0, 1), min_overlap, min_margin > 0)


def compute_log_odds(classes: FormClasses, weights: Floats) -> Floats:
    """Return classes × grammars of log P(overt form | input), plus a constant for each input. All are finite."""
    halvings = np.empty(len(weights) + -len(weights) % LANE_COUNT)
    max_odds, relative_odds = np.empty((2, len(classes.first_parse) - 1, len(halvings)))
    _fill_class_odds(
        classes, _create_workspace(classes), np.ascontiguousarray(weights), max_odds, relative_odds, halvings
    )
    log_odds: Floats = np.log(relative_odds, out=relative_odds)
    rescaled_grammars = np.flatnonzero(halvings)
    log_odds[:, rescaled_grammars] += np.log(max_odds[:, rescaled_grammars]) * 2 ** halvings[rescaled_grammars]
    return log_odds[:, : len(weights)]


def _create_workspace(classes: FormClasses) -> _Workspace:
    sizes = (
        len(classes.max_violations),
        len(classes.factor_constraint),
        classes.max_parse_count,
        *[len(classes.first_parse)] * 2,
    )
    return _Workspace(*(lanes.allocate_aligned(size * LANE_COUNT, np.float64) for size in sizes))


@compile_kernel
def _score(classes: FormClasses, workspace: _Workspace, weights: Floats, targets: _Targets, results: Floats) -> None:
    """Fill the rows of `results`: SSE, accuracy, minimum overlap, and the minimum margin of a correct form."""
    zeros, ones = lanes.broadcast(0.0, WIDE), lanes.broadcast(1.0, WIDE)
    for grammar in range(0, len(weights), LANE_COUNT):
        halvings, max_halvings = _evaluate(classes, workspace, weights, grammar)
        column = grammar % targets.signs.shape[1]
        sse = input_count = shortfall_sum = max_shortfall = zeros
        max_deficit = ones * -1.0
        for input_index in range(len(classes.first_form) - 1):
            first, stop = get_item(classes.first_form, input_index), get_item(classes.first_form, input_index + 1)
            scale, total_odds = _compute_normalizers(classes, workspace, first, stop, halvings, max_halvings)
            minus_reciprocal = lanes.broadcast(-1.0, WIDE) / total_odds
            target_sum = squares = shortfall = max_correct_odds = max_incorrect_odds = zeros
            for form in iter_range(first, stop, 1):
                odds = _compute_form_odds(classes, workspace, form, scale, halvings, max_halvings)
                if targets.is_used[np.uint64(form)]:
                    target = _load_form_values(targets.probabilities, form, column)
                    difference = lanes.multiply_add(odds, minus_reciprocal, target)
                    target_sum, shortfall = target_sum + target, shortfall + lanes.maximum(difference, 0.0)
                    signed = odds * _load_form_values(targets.signs, form, column)
                    max_correct_odds = lanes.maximum(max_correct_odds, signed)
                    max_incorrect_odds = lanes.maximum(max_incorrect_odds, zeros - signed)
                else:
                    difference, max_incorrect_odds = odds * minus_reciprocal, lanes.maximum(max_incorrect_odds, odds)
                squares = lanes.multiply_add(difference, difference, squares)
            sse = sse + lanes.select_at_least(target_sum, 0.5, squares, 0.0)
            input_count = input_count + lanes.select_at_least(target_sum, 0.5, 1.0, 0.0)
            shortfall_sum, max_shortfall = shortfall_sum + shortfall, lanes.maximum(max_shortfall, shortfall)
            deficit = lanes.select_at_least(
                target_sum, 0.5, max_incorrect_odds * targets.min_ratio - max_correct_odds, -1.0
            )
            max_deficit = lanes.maximum(max_deficit, deficit)
        store(results[0], grammar, sse)
        store(results[1], grammar, ones - shortfall_sum / input_count)
        store(results[2], grammar, ones - max_shortfall)
        store(results[3], grammar, zeros - max_deficit)


@compile_inline
def _load_form_values(values: Floats, form: int, column: int) -> Lanes:
    if values.shape[1] == 1:
        return lanes.broadcast(get_item(values, form), WIDE)
    return load(values, form * values.shape[1] + column, WIDE)


@compile_kernel
def _fill_class_odds(
    classes: FormClasses,
    workspace: _Workspace,
    weights: Floats,
    max_odds: Floats,
    relative_odds: Floats,
    halving_counts: Floats,
) -> None:
    for grammar in range(0, len(weights), LANE_COUNT):
        halvings, max_halvings = _evaluate(classes, workspace, weights, grammar)
        store(halving_counts, grammar, halvings)
        for form_class in iter_range(0, len(relative_odds), 1):
            offset = form_class * len(halving_counts) + grammar
            store(relative_odds, offset, load(workspace.relative_odds, form_class * LANE_COUNT, WIDE))
            if max_halvings:
                store(max_odds, offset, load(workspace.max_odds, form_class * LANE_COUNT, WIDE))


@compile_inline
def _evaluate(classes: FormClasses, workspace: _Workspace, weights: Floats, first: int) -> tuple[Lanes, int]:
    """Compute each class's odds under the grammars from index `first`. Return their halving counts and the maximum."""
    harmony_bound = halvings = lanes.broadcast(0.0, WIDE)
    weight_scale, max_halvings = lanes.broadcast(-1.0, WIDE), 0
    for lane in iter_range(0, LANE_COUNT, 1):
        row = min(first + lane, len(weights) - 1) * weights.shape[1]
        for constraint in iter_range(0, weights.shape[1], 1):
            set_item(workspace.weights, constraint * LANE_COUNT + lane, get_item(weights, row + constraint))
    for constraint in iter_range(0, weights.shape[1], 1):
        weight = load(workspace.weights, constraint * LANE_COUNT, WIDE)
        magnitude = lanes.maximum(weight, weight * -1.0)
        harmony_bound = harmony_bound + magnitude * get_item(classes.max_violations, constraint)
    while lanes.reduce_max(harmony_bound) >= MAX_HARMONY:
        halvings = halvings + lanes.select_at_least(harmony_bound, MAX_HARMONY, 1.0, 0.0)
        weight_scale = lanes.select_at_least(harmony_bound, MAX_HARMONY, weight_scale * 0.5, weight_scale)
        harmony_bound, max_halvings = harmony_bound * 0.5, max_halvings + 1
    for factor in iter_range(0, len(classes.factor_constraint), 1):
        weight = load(workspace.weights, get_item(classes.factor_constraint, factor) * LANE_COUNT, WIDE)
        store(
            workspace.factors,
            factor * LANE_COUNT,
            lanes.exp(weight * weight_scale * get_item(classes.factor_violations, factor)),
        )
    for form_class in iter_range(0, len(classes.first_parse) - 1, 1):
        start, stop = get_item(classes.first_parse, form_class), get_item(classes.first_parse, form_class + 1)
        odds_sum = max_parse_odds = lanes.broadcast(0.0, WIDE)
        for parse in iter_range(start, stop, 1):
            odds = _multiply_factors(classes, workspace, parse)
            odds_sum = odds_sum + odds
            if max_halvings:
                store(workspace.parse_odds, (parse - start) * LANE_COUNT, odds)
        if max_halvings:
            for parse in iter_range(0, stop - start, 1):
                max_parse_odds = lanes.maximum(max_parse_odds, load(workspace.parse_odds, parse * LANE_COUNT, WIDE))
            max_parse_odds = lanes.select_at_least(halvings, 1.0, max_parse_odds, 1.0)
            odds_sum = lanes.broadcast(0.0, WIDE)
            scale = lanes.broadcast(1.0, WIDE) / max_parse_odds
            for parse in iter_range(0, stop - start, 1):
                odds_sum = odds_sum + _apply_squarings(
                    load(workspace.parse_odds, parse * LANE_COUNT, WIDE) * scale, halvings, max_halvings
                )
            store(workspace.max_odds, form_class * LANE_COUNT, max_parse_odds)
        store(workspace.relative_odds, form_class * LANE_COUNT, odds_sum)
    return halvings, max_halvings


@compile_inline
def _multiply_factors(classes: FormClasses, workspace: _Workspace, parse: int) -> Lanes:
    odds = lanes.broadcast(1.0, WIDE)
    for term in iter_range(get_item(classes.first_term, parse), get_item(classes.first_term, parse + 1), 1):
        odds = odds * load(workspace.factors, get_item(classes.term_factor, term) * LANE_COUNT, WIDE)
    return odds


@compile_inline
def _compute_normalizers(
    classes: FormClasses, workspace: _Workspace, first: int, stop: int, halvings: Lanes, max_halvings: int
) -> tuple[Lanes, Lanes]:
    """For the forms `first:stop`, return the reciprocal of their largest `max_odds`, and their total scaled odds."""
    scale = total_odds = lanes.broadcast(0.0, WIDE)
    if max_halvings:
        for form in iter_range(first, stop, 1):
            scale = lanes.maximum(
                scale, load(workspace.max_odds, get_item(classes.class_of_form, form) * LANE_COUNT, WIDE)
            )
        scale = lanes.broadcast(1.0, WIDE) / scale
    for form in iter_range(first, stop, 1):
        total_odds = total_odds + _compute_form_odds(classes, workspace, form, scale, halvings, max_halvings)
    return scale, total_odds


@compile_inline
def _compute_form_odds(
    classes: FormClasses, workspace: _Workspace, form: int, scale: Lanes, halvings: Lanes, max_halvings: int
) -> Lanes:
    offset = get_item(classes.class_of_form, form) * LANE_COUNT
    odds_sum = load(workspace.relative_odds, offset, WIDE)
    return (
        odds_sum * _apply_squarings(load(workspace.max_odds, offset, WIDE) * scale, halvings, max_halvings)
        if max_halvings
        else odds_sum
    )


@compile_inline
def _apply_squarings(odds: Lanes, halvings: Lanes, max_halvings: int) -> Lanes:
    """Square each lane's `odds` once for each of its `halvings`."""
    for halving in iter_range(0, max_halvings, 1):
        clipped = lanes.maximum(odds, MIN_ODDS)
        odds = lanes.select_at_least(halvings, halving + 1.0, clipped * clipped, odds)
    return odds
