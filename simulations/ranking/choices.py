"""The choices of winners that give a language.

With hidden structure an input's overt form has several parses, and with variation it has several overt forms. Each
such candidate is a possible winner, and each consistent choice of one per input has its own conditions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.deadlines import check_deadline
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import MAX_CELLS, Floats, Integers, Tableaux
from stressdb.simulations.grammars.bounding import iter_unbounded_groups
from stressdb.simulations.ranking.bitsets import Bitset, to_bitsets, to_range_bitset
from stressdb.simulations.ranking.conditions import Conditions, RankingSet
from stressdb.simulations.typology.rankings import Mask, find_ranking

MAX_CHOICES = 1_000
LIKELIEST_ADVICE = "With variation, --likeliest takes only each input's most frequent form."


class Winner(NamedTuple):
    """A possible winner of one input."""

    candidates: list[int]
    """Candidates with identical violations, which win together."""
    start_row: int
    stop_row: int

    @property
    def rows(self) -> Bitset:
        """The rows that compare it with each other candidate of its input."""
        return to_range_bitset(self.start_row, self.stop_row)


class Choice(NamedTuple):
    winners: list[Winner]
    """One for each input that the language has."""
    rankings: RankingSet


@dataclass(frozen=True, eq=False)
class RankingProblem:
    """A language over some tableaux. Its searches raise TimeoutError at `deadline`."""

    teacher: str
    tableaux: Tableaux
    probabilities: Floats
    """P(overt form | input), which is 0 for every form of an input that the language lacks."""
    deadline: float

    @cached_property
    def is_attested(self) -> Mask:
        """Whether each candidate's overt form is one of the language's."""
        return self.probabilities[self.tableaux.form_of_candidate] > 0

    @cached_property
    def possible_winners(self) -> list[list[Winner]]:
        """For each input of the language, the attested candidates that no other attested one harmonically bounds."""
        tableaux, attested = self.tableaux, np.flatnonzero(self.is_attested)
        inputs, starts = np.unique(tableaux.input_of_candidate[attested], return_index=True)
        sizes, winners_by_input, row_count = np.diff(tableaux.first_row)[inputs].tolist(), [], 0
        for candidates, size in zip(np.split(attested, starts[1:]), sizes, strict=True):
            check_deadline(self.deadline)
            winners = []
            for group in sorted(map(np.ndarray.tolist, iter_unbounded_groups(tableaux.violations[candidates]))):
                start_row, row_count = row_count, row_count + size - len(group)
                winners.append(Winner(candidates[group].tolist(), start_row, row_count))
            winners_by_input.append(winners)
        if row_count * len(tableaux.constraints) > MAX_CELLS:
            raise StressdbError(
                f"{self.teacher} has {row_count:,} pairs of a possible winner and a loser, over "
                f"{len(tableaux.constraints):,} constraints. The limit on their product is {MAX_CELLS:,}. "
                + LIKELIEST_ADVICE
            )
        return winners_by_input

    @cached_property
    def conditions(self) -> Conditions:
        """The rows of every possible winner, in order."""
        first_rows, inputs = self.tableaux.first_row.tolist(), self.tableaux.input_of_candidate.tolist()
        winners, losers = list[int](), list[int]()
        for candidates, *_ in (winner for input_winners in self.possible_winners for winner in input_winners):
            input_index, tied = inputs[candidates[0]], set(candidates)
            losers += (rival for rival in range(*first_rows[input_index : input_index + 2]) if rival not in tied)
            winners += [candidates[0]] * (len(losers) - len(winners))
        return Conditions(self.tableaux.violations, np.array(winners, np.int64), np.array(losers, np.int64))

    @cached_property
    def rows_with_attested_loser(self) -> Bitset:
        return to_bitsets(self.is_attested[None, self.conditions.losers])[0]

    @property
    def has_unique_winners(self) -> bool:
        return all(len(winners) == 1 for winners in self.possible_winners)

    @cached_property
    def choices(self) -> list[Choice]:
        """Every consistent choice of winners. There are none if no ranking gives the language."""
        # The search over rankings shows much sooner than the search over winners that there is no choice.
        if not self.has_unique_winners and not self.has_ranking(np.flatnonzero(~self.is_attested)):
            return []
        choices = list(islice(self._iter_choices(), MAX_CHOICES + 1))
        if len(choices) > MAX_CHOICES:
            raise StressdbError(
                f"{self.teacher} has more consistent choices of variants and parses than the limit of "
                f"{MAX_CHOICES:,}, and each has its own ranking arguments. " + LIKELIEST_ADVICE
            )
        return choices

    def has_ranking(self, losers: Integers) -> bool:
        """Return whether some ranking makes each of the unattested `losers` lose to an attested candidate."""
        inputs = self.tableaux.input_of_candidate
        candidates = np.union1d(np.flatnonzero(self.is_attested & np.isin(inputs, inputs[losers])), losers)
        violations, is_attested = self.tableaux.violations[candidates], self.is_attested[candidates]
        return find_ranking(violations, inputs[candidates], is_attested, self.deadline) is not None

    def find_winning_forms(self, choice: Choice) -> set[int]:
        candidates = [candidate for winner in choice.winners for candidate in winner.candidates]
        return set(self.tableaux.form_of_candidate[candidates].tolist())

    def _iter_choices(self) -> Iterator[Choice]:
        """Search depth first, over the inputs that have several possible winners."""
        conditions, possible_winners = self.conditions, self.possible_winners
        open_inputs = [index for index, winners in enumerate(possible_winners) if len(winners) > 1]
        open_rows = sum(winner.rows for index in open_inputs for winner in possible_winners[index])
        pending: list[tuple[tuple[Winner, ...], Bitset]] = [((), conditions.all_rows & ~open_rows)]
        while pending:
            check_deadline(self.deadline)
            chosen, rows = pending.pop()
            if (rankings := RankingSet(conditions, rows)).find_unmet_rows():
                continue
            if len(chosen) < len(open_inputs):
                winners = possible_winners[open_inputs[len(chosen)]]
                pending += [((*chosen, winner), rows | winner.rows) for winner in reversed(winners)]
            else:
                by_input = dict(zip(open_inputs, chosen, strict=True))
                winners = [by_input.get(index, first) for index, (first, *_) in enumerate(possible_winners)]
                yield Choice(winners, rankings)
