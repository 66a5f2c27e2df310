"""The probabilities that a fitted mixed-effects model gives, for levels that it has seen and for new ones."""

from dataclasses import dataclass

import numpy as np
import scipy

from stressdb.simulations.core.names import normalize_name
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.cells import Cells
from stressdb.simulations.fitting.mixed_design import MixedDesign, select_terms

POINT_COUNT = 2**10
"""The number of quasi-random points in the integral over the offsets of new levels."""
CHUNK_ELEMENTS = 1_000_000


@dataclass(frozen=True, eq=False)
class MixedGrammar:
    design: MixedDesign
    fixed_weights: Floats
    """The constraints' weights, and then the slopes."""
    sds: Floats
    offsets: list[dict[str, float]]
    """For each effect, the offset of each level that the data had, by its normalized name."""

    def compute_log_probabilities(self, cells: Cells) -> Floats:
        """Return ln P(form | input, levels) for each form of `cells`. The offsets of a new level are integrated out."""
        tableaux, effects = cells.tableaux, self.design.effects
        penalties = self.design.add_slope_columns(cells).violations @ self.fixed_weights
        loadings = select_terms(tableaux.violations, tableaux, effects)
        for index, (term, offsets) in enumerate(zip(effects, self.offsets, strict=True)):
            levels, codes = cells.columns[term.column]
            level_offsets = np.array([offsets.get(normalize_name(level), np.nan) for level in levels])
            candidate_offsets = level_offsets[codes[tableaux.input_of_candidate]]
            penalties += loadings[:, index] * np.nan_to_num(candidate_offsets)
            loadings[:, index] *= self.sds[index] * np.isnan(candidate_offsets)
        loadings = loadings[:, loadings.any(axis=0)]

        points, log_sums = _create_normal_points(loadings.shape[1]), np.full(len(tableaux.forms), -np.inf)
        chunk_size = max(1, CHUNK_ELEMENTS // len(penalties))
        for start in range(0, len(points), chunk_size):
            harmonies = -penalties[:, None] - loadings @ points[start : start + chunk_size].T
            form_harmonies = np.logaddexp.reduceat(harmonies, tableaux.first_candidate[:-1])
            normalizers = np.logaddexp.reduceat(form_harmonies, tableaux.first_form[:-1])[tableaux.input_of_form]
            log_sums = np.logaddexp(log_sums, scipy.special.logsumexp(form_harmonies - normalizers, axis=1))
        return np.asarray(log_sums - np.log(len(points)))


def _create_normal_points(dimension_count: int) -> Floats:
    """Return Sobol points, centred in their strata and transformed to standard normal coordinates."""
    if not dimension_count:
        return np.zeros((1, 0))
    uniforms = scipy.stats.qmc.Sobol(dimension_count, scramble=False).random(POINT_COUNT) + 0.5 / POINT_COUNT
    return np.asarray(scipy.special.ndtri(uniforms))
