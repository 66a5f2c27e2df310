"""Tabulate the ranking arguments of a study's teachers."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.names import match_names
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.io.candidate_table import WINNER_MARKS_NOTE
from stressdb.simulations.ranking import notes
from stressdb.simulations.ranking.bitsets import iter_members
from stressdb.simulations.ranking.choices import LIKELIEST_ADVICE, RankingProblem
from stressdb.simulations.ranking.strata import METHOD_NAMES, Demotion, select_faithfulness
from stressdb.simulations.ranking.tables import (
    PAIR_COLUMNS,
    RankingArguments,
    Row,
    build_bounded_table,
    get_constraint_columns,
)

MAX_EXPLAINED_TEACHERS = 5


class _Table(NamedTuple):
    iter_rows: Callable[[RankingArguments], Iterator[Row]]
    columns: list[str]
    has_constraint_columns: bool = False
    is_first_choice_only: bool = False


_TABLES = {
    "strata": _Table(RankingArguments.iter_stratum_rows, ["choice", "stratum", "constraint"]),
    "conditions": _Table(RankingArguments.iter_basis_rows, ["choice", "shared", *PAIR_COLUMNS], True),
    "comparative": _Table(RankingArguments.iter_comparative_rows, ["choice", *PAIR_COLUMNS], True, True),
    "tableaux": _Table(
        RankingArguments.iter_tableau_rows, ["choice", "input", "candidate", "overt", "optimal", "fatal"], True, True
    ),
    "necessity": _Table(RankingArguments.iter_necessity_rows, ["constraint", "necessary", "removable_together"]),
    "choices": _Table(RankingArguments.iter_choice_rows, ["choice", "input", "overt", "winner"]),
    "conflict": _Table(RankingArguments.iter_conflict_rows, PAIR_COLUMNS, True),
}
TABLE_NAMES = [*_TABLES, "bounded"]


class RankingOptions(NamedTuple):
    method: str
    choice_number: int | None
    is_likeliest_only: bool
    """Whether only each input's most frequent forms are attested."""
    timeout: float
    """The limit on each teacher's searches, in seconds."""
    inputs: Sequence[str] = ()
    """The only inputs whose candidates are shown. The arguments always come from every input."""


