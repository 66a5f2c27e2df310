"""Group a sheet's rows by input, candidate and trial. A group is identified by the index of its first row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Integers, find_first_occurrences

Mask = NDArray[np.bool_]


class RowKeys(NamedTuple):
    """Each array has an element for each row."""

    inputs: Integers
    candidates: Integers
    """Equal for rows with the same input, overt form and parse."""
    trials: Integers
    """Equal for rows with the same input, covariates and trial number."""
    has_explicit_input: Mask
    """False if the row leaves its input blank, and so continues the previous row's tableau."""
    has_candidate: Mask


def refine_groups(groups: Integers, cells: NDArray[np.int32]) -> Integers:
    """Split `groups` so that the rows of each have the same `cells`, which is rows × columns."""
    for column in cells.T:
        groups = find_first_occurrences(groups, column)
    return groups


def find_any(groups: Integers, is_marked: Mask) -> Mask:
    """For each row, whether any row of its group is marked."""
    has_mark = np.zeros(len(groups), bool)
    has_mark[groups[is_marked]] = True
    return has_mark[groups]


def count_distinct(groups: Integers, values: NDArray[np.integer]) -> Integers:
    """For each row, the number of distinct `values` in its group."""
    is_first = find_first_occurrences(groups, values) == np.arange(len(groups))
    return np.bincount(groups[is_first], minlength=len(groups))[groups]


def count_occurrences(groups: Integers) -> Integers:
    """For each row, the number of earlier rows in its group."""
    order, sizes, ranks = np.argsort(groups, kind="stable"), np.bincount(groups), np.empty_like(groups)
    ranks[order] = np.arange(len(groups))
    return np.asarray(ranks - (sizes.cumsum() - sizes)[groups])


def is_balanced(groups: Integers, values: Integers) -> Mask:
    """For each row, whether all the `values` in its group occur equally often."""
    pairs = find_first_occurrences(groups, values)
    counts = np.bincount(pairs)[pairs]
    return ~find_any(groups, counts != counts[groups])
