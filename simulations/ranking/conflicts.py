"""Find the fewest winners and losers that show that a language has no ranking."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.minimal_subsets import find_minimal_conflict
from stressdb.simulations.ranking.bitsets import Bitset, iter_members
from stressdb.simulations.ranking.choices import RankingProblem
from stressdb.simulations.ranking.conditions import Conditions, RankingSet

MAX_SEARCH_STEPS = 2_000_000
"""The limit on the search for a smaller conflict, which is NP-hard."""


class Conflict(NamedTuple):
    rows: list[int]
    """For each loser of the conflict, its row against every possible winner. No loser can be omitted."""
    is_smallest: bool
    """Whether it is proved that no conflict has fewer losers."""


def find_conflict(problem: RankingProblem) -> Conflict:
    """Return a conflict of a `problem` that has no choices."""
    conditions, rows = problem.conditions, problem.conditions.all_rows & ~problem.rows_with_attested_loser
    if problem.has_unique_winners:
        rows = RankingSet(conditions, rows).find_unmet_rows()
    row_indices = list(iter_members(rows))
    losers = find_minimal_conflict(
        np.unique(conditions.losers[row_indices]).tolist(), lambda losers: not problem.has_ranking(np.array(losers))
    )
    minimal_rows = np.flatnonzero(np.isin(conditions.losers, losers)).tolist()
    if not problem.has_unique_winners:
        return Conflict(minimal_rows, is_smallest=len(losers) == 1)
    return _minimize_conflict(conditions, row_indices, minimal_rows)


def _minimize_conflict(conditions: Conditions, rows: list[int], known_conflict: list[int]) -> Conflict:
    """Search `rows` for a conflict smaller than `known_conflict`, by iterative deepening.

    Rows conflict if each constraint that has W in one of them has L in another. So a partial conflict is extended by
    each row that has L for one such constraint.
    """
    w_sets, l_sets = conditions.w_constraints, conditions.l_constraints
    distinct_rows = sorted({(w_sets[row], l_sets[row]): row for row in reversed(rows)}.values())
    rows_by_l_constraint = defaultdict[int, list[int]](list)
    for row in distinct_rows:
        for constraint in iter_members(l_sets[row]):
            rows_by_l_constraint[constraint].append(row)
    step_count = 0
    for size in range(1, len(known_conflict)):
        pending: list[tuple[tuple[int, ...], Bitset, Bitset, list[int]]] = [((), 0, 0, distinct_rows)]
        while pending:
            selected, w_union, l_union, next_rows = pending.pop()
            if (step_count := step_count + len(next_rows)) > MAX_SEARCH_STEPS:
                return Conflict(known_conflict, is_smallest=False)
            for row in next_rows:
                next_w, next_l = w_union | w_sets[row], l_union | l_sets[row]
                if not (undominated := next_w & ~next_l):
                    return Conflict(sorted([*selected, row]), is_smallest=True)
                if len(selected) + 1 < size:
                    pending.append(
                        ((*selected, row), next_w, next_l, rows_by_l_constraint[undominated.bit_length() - 1])
                    )
    return Conflict(known_conflict, is_smallest=True)
