"""The probabilities of Noisy HG, by fixed quasi-random points with one dimension of the noise integrated exactly.

That dimension is a line through each point, along which every weight changes. Integrating over a single weight instead
would leave jumps, at the floor and between candidates that do not differ on it. With two candidates and no floor, all
lines give Φ(weights · d / (noise × |d|)) for the difference in violations d, so one line is used.
"""

import math
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.grammars.bounding import can_win_in_noisy_hg
from stressdb.simulations.grammars.integration import Integral, Integrator, TableauxTooLargeError
lazy from stressdb.simulations.kernels.hg_lines import integrate_lines

LINES_FOR_TWO_CANDIDATES = 256
LINES_FOR_MORE_CANDIDATES = 1_024
MAX_DIRECTIONS = 16
MAX_CELLS = 20_000
"""The limit on candidates × constraints, summed over the distinct tableaux."""


class _Tableau(NamedTuple):
    rows: slice
    constraints: Integers
    """The constraints on which its candidates differ."""
    violations: Floats
    directions: Floats
    points: Floats


class HGIntegrator(Integrator):
    def __init__(self, tableaux: Tableaux, noise: float, floor: float) -> None:
        """Noisy weights are clipped at `floor`, which may be −∞. Raise TableauxTooLargeError above MAX_CELLS."""
        super().__init__(tableaux, noise)
        self.floor, distinct = floor, self.distinct.tableaux
        blocks = [distinct.violations[first:stop] for first, stop in pairwise(distinct.first_row.tolist())]
        if (cell_count := sum(len(block) * int(block.any(axis=0).sum()) for block in blocks)) > MAX_CELLS:
            raise TableauxTooLargeError(
                "The tableaux are too large for the integrated probabilities of Noisy HG: the distinct ones have "
                f"{cell_count:,} candidates × constraints that distinguish them, and the limit is {MAX_CELLS:,}. "
                "Use fewer inputs, candidates or constraints, or --set learning.algorithm=noisy-hg."
            )
        self._tableaux = list(map(self._prepare_tableau, distinct.first_row[:-1].tolist(), blocks, strict=True))
        self.is_exact = all(tableau.points.shape[1] == 1 for tableau in self._tableaux)

    def _prepare_tableau(self, first_row: int, block: Floats) -> _Tableau:
        constraints = np.flatnonzero(block.any(axis=0)) if block.any() else np.zeros(1, np.int64)
        violations = np.ascontiguousarray(block[:, constraints])
        if len(block) == 2 and block.any():
            directions = violations[1:] - violations[:1]
            line_count = 1 if np.isinf(self.floor) else LINES_FOR_TWO_CANDIDATES
        else:
            directions, line_count = _choose_directions(violations), LINES_FOR_MORE_CANDIDATES
        if len(constraints) == 1:
            directions, line_count = np.ones((1, 1)), 1
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        # Sobol's points are evenly distributed only in blocks whose size is a power of 2.
        block_size = 2 ** math.ceil(math.log2(line_count / len(directions)))
        points = np.zeros((len(directions), block_size, len(constraints)))
        if block_size > 1:
            for index, direction in enumerate(directions):
                basis = scipy.linalg.null_space(direction[None])
                points[index] = _create_normal_points(block_size, len(constraints) - 1, index) @ basis.T
        return _Tableau(slice(first_row, first_row + len(block)), constraints, violations, directions, points)

    def estimate_seconds(self) -> float:
        return sum(2e-5 + 5e-8 * tableau.points.size * len(tableau.violations) for tableau in self._tableaux)

    def find_possible_candidates(self) -> NDArray[np.bool_]:
        return np.array(
            [
                can_win_in_noisy_hg(tableau.violations - candidate, self.floor)
                for tableau in self._tableaux
                for candidate in tableau.violations
            ]
        )

    def integrate(self, values: Floats) -> Integral:
        distinct, weights = self.distinct.tableaux, values / self.noise
        probabilities, gradients = np.zeros(len(distinct.candidates)), np.zeros(distinct.violations.shape)
        for rows, constraints, violations, directions, points in self._tableaux:
            probabilities[rows], gradients[rows, constraints] = integrate_lines(
                violations, weights[constraints], self.floor / self.noise, directions, points
            )

        def differentiate(coefficients: Floats) -> Floats:
            return np.add.reduceat(coefficients[:, None] * gradients, distinct.first_row[:-1]) / self.noise

        return Integral(probabilities.clip(0, 1), differentiate)


def _choose_directions(violations: Floats) -> Floats:
    """Return a direction that favors each candidate, so that lines reach even an improbable candidate's region.

    An irrational perturbation makes every weight, and every difference in harmony, change along each line.
    """
    directions = (
        violations.mean(axis=0) - violations[np.argsort(violations.sum(axis=1), kind="stable")[:MAX_DIRECTIONS]]
    )
    perturbations = np.sin(np.arange(1, directions.size + 1) ** 2.0).reshape(directions.shape)
    return np.asarray(directions + 0.1 * (np.abs(directions).max() or 1) * perturbations)


@cache
def _create_normal_points(count: int, dimension: int, seed: int) -> Floats:
    """Return scrambled Sobol points as normal quantiles."""
    uniforms = scipy.stats.qmc.Sobol(dimension, rng=seed).random(count)
    return np.asarray(scipy.special.ndtri((np.floor(uniforms * count) + 0.5) / count))
