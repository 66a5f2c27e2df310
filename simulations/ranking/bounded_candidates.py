"""Harmonically bounded candidates (Samek-Lodovici and Prince 1999), each with the rivals that bound it."""

import math
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import Literal, NamedTuple

import numpy as np

from stressdb.simulations.core.deadlines import check_deadline
from stressdb.simulations.core.minimal_subsets import find_minimal_conflict
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.grammars.bounding import can_win_in_ot, iter_unbounded_groups
from stressdb.simulations.typology.inequalities import solve_inequalities


class BoundedCandidate(NamedTuple):
    candidate: int
    rivals: list[int]
    """One rival that beats it under every ranking, or several of which one always does. None can be omitted."""
    can_win_in_hg: bool | None
    """Whether some positive weights make it the winner, or None if the solver could not decide."""


def iter_bounded_candidates(tableaux: Tableaux, deadline: float) -> Iterator[BoundedCandidate]:
    for start, stop in pairwise(tableaux.first_row.tolist()):
        violations, groups = tableaux.violations[start:stop], []
        for group in iter_unbounded_groups(violations):
            check_deadline(deadline)
            groups.append(group[0])
        contenders = np.sort(groups)
        contender_violations = violations[contenders]
        for index, candidate_violations in enumerate(violations):
            check_deadline(deadline)
            margins = contender_violations - candidate_violations
            if rivals := _find_bounding_rivals(margins):
                can_win_in_hg = len(rivals) > 1 and _can_win_in_hg(margins, deadline)
                yield BoundedCandidate(start + index, (start + contenders[rivals]).tolist(), can_win_in_hg)


class BoundedForm(NamedTuple):
    text: str
    constraints: list[int]
    """The constraints on which its input's candidates differ."""


def iter_bounded_winners(
    tableaux: Tableaux, probabilities: Floats, collective_theory: Literal["ot", "hg"] | None = None
) -> Iterator[BoundedForm]:
    """Describe each input's only overt form, if unattested candidates harmonically bound each of its parses.

    Collective bounding counts only if it keeps a parse from winning in `collective_theory`.
    """

    def find_rivals(margins: Floats) -> list[int]:
        if collective_theory is None:
            return [] if (rival := _find_bounding_rival(margins)) is None else [rival]
        rivals = _find_bounding_rivals(margins)
        can_win = len(rivals) > 1 and collective_theory == "hg" and _can_win_in_hg(margins, math.inf) is not False
        return [] if can_win else rivals

    for form in np.flatnonzero(probabilities == 1).tolist():
        input_index = tableaux.input_of_form[form]
        candidates = np.arange(*tableaux.first_row[input_index : input_index + 2])
        is_parse, violations = tableaux.form_of_candidate[candidates] == form, tableaux.violations[candidates]
        rival_sets = list(
            takewhile(len, (find_rivals(violations[~is_parse] - parse) for parse in violations[is_parse]))
        )
        if len(rival_sets) == is_parse.sum():
            rivals = candidates[~is_parse][np.unique(np.concatenate(rival_sets))]
            kind = "collectively" if max(map(len, rival_sets)) > 1 else "harmonically"
            yield BoundedForm(
                f"{tableaux.inputs[input_index]} → {tableaux.forms[form]} is {kind} bounded by "
                + " and ".join(tableaux.candidates[rival] for rival in rivals),
                np.flatnonzero(np.ptp(violations, axis=0)).tolist(),
            )


def _find_bounding_rival(margins: Floats) -> int | None:
    """Return the nearest rival that is better on some constraint and worse on none. `margins` is rivals − candidate."""
    rivals = np.flatnonzero((margins <= 0).all(axis=1) & margins.any(axis=1))
    return int(rivals[margins[rivals].sum(axis=1).argmax()]) if len(rivals) else None


def _find_bounding_rivals(margins: Floats) -> list[int]:
    if (rival := _find_bounding_rival(margins)) is not None:
        return [rival]
    if can_win_in_ot(margins):
        return []
    return find_minimal_conflict(range(len(margins)), lambda rivals: not can_win_in_ot(margins[rivals]))


def _can_win_in_hg(margins: Floats, deadline: float) -> bool | None:
    margins = margins[margins.any(axis=1)]
    weights, conflict = solve_inequalities(margins, np.ones(len(margins)), 0, deadline)
    return None if weights is None and conflict is None else weights is not None
