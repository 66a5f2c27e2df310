"""The weights of an exact fit, with intervals and remarks on identifiability."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting import identifiability
from stressdb.simulations.ranking.bounded_candidates import iter_bounded_winners
from stressdb.tracker.analysis.exact_fits import NO_TOKENS_NOTE, ExactFit
from stressdb.tracker.analysis.interface import Caveat
from stressdb.tracker.analysis.weight_intervals import compute_intervals

INTERVALS_OMITTED_NOTE = "The intervals of so large a fit take a while. `stressdb analyze weights` finds them."
MAX_LISTED_NAMES = 8
FLOOR_GRADIENT_TOLERANCE = 1e-3
"""The floor is binding for a weight if the likelihood's gradient points below it by this many standard errors."""


def estimate_weights(
    fit: ExactFit, constraint_indices: Sequence[int], with_intervals: bool, assume_independent: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each of `constraint_indices`, and notes on all constraints.

    The first note describes the intervals, and the others are specific to this fit.
    """
    objective, names, indices = fit.objective, np.array(fit.fixed_names), list(constraint_indices)
    is_unbounded_below, is_unbounded_above = (mask[: len(names)] for mask in fit.unbounded_masks)
    all_sets = identifiability.find_collinear_sets(objective.likelihood, fit.weights)
    collinear_sets = [(members, combinations) for members, combinations in all_sets if len(combinations)]
    is_inactive = _build_mask(len(names), (members for members, combinations in all_sets if not len(combinations)))
    scaled_gradient = objective.likelihood.evaluate_with_gradient(fit.weights)[1] / objective.scales
    is_floor_binding = ((fit.weights <= objective.floors) & (scaled_gradient < -FLOOR_GRADIENT_TOLERANCE))[: len(names)]
    remark_masks = {
        "anchor": np.arange(len(names)) == fit.anchor,
        "makes no difference": is_inactive,
        "only in combination": _build_mask(len(names), (members for members, _ in collinear_sets)),
        "no upper bound": is_unbounded_above & ~is_inactive,
        "no lower bound": is_unbounded_below & ~is_inactive,
        "held by the floor": is_floor_binding,
    }

    table = pd.DataFrame({"constraint": names[indices], "weight": fit.weights[indices], "low": np.nan, "high": np.nan})
    remarks = [", ".join(remark for remark, mask in remark_masks.items() if mask[index]) for index in indices]
    if not fit.fitter.model.has_tokens:
        notes = [NO_TOKENS_NOTE]
    elif with_intervals and indices:
        intervals, notes = compute_intervals(fit, indices, np.array(remarks) == "", assume_independent)
        table[intervals.columns] = intervals
    else:
        notes = [INTERVALS_OMITTED_NOTE]
    table["remark"] = remarks

    notes += [*fit.convergence_notes, *_describe_uncentered_slopes(fit)]
    if fit.anchor is not None:
        notes.append(
            f"Only differences between ranking values matter, so {names[fit.anchor]} is the anchor, fixed at "
            f"{fit.weights[fit.anchor]:g}. Every other value, with any interval, is relative to it."
        )
    if not objective.likelihood.has_linear_contrasts:
        notes += [_count_combinations(names[members], rows) for members, rows in collinear_sets[:MAX_LISTED_NAMES]]
    elif collinear_sets:
        information = objective.likelihood.compute_information(fit.weights)
        for members, combinations in collinear_sets[:MAX_LISTED_NAMES]:
            submatrix = information[np.ix_(members, members)]
            notes.append(_describe_collinear_set(names[members], fit.weights[members], combinations, submatrix))
    for side in ("upper", "lower"):
        if (mask := remark_masks[f"no {side} bound"]).any():
            notes.append(
                f"No {side} bound: {_format_names(names[mask])}. The data fit at least as well however far these go, "
                "so a value shown is only where the search stopped. A prior, such as --set prior.sd=10, bounds them."
            )
    if is_floor_binding.any():
        notes += _describe_binding_floor(fit, names, is_floor_binding)
    if is_inactive.any():
        inactive_names = _format_names(names[is_inactive])
        candidates = "candidates" if objective.likelihood.has_linear_contrasts else "possible winners"
        notes.append(f"The data say nothing of {inactive_names}: no taught input's {candidates} differ on these.")
    return table, notes


def _describe_binding_floor(fit: ExactFit, names: NDArray[np.str_], is_binding: NDArray[np.bool_]) -> Iterator[str]:
    """Advise a lower floor, except for the weights of an input whose only observed form is harmonically bounded."""
    tableaux, floor = fit.fitter.model.tableaux, fit.fitter.study.learning.least_weight
    counts = np.bincount(fit.responses.forms, fit.responses.counts, len(tableaux.forms))
    is_only_form = (counts > 0) & (tableaux.sum_by_input((counts > 0).astype(float))[tableaux.input_of_form] == 1)
    bounded = [
        form for form in iter_bounded_winners(tableaux, 1.0 * is_only_form) if is_binding[form.constraints].any()
    ]
    is_explained = is_binding & _build_mask(len(names), (form.constraints for form in bounded))
    if bounded:
        yield (
            f"Held by the floor: {_format_names(names[is_explained])}. "
            f"{format_truncated_list([form.text for form in bounded], 3)}, which was never observed. "
            "Check those candidates' frequencies and violations, and whether a constraint is missing."
        )
    if (is_binding & ~is_explained).any():
        yield (
            f"Held by the floor: {_format_names(names[is_binding & ~is_explained])}. The data want these below "
            f"{floor:g}, which --set learning.floor=none allows."
        )


def _describe_uncentered_slopes(fit: ExactFit) -> Iterator[str]:
    for column, constraint in fit.design.uncentered_slopes:
        text = f"The weight of {constraint} is that at {column} = 0, which is outside the data, so it has no floor."
        if fit.objective.precisions[fit.fixed_names.index(constraint)]:
            yield Caveat(f"{text} Its prior applies there too, and biases the slope: centre the column.")
        else:
            yield f"{text} Centre the column for a weight that describes the data."


def _count_combinations(names: NDArray[np.str_], combinations: Floats) -> str:
    count = pluralize(len(combinations), "combination")
    return f"The data determine only {count} of the values of {_format_names(names)}."


def _describe_collinear_set(names: NDArray[np.str_], weights: Floats, combinations: Floats, information: Floats) -> str:
    """Describe the identifiable linear combinations of `weights`. Each row of `combinations` holds coefficients."""
    if len(names) > MAX_LISTED_NAMES:
        return _count_combinations(names, combinations)
    equations = []
    for coefficients in combinations:
        is_flat = coefficients @ information @ coefficients < 1e-5 * (coefficients @ coefficients) ** 2
        value = f"{round(float(coefficients @ weights), 6) + 0:.4g}".replace("-", "−", 1)
        expression = _format_linear_combination(names, coefficients)
        equations.append(f"{expression}, which has no best value" if is_flat else f"{expression} = {value}")
    return f"The data determine only a combination of the weights of {_format_names(names)}: {'; '.join(equations)}."


def _format_linear_combination(names: NDArray[np.str_], coefficients: Floats) -> str:
    terms = []
    for name, coefficient in zip(names, coefficients, strict=True):
        if coefficient:
            magnitude = f"{abs(coefficient):.3g}"
            terms += ["−" if coefficient < 0 else "+", str(name) if magnitude == "1" else f"{magnitude} × {name}"]
    return " ".join(terms).removeprefix("+ ")


def _build_mask(size: int, index_lists: Iterable[list[int]]) -> NDArray[np.bool_]:
    return np.isin(np.arange(size), [index for indices in index_lists for index in indices])


def _format_names(names: NDArray[np.str_]) -> str:
    return format_truncated_list(list(map(str, names)), MAX_LISTED_NAMES)
