"""Design effects: how much dependence between responses multiplies the variance of a fit's weights.

Intervals and tests divide the log likelihood by the design effect (Rao and Scott 1984), which keeps their behaviour at
a floor and at an unbounded weight. Crossed sources of dependence add (Cameron, Gelbach and Miller 2011).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.fitting.cells import Cells
from stressdb.simulations.fitting.likelihood import compute_r_factor
from stressdb.simulations.fitting.profile_bound import CRITICAL_Z
from stressdb.tracker.statistics.variance_sources import ClusterJackknife, InputDispersion, Regression, VarianceEstimate

MIN_CLUSTER_DF, MIN_DISPERSION_DF = 3.5, 9.5
"""An estimate with fewer degrees of freedom would widen the intervals of independent data by too much. It is used only
if it rejects independence at the level PRETEST_LEVEL."""
PRETEST_LEVEL = 0.05
RANK_TOLERANCE = 1e-3
"""The likelihood is flat in a direction whose precision is less than this fraction of that at neutral weights."""
MIN_ESTIMABLE_COSINE = 0.1


@dataclass(frozen=True)
class DesignEffect:
    """The adjustment for one hypothesis. By default, none."""

    ratio: float = 1.0
    """The estimated variance, divided by the variance that the likelihood assumes."""
    degrees_of_freedom: float = math.inf
    """Of that estimate."""
    homogeneity: float = 1.0
    """For a hypothesis on several weights, the factor on its degrees of freedom. It is 1 if their ratios are equal."""
    columns: frozenset[str] = frozenset()
    """The columns whose clusters it allows for."""
    has_dispersion: bool = False
    """Whether it allows for dispersion between inputs."""

    @property
    def widening(self) -> float:
        """The factor on the width of a 95% interval. An interval is never narrower than under independence."""
        if math.isinf(self.degrees_of_freedom):
            return max(1, math.sqrt(self.ratio))
        return max(1, math.sqrt(self.ratio) * float(special.stdtrit(self.degrees_of_freedom, 0.975)) / CRITICAL_Z)

    def compute_p(self, statistic: float, hypothesis_df: int) -> float:
        """Return the p-value of a likelihood-ratio statistic. It is never smaller than under independence."""
        if not (statistic and hypothesis_df):
            return 1.0
        p = float(special.chdtrc(hypothesis_df, statistic))
        if math.isinf(self.degrees_of_freedom) or self.ratio <= 0:
            return p
        f_statistic = statistic / (hypothesis_df * self.ratio)
        return max(p, float(special.fdtrc(hypothesis_df * self.homogeneity, self.degrees_of_freedom, f_statistic)))


class ModelledVariance(NamedTuple):
    """A part of the information that comes from a prior, or from the distribution of one column's random effects."""

    factor: Floats
    """A matrix whose Gram matrix is that part."""
    level_count: float = math.inf
    """The number of levels from which its variance was estimated."""


