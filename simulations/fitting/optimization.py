"""Maximise log likelihood − Σ (weight − μ)² / 2σ², subject to weight ≥ floor."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.likelihood import Likelihood

DEFAULT_GRADIENT_TOLERANCE = 1e-8
"""The limit on the projected gradient at convergence, in standard errors. Intervals use a looser one."""
OPTIMUM_TOLERANCE = 1e-3
MAX_RESTARTS = 20


class Optimum(NamedTuple):
    weights: Floats
    value: float
    """The log likelihood minus the prior's penalty."""
    gradient: Floats


@dataclass(frozen=True, eq=False)
class Objective:
    likelihood: Likelihood
    floors: Floats
    """Each weight's lower bound, which may be −∞."""
    means: Floats
    precisions: Floats
    """The prior's 1 / σ² for each constraint, or 0 for no prior. `means` has its μ."""

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        """Return the value and its gradient."""
        value, gradient = self.likelihood.evaluate_with_gradient(weights)
        penalty_gradient = self.precisions * (weights - self.means)
        return value - float(penalty_gradient @ (weights - self.means)) / 2, gradient - penalty_gradient

    @cached_property
    def scales(self) -> Floats:
        """The diagonal preconditioner: sqrt(Fisher information at zero weights + prior precision).

        It approximates 1 / standard error, which removes differences in the constraints' frequencies and units.
        """
        information = self.likelihood.information_at_zero + self.precisions
        return np.sqrt(np.where(information > 0, information, 1.0))

    @property
    def optimum_tolerance(self) -> float:
        """Two optima are equivalent if their values differ by less than this."""
        return OPTIMUM_TOLERANCE

    def compute_residual_gradient(self, weights: Floats) -> float:
        """Return the largest projected gradient, in standard errors. It is 0 at an optimum."""
        gradient = self(weights)[1] / self.scales
        return float(np.where(weights > self.floors, np.abs(gradient), gradient).max())

    def get_bounds(self, fixed: Mapping[int, float] | None) -> tuple[Floats, Floats]:
        """Return each weight's lower and upper bound. They are equal for the indices in `fixed`."""
        lower, upper = self.floors.copy(), np.full(len(self.floors), np.inf)
        for constraint, weight in (fixed or {}).items():
            lower[constraint] = upper[constraint] = weight
        return lower, upper

    def choose_profile_tolerance(self, information: Floats) -> float:
        """Return the `tolerance` of `maximize` for a profile around an optimum that has this `information`.

        A gradient g leaves a gain of g² / 2c in a direction of curvature c, so the flattest direction sets the limit.
        """
        min_curvature = np.linalg.eigvalsh(information / np.outer(self.scales, self.scales))[0]
        return float(np.clip(1e-3 * np.sqrt(abs(min_curvature)), DEFAULT_GRADIENT_TOLERANCE, 1e-4))

    def maximize(
        self,
        start: Floats,
        fixed: Mapping[int, float] | None = None,
        tolerance: float = DEFAULT_GRADIENT_TOLERANCE,
        deadline: float = math.inf,
    ) -> Optimum:
        """Find a local optimum from `start` by L-BFGS-B. `fixed` maps constraint indices to weights held constant.

        Once `time.monotonic()` passes `deadline`, the current iterate is returned.
        """
        scales = self.scales
        lower, upper = self.get_bounds(fixed)

        def compute_loss(scaled_weights: Floats) -> tuple[float, Floats]:
            value, gradient = self(scaled_weights / scales)
            return -value, -gradient / scales

        def check_deadline(intermediate_result: Any) -> None:
            if time.monotonic() > deadline:
                raise StopIteration

        bounds = scipy.optimize.Bounds(lower * scales, upper * scales)
        options: Any = {"gtol": tolerance, "ftol": 0, "maxcor": 30, "maxls": 50}
        point, min_loss = np.clip(start, lower, upper) * scales, np.inf
        if (lower < upper).any():
            # L-BFGS-B can stall where the gradient changes abruptly. A restart resets its Hessian approximation.
            for _ in range(MAX_RESTARTS):
                result = scipy.optimize.minimize(
                    compute_loss,
                    point,
                    jac=True,
                    method="L-BFGS-B",
                    bounds=bounds,
                    callback=check_deadline,
                    options=options,
                )
                point, improvement, min_loss = result.x, min_loss - result.fun, result.fun
                projected_gradient = np.clip(point - result.jac, bounds.lb, bounds.ub) - point
                if np.abs(projected_gradient).max() <= tolerance or improvement < 1e-9 or time.monotonic() > deadline:
                    break
        weights = np.clip(point / scales, lower, upper)
        return Optimum(weights, *self(weights))

    def find_optima(self, starts: Floats, fixed: Mapping[int, float] | None = None) -> list[Optimum]:
        """Return the local optimum reached from each row of `starts`, best first."""
        return sorted((self.maximize(start, fixed) for start in starts), key=lambda optimum: -optimum.value)


def count_best_optima(optima: list[Optimum], tolerance: float = OPTIMUM_TOLERANCE) -> int:
    """Count the optima whose value is within `tolerance` of the first's."""
    return sum(optimum.value > optima[0].value - tolerance for optimum in optima)
