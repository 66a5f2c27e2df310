"""Which constraints a language needs."""

from collections.abc import Iterable

from stressdb.simulations.core.deadlines import check_deadline
from stressdb.simulations.ranking.bitsets import Bitset, iter_members
from stressdb.simulations.ranking.choices import Choice, RankingProblem


def find_unnecessary_constraints(problem: RankingProblem, selected: Iterable[Choice]) -> tuple[Bitset, Bitset]:
    """Return the constraints that can each be removed, and a maximal subset of them that can be removed together.

    A removal must leave a ranking for one of the `selected` choices, and for each overt form that they have.
    """
    choices = [(choice, problem.find_winning_forms(choice)) for choice in selected]
    all_forms = set[int]().union(*(forms for _, forms in choices))

    def is_removable(constraints: Bitset) -> bool:
        check_deadline(problem.deadline)
        missing_forms = set(all_forms)
        for choice, forms in choices:
            if missing_forms & forms and _is_consistent_without(problem, choice, constraints):
                missing_forms -= forms
        return not missing_forms

    removable_singly = removable_together = 0
    for constraint in iter_members(problem.conditions.all_constraints):
        if is_removable(1 << constraint):
            removable_singly |= 1 << constraint
            if is_removable(removable_together | 1 << constraint):
                removable_together |= 1 << constraint
    return removable_singly, removable_together


def _is_consistent_without(problem: RankingProblem, choice: Choice, removed: Bitset) -> bool:
    """Return whether the other constraints can be ranked so that a winner ties with attested candidates at worst."""
    prefix = choice.rankings.find_longest_prefix(excluded=removed)
    tied_rows = choice.rankings.find_undecided_rows(prefix)
    return prefix | removed == problem.conditions.all_constraints and not tied_rows & ~problem.rows_with_attested_loser
