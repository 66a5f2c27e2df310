"""Search over positive weights in Harmonic Grammar (Pater 2009; Potts and others 2010).

The search adds one input at a time. Each partial set of winners is a system of linear inequalities, and most contenders
of the next input make it infeasible. The conflict seldom involves more than one or two of the other winners, so it also
eliminates the contender from every other set that contains them.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.typology.contenders import Contenders, IndexMatrix
from stressdb.simulations.typology.inequalities import InequalitySystem, Solution, compute_geometric_scales

MIN_RELATIVE_MARGIN = 1e-7
"""A winner's margin must exceed this proportion of the harmonies' magnitude. Less may be rounding error."""


class WeightedWinners(NamedTuple):
    """Sets of winners, one per row, and weights under which they win."""

    winners: IndexMatrix
    weights: Floats


class WeightSolver:
    """Solves for weights under which given contenders win: weights · (rival − winner) > 0 for every rival."""

    def __init__(self, contenders: Contenders) -> None:
        self.contenders = contenders
        violations = contenders.violations
        self.scales = compute_geometric_scales(
            violations - violations[contenders.offsets[contenders.input_of_contender]]
        )
        self._inequalities: dict[int, Floats] = {}
        self._can_win = np.ones(len(violations), bool)

    def solve(self, winners: list[int]) -> Solution:
        """Return weights under which all `winners` win, or else the indices in `winners` of a conflicting subset."""
        blocks = [self._get_inequalities(winner) for winner in winners]
        rows = np.concatenate(blocks)
        # Winners are invariant to scaling, so every margin and weight can be required to be at least 1.
        weights, conflict = InequalitySystem(rows, np.ones(len(rows)), np.ones(len(self.scales))).solve(math.inf)
        if weights is not None:
            return Solution(weights / self.scales)
        if conflict is None:
            raise ArithmeticError(
                f"The weights for winners {winners} cannot be determined in floating-point precision."
            )
        ends = np.cumsum([len(block) for block in blocks])
        return Solution(conflict=np.unique(np.searchsorted(ends, conflict, side="right")))

    def find_possible_winners(self, input_index: int) -> list[int]:
        """Return the input's contenders that can win, and drop the others as rivals: one of these beats them."""
        contender_range = self.contenders.input_ranges[input_index]
        for contender in contender_range:
            self._can_win[contender] = self.solve([contender]).conflict is None
            del self._inequalities[contender]
        return [contender for contender in contender_range if self._can_win[contender]]

    def _get_inequalities(self, winner: int) -> Floats:
        if winner not in self._inequalities:
            contenders = self.contenders
            contender_range = contenders.input_ranges[contenders.input_of_contender[winner]]
            rivals = contender_range.start + np.flatnonzero(self._can_win[contender_range.start : contender_range.stop])
            rows = contenders.violations[rivals[rivals != winner]] - contenders.violations[winner]
            self._inequalities[winner] = rows / self.scales
        return self._inequalities[winner]


def enumerate_winners(contenders: Contenders) -> Generator[tuple[int, int], None, WeightedWinners]:
    """Return every set of winners that some weights give. Periodically yield (completed, total) contenders."""
    solver, (contender_count, constraint_count) = WeightSolver(contenders), contenders.violations.shape
    order = np.argsort(np.diff(contenders.offsets), kind="stable")  # Small inputs first, to limit the number of sets.
    solved, completed_count = WeightedWinners(np.empty((1, 0), np.int32), np.ones((1, constraint_count))), 0
    for input_index in order.tolist():
        current_winners = _find_strict_winners(contenders, input_index, solved.weights)
        winners, weights = [], []
        for contender in solver.find_possible_winners(input_index):
            winner_sets = np.column_stack([solved.winners, np.full(len(current_winners), contender, np.int32)])
            # A set's existing weights already make one contender win, which needs no new solution.
            winners.append(winner_sets[current_winners == contender])
            weights.append(solved.weights[current_winners == contender])
            untried = winner_sets[current_winners != contender]
            while len(untried):
                yield completed_count + contender - contenders.offsets[input_index], contender_count
                solution = solver.solve(untried[0].tolist())
                if solution.weights is not None:
                    winners.append(untried[:1].copy())
                    weights.append(solution.weights[None])
                    untried = untried[1:]
                else:
                    untried = untried[(untried[:, solution.conflict] != untried[0, solution.conflict]).any(axis=1)]
        solved = WeightedWinners(np.concatenate(winners), np.concatenate(weights))
        completed_count += len(contenders.input_ranges[input_index])
    return WeightedWinners(solved.winners[:, np.argsort(order)], solved.weights)


def find_winners(contenders: Contenders, weights: Floats) -> IndexMatrix:
    """Return grammars × inputs: the winning contenders. `weights` must be random, so that there are no ties."""
    winners = np.empty((len(weights), len(contenders.input_ranges)), np.int32)
    for input_index, contender_range in enumerate(contenders.input_ranges):
        penalties = weights @ contenders.get_violations(input_index).T
        winners[:, input_index] = contender_range.start + penalties.argmin(axis=1)
    return winners


def round_to_integers(contenders: Contenders, solved: WeightedWinners) -> Floats:
    """Replace each row of weights by small integers that give the same outputs, if such integers are found."""
    weights, expected_outputs = solved.weights.copy(), contenders.output_of_contender[solved.winners]
    remaining, max_weight = np.arange(len(weights)), 1
    while len(remaining) and max_weight < 10**9:
        rounded = np.maximum(
            np.round(weights[remaining] / weights[remaining].max(axis=1, keepdims=True) * max_weight), 1
        )
        valid_rows = np.arange(len(remaining))
        for input_index in range(len(contenders.input_ranges)):
            winners = _find_strict_winners(contenders, input_index, rounded[valid_rows])
            is_match = contenders.output_of_contender[winners] == expected_outputs[remaining[valid_rows], input_index]
            valid_rows = valid_rows[(winners >= 0) & is_match]
        weights[remaining[valid_rows]] = rounded[valid_rows]
        remaining, max_weight = np.delete(remaining, valid_rows), max_weight + 1 + max_weight // 8
    return weights


def _find_strict_winners(contenders: Contenders, input_index: int, weights: Floats) -> Integers:
    """Return an input's winner under each row of `weights`, or −1 if two contenders tie."""
    violations = contenders.get_violations(input_index)
    penalties = weights @ violations.T
    tolerance = MIN_RELATIVE_MARGIN * (weights @ np.abs(violations).max(axis=0))
    is_best = penalties <= (penalties.min(axis=1) + tolerance)[:, None]
    return np.where(is_best.sum(axis=1) == 1, contenders.offsets[input_index] + is_best.argmax(axis=1), -1)
