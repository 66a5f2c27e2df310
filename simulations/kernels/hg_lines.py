"""Integrate the winners of Noisy HG exactly along lines through the space of the noise.

On a line, each clipped weight is piecewise linear in the position t, which is standard normal. So the winners change
only where two penalties cross or a weight reaches the floor, and a candidate's probability is its share at t = 0 plus,
for each change in that share, the change × the normal tail beyond it. All weights are in units of the noise.
"""

import math
from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel

MAX_POSITION = 37.0
"""The normal tail beyond this underflows."""
TIE_TOLERANCE = 1e-10


class _Ray(NamedTuple):
    """Half of a line, from t = 0. The first four arrays are indexed by constraint, and the others by candidate."""

    weights: Floats
    """The unclipped weights at t = 0."""
    rates: Floats
    is_free: Floats
    """1 if the weight is above the floor at the current position, and otherwise 0."""
    breakpoints: Floats
    """The position at which the weight will cross the floor, or ∞."""
    intercepts: Floats
    """Near the current position, a candidate's penalty is its intercept + its slope × t."""
    slopes: Floats
    shares: Floats


def integrate_lines(
    violations: Floats, weights: Floats, floor: float, directions: Floats, points: Floats
) -> tuple[Floats, Floats]:
    """Return the mean over lines of each candidate's probability, and of its gradient (candidates × constraints).

    A line in the unit direction `directions[i]` passes through each row of `points[i]`, which is orthogonal to it.
    """
    probabilities, gradients = np.zeros(len(violations)), np.zeros(violations.shape)
    buffer = np.zeros((len(_Ray._fields), max(violations.shape)))
    _sum_lines(
        violations,
        weights,
        floor,
        TIE_TOLERANCE * violations.max(),
        directions,
        points,
        buffer,
        probabilities,
        gradients,
    )
    line_count = math.prod(points.shape[:2])
    return probabilities / line_count, gradients / line_count


@compile_kernel
def _sum_lines(
    violations: Floats,
    weights: Floats,
    floor: float,
    tolerance: float,
    directions: Floats,
    points: Floats,
    buffer: Floats,
    probabilities: Floats,
    gradients: Floats,
) -> None:
    ray = _Ray(buffer[0], buffer[1], buffer[2], buffer[3], buffer[4], buffer[5], buffer[6])
    for index, direction in enumerate(directions):
        for point in points[index]:
            for sign in (1.0, -1.0):
                for constraint in range(len(weights)):
                    weight, rate = weights[constraint] + point[constraint], sign * direction[constraint]
                    ray.weights[constraint], ray.rates[constraint] = weight, rate
                    ray.is_free[constraint] = weight > floor
                    ray.breakpoints[constraint] = (floor - weight) / rate if (weight > floor) == (rate < 0) else np.inf
                _follow_ray(ray, violations, floor, tolerance, probabilities, gradients)


@compile_inline
def _follow_ray(
    ray: _Ray, violations: Floats, floor: float, tolerance: float, probabilities: Floats, gradients: Floats
) -> None:
    """Add the ray's contribution to `probabilities` and `gradients`."""
    candidate_count, constraint_count = violations.shape
    position, leader = 0.0, _initialize_penalties(ray, violations, floor)
    tied_count = _count_tied(ray, candidate_count, leader, tolerance)
    for candidate in range(candidate_count):
        ray.shares[candidate] = _is_tied(ray, candidate, leader, tolerance) / tied_count
        probabilities[candidate] += ray.shares[candidate] / 2
    while True:
        # The next event is that the weight `crossed` reaches the floor, or else that `leader` overtakes `previous`.
        event_position, previous, crossed = np.inf, leader, -1
        for constraint in range(constraint_count):
            if ray.breakpoints[constraint] < event_position:
                event_position, crossed = ray.breakpoints[constraint], constraint
        for candidate in range(candidate_count):
            approach = ray.slopes[previous] - ray.slopes[candidate]
            deficit = ray.intercepts[candidate] - ray.intercepts[previous]
            if approach > tolerance and deficit < event_position * approach:
                event_position, leader, crossed = deficit / approach, candidate, -1
        position = max(position, event_position)
        if position > MAX_POSITION:
            return
        if crossed >= 0:
            _cross_floor(ray, violations, floor, crossed)
        previous_count, tied_count = tied_count, _count_tied(ray, candidate_count, leader, tolerance)
        if leader == previous and tied_count == previous_count == 1:
            continue
        tail = math.erfc(position / math.sqrt(2)) / 2
        density = math.exp(-position * position / 2) / math.sqrt(2 * math.pi)
        for candidate in range(candidate_count):
            change = _is_tied(ray, candidate, leader, tolerance) / tied_count - ray.shares[candidate]
            if change == 0:
                continue
            ray.shares[candidate] = _is_tied(ray, candidate, leader, tolerance) / tied_count
            probabilities[candidate] += change * tail
            if crossed >= 0:
                gradients[candidate, crossed] += change * density / ray.rates[crossed]
                continue
            factor = change * density / (ray.slopes[previous] - ray.slopes[leader])
            for constraint in range(constraint_count):
                margin = violations[previous, constraint] - violations[leader, constraint]
                gradients[candidate, constraint] += factor * margin * ray.is_free[constraint]


@compile_inline
def _initialize_penalties(ray: _Ray, violations: Floats, floor: float) -> int:
    """Set the intercepts and slopes at t = 0, and return a candidate with the minimum penalty."""
    leader = 0
    for candidate in range(len(violations)):
        intercept = slope = 0.0
        for constraint in range(violations.shape[1]):
            intercept += violations[candidate, constraint] * max(ray.weights[constraint], floor)
            slope += violations[candidate, constraint] * ray.rates[constraint] * ray.is_free[constraint]
        ray.intercepts[candidate], ray.slopes[candidate] = intercept, slope
        if intercept < ray.intercepts[leader]:
            leader = candidate
    return leader


@compile_inline
def _cross_floor(ray: _Ray, violations: Floats, floor: float, constraint: int) -> None:
    change = 1 - 2 * ray.is_free[constraint]
    ray.is_free[constraint] += change
    ray.breakpoints[constraint] = np.inf
    for candidate in range(len(violations)):
        ray.intercepts[candidate] += change * violations[candidate, constraint] * (ray.weights[constraint] - floor)
        ray.slopes[candidate] += change * violations[candidate, constraint] * ray.rates[constraint]


@compile_inline
def _is_tied(ray: _Ray, candidate: int, leader: int, tolerance: float) -> bool:
    """Return whether the two penalties are equal over an interval, and not only at one position."""
    return bool(
        abs(ray.slopes[candidate] - ray.slopes[leader]) <= tolerance
        and ray.intercepts[candidate] - ray.intercepts[leader] <= tolerance * (1 + abs(ray.intercepts[leader]))
    )


@compile_inline
def _count_tied(ray: _Ray, candidate_count: int, leader: int, tolerance: float) -> int:
    tied_count = 0
    for candidate in range(candidate_count):
        tied_count += _is_tied(ray, candidate, leader, tolerance)
    return tied_count
