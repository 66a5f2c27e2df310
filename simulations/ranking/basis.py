"""The skeletal basis (Brasoveanu and Prince 2011): the fewest conditions that the same rankings meet.

Fusional Reduction visits every prefix, which can take exponential time. Only the longest prefix that avoids the Ws of
some row can contribute a condition, so this visits one prefix per row. That follows from the skeletal conditions'
being the critical circuits of an antimatroid (Merchant and Riggle 2016; Yoshikawa, Hirai and Makino 2017).
"""

from typing import NamedTuple

from stressdb.simulations.core.deadlines import check_deadline
from stressdb.simulations.ranking.bitsets import Bitset, iter_members
from stressdb.simulations.ranking.conditions import Conditions, RankingSet


class SkeletalCondition(NamedTuple):
    w_constraints: Bitset
    l_constraints: Bitset
    supporting_rows: list[int]
    """Rows that have these Ws, and together these Ls. Any other W of theirs is dominated by one of these Ws."""


def compute_basis(rankings: RankingSet, deadline: float) -> list[SkeletalCondition]:
    """Return the basis of a nonempty set of rankings, with the conditions on the highest constraints first."""
    conditions, prefixes = rankings.conditions, dict[Bitset, None]()
    informative_rows = [row for row in iter_members(rankings.rows) if conditions.l_constraints[row]]
    for w_constraints in dict.fromkeys(conditions.w_constraints[row] for row in informative_rows):
        check_deadline(deadline)
        prefixes[rankings.find_longest_prefix(excluded=w_constraints)] = None
    basis = []
    for prefix in sorted(prefixes, key=int.bit_count):
        check_deadline(deadline)
        undecided_rows, w_constraints = rankings.find_undecided_rows(prefix), rankings.find_rankable(prefix)
        rows = undecided_rows
        for constraint in iter_members(w_constraints):
            rows &= conditions.rows_with_w[constraint]
        # An L in a row that lacks one of these Ws follows from a stronger condition, or by transitivity.
        implied = conditions.find_l_constraints(undecided_rows & ~rows)
        if l_constraints := conditions.find_l_constraints(rows) & ~implied:
            support = _select_supporting_rows(conditions, list(iter_members(rows)), l_constraints)
            basis.append(SkeletalCondition(w_constraints, l_constraints, support))
    return basis


def _select_supporting_rows(conditions: Conditions, rows: list[int], l_constraints: Bitset) -> list[int]:
    """Greedily select few of `rows` that have all of `l_constraints`, preferring those with the fewest other marks."""
    w_sets, l_sets, selected = conditions.w_constraints, conditions.l_constraints, []
    rows = sorted(rows, key=lambda row: (w_sets[row].bit_count(), l_sets[row].bit_count()))
    while l_constraints:
        covered_counts = [(l_sets[row] & l_constraints).bit_count() for row in rows]
        selected.append(rows[covered_counts.index(max(covered_counts))])
        l_constraints &= ~l_sets[selected[-1]]
    return selected
