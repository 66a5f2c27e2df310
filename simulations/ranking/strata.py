"""Stratified hierarchies by Recursive, Biased and Low Faithfulness Constraint Demotion."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

from stressdb.simulations.core.deadlines import check_deadline
from stressdb.simulations.core.errors import create_unknown_name_error
from stressdb.simulations.core.names import match_names
from stressdb.simulations.core.tableaux import Tableaux
from stressdb.simulations.ranking.bitsets import Bitset, iter_members
from stressdb.simulations.ranking.conditions import RankingSet

METHOD_NAMES = {
    "rcd": "Recursive Constraint Demotion",
    "bcd": "Biased Constraint Demotion",
    "lfcd": "Low Faithfulness Constraint Demotion",
}
FAITHFULNESS_PREFIXES = ("id", "max", "dep", "faith")


def select_faithfulness(constraints: list[str], names: list[str] | None, dropped_names: list[str]) -> Bitset:
    """Return the constraints in `names` or, if it is None, those whose names begin like a faithfulness constraint's."""
    if names is None:
        names = [name for name in constraints if name.casefold().startswith(FAITHFULNESS_PREFIXES)]
    for name in (names := match_names(names, [*constraints, *dropped_names])):
        if name not in constraints and name not in dropped_names:
            raise create_unknown_name_error("constraint in grammar.faithfulness", name, constraints)
    return sum(1 << index for index, name in enumerate(constraints) if name in names)


class _Step(NamedTuple):
    """The state of a demotion in which only faithfulness constraints can be ranked next."""

    rankings: RankingSet
    prefix: Bitset
    active: Bitset
    """The rankable constraints that have W in an undecided row."""
    deadline: float


@dataclass(frozen=True, eq=False)
class Demotion:
    method: str
    tableaux: Tableaux
    faithfulness: Bitset

    def compute_strata(self, rankings: RankingSet, deadline: float) -> list[Bitset]:
        """Return the strata of a nonempty set of rankings, highest first."""
        if self.method == "rcd":
            return list(rankings.iter_strata())
        strata, prefix = [], 0
        while rankable := rankings.find_rankable(prefix):
            rows, rows_with_w = rankings.find_undecided_rows(prefix), rankings.conditions.rows_with_w
            active = sum(1 << constraint for constraint in iter_members(rankable) if rows_with_w[constraint] & rows)
            if markedness := rankable & ~self.faithfulness:
                stratum = markedness
            elif not active:
                stratum = rankable
            elif self.method == "bcd":
                stratum = self._select_smallest_effective_set(_Step(rankings, prefix, active, deadline))
            else:
                stratum = self._select_specific_and_autonomous(_Step(rankings, prefix, active, deadline))
            strata.append(stratum)
            prefix |= stratum
        return strata

    def _select_smallest_effective_set(self, step: _Step) -> Bitset:
        """Select the fewest active constraints that make a markedness constraint rankable (Prince and Tesar 2004).

        Of several such sets, select the first that makes the most rankable in succession. If there is none, select all.
        """
        rankings, prefix, active, _ = step
        if not (freed := rankings.find_rankable(prefix | active) & ~self.faithfulness):
            return active
        undecided_rows = rankings.find_undecided_rows(prefix)
        blocking_rows = [rankings.conditions.rows_with_l[index] & undecided_rows for index in iter_members(freed)]
        covers_by_size = (
            {cover for rows in blocking_rows for cover in _iter_covers(step, rows, active, size)} for size in count(1)
        )

        def count_freed_markedness(cover: Bitset) -> int:
            extended = prefix | cover
            while markedness := rankings.find_rankable(extended) & ~self.faithfulness:
                extended |= markedness
            return extended.bit_count()

        covers = sorted(next(filter(None, covers_by_size)), key=lambda cover: list(iter_members(cover)))
        return max(covers, key=count_freed_markedness)

    def _select_specific_and_autonomous(self, step: _Step) -> Bitset:
        """Of the active constraints with no more specific one, select those with the fewest helpers (Hayes 2004).

        A helper is another constraint with W in the same row, unless it is a more general faithfulness constraint.
        """
        conditions, undecided_rows = step.rankings.conditions, step.rankings.find_undecided_rows(step.prefix)
        supersets, helper_counts = self._supersets, {}
        for constraint in iter_members(step.active):
            check_deadline(step.deadline)
            if not any(
                supersets[other] >> constraint & 1 and not supersets[constraint] >> other & 1
                for other in iter_members(step.active)
            ):
                helper_counts[constraint] = min(
                    (conditions.w_constraints[row] & ~supersets[constraint]).bit_count()
                    for row in iter_members(conditions.rows_with_w[constraint] & undecided_rows)
                )
        fewest = min(helper_counts.values())
        return sum(1 << constraint for constraint, helper_count in helper_counts.items() if helper_count == fewest)

    @cached_property
    def _supersets(self) -> dict[int, Bitset]:
        """For each faithfulness constraint, those that every candidate violates at least as often, itself included."""
        columns = {index: self.tableaux.violations[:, index].copy() for index in iter_members(self.faithfulness)}
        return {
            index: sum(1 << other for other in columns if (columns[other] >= column).all())
            for index, column in columns.items()
        }


def _iter_covers(step: _Step, rows: Bitset, constraints: Bitset, max_size: int) -> Iterator[Bitset]:
    """Yield subsets of `constraints`, with at most `max_size` members, that have W in each of `rows`."""
    check_deadline(step.deadline)
    conditions = step.rankings.conditions
    if not rows:
        yield 0
    elif max_size:
        for constraint in iter_members(conditions.w_constraints[rows.bit_length() - 1] & constraints):
            constraints &= ~(1 << constraint)
            for cover in _iter_covers(step, rows & ~conditions.rows_with_w[constraint], constraints, max_size - 1):
                yield cover | 1 << constraint
