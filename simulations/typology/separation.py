"""Search for weights under which given overt forms win, with any choice of parses."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.typology.inequalities import solve_inequalities
from stressdb.simulations.typology.rankings import Mask

MIN_MARGIN = 0.99
"""The search targets a harmony margin of 1 for each correct form, and accepts this to allow for rounding error."""
RIVALS_PER_ITERATION = 8


class Verdict(NamedTuple):
    finding: str
    """`possible`, `impossible`, `unknown`, `marginal` or `forms possible`.

    `marginal`: the floor lets the correct forms win, but by a margin below 1.
    `forms possible`: each form of a language with variation can win, but not necessarily with its probability.
    """
    values: Floats | None = None
    """Weights or ranking values that demonstrate the finding."""


class _ParseChoice(NamedTuple):
    """A backtracking point: an input whose form has several parses, one of which is assigned as its winner."""

    input_index: int
    untried_parses: list[int]
    conflict_inputs: set[int]
    """The other inputs whose winners conflicted with the parses tried so far."""


def find_separating_weights(tableaux: Tableaux, is_correct: Mask, floor: float, deadline: float) -> Verdict:
    """Find weights under which a correct candidate of each input beats all incorrect ones by a harmony of 1.

    `is_correct` marks the parses of each input's form. Given each input's winning parse, the problem is a system of
    linear inequalities. Few of them bind, so the search starts with none. It adds the rivals that the current weights
    leave unbeaten, and assigns a parse only to an input that they get wrong. After a conflict, it backjumps to the
    latest assignment involved.
    """
    violations, starts = tableaux.violations, tableaux.first_row[:-1]
    inputs = tableaux.input_of_candidate
    is_incorrect = np.isin(inputs, inputs[is_correct]) & ~is_correct
    parse_counts = np.bincount(inputs[is_correct], minlength=len(starts))
    winners = np.full(len(starts), -1)  # Each input's winning candidate, or −1 if it is unassigned.
    unique_parses = np.flatnonzero(is_correct & (parse_counts[inputs] == 1))
    winners[inputs[unique_parses]] = unique_parses
    is_active_rival, conflict_counts = np.zeros(len(is_correct), dtype=bool), np.zeros(len(starts))
    choices: list[_ParseChoice] = []

    def mask_unbeaten_rivals(weights: Floats) -> Any:
        penalties = violations @ weights
        correct_penalties = np.minimum.reduceat(np.where(is_correct, penalties, np.inf), starts)
        return is_incorrect & (penalties < correct_penalties[inputs] + MIN_MARGIN)

    weights = np.full(violations.shape[1], max(floor, 0.0))
    while (is_unbeaten := mask_unbeaten_rivals(weights)).any():
        if time.monotonic() > deadline:
            return Verdict("unknown")
        penalties, has_winner = violations @ weights, winners[inputs] >= 0
        new_rivals = np.flatnonzero(is_incorrect & has_winner & (penalties < penalties[winners[inputs]] + MIN_MARGIN))
        if not len(new_rivals):
            # Assign inputs with few parses or many conflicts first, which detects infeasibility soonest.
            failing_inputs = np.unique(inputs[is_unbeaten])
            priorities = parse_counts[failing_inputs] / (1 + conflict_counts[failing_inputs])
            input_index = int(failing_inputs[np.argmin(priorities)])
            parses = np.flatnonzero(is_correct & (inputs == input_index)).tolist()
            untried_parses = sorted(parses, key=lambda row: -penalties[row])
            winners[input_index] = untried_parses.pop()
            choices.append(_ParseChoice(input_index, untried_parses, set()))
            continue
        new_rivals = new_rivals[np.lexsort((penalties[new_rivals], inputs[new_rivals]))]
        rank_in_input = np.arange(len(new_rivals)) - np.searchsorted(inputs[new_rivals], inputs[new_rivals])
        is_active_rival[new_rivals[rank_in_input < RIVALS_PER_ITERATION]] = True
        rows = np.flatnonzero(is_active_rival & has_winner)
        contrasts = violations[rows] - violations[winners[inputs[rows]]]
        solution = solve_inequalities(contrasts, np.ones(len(rows)), floor, deadline)
        if solution.weights is not None:
            weights = solution.weights
        elif solution.conflict is None:
            return Verdict("unknown")
        else:
            conflict_inputs = inputs[rows[solution.conflict]]
            conflict_counts[conflict_inputs] += 1
            if not _backtrack(choices, winners, set(conflict_inputs.tolist())):
                return Verdict("impossible")
    return Verdict("possible", round_weights(weights, floor, lambda rounded: not mask_unbeaten_rivals(rounded).any()))


def _backtrack(choices: list[_ParseChoice], winners: Integers, conflict_inputs: set[int]) -> bool:
    """Assign the next parse to the latest of `conflict_inputs`, and undo later choices. Return False if exhausted."""
    while choices:
        choice = choices[-1]
        if choice.input_index in conflict_inputs:
            choice.conflict_inputs.update(conflict_inputs - {choice.input_index})
            if choice.untried_parses:
                winners[choice.input_index] = choice.untried_parses.pop()
                return True
            conflict_inputs = choice.conflict_inputs
        winners[choices.pop().input_index] = -1
    return False


def round_weights(weights: Floats, floor: float, is_acceptable: Callable[[Floats], bool]) -> Floats:
    """Round `weights` to few significant digits, if the result still satisfies `is_acceptable`."""
    for digits in (1, 2, 5, 10):
        rounded: Floats = np.maximum([float(f"{weight:.{digits}g}") for weight in weights], floor)
        if is_acceptable(rounded):
            return rounded
    return weights
