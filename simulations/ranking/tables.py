"""The tables of one teacher's ranking arguments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Tableaux
from stressdb.simulations.ranking.basis import SkeletalCondition, compute_basis
from stressdb.simulations.ranking.bitsets import Bitset, iter_members
from stressdb.simulations.ranking.bounded_candidates import iter_bounded_candidates
from stressdb.simulations.ranking.choices import Choice, RankingProblem
from stressdb.simulations.ranking.conflicts import Conflict, find_conflict
from stressdb.simulations.ranking.necessity import find_unnecessary_constraints
from stressdb.simulations.ranking.strata import Demotion

Row = list[Any]
PAIR_COLUMNS = ["input", "winner", "loser"]
_LABEL_COLUMNS = {"teacher", "choice", "shared", "candidate", "overt", "optimal", "fatal", "harmony", "probability"}


def get_constraint_columns(tableaux: Tableaux) -> list[str]:
    reserved_names = {*_LABEL_COLUMNS, *PAIR_COLUMNS}
    return [f"{name} (constraint)" if name in reserved_names else name for name in tableaux.constraints]


def build_bounded_table(tableaux: Tableaux, deadline: float) -> pd.DataFrame:
    inputs, forms, names = tableaux.input_of_candidate, tableaux.form_of_candidate, tableaux.candidates
    rows = [
        [
            tableaux.inputs[inputs[candidate]],
            names[candidate],
            tableaux.forms[forms[candidate]],
            "collective" if len(rivals) > 1 else "simple",
            ", ".join(names[rival] for rival in rivals),
            can_win_in_hg,
        ]
        for candidate, rivals, can_win_in_hg in iter_bounded_candidates(tableaux, deadline)
    ]
    return pd.DataFrame(rows, columns=["input", "candidate", "overt", "bounding", "bounded_by", "wins_in_hg"])


@dataclass(frozen=True, eq=False)
class RankingArguments:
    """Each `iter_…_rows` method yields the rows of one table, without its column `teacher`."""

    problem: RankingProblem
    demotion: Demotion
    choice_number: int | None
    """The only choice to show, counted from 1."""

    @cached_property
    def choices(self) -> dict[int, Choice]:
        """The choices to show, by number."""
        choices = dict(enumerate(self.problem.choices, 1))
        if self.choice_number is None or not choices:
            return choices
        if self.choice_number not in choices:
            raise StressdbError(
                f"`choice` must be from 1 to {len(choices):,} for {self.problem.teacher}, got {self.choice_number!r}."
            )
        return {self.choice_number: choices[self.choice_number]}

    @cached_property
    def conflict(self) -> Conflict:
        return find_conflict(self.problem)

    @cached_property
    def unnecessary_constraints(self) -> tuple[Bitset, Bitset]:
        return find_unnecessary_constraints(self.problem, self.choices.values())

    def compute_basis(self, choice: Choice) -> list[SkeletalCondition]:
        return compute_basis(choice.rankings, self.problem.deadline)

    def compute_strata(self, choice: Choice) -> list[list[int]]:
        strata = self.demotion.compute_strata(choice.rankings, self.problem.deadline)
        return [list(iter_members(stratum)) for stratum in strata]

    def iter_stratum_rows(self) -> Iterator[Row]:
        for number, choice in self.choices.items():
            for stratum_number, stratum in enumerate(self.compute_strata(choice), 1):
                yield from ([number, stratum_number, self.problem.tableaux.constraints[index]] for index in stratum)

    def iter_basis_rows(self) -> Iterator[Row]:
        constraints, is_shared = range(len(self.problem.tableaux.constraints)), dict[tuple[Bitset, Bitset], bool]()
        for number, choice in self.choices.items():
            for w_set, l_set, rows in self.compute_basis(choice):
                if (w_set, l_set) not in is_shared:
                    is_shared[w_set, l_set] = all(
                        other.rankings.entails(w_set, l_set) for other in self.problem.choices
                    )
                labels = ["; ".join(names) for names in zip(*map(self._get_pair_names, rows), strict=True)]
                marks = ["W" if w_set >> index & 1 else "L" if l_set >> index & 1 else "" for index in constraints]
                yield [number, is_shared[w_set, l_set], *labels, *marks]

    def iter_comparative_rows(self) -> Iterator[Row]:
        """Yield the rows of the first choice shown or, if there is none, those of every possible winner."""
        number, choice = next(iter(self.choices.items()), (None, None))
        rows = choice.rankings.rows if choice else self.problem.conditions.all_rows
        return ([number, *row] for row in self._iter_pair_rows(list(iter_members(rows))))

    def iter_conflict_rows(self) -> Iterator[Row]:
        return self._iter_pair_rows([] if self.problem.choices else self.conflict.rows)

    def iter_necessity_rows(self) -> Iterator[Row]:
        if self.problem.choices:
            singly, together = self.unnecessary_constraints
            for index, name in enumerate(self.problem.tableaux.constraints):
                yield [name, not singly >> index & 1, bool(together >> index & 1)]

    def iter_choice_rows(self) -> Iterator[Row]:
        """Yield each choice's winners, for the inputs on which the choices differ."""
        tableaux, indices = self.problem.tableaux, self.differing_inputs
        for number, choice in self.choices.items():
            for candidate in (candidate for index in indices for candidate in choice.winners[index].candidates):
                form_name = tableaux.forms[tableaux.form_of_candidate[candidate]]
                yield [number, self.get_input_name(candidate), form_name, tableaux.candidates[candidate]]

    def iter_tableau_rows(self) -> Iterator[Row]:
        """Yield each candidate of the first choice shown, with its fatal constraint and its violations."""
        tableaux, (number, choice) = self.problem.tableaux, next(iter(self.choices.items()))
        order = [index for stratum in self.compute_strata(choice) for index in stratum]
        columns, forms = get_constraint_columns(tableaux), tableaux.form_of_candidate
        violations = tableaux.violations if (tableaux.violations % 1).any() else tableaux.violations.astype(int)
        for winner in (winner.candidates[0] for winner in choice.winners):
            input_index = tableaux.input_of_form[forms[winner]]
            for candidate in range(*tableaux.first_row[input_index : input_index + 2]):
                differences = np.flatnonzero(violations[candidate, order] != violations[winner, order])
                fatal = columns[order[differences[0]]] if len(differences) else None
                labels = [
                    tableaux.inputs[input_index],
                    tableaux.candidates[candidate],
                    tableaux.forms[forms[candidate]],
                ]
                yield [number, *labels, fatal is None, fatal, *violations[candidate].tolist()]

    @cached_property
    def differing_inputs(self) -> list[int]:
        """The indices in `Choice.winners` at which the choices have different winners."""
        winners_by_input = zip(*(choice.winners for choice in self.problem.choices), strict=True)
        return [index for index, (first, *others) in enumerate(winners_by_input) if others.count(first) < len(others)]

    def get_input_name(self, candidate: int) -> str:
        tableaux = self.problem.tableaux
        return tableaux.inputs[int(tableaux.input_of_form[tableaux.form_of_candidate[candidate]])]

    def _get_pair_names(self, row: int) -> Sequence[str]:
        conditions, names = self.problem.conditions, self.problem.tableaux.candidates
        winner = conditions.winners[row]
        return self.get_input_name(winner), names[winner], names[conditions.losers[row]]

    def _iter_pair_rows(self, rows: list[int]) -> Iterator[Row]:
        for row, marks in zip(rows, self.problem.conditions.format_marks(rows), strict=True):
            yield [*self._get_pair_names(row), *marks]
