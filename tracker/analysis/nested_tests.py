"""Likelihood-ratio tests between exact fits of which one is a special case of the other.

Both models are fitted without their priors. Under a prior, a constraint that merely shares another's work would raise
the likelihood.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from stressdb.simulations.core.names import normalize_names
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.cells import Cells, group_into_cells
from stressdb.simulations.fitting.identifiability import compute_rank
from stressdb.simulations.fitting.likelihood import compute_r_factor
from stressdb.simulations.learners.maxent_fit import MaxEntFitter
from stressdb.tracker.analysis.design_effects import compute_design_effect
from stressdb.tracker.analysis.exact_fits import ExactFit
from stressdb.tracker.analysis.same_data import get_file_input_names
from stressdb.tracker.statistics.dependence import DesignEffect

MIN_GAIN = 1e-6
"""A smaller gain in log likelihood is the optimizer's error."""
INTERIOR_Z = 3
PRIOR_NOTE = "A test is of the data alone: both of its models are fitted again without the prior."
DESIGN_EFFECT_NOTE = (
    "p refers statistic ÷ (df × design_effect) to an F distribution with design_df in its denominator, and is never "
    "below that of independent responses, which --assume-independent gives."
)
EFFECTS_NOTE = (
    "A test of standard deviations allows for no dependence but that of the random effects. Its p errs on the large "
    "side, since a standard deviation cannot be below 0."
)
Mask = NDArray[np.bool_]


class LikelihoodRatio(NamedTuple):
    gain: float
    degrees_of_freedom: int
    design_effect: DesignEffect
    tests_weights: bool = True
    """False if the models differ only in their random effects."""

    def to_row(self) -> dict[str, float]:
        """Return the columns of a table of tests."""
        statistic, effect = 2 * self.gain if self.gain > MIN_GAIN else 0.0, self.design_effect
        degrees_of_freedom = max(self.degrees_of_freedom, int(statistic > 0))
        is_estimated = math.isfinite(effect.degrees_of_freedom)
        return {
            "statistic": statistic,
            "df": degrees_of_freedom,
            "p": effect.compute_p(statistic, degrees_of_freedom),
            "design_effect": effect.ratio,
            "design_df": effect.degrees_of_freedom if is_estimated else math.nan,
        }


def count_degrees_of_freedom(full: Floats, is_full_free: Mask, reduced: Floats, is_reduced_free: Mask) -> int:
    """Return the rank that the contrast matrix `full` adds to `reduced`, or more if the floor binds.

    The masks select the weights that are free in each fit. A weight at the floor of the reduced fit cannot follow the
    data, so the larger model may gain in directions that add no rank (Susko 2013; Cox and Shi 2023).
    """
    reduced_free = reduced[:, is_reduced_free]
    free_rank = compute_rank(np.hstack([full[:, is_full_free], reduced_free])) - compute_rank(reduced_free)
    return max(compute_rank(full) - compute_rank(reduced), free_rank)


def find_free_weights(fit: ExactFit, weights: Floats) -> Mask:
    """Return whether each of `fit.fixed_names` is above its floor in `weights`."""
    return np.asarray((weights - fit.objective.floors) * fit.objective.scales > 1e-6)[: len(fit.fixed_names)]


def find_interior_weights(fit: ExactFit, design_effect: DesignEffect) -> Mask:
    """Return whether each of `fit.fixed_names` is so far above its floor that the floor does not affect a test."""
    margins = INTERIOR_Z * math.sqrt(max(design_effect.ratio, 1)) * fit.standard_errors
    return np.asarray(fit.weights - fit.objective.floors >= margins)[: len(fit.fixed_names)]


def compare_nested_fits(reduced: ExactFit, full: ExactFit, assume_independent: bool) -> LikelihoodRatio | None:
    """Test `full` against `reduced`. Return None unless `reduced` is a special case of `full`."""
    floor = full.fitter.study.learning.least_weight
    if (
        not (isinstance(reduced.fitter, MaxEntFitter) and isinstance(full.fitter, MaxEntFitter))
        or len(reduced.weights) >= len(full.weights)
        or reduced.fitter.study.learning.least_weight != floor
        or floor > 0
        or (matrices := _align_contrasts(reduced, full)) is None
    ):
        return None
    reduced_matrix, full_matrix = matrices
    if not _has_all_effects(reduced, full, reduced_matrix, full_matrix):
        return None
    if (coefficients := _express_weights(reduced, full, reduced_matrix, full_matrix)) is None:
        return None
    hypothesis = scipy.linalg.null_space(coefficients.T).T
    reduced, full = reduced.without_prior, full.without_prior
    design_effect = compute_design_effect(full, hypothesis, assume_independent or not len(hypothesis))
    degrees_of_freedom = len(full.design.effects) - len(reduced.design.effects)
    if len(hypothesis):
        is_interior = (np.abs(coefficients[~find_interior_weights(full, design_effect)]) < 1e-9).all(axis=0)
        is_reduced_free = find_free_weights(reduced, reduced.weights) | is_interior
        degrees_of_freedom += count_degrees_of_freedom(
            full_matrix, find_free_weights(full, full.weights), reduced_matrix, is_reduced_free
        )
    gain = full.log_likelihood - reduced.log_likelihood
    return LikelihoodRatio(gain, degrees_of_freedom, design_effect, tests_weights=bool(len(hypothesis)))