class Dependence:
    """The dependence in one fit's responses: within the levels of each column of `cells`, and within inputs."""

    def __init__(
        self,
        cells: Cells,
        clusters: Mapping[str, Integers],
        probabilities: Floats,
        scores: Floats,
        scales: Floats,
        modelled: Sequence[ModelledVariance] = (),
    ) -> None:
        """`clusters` has each cell's level, by column. `probabilities` and `scores` have a row per cell's form.

        `scales` has the approximate precision of each weight, so that rank does not depend on the weights' units.
        """
        cell_of_row = cells.tableaux.input_of_form
        cell_sizes = cells.tableaux.sum_by_input(cells.counts)
        expected = probabilities * cell_sizes[cell_of_row]
        design = scores * (np.sqrt(expected)[:, None] / scales)
        self._scales = scales
        self._modelled = [
            ModelledVariance(compute_r_factor(part.factor / scales), part.level_count) for part in modelled
        ]
        singular_values, right = _decompose(compute_r_factor(design))
        self._data_factor = singular_values[:, None] * right
        self._total = _decompose(np.vstack([self._data_factor, *(part.factor for part in self._modelled)]))

        design = design @ (right.T / singular_values)
        residuals = (cells.counts - expected) / np.sqrt(expected.clip(1e-100))
        # What a weight at its floor fails to explain is not dependence.
        regression = Regression(design, residuals - design @ (residuals @ design), expected, probabilities)
        self._jackknives = {name: ClusterJackknife(regression, codes[cell_of_row]) for name, codes in clusters.items()}
        input_sizes = np.bincount(cells.source_inputs, cell_sizes)[cells.source_inputs]
        self._dispersion = InputDispersion(regression, cells.source_forms, input_sizes[cell_of_row])

        self._containing_columns = {
            name: {other for other in clusters if other != name and is_nested(codes, clusters[other])}
            for name, codes in clusters.items()
        }
        self._columns_above_inputs = {name for name in clusters if is_nested(cells.source_inputs, clusters[name])}
        self._columns_within_inputs = {name for name in clusters if is_nested(clusters[name], cells.source_inputs)}

    def compute_design_effect(self, hypothesis: Floats) -> DesignEffect:
        """Return the adjustment for testing the linear combinations of weights in the rows of `hypothesis`."""
        singular_values, right = self._total
        if not len(right):
            return DesignEffect()
        cosines, estimable = _decompose(np.linalg.qr((hypothesis / self._scales).T).Q.T @ right.T)
        # A weight with no bound has no variance to compare, so it gets the mean design effect of the others.
        estimable = (
            estimable[cosines > MIN_ESTIMABLE_COSINE]
            if cosines.max(initial=0) > MIN_ESTIMABLE_COSINE
            else np.eye(len(right))
        )
        basis = np.linalg.qr((estimable / singular_values).T).Q.T  # Orthonormal under the likelihood's covariance.
        directions = right.T @ (basis / singular_values).T
        contrasts, covariance = self._data_factor @ directions, np.eye(len(basis))
        independent, parts = contrasts.T @ contrasts, []

        by_column, dispersion = self._estimate_sources(contrasts) if np.trace(independent) > 1e-9 else ({}, None)
        for estimate in [*by_column.values(), *filter(None, [dispersion])]:
            covariance += estimate.covariance - independent
            parts.append((np.trace(estimate.covariance), estimate.degrees_of_freedom))
        known_variance = 0.0 if parts else float(np.trace(independent))
        for factor, level_count in self._modelled:
            share = (factor @ directions).T @ (factor @ directions)
            covariance += share / (level_count - 1)  # Maximum likelihood underestimates a variance by this much.
            parts.append((np.trace(share), level_count - 1))

        ratios = np.linalg.eigvalsh(covariance).clip(1e-12)
        uncertainty = sum(variance**2 / degrees_of_freedom for variance, degrees_of_freedom in parts)
        total = known_variance + sum(variance for variance, _ in parts)
        covered = {
            name for name, containers in self._containing_columns.items() if by_column.keys() & {name, *containers}
        }
        covered |= self._columns_within_inputs if dispersion else set()
        return DesignEffect(
            ratio=float(ratios.mean()),
            degrees_of_freedom=float(total**2 / uncertainty) if uncertainty > 1e-12 else math.inf,
            homogeneity=float(ratios.mean() ** 2 / (ratios**2).mean()),
            columns=frozenset(covered),
            has_dispersion=dispersion is not None,
        )

    def _estimate_sources(self, contrasts: Floats) -> tuple[dict[str, VarianceEstimate], VarianceEstimate | None]:
        """Return the usable estimates by column, and that of the dispersion. No source is contained in another."""
        estimates = {name: jackknife.estimate(contrasts) for name, jackknife in self._jackknives.items()}
        usable = {name: value for name, value in estimates.items() if _is_usable(value, contrasts, MIN_CLUSTER_DF)}
        has_word_column = bool(usable.keys() & self._columns_above_inputs)
        for name in list(usable):
            if usable.keys() & self._containing_columns[name]:
                del usable[name]
        dispersion = self._dispersion.estimate(contrasts)
        if has_word_column or not _is_usable(dispersion, contrasts, MIN_DISPERSION_DF):
            return usable, None
        # The dispersion includes the differences between clusters within an input, so only the larger is counted.
        for name in usable.keys() & self._columns_within_inputs:
            if np.trace(usable[name].covariance) > np.trace(dispersion.covariance):
                return usable, None
        return {name: value for name, value in usable.items() if name not in self._columns_within_inputs}, dispersion


def _is_usable(estimate: VarianceEstimate, contrasts: Floats, min_degrees_of_freedom: float) -> bool:
    if (degrees_of_freedom := estimate.degrees_of_freedom) >= min_degrees_of_freedom:
        return True
    statistic = degrees_of_freedom * np.trace(estimate.covariance) / (contrasts**2).sum()
    return degrees_of_freedom > 0.5 and bool(special.chdtrc(degrees_of_freedom, statistic) < PRETEST_LEVEL)


def is_nested(inner: Integers, outer: Integers) -> bool:
    """Whether the elements of each level of `inner` all have the same level of `outer`."""
    return len(np.unique(inner << 31 | outer)) == len(np.unique(inner))


def _decompose(matrix: Floats) -> tuple[Floats, Floats]:
    """Return the singular values that are not negligible, and the right singular vector of each, in rows."""
    _, singular_values, right = np.linalg.svd(matrix, full_matrices=False)
    is_significant = singular_values > RANK_TOLERANCE
    return singular_values[is_significant], right[is_significant]
