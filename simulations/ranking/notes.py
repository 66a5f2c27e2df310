"""The sentences that accompany a table of ranking arguments."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.simulations.ranking.bitsets import Bitset, iter_members
from stressdb.simulations.ranking.bounded_candidates import iter_bounded_winners
from stressdb.simulations.ranking.choices import RankingProblem
from stressdb.simulations.ranking.strata import METHOD_NAMES, Demotion
from stressdb.simulations.ranking.tables import RankingArguments
from stressdb.simulations.typology.representability import find_noisy_grammar
from stressdb.simulations.typology.verdicts import format_grammar

MAX_LISTED_CONSTRAINTS = 50
WEIGHT_SEARCH_TIMEOUT_SECONDS = 10
STRATA_NOTE = (
    "Not every ranking between strata is crucial. --show conditions gives those that are, and --plot draws them."
)
BASIS_NOTE = (
    "In each row, some W must dominate every L. These conditions are the skeletal basis: every other follows from "
    "them. The winner and loser that support one may have further marks. --show comparative gives them."
)
BOUNDED_NOTE = (
    "No ranking makes these candidates win. Under simple bounding one rival is better on some constraint and worse on "
    "none. Under collective bounding, every ranking prefers one of the rivals, and weights might not."
)


def describe_demotion(demotion: Demotion) -> str:
    text = f"The strata are by {METHOD_NAMES[demotion.method]}."
    if demotion.method == "rcd":
        return text
    if not demotion.faithfulness:
        return f"{text} No constraint was taken as faithfulness, so they equal RCD's: set grammar.faithfulness."
    names = _format_constraints(demotion.tableaux.constraints, demotion.faithfulness)
    return f"{text} Taken as faithfulness: {names}. grammar.faithfulness changes that."


def describe_necessity(arguments: RankingArguments) -> str:
    constraints, (singly, together) = arguments.problem.tableaux.constraints, arguments.unnecessary_constraints
    if not singly:
        return "Every constraint is necessary."
    text = f"Unnecessary: {_format_constraints(constraints, singly)}."
    if len(arguments.choices) > 1:
        text += " Without one, every attested form still wins in some choice, but other choices may be lost."
    if singly.bit_count() == 1:
        return text
    if singly == together:
        return f"{text} They can all be removed together."
    return (
        f"{text} They cannot all be removed together. One set that can is {_format_constraints(constraints, together)}."
    )


def describe_choices(arguments: RankingArguments, shown_numbers: Sequence[int]) -> Iterator[str]:
    """Say how a teacher's choices differ, which of them a table shows, and which variants no choice has."""
    problem, tableaux = arguments.problem, arguments.problem.tableaux
    if (choice_count := len(problem.choices)) > 1:
        inputs_by_kind: dict[str, list[str]] = {"variants": [], "parses": []}
        for index in arguments.differing_inputs:
            candidates = [choice.winners[index].candidates[0] for choice in problem.choices]
            kind = "variants" if np.ptp(tableaux.form_of_candidate[candidates]) else "parses"
            inputs_by_kind[kind].append(arguments.get_input_name(candidates[0]))
        differences = [
            f"the {kind} of {format_truncated_list(names)}" for kind, names in inputs_by_kind.items() if names
        ]
        shown = (
            f" This is choice {shown_numbers[0]:,} only. --choice selects another." if len(shown_numbers) == 1 else ""
        )
        yield (
            f"{problem.teacher} has {choice_count:,} consistent choices of winners, each with its own ranking "
            f"arguments.{shown} They differ in {', and in '.join(differences)}. --show choices gives their winners. "
            "A condition that is marked as shared holds in every choice."
        )
    if underived := list_underived_variants(problem):
        yield (
            f"No ranking gives these variants together with the rest of {problem.teacher}, so no choice has them: "
            f"{format_truncated_list(underived, 10)}."
        )


def describe_omitted_inputs(problem: RankingProblem) -> Iterator[str]:
    tableaux = problem.tableaux
    if names := [tableaux.inputs[index] for index in np.flatnonzero(tableaux.sum_by_input(problem.probabilities) == 0)]:
        yield f"Left out, since {problem.teacher} has no winner for them: {format_truncated_list(names, 10)}."


def list_underived_variants(problem: RankingProblem) -> list[str]:
    tableaux, forms = problem.tableaux, set(np.flatnonzero(problem.probabilities).tolist())
    forms = forms.difference(*map(problem.find_winning_forms, problem.choices))
    return [f"{tableaux.inputs[tableaux.input_of_form[form]]} → {tableaux.forms[form]}" for form in sorted(forms)]


def describe_conflict(arguments: RankingArguments) -> Iterator[str]:
    """Describe the table of a teacher's conflict, and say whether weights give the teacher."""
    problem, (rows, is_smallest) = arguments.problem, arguments.conflict
    conditions = problem.conditions
    loser_count = len(set(conditions.losers[rows].tolist()))
    if loser_count < len(rows):
        text = "No choice of parses or variants beats every loser shown"
    elif len(rows) > 1:
        text = f"These {len(rows)} pairs of a winner and a loser conflict: each constraint with W also has L"
    elif conditions.l_constraints[rows[0]]:
        text = "No constraint prefers this winner to this loser"
    else:
        text = "No constraint distinguishes this winner from this loser"
    size = "" if loser_count == 1 else " No conflict is smaller." if is_smallest else " Each loser is needed for that."
    yield f"No ranking gives {problem.teacher}. {text}.{size}"
    if bounded := [form.text for form in iter_bounded_winners(problem.tableaux, problem.probabilities, "ot")]:
        yield f"Check the violations and the choice of winner: {format_truncated_list(bounded)}."
    yield _describe_weights(problem)


def describe_teachers(all_arguments: Sequence[RankingArguments], is_first_choice_only: bool) -> Iterator[str]:
    """Name those of several teachers that have no ranking, several choices or variants that no choice has."""
    problems = [arguments.problem for arguments in all_arguments]
    shown = " Only one choice of each is shown." if is_first_choice_only else ""
    for text, names, advice in [
        ("No ranking gives", [p.teacher for p in problems if not p.choices], "--show conflict gives the reasons."),
        (
            "There are several consistent choices of parses or variants, each with its own ranking arguments, for",
            [p.teacher for p in problems if len(p.choices) > 1],
            f"--show choices gives their winners.{shown}",
        ),
        (
            "No ranking gives some of the variants of",
            [p.teacher for p in problems if p.choices and list_underived_variants(p)],
            "--teacher names them.",
        ),
    ]:
        if names:
            yield f"{text} {pluralize(len(names), 'teacher')}: {format_truncated_list(names, 10)}. {advice}"


def _describe_weights(problem: RankingProblem) -> str:
    timeout = min(WEIGHT_SEARCH_TIMEOUT_SECONDS, max(1, problem.deadline - time.monotonic()))
    finding, weights = find_noisy_grammar(problem.tableaux, problem.probabilities, 0, timeout)
    if weights is not None:
        grammar = format_grammar(weights, problem.tableaux.constraints, is_ranking=False)
        return f"Weights give {problem.teacher} in Harmonic Grammar: {grammar}."
    return {
        "forms possible": f"In Harmonic Grammar, some weights give each variant of {problem.teacher}.",
        "impossible": f"No weights of 0 or more give {problem.teacher} in Harmonic Grammar either.",
    }.get(finding, f"Whether weights give {problem.teacher} is unknown. Try `stressdb check --theory hg`.")


def _format_constraints(names: list[str], constraints: Bitset) -> str:
    return format_truncated_list([names[index] for index in iter_members(constraints)], MAX_LISTED_CONSTRAINTS)
