"""Solve for one bound of a 95% profile-likelihood interval, for any model."""

import math
from collections.abc import Callable

CRITICAL_Z = 1.959964
"""At a 95% bound, the likelihood-ratio statistic equals the square of this normal quantile."""
MAX_ITERATIONS = 80


def find_profile_bound(
    evaluate_profile: Callable[[float], tuple[float, float]],
    estimate: float,
    initial_step: float,
    *,
    limit: float | None = None,
    max_distance: float = math.inf,
    verify_bound: Callable[[float], bool] = lambda value: True,
) -> float:
    """Return the parameter value, on one side of `estimate`, at which the profile falls by `CRITICAL_Z`² / 2.

    `evaluate_profile(value)` maximises over the other parameters, and returns the log likelihood minus its global
    maximum, and its derivative with respect to this parameter. The sign of `initial_step` selects the side, and
    ±2 standard errors is a good value.

    The result is `limit`, the end of the parameter's domain on that side, if the interval reaches it. It is ±∞ if the
    interval extends further than `max_distance` from `estimate`. `verify_bound(value)` is called on convergence,
    and returns False if it finds a higher profile at `value`, in which case the search continues.

    The method is Newton's, safeguarded by bisection, on the root of the likelihood-ratio statistic, which is nearly
    linear in the distance from `estimate`.
    """
    sign, distance = math.copysign(1, initial_step), abs(initial_step)
    if limit is None:
        limit = sign * math.inf
    limit_distance = sign * (limit - estimate)
    inside, outside = 0.0, math.inf  # The distances that bracket the bound.
    for _ in range(MAX_ITERATIONS):
        distance = min(distance, limit_distance)
        value = estimate + sign * distance
        log_ratio, derivative = evaluate_profile(value)
        root = math.sqrt(max(0, -2 * log_ratio))
        if root < CRITICAL_Z and distance == limit_distance:
            return limit
        if root < CRITICAL_Z and distance > max_distance:
            return sign * math.inf
        inside, outside = (distance, outside) if root < CRITICAL_Z else (inside, distance)
        slope = -sign * derivative
        proposal = distance + (CRITICAL_Z - root) * root / slope if slope > 0 and root > 0.01 else math.inf
        if abs(CRITICAL_Z - root) < 0.01 and abs(proposal - distance) < 0.01 * distance:
            if verify_bound(value):
                return estimate + sign * min(proposal, limit_distance)
            inside, outside = distance, math.inf
            continue
        if outside - inside < 1e-7 * distance:
            break
        max_proposal = outside if outside < math.inf else 4 * distance
        fallback = (inside + outside) / 2 if outside < math.inf else max_proposal
        distance = proposal if inside < proposal < max_proposal else fallback
    return estimate + sign * distance
