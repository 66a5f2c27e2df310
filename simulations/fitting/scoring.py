"""Fisher scoring, for likelihoods whose evaluation is costly but also yields the information matrix."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.noisy_likelihood import NoisyLikelihood, RankingLikelihood
from stressdb.simulations.fitting.optimization import DEFAULT_GRADIENT_TOLERANCE, OPTIMUM_TOLERANCE, Objective, Optimum

MAX_ITERATIONS = 100
MIN_DAMPING = 1e-9
MIN_INEXACT_GAIN = 1e-4
INEXACT_OPTIMUM_TOLERANCE = 0.05
"""With quasi-random points, smaller differences in the log likelihood can be errors of integration."""
INITIAL_MAX_STEP = 4.0
"""In units of 1 / `violation_scales`."""
MAX_UNCLAIMED_GAIN = 0.25
"""The search has stalled if it ends where an undamped step is predicted to gain more than this."""


@dataclass(frozen=True, eq=False)
class ScoringObjective(Objective):
    likelihood: NoisyLikelihood

    def __call__(self, weights: Floats) -> tuple[float, Floats]:
        return self._expand(weights)[:2]

    def _expand(self, weights: Floats) -> tuple[float, Floats, Floats]:
        """Return the value, its gradient, and the information of the likelihood and the prior."""
        value, gradient, information = self.likelihood.expand(weights)
        precision = np.diag(self.precisions)
        if isinstance(self.likelihood, RankingLikelihood) and self.precisions.any():
            # The data allow any common shift, so the penalty is its minimum over such shifts.
            precision = precision - np.outer(self.precisions, self.precisions) / self.precisions.sum()
        penalty_gradient = precision @ (weights - self.means)
        penalty = float(penalty_gradient @ (weights - self.means)) / 2
        return value - penalty, gradient - penalty_gradient, information + precision

    def choose_profile_tolerance(self, information: Floats) -> float:
        return 1e-4 if self.likelihood.integrator.is_exact else 1e-3

    @property
    def optimum_tolerance(self) -> float:
        return OPTIMUM_TOLERANCE if self.likelihood.integrator.is_exact else INEXACT_OPTIMUM_TOLERANCE

    def compute_residual_gradient(self, weights: Floats) -> float:
        """The gradient is not 0 at a kink, so return the gradient that would allow the gain of a further search."""
        gain = self.maximize(weights).value - self(weights)[0]
        return math.sqrt(2 * gain) if gain > self.optimum_tolerance else 0.0

    def find_optima(self, starts: Floats, fixed: Mapping[int, float] | None = None) -> list[Optimum]:
        """Of equally good optima, the earliest start's is first, so undetermined values need not be random."""
        optima = [self.maximize(start, fixed) for start in starts]
        threshold = max(optimum.value for optimum in optima) - MIN_INEXACT_GAIN
        return sorted(optima, key=lambda optimum: -min(optimum.value, threshold))

    def maximize(
        self,
        start: Floats,
        fixed: Mapping[int, float] | None = None,
        tolerance: float = DEFAULT_GRADIENT_TOLERANCE,
        deadline: float = math.inf,
    ) -> Optimum:
        """Find a local optimum by the Levenberg–Marquardt method, until a step would gain less than `tolerance`.

        The method can stall at a kink or in a curved valley. L-BFGS-B then continues, unless a weight is `fixed`: it
        is too slow for each point of a profile.
        """
        tolerance = tolerance if self.likelihood.integrator.is_exact else max(tolerance, MIN_INEXACT_GAIN)
        lower, upper = self.get_bounds(fixed)
        weights, is_free = np.clip(start, lower, upper), lower < upper
        value, gradient, information = self._expand(weights)
        if not is_free.any():
            return Optimum(weights, value, gradient)
        scales = self.likelihood.violation_scales[is_free]
        damping, max_step, is_model_accurate = 0.0, INITIAL_MAX_STEP, True
        for _ in range(MAX_ITERATIONS):
            curvature = information[np.ix_(is_free, is_free)] / np.outer(scales, scales)
            floor_steps = (lower - weights)[is_free] * scales
            model = _QuadraticModel(gradient[is_free] / scales, curvature, np.maximum(floor_steps, -max_step), max_step)
            step, predicted_gain = model.maximize(damping)
            if predicted_gain < tolerance and is_model_accurate:  # The damping may hide a gain in a flat direction.
                step, predicted_gain = model.maximize(damping := 0.0)
            if predicted_gain < tolerance or time.monotonic() > deadline:
                break
            trial = weights.copy()
            trial[is_free] = np.where(step <= floor_steps, lower[is_free], weights[is_free] + step / scales)
            expansion = self._expand(trial)
            gain_ratio = (expansion[0] - value) / predicted_gain
            if gain_ratio > 0:
                weights, (value, gradient, information) = trial, expansion
            if is_model_accurate := gain_ratio > 0.5:
                damping, max_step = damping / 5, max(max_step, 2 * np.abs(step).max())
            else:  # Add the curvature that the model lacked along this step, within a limit.
                damping += min(2 * (1 - gain_ratio), 18) * predicted_gain / float(step @ step)
        if not fixed and model.maximize(0.0)[1] > MAX_UNCLAIMED_GAIN:
            return super().maximize(weights, fixed, math.sqrt(tolerance) / 10, deadline)
        return Optimum(weights, value, gradient)


class _QuadraticModel(NamedTuple):
    """The gain from a step is slope · step − step · curvature · step / 2."""

    slope: Floats
    curvature: Floats
    min_steps: Floats
    max_step: float

    def maximize(self, damping: float) -> tuple[Floats, float]:
        """Return the best step within the bounds if `damping` is added to every curvature, and its undamped gain."""
        eigenvalues, eigenvectors = np.linalg.eigh(self.curvature)
        roots, bounds = np.sqrt(eigenvalues.clip(0) + damping + MIN_DAMPING), (self.min_steps, self.max_step)
        step = scipy.optimize.lsq_linear(
            roots[:, None] * eigenvectors.T, eigenvectors.T @ self.slope / roots, bounds, "bvls", tol=1e-14
        ).x
        return step, float(self.slope @ step - step @ self.curvature @ step / 2)
