"""Elementary ranking conditions (Prince 2002), and the set of rankings that meet them.

A condition compares a winner with a loser. A constraint has W if it prefers the winner, and L if it prefers the loser.
A ranking meets the condition if some W dominates every L.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.ranking.bitsets import Bitset, iter_members, to_bitsets, to_range_bitset


class Conditions:
    """A table with a row per pair of candidates, `winners[row]` and `losers[row]`, and a column per constraint."""

    def __init__(self, violations: Floats, winners: Integers, losers: Integers) -> None:
        self.winners, self.losers = winners, losers
        self.is_w, self.is_l = violations[winners] < violations[losers], violations[winners] > violations[losers]
        self.rows_with_w, self.rows_with_l = to_bitsets(self.is_w.T), to_bitsets(self.is_l.T)
        """For each constraint, the set of rows."""
        self.all_rows = to_range_bitset(0, len(winners))
        self.all_constraints = to_range_bitset(0, violations.shape[1])

    @cached_property
    def w_constraints(self) -> list[Bitset]:
        """For each row, the set of constraints that have W."""
        return to_bitsets(self.is_w)

    @cached_property
    def l_constraints(self) -> list[Bitset]:
        """For each row, the set of constraints that have L."""
        return to_bitsets(self.is_l)

    def find_l_constraints(self, rows: Bitset) -> Bitset:
        """Return the constraints that have L in any of `rows`."""
        return sum(1 << constraint for constraint, l_rows in enumerate(self.rows_with_l) if l_rows & rows)

    def find_w_rows(self, constraints: Bitset) -> Bitset:
        """Return the rows in which any of `constraints` has W."""
        rows = 0
        for constraint in iter_members(constraints):
            rows |= self.rows_with_w[constraint]
        return rows

    def format_marks(self, rows: list[int]) -> list[list[str]]:
        """Return "W", "L" or "" for each of `rows` and each constraint."""
        marks: list[list[str]] = np.select([self.is_w[rows], self.is_l[rows]], ["W", "L"], "").tolist()
        return marks


class RankingSet:
    """The rankings that meet some `rows` of `conditions`. It is empty if they are inconsistent.

    A prefix is a set of constraints that can be ranked above all the others without violating a condition.
    """

    def __init__(self, conditions: Conditions, rows: Bitset) -> None:
        self.conditions, self.rows = conditions, rows
        self._rankable_by_prefix: dict[Bitset, Bitset] = {}

    def find_undecided_rows(self, prefix: Bitset) -> Bitset:
        """Return the rows in which no constraint of `prefix` has W."""
        return self.rows & ~self.conditions.find_w_rows(prefix)

    def find_rankable(self, prefix: Bitset) -> Bitset:
        """Return the constraints that can be ranked directly below `prefix`: those with no L in an undecided row."""
        if prefix not in self._rankable_by_prefix:
            demoted = self.conditions.find_l_constraints(self.find_undecided_rows(prefix))
            self._rankable_by_prefix[prefix] = self.conditions.all_constraints & ~prefix & ~demoted
        return self._rankable_by_prefix[prefix]

    def iter_strata(self, excluded: Bitset = 0) -> Iterator[Bitset]:
        """Yield the strata of Recursive Constraint Demotion (Tesar and Smolensky 2000), never ranking `excluded`."""
        prefix = 0
        while stratum := self.find_rankable(prefix) & ~excluded:
            yield stratum
            prefix |= stratum

    def find_longest_prefix(self, excluded: Bitset = 0) -> Bitset:
        """Return every constraint that some ranking puts above all of `excluded`."""
        return sum(self.iter_strata(excluded))

    def find_unmet_rows(self) -> Bitset:
        """Return the rows that demotion leaves undecided. There are none if and only if a ranking exists."""
        return self.find_undecided_rows(self.find_longest_prefix())

    def entails(self, w_constraints: Bitset, l_constraints: Bitset) -> bool:
        """Return whether, in every ranking, one of `w_constraints` dominates all of `l_constraints`."""
        return not self.find_longest_prefix(excluded=w_constraints) & l_constraints
