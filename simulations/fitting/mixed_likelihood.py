"""The likelihood of a MaxEnt model with slopes and random effects, and its maximization."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.cells import Cells
from stressdb.simulations.fitting.likelihood import Likelihood, compute_r_factor
from stressdb.simulations.fitting.maxent_likelihood import MaxEntLikelihood, compute_maxent_scores
from stressdb.simulations.fitting.mixed_design import MixedDesign
from stressdb.simulations.fitting.optimization import Objective, Optimum
from stressdb.simulations.fitting.random_effects import Mode, RandomEffects

MIN_GRADIENT_TOLERANCE = 1e-5
"""A smaller gradient changes the likelihood by less than the inner optimization's error."""
ZERO_SD_TOLERANCE = 1e-6
"""A standard deviation is set to 0 if that loses less log likelihood than this."""


class Offset(NamedTuple):
    level: str
    value: float
    """The most probable offset, given the data and the parameters."""
    sd: float
    """Its posterior standard deviation."""


class MixedLikelihood(Likelihood):
    """The marginal likelihood. Its `weights` are the fixed weights, slopes included, and then the effects' sds."""

    def __init__(self, cells: Cells, design: MixedDesign) -> None:
        super().__init__(cells.tableaux, cells.counts)
        self.cells, self.design = cells, design
        self.fixed = MaxEntLikelihood(design.add_slope_columns(cells), cells.counts)
        """The model without random effects."""
        self.fixed_count = len(self.fixed.tableaux.constraints)
        self.random = RandomEffects(cells, design.effects)
        self._last_mode: tuple[Floats, Mode] | None = None

    def __call__(self, weights: Floats) -> float:
        return self._find_mode(weights).log_likelihood

    def evaluate_with_gradient(self, weights: Floats) -> tuple[float, Floats]:
        mode = self._find_mode(weights)
        penalty_gradient, sd_gradient = self.random.compute_gradient(mode)
        return mode.log_likelihood, np.append(penalty_gradient @ self.fixed.contrasts, sd_gradient)

    def compute_form_scores(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each cell has its levels' most probable offsets, which follow a change in the fixed weights.

        There is a column for each fixed weight only.
        """
        mode, contrasts = self._find_mode(weights), self.fixed.contrasts
        penalties = contrasts @ weights[: self.fixed_count]
        penalties += self.random.compute_offset_penalties(mode.sds, mode.standard_offsets)
        derivatives = self.random.compute_mode_derivatives(mode, contrasts)
        return compute_maxent_scores(
            self.tableaux, penalties, contrasts + self.random.compute_offset_penalties(mode.sds, derivatives)
        )

    def compute_offset_scores(self, weights: Floats) -> dict[str, Floats]:
        """Return, for each column, its standardized offsets' derivatives: offsets × fixed weights.

        Their Gram matrices and that of the forms' scores sum to the information on the fixed weights.
        """
        derivatives = self.random.compute_mode_derivatives(self._find_mode(weights), self.fixed.contrasts)
        rows_by_column: dict[str, list[Floats]] = {}
        for term, indices in zip(self.design.effects, self.random.offset_indices, strict=True):
            rows_by_column.setdefault(term.column, []).append(derivatives[indices])
        return {column: np.vstack(rows) for column, rows in rows_by_column.items()}

    def compute_offsets(self, weights: Floats) -> list[list[Offset]]:
        """Return, for each of `design.effects`, the offset of each level that has responses."""
        mode, offsets = self._find_mode(weights), []
        posterior_sds = np.sqrt(self.random.compute_posterior_variances(mode))
        for term, sd, indices in zip(self.design.effects, mode.sds, self.random.offset_indices, strict=True):
            levels, codes = self.cells.columns[term.column]
            values, sds = sd * mode.standard_offsets[indices] + 0.0, abs(sd) * posterior_sds[indices]
            offsets.append([Offset(levels[code], values[code], sds[code]) for code in np.unique(codes).tolist()])
        return offsets

    def count_informative_levels(self) -> list[int]:
        """Return, for each of `design.effects`, the number of levels in which its constraint has a contrast."""
        columns = zip(self.random.row_indices.T, self.random.violations.T, strict=True)
        return [len(np.unique(indices[contrasts != 0])) for indices, contrasts in columns]

    def find_confounded_effects(self) -> NDArray[np.bool_]:
        """Return whether each effect adds a covariance that is a linear combination of the other effects'."""
        rows, shape = np.arange(len(self.random.violations)), (len(self.random.violations), self.random.offset_count)
        designs = [
            scipy.sparse.csc_array((contrasts, (rows, indices)), shape)
            for contrasts, indices in zip(self.random.violations.T, self.random.row_indices.T, strict=True)
        ]
        gram = np.array([[((first.T @ second).data ** 2).sum() for second in designs] for first in designs])
        norms = np.sqrt(gram.diagonal()).clip(1e-300)
        return np.asarray((np.abs(scipy.linalg.null_space(gram / np.outer(norms, norms), 1e-9)) > 1e-6).any(axis=1))

    def compute_contrast_factor(self, weights: Floats) -> Floats:
        factor = compute_r_factor(self.fixed.contrasts)
        return np.asarray(scipy.linalg.block_diag(factor, np.eye(len(self.design.effects))))

    def build_direction_conditions(self, weights: Floats) -> tuple[Floats, Floats]:
        """A direction that suits every cell does so at any offsets, so the conditions are those of `fixed`."""
        equalities, inequalities = self.fixed.build_direction_conditions(weights[: self.fixed_count])
        effect_count = len(self.design.effects)
        return (
            np.asarray(scipy.linalg.block_diag(equalities, np.eye(effect_count))),
            np.pad(inequalities, [(0, 0), (0, effect_count)]),
        )

    @cached_property
    def violation_scales(self) -> Floats:
        return np.append(self.fixed.violation_scales, np.abs(self.random.violations).max(axis=0).clip(1e-300))

    @cached_property
    def initial_sds(self) -> Floats:
        """The sds at which an offset typically changes log odds by about 1."""
        violations = self.random.violations
        nonzero_counts, squares = np.count_nonzero(violations, axis=0), (violations**2).sum(axis=0)
        return np.asarray(np.sqrt(np.divide(nonzero_counts, squares, out=np.ones(len(squares)), where=squares > 0)))

    @cached_property
    def information_at_zero(self) -> Floats:
        """The approximate information at fixed weights of 0 and `initial_sds`."""
        weights = np.append(np.zeros(self.fixed_count), self.initial_sds)
        probabilities, scores = self.compute_form_scores(weights)
        expected_counts = probabilities * self.tableaux.sum_by_input(self.counts)[self.tableaux.input_of_form]
        fixed_information = expected_counts @ scores**2
        fixed_information += sum((rows**2).sum(axis=0) for rows in self.compute_offset_scores(weights).values())
        reliabilities = 1 - self.random.compute_posterior_variances(self._find_mode(weights))
        sd_information = [2 * (reliabilities[indices] ** 2).sum() for indices in self.random.offset_indices]
        return np.append(fixed_information, sd_information / self.initial_sds**2)

    def _find_mode(self, weights: Floats) -> Mode:
        """The most recent mode is cached, since several methods are usually called with the same `weights`."""
        if (cached := self._last_mode) is None or not np.array_equal(cached[0], weights):
            fixed_weights, sds = np.split(weights := weights.copy(), [self.fixed_count])
            self._last_mode = cached = weights, self.random.find_mode(self.fixed.contrasts @ fixed_weights, sds)
        return cached[1]


class MixedObjective(Objective):
    """The likelihood is even in each sd, so 0 is always a stationary point, at which a bounded search would stop.

    The search therefore ignores the sds' floor of 0, and their signs are removed afterwards.
    """

    likelihood: MixedLikelihood

    def maximize(
        self, start: Floats, fixed: Mapping[int, float] | None = None, tolerance: float = 0, deadline: float = math.inf
    ) -> Optimum:
        likelihood, start = self.likelihood, start.copy()
        sd_indices = [index for index in range(likelihood.fixed_count, len(start)) if index not in (fixed or {})]
        for index in sd_indices:
            start[index] = max(abs(start[index]), 0.1 * likelihood.initial_sds[index - likelihood.fixed_count])
        floors = np.where(np.arange(len(start)) < likelihood.fixed_count, self.floors, -np.inf)
        optimum = Objective(likelihood, floors, self.means, self.precisions).maximize(
            start, fixed, max(tolerance, MIN_GRADIENT_TOLERANCE), deadline
        )
        weights = optimum.weights.copy()
        weights[sd_indices] = np.abs(weights[sd_indices])
        min_log_likelihood = likelihood(weights) - ZERO_SD_TOLERANCE
        for index in sd_indices:
            if likelihood(reduced := np.where(np.arange(len(weights)) == index, 0, weights)) > min_log_likelihood:
                weights = reduced
        return Optimum(weights, *self(weights))
