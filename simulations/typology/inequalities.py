"""Solve linear inequalities over weights, or prove that they are infeasible."""

import time
from typing import Any, NamedTuple

import numpy as np
import scipy

from stressdb.simulations.core.tableaux import Floats, Integers

FEASIBILITY_TOLERANCE = 1e-4
"""The maximum violation of an inequality that is accepted, in units of harmony."""
RELATIVE_ZERO_TOLERANCE = 1e-10
"""A sum is treated as 0 if its ratio to the magnitude of its terms is below this."""


class Solution(NamedTuple):
    """Both fields are None after a timeout, or if no solver's result passed verification."""

    weights: Floats | None = None
    conflict: Integers | None = None
    """The indices of an infeasible subset of the inequalities."""


def compute_max_scales(matrix: Floats) -> Floats:
    """Return each column's maximum absolute value, or 1 for a zero column."""
    maxima = np.abs(matrix).max(axis=0)
    return np.where(maxima > 0, maxima, 1.0)


def compute_geometric_scales(matrix: Floats) -> Floats:
    """Return the geometric mean of each column's nonzero magnitudes.

    Scaling by the maximum would make a solver treat the other entries as 0 if one is an outlier.
    """
    logs = np.log(np.abs(matrix), out=np.zeros_like(matrix), where=matrix != 0)
    return np.asarray(np.exp(logs.sum(axis=0) / np.maximum(np.count_nonzero(matrix, axis=0), 1)))


def solve_inequalities(matrix: Floats, lower_bounds: Floats, floor: float, deadline: float) -> Solution:
    """Find small weights with `matrix @ weights >= lower_bounds` and `weights >= floor`, and no upper bound."""
    scales = compute_geometric_scales(matrix)
    weights, conflict = InequalitySystem(matrix / scales, lower_bounds, floor * scales).solve(deadline)
    return Solution(None if weights is None else np.maximum(weights / scales, floor), conflict)


class InequalitySystem(NamedTuple):
    """`matrix @ weights >= lower_bounds` and `weights >= floors`, with scaled columns. All floors or none are −∞."""

    matrix: Floats
    lower_bounds: Floats
    floors: Floats

    def solve(self, deadline: float) -> Solution:
        """Return weights or a conflict. Either is verified, so it does not depend on a solver's tolerances."""
        solution = self._solve_by_least_squares()
        return (
            self._solve_by_linear_program(deadline)
            if solution.weights is None and solution.conflict is None
            else solution
        )

    def _solve_by_least_squares(self) -> Solution:
        """Find the minimum-norm weights, or an infeasibility certificate, by non-negative least squares.

        See Lawson and Hanson (1974), chapter 23. It is much faster than a linear program, but loses precision if the
        weights must be very large.
        """
        row_count, constraint_count = self.matrix.shape
        problem = np.vstack([self.matrix.T, self.lower_bounds])
        if self.floors[0] > -np.inf:
            may_bind = (self.floors > 0) | (self.matrix < 0).any(axis=0)  # The others cannot become negative.
            problem = np.hstack([problem, np.vstack([np.eye(constraint_count), self.floors])[:, may_bind]])
        target = np.zeros(constraint_count + 1)
        target[-1] = 1
        multipliers, residual_norm = scipy.optimize.nnls(problem, target, maxiter=100 * problem.shape[1])
        if (
            residual_norm > 1e-9
            and (weights := self._verify_weights(problem[:-1] @ multipliers / residual_norm**2)) is not None
        ):
            return Solution(weights)
        return Solution(conflict=self._verify_conflict(multipliers[:row_count]))

    def _solve_by_linear_program(self, deadline: float) -> Solution:
        matrix, lower_bounds, floors = self
        # Split each weight into a positive and a negative part, so that the sum of the parts is the L1 norm.
        parts = _minimize_sum(
            scipy.optimize.LinearConstraint(np.hstack([matrix, -matrix]), lower_bounds),
            scipy.optimize.Bounds(
                np.append(np.maximum(floors, 0), np.zeros(len(floors))),
                np.append(np.full(len(floors), np.inf), np.maximum(-floors, 0)),
            ),
            deadline,
        )
        if parts is not None:
            return Solution(self._verify_weights(parts[: len(floors)] - parts[len(floors) :]))
        matrix, lower_bounds = self._to_standard_form(np.arange(len(lower_bounds)))
        row_scales = compute_max_scales(matrix.T)
        matrix, lower_bounds = matrix / row_scales[:, None], lower_bounds / row_scales
        multipliers = _minimize_sum(
            scipy.optimize.LinearConstraint(
                np.vstack([-matrix.T, lower_bounds]), np.append(np.zeros(matrix.shape[1]), np.abs(lower_bounds).max())
            ),
            scipy.optimize.Bounds(0, np.inf),
            deadline,
        )
        return Solution(conflict=None if multipliers is None else self._verify_conflict(multipliers / row_scales))

    def _verify_weights(self, weights: Floats) -> Floats | None:
        is_negligible = np.abs(weights) < RELATIVE_ZERO_TOLERANCE * np.abs(weights).max()
        weights = np.maximum(np.where(is_negligible, 0, weights), self.floors)
        return weights if (self.matrix @ weights >= self.lower_bounds - FEASIBILITY_TOLERANCE).all() else None

    def _verify_conflict(self, multipliers: Floats) -> Integers | None:
        """Return the indices of the inequalities that `multipliers` combine, if they prove infeasibility.

        By Farkas's lemma they do if the combined inequality, over non-negative variables, has no positive coefficient
        and a positive right-hand side.
        """
        support = np.flatnonzero(multipliers > 1e-13 * multipliers.max(initial=0))
        multipliers, (matrix, lower_bounds) = multipliers[support], self._to_standard_form(support)
        is_left_nonpositive = (multipliers @ matrix <= RELATIVE_ZERO_TOLERANCE * (multipliers @ np.abs(matrix))).all()
        return (
            support
            if is_left_nonpositive
            and multipliers @ lower_bounds > RELATIVE_ZERO_TOLERANCE * (multipliers @ np.abs(lower_bounds))
            else None
        )

    def _to_standard_form(self, rows: Integers) -> tuple[Floats, Floats]:
        """Return the matrix and lower bounds of the inequalities in `rows`, rewritten over non-negative variables."""
        matrix, lower_bounds = self.matrix[rows], self.lower_bounds[rows]
        if self.floors[0] == -np.inf:
            return np.hstack([matrix, -matrix]), lower_bounds
        return matrix, lower_bounds - matrix @ self.floors


def _minimize_sum(constraints: Any, bounds: Any, deadline: float) -> Floats | None:
    options: Any = {"time_limit": max(deadline - time.monotonic(), 0.01)}
    costs = np.ones(constraints.A.shape[1])
    result = scipy.optimize.milp(costs, constraints=constraints, bounds=bounds, options=options)
    return result.x if result.success else None
