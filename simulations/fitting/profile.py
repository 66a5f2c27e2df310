"""Profile-likelihood intervals for weights.

Unlike estimate ± 1.96 standard errors, they remain valid at the floor, and for a weight that has no upper bound.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.identifiability import Mask, find_unbounded_weights, get_anchor_value
from stressdb.simulations.fitting.optimization import Objective, Optimum
from stressdb.simulations.fitting.profile_bound import CRITICAL_Z, find_profile_bound

MAX_RESTART_OPTIMA = 5
MAX_HARMONY_CHANGE = 1e5
"""A weight without a prior is treated as unbounded if its interval lets it change a harmony by more than this."""


class Profile:
    """The profile likelihoods around one local `optimum`. `max_value` is the objective at the global optimum.

    With hidden structure, a profile can have a higher branch elsewhere, so the search restarts from each of
    `restart_weights` before it accepts a bound. `fixed` has any weight that is held constant throughout.
    """

    def __init__(
        self,
        objective: Objective,
        optimum: Optimum,
        max_value: float,
        restart_weights: Sequence[Floats],
        fixed: dict[int, float],
    ) -> None:
        self.objective, self.optimum = objective, optimum
        self.max_value, self.restart_weights = max_value, restart_weights
        self.fixed = fixed

    def compute_interval(self, constraint: int, widening: float) -> tuple[float, float]:
        is_unbounded_below, is_unbounded_above = self._unbounded_masks
        low = -math.inf if is_unbounded_below[constraint] else self._find_bound(constraint, -1, widening)
        high = math.inf if is_unbounded_above[constraint] else self._find_bound(constraint, 1, widening)
        return low, high

    @cached_property
    def _unbounded_masks(self) -> tuple[Mask, Mask]:
        return find_unbounded_weights(self.objective, self.optimum.weights, self.fixed)

    @cached_property
    def _information(self) -> Floats:
        return self.objective.likelihood.compute_information(self.optimum.weights) + np.diag(self.objective.precisions)

    @cached_property
    def _tolerance(self) -> float:
        return self.objective.choose_profile_tolerance(self._information)

    def _maximize(self, start: Floats, constraint: int, weight: float) -> Optimum:
        return self.objective.maximize(start, self.fixed | {constraint: weight}, self._tolerance)

    def _estimate_path(self, constraint: int) -> tuple[Floats, float]:
        """Return d(weights) / d(this weight) along the profile, and the distance to a bound, if it were quadratic."""
        is_free = self.optimum.weights > self.objective.floors
        is_free[[constraint, *self.fixed]] = False
        tangent = np.zeros(len(is_free))
        tangent[constraint] = 1
        tangent[is_free] = -np.linalg.lstsq(
            self._information[np.ix_(is_free, is_free)], self._information[is_free, constraint], 1e-9
        )[0]
        curvature = float(tangent @ self._information @ tangent)
        scale = float(self.objective.likelihood.violation_scales[constraint])
        max_step = max(10 / scale, abs(self.optimum.weights[constraint] - sum(self.fixed.values())))
        return tangent, min(CRITICAL_Z / math.sqrt(max(curvature, 1e-300)), max_step)

    def _find_bound(self, constraint: int, sign: int, widening: float) -> float:
        """Return the lower bound if `sign` is −1, and the upper bound if it is 1."""
        objective, current, inside = self.objective, self.optimum, self.optimum
        tangent, distance = self._estimate_path(constraint)

        def evaluate_profile(weight: float) -> tuple[float, float]:
            nonlocal current, inside
            current = self._maximize_with_fixed_weight(constraint, weight, [current, inside], tangent)
            log_ratio = (current.value - self.max_value) / widening**2
            inside = current if -2 * log_ratio < CRITICAL_Z**2 else inside
            return log_ratio, float(current.gradient[constraint]) / widening**2

        def verify_bound(weight: float) -> bool:
            nonlocal current
            optima = [self._maximize(start, constraint, weight) for start in self.restart_weights]
            if all(optimum.value < current.value + 0.05 for optimum in optima):
                return True
            current = max(optima, key=lambda optimum: optimum.value)
            return False

        max_distance = MAX_HARMONY_CHANGE / objective.likelihood.violation_scales[constraint]
        return find_profile_bound(
            evaluate_profile,
            float(self.optimum.weights[constraint]),
            sign * distance * widening,
            limit=objective.floors[constraint] if sign < 0 else None,
            max_distance=math.inf if objective.precisions[constraint] else max_distance,
            verify_bound=verify_bound,
        )

    def _maximize_with_fixed_weight(
        self, constraint: int, weight: float, previous_optima: list[Optimum], tangent: Floats
    ) -> Optimum:
        """Maximise over the other weights, from the best of `previous_optima` and their extrapolations by `tangent`.

        The last point alone is not enough: beyond a bound, it may be on a lower branch of the profile.
        """
        starts = []
        for previous in {id(optimum): optimum.weights for optimum in previous_optima}.values():
            step = weight - previous[constraint]
            starts.append(np.maximum(previous + step * tangent, self.objective.floors))
            starts.append(np.where(np.arange(len(previous)) == constraint, weight, previous))
        return self._maximize(max(starts, key=lambda weights: self.objective(weights)[0]), constraint, weight)


def compute_profile_intervals(
    objective: Objective, optima: list[Optimum], constraints: list[int], widenings: Floats | None = None
) -> Floats:
    """Return constraints × (low, high). `optima` is sorted best first. An anchor's bounds are NaN.

    Each interval spans every local optimum that a likelihood-ratio test does not reject. The log likelihood is divided
    by the square of the constraint's element of `widenings`, which multiplies a symmetric interval's width by it.
    """
    widenings = np.ones(len(constraints)) if widenings is None else widenings
    bounds, best = np.tile([np.inf, -np.inf], (len(constraints), 1)), optima[0]
    fixed, restart_weights = get_anchor_value(objective, best.weights), _choose_restart_weights(objective, optima)
    for optimum in optima:
        profile = Profile(objective, optimum, best.value, restart_weights, fixed)
        for index, (constraint, widening) in enumerate(zip(constraints, widenings, strict=True)):
            low, high = bounds[index]
            is_rejected = 2 * (best.value - optimum.value) >= (CRITICAL_Z * widening) ** 2
            if not (is_rejected or constraint in fixed or low <= optimum.weights[constraint] <= high):
                new_low, new_high = profile.compute_interval(constraint, widening)
                bounds[index] = min(low, new_low), max(high, new_high)
    bounds[np.isin(constraints, list(fixed))] = np.nan
    return bounds


def _choose_restart_weights(objective: Objective, optima: list[Optimum]) -> list[Floats]:
    """Without hidden structure, only the starts that reached another value than the best are evidence of a branch."""
    if len(optima) > 1 and objective.likelihood.has_hidden_structure:
        neutral_value = sum(get_anchor_value(objective, optima[0].weights).values())
        neutral_weights = np.full(len(optima[0].weights), float(neutral_value))
        return [neutral_weights, *(optimum.weights for optimum in optima[:MAX_RESTART_OPTIMA])]
    others = [
        other for previous, other in pairwise(optima) if other.value < previous.value - objective.optimum_tolerance
    ]
    return [optimum.weights for optimum in others[:MAX_RESTART_OPTIMA]]