def sum_likelihood_ratios(ratios: Sequence[LikelihoodRatio]) -> LikelihoodRatio:
    """Combine the tests of independent teachers. The design effect is their mean, weighted by degrees of freedom."""
    if len(ratios) == 1:
        return ratios[0]
    gains, degrees_of_freedom, effects, _ = zip(*ratios, strict=True)
    parts = np.maximum(degrees_of_freedom, 1) * np.array([effect.ratio for effect in effects])
    uncertainty = (parts**2 / [effect.degrees_of_freedom for effect in effects]).sum()
    design_effect = DesignEffect(
        ratio=parts.sum() / np.maximum(degrees_of_freedom, 1).sum(),
        degrees_of_freedom=parts.sum() ** 2 / uncertainty if uncertainty else math.inf,
        has_dispersion=all(effect.has_dispersion for effect in effects),
    )
    return LikelihoodRatio(sum(gains), sum(degrees_of_freedom), design_effect)


def _express_weights(reduced: ExactFit, full: ExactFit, reduced_matrix: Floats, full_matrix: Floats) -> Floats | None:
    """Return full weights × reduced weights: the full model's weights that reproduce each reduced weight, if any do.

    They must respect the floor. A weight without a floor must be reproducible with either sign.
    """
    is_unbounded = np.isinf(full.objective.floors[: full_matrix.shape[1]])
    signed_identity = np.hstack([np.eye(len(is_unbounded)), -np.eye(len(is_unbounded))[:, is_unbounded]])
    basis, columns = full_matrix @ signed_identity, []
    for name, column, floor in zip(reduced.fixed_names, reduced_matrix.T, reduced.objective.floors, strict=False):
        index = full.fixed_names.index(name) if name in full.fixed_names else None
        if index is not None and full.objective.floors[index] <= floor and np.allclose(column, full_matrix[:, index]):
            columns.append(signed_identity[:, index])  # Collinear constraints would allow other solutions.
            continue
        solutions = [scipy.optimize.nnls(basis, sign * column) for sign in ([1, -1] if math.isinf(floor) else [1])]
        if any(residual > 1e-8 * np.linalg.norm(column) for _, residual in solutions):
            return None
        columns.append(signed_identity @ solutions[0][0])
    return np.column_stack(columns)


def _has_all_effects(reduced: ExactFit, full: ExactFit, reduced_matrix: Floats, full_matrix: Floats) -> bool:
    """Whether `full` has each random effect of `reduced`, on a constraint with the same violations."""
    shared = _list_shared_columns(reduced, full)
    return all(
        term.column in shared
        and any(
            term.column == other.column
            and np.allclose(
                reduced_matrix[:, reduced.fixed_names.index(term.constraint)],
                full_matrix[:, full.fixed_names.index(other.constraint)],
            )
            for other in full.design.effects
        )
        for term in reduced.design.effects
    )


def _list_shared_columns(reduced: ExactFit, full: ExactFit) -> list[str]:
    """Return the headings under which both files have the same levels."""
    full_levels = {heading: set(levels) for heading, (levels, _) in full.responses.columns.items()}
    return [
        heading for heading, (levels, _) in reduced.responses.columns.items() if set(levels) == full_levels.get(heading)
    ]


def _align_contrasts(reduced: ExactFit, full: ExactFit) -> tuple[Floats, Floats] | None:
    """Return both models' contrasts over the same candidates, as R factors. Return None if the candidates differ.

    A constraint of `full` may split an input by speaker, so inputs are matched by their names in the file and by the
    columns that both files share. If that is ambiguous, they are matched by their numbered names.
    """
    shared = _list_shared_columns(reduced, full)
    fits = (reduced, full)
    cells = [group_into_cells(fit.fitter.model.tableaux, fit.responses, [*shared, *fit.design.columns]) for fit in fits]
    reduced_tableaux, full_tableaux = (
        fit.design.add_slope_columns(part) for fit, part in zip(fits, cells, strict=True)
    )
    for get_names in (get_file_input_names, lambda tableaux: normalize_names(tableaux.inputs)):
        reduced_keys, full_keys = (
            _list_candidate_keys(part, get_names(fit.fitter.model.tableaux), shared)
            for fit, part in zip(fits, cells, strict=True)
        )
        row_by_key = {key: row for row, key in enumerate(reduced_keys)}
        if row_by_key.keys() != set(full_keys):
            continue
        reduced_rows, full_rows = ([row_by_key[key] for key in keys] for keys in (reduced_keys, full_keys))
        reduced_counts, full_counts = (
            np.bincount(rows, part.counts[part.tableaux.form_of_candidate], len(reduced_keys))
            for rows, part in zip((reduced_rows, full_rows), cells, strict=True)
        )
        violations = reduced_tableaux.violations
        if np.array_equal(violations[reduced_rows], violations) and np.allclose(reduced_counts, full_counts):
            aligned = replace(full_tableaux, violations=np.hstack([violations[full_rows], full_tableaux.violations]))
            reduced_matrix, full_matrix = np.hsplit(
                compute_r_factor(aligned.compute_contrasts()), [violations.shape[1]]
            )
            return reduced_matrix, full_matrix
    return None


def _list_candidate_keys(cells: Cells, input_names: list[str], headings: list[str]) -> list[tuple[object, ...]]:
    """Return (input, levels…, form, candidate) for each candidate of `cells`."""
    tableaux, cell_of_candidate = cells.tableaux, cells.tableaux.input_of_candidate
    factors = [(input_names, cells.source_inputs), *(cells.columns[heading] for heading in headings)]
    columns = [np.array(normalize_names(levels), object)[codes[cell_of_candidate]] for levels, codes in factors]
    forms = np.array(normalize_names(tableaux.forms), object)[tableaux.form_of_candidate]
    return list(zip(*columns, forms, normalize_names(tableaux.candidates), strict=True))
