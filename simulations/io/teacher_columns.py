"""Detect, from their values, columns of winners or frequencies that have an unrecognized heading."""

from collections.abc import Collection

import numpy as np

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.io.row_groups import RowGroups, has_fractions


def find_teacher_columns(
    violations: dict[int, Floats],
    undecided: Collection[int],
    form_index: int,
    frequencies: Floats | None,
    groups: RowGroups,
) -> dict[int, str]:
    """Map the index of a column of winners or frequencies to the evidence for it. At most one column is returned.

    `violations` has the presumed constraints by column index. Only those in `undecided` are tested, and only the
    first and last, because a file has its frequencies before or after all the constraints.
    """
    if len(violations) < 2:
        return {}
    first = next((index for index in violations if index > form_index), min(violations))
    reasons = {}
    for index in {min(violations), first, max(violations)} & set(undecided):
        others = np.column_stack([values for other, values in violations.items() if other != index])
        if frequencies is None:
            if reason := _describe_teacher(violations[index], others, groups, 2 if index <= first else 4):
                reasons[index] = reason
        elif _is_winner_copy(violations[index], others, frequencies, groups):
            reasons[index] = "marks the most frequent candidate of each tableau"
    # One column of frequencies explains the file, so the others are constraints.
    return dict(sorted(reasons.items())[:1])


def _describe_teacher(values: Floats, others: Floats, groups: RowGroups, min_tableau_count: int) -> str | None:
    """Explain why `values` could be the frequencies that a file lacks. `others` is rows × other constraints."""
    if values.min() < 0 or not values.any() or not others.any():
        return None
    if others.max() <= 0:
        return "is the only column with positive values"
    if values.max() >= max(10, 5 * np.abs(others).max()):
        return "has much larger values than the other columns, as counts do"
    if groups.tableau_count < min_tableau_count:
        return None
    if has_fractions(values) and groups.has_sum(values, 1, 0.021):
        return "sums to 1 in each tableau"
    if not _has_single_mark_per_tableau(values, groups):
        return None
    # Without a real constraint, its violator usually bounds all competitors or is bounded by one. A winner has
    # a competitor that some constraint prefers, and is rarely bounded.
    marked_row = np.zeros(len(groups.sizes), np.int64)
    marked_row[groups.tableau[values == 1]] = np.flatnonzero(values == 1)
    is_competitor = (values == 0) & (groups.sum_rows(values) > 0)
    differences = (others - others[marked_row[groups.tableau]])[is_competitor]
    is_preferred, is_dispreferred = (differences < 0).any(axis=1), (differences > 0).any(axis=1)
    bounded_count = len(set(groups.tableau[is_competitor][is_preferred & ~is_dispreferred]))
    if (is_preferred & is_dispreferred).any() and bounded_count <= groups.tableau_count // 3:
        return "marks one candidate in each tableau, as a column of winners does"
    return None


def _is_winner_copy(values: Floats, others: Floats, frequencies: Floats, groups: RowGroups) -> bool:
    """Whether a column marks each tableau's most frequent candidate, where coincidence is implausible."""
    if not _has_single_mark_per_tableau(values, groups):
        return False
    if not ((frequencies > 0) & (frequencies == groups.compute_maxima(frequencies)))[values == 1].all():
        return False
    if others.any() and others.max() <= 0:
        return True
    # A real constraint often penalizes every winner of a small or repetitive file.
    return bool(groups.sizes.mean() >= 3 and _describe_teacher(values, others, groups, min_tableau_count=6))


def _has_single_mark_per_tableau(values: Floats, groups: RowGroups) -> bool:
    return groups.tableau_count > 0 and bool(((values == 0) | (values == 1)).all()) and groups.has_sum(values, 1, 0)
