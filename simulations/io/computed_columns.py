"""Detect, from their values, columns that a spreadsheet computed from frequencies or weights."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np
import pandas as pd

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.io.row_groups import RowGroups, has_fractions

MIN_MONOTONIC_VALUE_COUNT = 7
"""Seven distinct values follow the order of the frequencies by chance with probability 2 / 7!, or 0.04%."""


def find_computed_columns(columns: dict[int, Floats], frequencies: Floats | None, groups: RowGroups) -> dict[int, str]:
    """Map the index of each computed column in `columns` to the evidence for it."""
    reasons: dict[int, str] = {}
    fractional = {index: values for index, values in columns.items() if has_fractions(values)}
    if frequencies is not None and frequencies.any():
        derived = list(_derive_from_frequencies(frequencies, groups))
        for index, values in columns.items():
            # Small integers equal small frequencies by coincidence.
            if index in fractional or np.abs(values).max() >= 10:
                matches = (name for name, expected in derived if _is_rounded_copy(values, expected))
                if name := next(matches, None):
                    reasons[index] = f"equals {name}"
            if index not in reasons and (reason := _describe_dependence(values, frequencies, groups)):
                reasons[index] = reason

    distributions = []
    if reasons or groups.tableau_count > 1:
        totals: list[Floats | float] = [1.0, 100.0, *([] if frequencies is None else [groups.sum_forms(frequencies)])]
        for index, values in fractional.items():
            if len(np.unique(np.abs(values[values % 1 > 0]))) < 2:  # A constant scale factor, such as 0.5.
                continue
            rounding_error = _get_rounding_error(values) * groups.sizes.max()
            tolerances = (np.minimum(rounding_error, np.maximum(0.05, 0.02 * total)) for total in totals)
            if values.min() >= 0 and any(map(groups.has_sum, repeat(values), totals, tolerances)):
                reasons.setdefault(index, "sums to 1, 100 or the total frequency in each tableau, as predictions do")
                distributions.append(groups.normalize_rows(values))
            elif values.min() < 0 and groups.has_sum(values, 0, min(rounding_error, 0.05)):
                reasons.setdefault(index, "sums to 0 in each tableau, as residuals do")
            elif _is_log_probability(values, groups):
                reasons.setdefault(index, "has the logarithms of probabilities")

    integral = [values for index, values in columns.items() if index not in fractional and index not in reasons]
    for index in _find_weighted_sums(fractional, integral):
        reasons.setdefault(index, "is a weighted sum of other columns, as a harmony is")
    for index, values in fractional.items():
        if _is_exponential_of_weighted_sum(values, integral):
            reasons.setdefault(index, "is the exponential of a harmony")
    exponentials = [np.exp(-np.abs(columns[index])) for index in reasons]
    for index, values in fractional.items():
        if any(_is_rounded_copy(values, expected, 0.005) for expected in exponentials):
            reasons.setdefault(index, "is the exponential of a harmony")
        elif values.min() >= 0 and any(_is_rounded_copy(p, groups.normalize_rows(values)) for p in distributions):
            reasons.setdefault(index, "is proportional to a column of probabilities")
    for index in fractional:
        if reasons and index > min(reasons):
            reasons.setdefault(index, "has fractions, and follows a computed column")
    return reasons


def _derive_from_frequencies(frequencies: Floats, groups: RowGroups) -> Iterator[tuple[str, Floats]]:
    """Values that spreadsheets commonly compute from the frequencies. NaN where a value is undefined."""
    totals = groups.sum_forms(frequencies)
    proportions = frequencies / np.where(totals > 0, totals, np.nan)
    yield "the frequencies", frequencies
    yield "each tableau's total frequency", totals
    yield "each tableau's total frequency", totals * (groups.ordinals == 1)
    yield "the frequencies of the other candidates", totals - frequencies
    yield "the frequencies over the largest", frequencies / np.maximum(groups.compute_maxima(frequencies), 1e-300)
    for scale in (1, 100):
        yield "the relative frequencies", scale * proportions
        yield "the relative frequencies", scale * frequencies / frequencies[groups.is_first_parse].sum()
    for argument in (frequencies, frequencies + 1, proportions):
        for base in (np.e, 2, 10):
            yield "the logarithm of the frequencies", np.log(np.where(argument > 0, argument, np.nan)) / np.log(base)


def _describe_dependence(values: Floats, frequencies: Floats, groups: RowGroups) -> str | None:
    """Describe any dependence of `values` on `frequencies` that is unlikely to be a coincidence."""
    if groups.tableau_count < 2:
        return None
    # Within one tableau, a gradient constraint may well order the candidates as their frequencies do.
    if len(np.unique(values)) >= max(MIN_MONOTONIC_VALUE_COUNT, 2 * int(groups.sizes.max())):
        proportions = frequencies / np.maximum(groups.sum_forms(frequencies), 1e-300)
        if _is_monotonic(values, frequencies) or _is_monotonic(values, proportions):
            return "rises or falls with the frequencies on every row"
    if groups.tableau_count >= 3 and values.max() >= 3 and values.min() == 1:
        by_tableau = pd.Series(frequencies).groupby(groups.tableau)
        if any((values == by_tableau.rank(ties, ascending=False)).all() for ties in ("min", "dense", "first")):
            return "ranks the candidates by frequency"
    if has_fractions(values) and frequencies.all() and _is_log_probability(values / frequencies, groups):
        return "has terms of a log likelihood"
    return None


def _is_monotonic(values: Floats, arguments: Floats) -> bool:
    """Whether `values` are a nondecreasing or nonincreasing function of `arguments`."""
    order = np.argsort(arguments)
    steps, is_tie = np.diff(values[order]), np.diff(arguments[order]) == 0
    return bool(((steps >= 0).all() or (steps <= 0).all()) and not steps[is_tie].any())


def _is_log_probability(values: Floats, groups: RowGroups) -> bool:
    """Whether `values` are ± the natural logarithms of a distribution over each tableau."""
    return bool(values.min() * values.max() >= 0) and groups.has_sum(np.exp(-np.abs(values)), 1, 0.005)


def _is_exponential_of_weighted_sum(values: Floats, terms: list[Floats]) -> bool:
    if len(terms) < 2 or values.min() < 0 or values.max() > 1:
        return False
    matrix = np.column_stack(terms)
    # Rounding makes the logarithm of a small value imprecise, so each row is weighted by its value.
    weights, _, rank, _ = np.linalg.lstsq(matrix * values[:, None], values * np.log(np.maximum(values, 1e-300)))
    return len(np.unique(values)) >= int(rank) + 3 and _is_rounded_copy(
        values, np.exp(np.minimum(matrix @ weights, 1)), 0.005
    )


def _get_rounding_error(values: Floats) -> float:
    """Half a unit in the last decimal place. Values below 10 are assumed to have at least two decimals."""
    decimals = 0 if np.abs(values).max() >= 10 else 2
    while decimals < 6 and (np.abs(values.round(decimals) - values) > 1e-9).any():
        decimals += 1
    return 0.501 * 10.0**-decimals


def _is_rounded_copy(values: Floats, expected: Floats, min_tolerance: float = 0) -> bool:
    """Whether `values` equal `expected` where that is defined, and have at least two distinct nonzero values there."""
    errors = np.abs(values - expected)
    if (errors > 0.501).any():
        return False
    tolerance = max(_get_rounding_error(values), min_tolerance)
    return not (errors > tolerance).any() and int(np.count_nonzero(np.unique(values[~np.isnan(expected)]))) > 1


def _find_weighted_sums(targets: dict[int, Floats], terms: list[Floats]) -> list[int]:
    """The `targets` that are linear in at least two `terms`, given two more distinct rows than the fit needs."""
    if not targets or len(terms) < 2:
        return []
    matrix = np.column_stack(terms)
    weights, _, rank, _ = np.linalg.lstsq(matrix, np.column_stack(list(targets.values())))
    if len(np.unique(matrix[matrix.any(axis=1)], axis=0)) < rank + 2:
        return []
    return [
        index
        for (index, values), coefficients in zip(targets.items(), weights.T, strict=True)
        if _is_rounded_copy(values, matrix @ coefficients, 0.01)
        and np.count_nonzero(np.abs(coefficients) > 0.01) > 1
        # Multiples of a half or a quarter are linear in a few rows by coincidence.
        and (has_fractions(4 * values) or len(values) >= 4 * rank + 8)
    ]
