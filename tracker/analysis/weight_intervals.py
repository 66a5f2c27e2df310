"""The 95% intervals of an exact fit's weights, widened for dependence between responses."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stressdb.simulations.fitting.optimization import count_best_optima
from stressdb.simulations.fitting.profile import compute_profile_intervals
from stressdb.simulations.fitting.profile_bound import CRITICAL_Z
from stressdb.tracker.analysis import design_effects
from stressdb.tracker.analysis.exact_fits import ExactFit


def compute_intervals(
    fit: ExactFit, indices: list[int], is_regular: NDArray[np.bool_], assume_independent: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return `low` and `high` for each weight in `indices`, and notes, of which the first describes the method.

    A profile of a marginal likelihood is slow. So with random effects, a weight that `is_regular` (determined, bounded
    and not held by the floor) has a Wald interval, and a `standard_error`.
    """
    effects = [design_effects.compute_weight_design_effect(fit, index, assume_independent) for index in indices]
    widenings = np.array([effect.widening for effect in effects])
    errors = np.where(is_regular, fit.standard_errors[indices], np.nan) if fit.design.effects else np.nan
    margins = CRITICAL_Z * widenings * (errors if has_wald_intervals(fit) else np.nan)
    weights, floors = fit.weights[indices], fit.objective.floors[indices]
    table = pd.DataFrame({"low": np.maximum(weights - margins, floors), "high": weights + margins})
    if (is_profiled := ~np.isfinite(margins)).any():
        table.loc[is_profiled] = compute_profile_intervals(
            fit.objective, fit.optima, np.array(indices)[is_profiled].tolist(), widenings[is_profiled]
        )
    if fit.design.effects:
        table["standard_error"] = errors * np.sqrt([max(effect.ratio, 1) for effect in effects])
    effects_by_name = {
        fit.fixed_names[index]: effect for index, effect in zip(indices, effects, strict=True) if index != fit.anchor
    }
    assumptions = design_effects.describe_assumptions(fit, effects_by_name, assume_independent)
    return table, [_describe_method(fit, is_profiled), *assumptions]


def has_wald_intervals(fit: ExactFit) -> bool:
    """With hidden structure, only a profile covers the other optima."""
    return bool(fit.design.effects) and not fit.objective.likelihood.has_hidden_structure


def _describe_method(fit: ExactFit, is_profiled: NDArray[np.bool_]) -> str:
    evidence = "the data and the prior" if fit.objective.precisions.any() else "the data"
    if is_profiled.all():
        method = "its profile likelihood"
    else:
        method = "its standard error" + (" or, if it has none, its profile likelihood" if is_profiled.any() else "")
    text = f"A {fit.fitter.theory.value_name}'s interval is what {evidence} allow, by {method}."
    if fit.objective.likelihood.has_hidden_structure:
        text += " With hidden structure it covers only the optima that some start reached."
    elif is_profiled.any() and count_best_optima(fit.optima, fit.objective.optimum_tolerance) < len(fit.optima):
        text += " The likelihood has local optima, and the interval covers only those that some start reached."
    return text