class StudyRankings:
    """The ranking arguments of some of a study's teachers."""

    def __init__(self, study: Study, model: Model, teachers: Sequence[str], options: RankingOptions) -> None:
        if options.method not in METHOD_NAMES:
            raise create_unknown_name_error("method", options.method, METHOD_NAMES)
        grammar = study.grammar
        faithfulness = select_faithfulness(model.tableaux.constraints, grammar.faithfulness, grammar.without)
        self.model, self.options = model, options
        self.demotion = Demotion(options.method, model.tableaux, faithfulness)
        self.teacher_indices = list(dict.fromkeys(map(model.get_language_index, teachers)))
        self.inputs = match_names(options.inputs, model.tableaux.input_indices)
        for name in self.inputs:
            if name not in model.tableaux.input_indices:
                raise create_unknown_name_error("input", name, model.tableaux.inputs)
        self._arguments_by_teacher: dict[int, RankingArguments] = {}
        if options.choice_number is not None and teachers:
            self.require_one_teacher("`choice`")

    def require_one_teacher(self, purpose: str) -> None:
        if len(self.teacher_indices) != 1:
            names = format_truncated_list([self.model.languages[index].name for index in self.teacher_indices], 3)
            raise StressdbError(
                f"{purpose} needs one teacher, got {len(self.teacher_indices):,}: {names}. Use --teacher."
            )

    def build_table(self, name: str) -> pd.DataFrame:
        """Return the table `name`. If no teacher has a ranking, a table that needs one is replaced by `conflict`."""
        if name not in TABLE_NAMES:
            raise create_unknown_name_error("table", name, TABLE_NAMES)
        if name == "tableaux":
            self.require_one_teacher("The table `tableaux`")
        with self._translate_timeout():
            if name == "bounded":
                frame = build_bounded_table(self.model.tableaux, time.monotonic() + self.options.timeout)
                note = notes.BOUNDED_NOTE if len(frame) else "No candidate is harmonically bounded."
                frame.attrs = {"table": name, "notes": [note]}
            else:
                frame = self._build_teacher_table(name)
        if self.inputs and frame.attrs["table"] in ("tableaux", "comparative", "bounded"):
            frame = frame[frame["input"].isin(self.inputs)].reset_index(drop=True)
            frame.attrs["notes"].append(f"Only these inputs are shown: {format_truncated_list(self.inputs)}.")
        frame.attrs["notes"] += [note for note in self.model.reading_notes if note != WINNER_MARKS_NOTE]
        return frame

    def list_bases(self, max_count: int) -> list[tuple[str, list[tuple[list[int], list[int]]]]]:
        """Return a title and the basis, as the indices of Ws and of Ls, for at most `max_count` of the choices."""
        self.require_one_teacher("The Hasse diagram")
        with self._translate_timeout():
            arguments = self._get_arguments(self.teacher_indices[0])
            if not (choice_count := len(arguments.problem.choices)):
                raise StressdbError(f"No ranking gives {arguments.problem.teacher}, so it has no Hasse diagram.")
            return [
                (
                    f"Choice {number:,} of {choice_count:,}" if choice_count > 1 else "",
                    [
                        (list(iter_members(condition.w_constraints)), list(iter_members(condition.l_constraints)))
                        for condition in arguments.compute_basis(choice)
                    ],
                )
                for number, choice in list(arguments.choices.items())[:max_count]
            ]

    def _build_teacher_table(self, name: str) -> pd.DataFrame:
        table, rows, all_arguments = _TABLES[name], list[Row](), []
        for position, index in enumerate(self.teacher_indices):
            progress.report("Ranking", position, len(self.teacher_indices))
            all_arguments.append(arguments := self._get_arguments(index))
            if arguments.problem.choices or name != "tableaux":
                rows += ([arguments.problem.teacher, *row] for row in table.iter_rows(arguments))
        unranked = [arguments for arguments in all_arguments if not arguments.problem.choices]
        if len(unranked) == len(all_arguments) and name not in ("conflict", "comparative"):
            return self._build_teacher_table("conflict")
        constraints = get_constraint_columns(self.model.tableaux) if table.has_constraint_columns else []
        frame = pd.DataFrame(rows, columns=["teacher", *table.columns, *constraints])
        first, *others = all_arguments
        ranking_values = dict.fromkeys(constraints, 0)
        if constraints and not others and first.choices and (table.is_first_choice_only or len(first.choices) == 1):
            strata = first.compute_strata(next(iter(first.choices.values())))
            ranking_values = {
                constraints[index]: len(strata) - depth for depth, stratum in enumerate(strata) for index in stratum
            }
            frame = frame[["teacher", *table.columns, *ranking_values]]
        frame.attrs = {
            "table": name,
            "notes": list(self._iter_notes(name, all_arguments, unranked)),
            "no_ranking": [arguments.problem.teacher for arguments in unranked],
            "choice_count": max(len(arguments.problem.choices) for arguments in all_arguments),
            **({"weights": ranking_values} if constraints else {}),
        }
        return frame

    def _iter_notes(
        self, name: str, all_arguments: list[RankingArguments], unranked: list[RankingArguments]
    ) -> Iterator[str]:
        first, is_first_choice_only = all_arguments[0], _TABLES[name].is_first_choice_only
        if name == "conflict" and unranked:
            for arguments in unranked[:MAX_EXPLAINED_TEACHERS]:
                yield from notes.describe_conflict(arguments)
            if len(unranked) > MAX_EXPLAINED_TEACHERS:
                yield f"Those notes are on the first {MAX_EXPLAINED_TEACHERS} teachers. --teacher selects another."
        elif len(all_arguments) > 1:
            yield from notes.describe_teachers(all_arguments, is_first_choice_only)
        elif unranked:
            yield f"No ranking gives {first.problem.teacher}. --show conflict gives the reason."
        else:
            numbers = [] if name == "conflict" else list(first.choices)
            yield from notes.describe_choices(first, numbers[:1] if is_first_choice_only else numbers)
            if name == "necessity":
                yield notes.describe_necessity(first)
            if name == "choices" and len(first.problem.choices) == 1:
                yield "There is one consistent choice of winners."
        if len(all_arguments) == 1:
            yield from notes.describe_omitted_inputs(first.problem)
        if name == "conflict" and not unranked:
            yield "There is a ranking, so nothing conflicts."
        if name in ("strata", "tableaux"):
            yield f"{notes.describe_demotion(self.demotion)} {notes.STRATA_NOTE}"
        if name == "conditions":
            yield notes.BASIS_NOTE
        if self.options.is_likeliest_only:
            yield "Only each input's most frequent form was taken as its winner."

    def _get_arguments(self, index: int) -> RankingArguments:
        if index not in self._arguments_by_teacher:
            model, tableaux, name = self.model, self.model.tableaux, self.model.languages[index].name
            probabilities = model.probabilities[index]
            if self.options.is_likeliest_only:
                probabilities = _select_likeliest_forms(tableaux, probabilities)
            problem = RankingProblem(name, tableaux, probabilities, time.monotonic() + self.options.timeout)
            self._arguments_by_teacher[index] = RankingArguments(problem, self.demotion, self.options.choice_number)
        return self._arguments_by_teacher[index]

    @contextmanager
    def _translate_timeout(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise StressdbError(
                f"The search for ranking arguments exceeded its limit of {self.options.timeout:g} seconds. "
                f"Raise --seconds, or use fewer inputs or constraints. {LIKELIEST_ADVICE}"
            ) from None


def _select_likeliest_forms(tableaux: Tableaux, probabilities: Floats) -> Floats:
    """Divide each attested input's probability equally among its most probable forms."""
    maxima = tableaux.broadcast_input_max(probabilities)
    marks = 1.0 * ((probabilities > 0) & np.isclose(probabilities, maxima, rtol=1e-12, atol=0))
    return np.asarray(marks / np.maximum(tableaux.sum_by_input(marks), 1)[tableaux.input_of_form])
