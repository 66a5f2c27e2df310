"""Detect weights that the data do not identify: unbounded weights, and sets of collinear constraints."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.likelihood import Likelihood
from stressdb.simulations.fitting.optimization import Objective

ZERO_TOLERANCE = 1e-9
ROWS_PER_ITERATION = 200
RESTART_COUNT = 12
PROBE_DISTANCES = (1, 3, 8, 20, 50)
MIN_PROBED_VARIANCE = 25
"""In units of 1 / `violation_scales`, as the distances are. A weight with less variance is bounded."""
Mask = NDArray[np.bool_]


class CollinearSet(NamedTuple):
    """Constraints whose weights can change jointly without changing any taught input's probabilities."""

    constraints: list[int]
    identified_combinations: Floats
    """The identified linear combinations of the weights, one per row. A constraint with no contrasts has none."""


def compute_rank(matrix: Floats) -> int:
    """Return the numerical rank of `matrix`, after scaling its columns to unit norm."""
    norms = np.linalg.norm(matrix, axis=0)
    return int(np.linalg.matrix_rank(matrix / np.where(norms > 0, norms, 1), ZERO_TOLERANCE)) if matrix.size else 0


def find_collinear_sets(likelihood: Likelihood, weights: Floats) -> list[CollinearSet]:
    matrix = likelihood.compute_contrast_factor(weights)
    null_basis = scipy.linalg.null_space(matrix / likelihood.violation_scales, ZERO_TOLERANCE)
    is_linked = np.abs(null_basis @ null_basis.T) > ZERO_TOLERANCE
    _, labels = scipy.sparse.csgraph.connected_components(is_linked)
    collinear_sets = []
    for label in np.unique(labels[is_linked.diagonal()]):
        members, basis = np.flatnonzero(labels == label).tolist(), list[int]()
        for member in members:
            if compute_rank(matrix[:, [*basis, member]]) > len(basis):
                basis.append(member)
        # Each column is a linear combination of the basis, so its weight adds to theirs with those coefficients.
        coefficients = np.linalg.lstsq(matrix[:, basis], matrix[:, members])[0]
        collinear_sets.append(CollinearSet(members, np.where(np.abs(coefficients) > ZERO_TOLERANCE, coefficients, 0)))
    return collinear_sets


def get_anchor_value(objective: Objective, weights: Floats) -> dict[int, float]:
    """Return the likelihood's anchor, if it has one, as the argument `fixed` of `Objective.maximize`."""
    anchor = objective.likelihood.find_anchor(weights)
    return {} if anchor is None else {anchor: float(weights[anchor])}


def find_unbounded_weights(
    objective: Objective, weights: Floats, fixed: dict[int, float] | None = None
) -> tuple[Mask, Mask]:
    """Return two masks: the weights that are unbounded below, and above, from the optimum `weights`.

    `fixed` replaces the result of `get_anchor_value`.
    """
    if (conditions := objective.likelihood.build_direction_conditions(weights)) is None:
        return _probe_unbounded_weights(objective, weights, fixed or get_anchor_value(objective, weights))
    equalities, inequalities = conditions
    is_unbounded = np.zeros((2, len(weights)), dtype=bool)
    max_steps = np.where(objective.precisions > 0, 0.0, 1.0)
    if not max_steps.any() or compute_rank(equalities[:, max_steps > 0]) == max_steps.sum():
        return is_unbounded[0], is_unbounded[1]
    min_steps = np.where(objective.floors > -np.inf, 0, -max_steps)
    bounds = list(zip(min_steps, max_steps, strict=True))
    is_active = np.zeros(len(inequalities), dtype=bool)
    for side, sign, steps in [(1, 1, max_steps), (0, -1, min_steps)]:
        for constraint in np.flatnonzero(steps):
            if not is_unbounded[side, constraint]:
                direction = _maximize_direction(
                    sign * np.eye(len(weights))[constraint], equalities, inequalities, bounds, is_active
                )
                is_unbounded |= [direction < -100 * ZERO_TOLERANCE, direction > 100 * ZERO_TOLERANCE]
    return is_unbounded[0], is_unbounded[1]


def _probe_unbounded_weights(objective: Objective, weights: Floats, fixed: dict[int, float]) -> tuple[Mask, Mask]:
    """Move each poorly determined weight by PROBE_DISTANCES, for as long as the others can restore the optimum."""
    scales, is_unbounded = objective.likelihood.violation_scales, np.zeros((2, len(weights)), dtype=bool)
    information = objective.likelihood.compute_information(weights) / np.outer(scales, scales)
    is_held = np.isin(np.arange(len(weights)), list(fixed))
    covariance = np.linalg.inv(information + np.diag(np.where(is_held, 1e12, 1e-6)))
    min_value = objective(weights)[0] - objective.optimum_tolerance

    def is_flat(constraint: int, sign: int) -> bool:
        current, position = weights, 0.0
        direction = sign * covariance[constraint] / covariance[constraint, constraint] / scales
        for distance in PROBE_DISTANCES:
            target = {constraint: weights[constraint] + sign * distance / scales[constraint]}
            starts = (
                np.clip(current + step * direction, *objective.get_bounds(target)) for step in (distance - position, 0)
            )
            optimum = objective.maximize(max(starts, key=lambda start: objective(start)[0]), fixed | target, 1e-6)
            if optimum.value < min_value:
                return False
            direction, current, position = (
                (optimum.weights - current) / (distance - position),
                optimum.weights,
                distance,
            )
        return True

    for constraint in np.flatnonzero(
        (covariance.diagonal() > MIN_PROBED_VARIANCE) & (objective.precisions == 0)
    ).tolist():
        is_unbounded[0, constraint] = np.isinf(objective.floors[constraint]) and is_flat(constraint, -1)
        is_unbounded[1, constraint] = is_flat(constraint, 1)
    return is_unbounded[0], is_unbounded[1]


def sample_equivalent_optima(objective: Objective, weights: Floats, generator: np.random.Generator) -> Floats:
    """Return rows of weights that fit as well as the optimum `weights`, which is row 0.

    Each is the local optimum from a distant random start, so the rows differ in the unidentified directions.
    """
    spread = (
        np.abs(weights - sum(get_anchor_value(objective, weights).values())) + 3 / objective.likelihood.violation_scales
    )
    optima = objective.find_optima(weights + spread * generator.standard_normal((RESTART_COUNT, len(weights))))
    min_value = objective(weights)[0] - objective.optimum_tolerance
    return np.array([weights, *(optimum.weights for optimum in optima if optimum.value > min_value)])


def _maximize_direction(
    target: Floats, equalities: Floats, inequalities: Floats, bounds: list[tuple[float, float]], is_active: Mask
) -> Floats:
    """Return the d that maximises `target @ d`, subject to `equalities @ d == 0` and `inequalities @ d >= 0`.

    Few inequalities bind, so only the rows in `is_active` are imposed. Violated rows are added to it in place.
    """
    while True:
        result = scipy.optimize.linprog(
            -target, -inequalities[is_active], np.zeros(is_active.sum()), equalities, np.zeros(len(equalities)), bounds
        )
        if result.x is None:
            return np.zeros(len(target))
        slack = inequalities @ result.x
        violated = np.flatnonzero((slack < -ZERO_TOLERANCE) & ~is_active)
        if not len(violated):
            return np.asarray(result.x)
        is_active[violated[np.argsort(slack[violated])[:ROWS_PER_ITERATION]]] = True
