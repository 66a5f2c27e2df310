"""Search over rankings in Optimality Theory (Prince and Smolensky 1993), with volumes (Bane and Riggle 2008).

Both searches choose constraints from the top of the ranking down. The search state is the set of candidates that
survive the constraints chosen so far, so each set of survivors is visited once.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.deadlines import check_deadline
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.typology.contenders import Contenders, IndexMatrix

Mask = NDArray[np.bool_]
Ranking = tuple[int, ...]
"""Constraint indices, highest-ranked first. Omitted constraints may follow in any order."""
MAX_QUEUED_SURVIVORS = 200_000_000
"""The limit on the total size of the pending sets of survivors. Each element takes 4 bytes."""


class RankingClass(NamedTuple):
    """A set of rankings that give the same output for every input, with one representative and its volume."""

    winners: IndexMatrix
    ranking: Ranking
    volume: float


def partition_rankings(contenders: Contenders) -> Generator[tuple[int, int], None, list[RankingClass]]:
    """Partition all rankings by their outputs. Periodically yield the counts of visited and discovered states."""
    contender_count, constraint_count = contenders.violations.shape
    total_rankings = math.factorial(constraint_count)
    # Visit larger sets first, so that all rankings that lead to a set of survivors are counted before it is split.
    pending: list[dict[bytes, tuple[int, Ranking]]] = [{} for _ in range(contender_count + 1)]
    pending[contender_count][np.arange(contender_count, dtype=np.int32).tobytes()] = (total_rankings, ())
    classes, visited_count, discovered_count, queued_count = [], 0, 1, contender_count
    while pending:
        for key, (ranking_count, ranking) in pending.pop().items():
            survivors = np.frombuffer(key, np.int32)
            inputs = contenders.input_of_contender[survivors]
            starts = np.searchsorted(inputs, np.arange(len(contenders.input_ranges)))
            if visited_count % 200 == 0:
                yield visited_count, discovered_count
            visited_count, queued_count = visited_count + 1, queued_count - len(survivors)
            if queued_count > MAX_QUEUED_SURVIVORS:
                raise MemoryError
            outputs = contenders.output_of_contender[survivors]
            if (outputs == outputs[starts][inputs]).all():
                classes.append(RankingClass(survivors[starts], ranking, ranking_count / total_rankings))
                continue
            is_minimal = _mask_minimal_violations(contenders.violations[survivors], starts, inputs)
            active_constraints = np.flatnonzero(~is_minimal.all(axis=1)).tolist()
            # Each active constraint is the highest-ranked active one in an equal proportion of the rankings.
            for constraint in active_constraints:
                next_survivors = survivors[is_minimal[constraint]]
                bucket, next_key = pending[len(next_survivors)], next_survivors.tobytes()
                previous_count, shortest = bucket.get(next_key, (0, None))
                if shortest is None or len(shortest) > len(ranking) + 1:
                    shortest = (*ranking, constraint)
                bucket[next_key] = (previous_count + ranking_count // len(active_constraints), shortest)
                if not previous_count:
                    discovered_count, queued_count = discovered_count + 1, queued_count + len(next_survivors)
    return classes


def find_ranking(violations: Floats, inputs: Integers, is_correct: Mask, deadline: float) -> Ranking | None:
    """Return a ranking under which only correct candidates win, or None. `inputs` has each candidate's input index.

    Inputs with no correct candidate are ignored. Without hidden structure this is Recursive Constraint Demotion, which
    needs no backtracking. Raise TimeoutError at `deadline`.
    """
    pending: list[tuple[Integers, Ranking]] = [(np.flatnonzero(np.isin(inputs, inputs[is_correct])), ())]
    visited = set()
    while pending:
        check_deadline(deadline)
        survivors, ranking = pending.pop()
        is_correct_survivor = is_correct[survivors]
        if is_correct_survivor.all():
            return ranking
        _, starts, local_inputs = np.unique(inputs[survivors], return_index=True, return_inverse=True)
        is_minimal = _mask_minimal_violations(violations[survivors], starts, local_inputs)
        retains_correct = np.logical_or.reduceat(is_minimal & is_correct_survivor, starts, axis=1).all(axis=1)
        allowed = np.flatnonzero(retains_correct & ~is_minimal.all(axis=1))
        correct_eliminated, incorrect_eliminated = (
            (~is_minimal[allowed] & mask).sum(axis=1) for mask in (is_correct_survivor, ~is_correct_survivor)
        )
        order = np.lexsort((-incorrect_eliminated, correct_eliminated))
        if len(order) and correct_eliminated[order[0]] == 0:
            # This constraint eliminates only incorrect candidates, so no alternative needs to be tried.
            order = order[:1]
        for constraint in allowed[order[::-1]].tolist():
            next_survivors = survivors[is_minimal[constraint]]
            if next_survivors.tobytes() not in visited:
                visited.add(next_survivors.tobytes())
                pending.append((next_survivors, (*ranking, constraint)))
    return None


def to_ranking_values(ranking: Ranking, constraint_count: int) -> Floats:
    """Convert `ranking` to ranking values. Omitted constraints get 0."""
    values = np.zeros(constraint_count)
    values[list(ranking)] = range(len(ranking), 0, -1)
    return values


def format_ranking(values: Floats, constraints: list[str]) -> str:
    """Format ranking values as "A ≫ B ≫ the rest", where the rest are the constraints with value 0."""
    ranked = [constraints[index] for index in np.argsort(-values)[: np.count_nonzero(values)]]
    return " ≫ ".join(ranked if 0 not in values else [*ranked, "the rest"]) if ranked else "any ranking"


def find_winners(contenders: Contenders, values: Floats) -> IndexMatrix:
    """Return grammars × inputs: the winning contenders under each row of ranking `values`."""
    rankings = np.argsort(-values, axis=1)
    winners = np.empty((len(rankings), len(contenders.input_ranges)), np.int32)
    for input_index, contender_range in enumerate(contenders.input_ranges):
        constraint_violations = np.ascontiguousarray(contenders.get_violations(input_index).T)
        undecided, survives = np.arange(len(rankings)), np.ones((len(rankings), len(contender_range)), bool)
        for constraints in rankings.T:
            violations = np.where(survives, constraint_violations[constraints[undecided]], np.inf)
            survives = violations == violations.min(axis=1, keepdims=True)
            winners[undecided, input_index] = contender_range.start + survives.argmax(axis=1)
            is_tied = survives.sum(axis=1) > 1
            undecided, survives = undecided[is_tied], survives[is_tied]
            if not len(undecided):
                break
    return winners


def _mask_minimal_violations(violations: Floats, starts: Integers, inputs: Integers) -> Mask:
    """Return constraints × candidates: whether the candidate has the minimum violations of its input."""
    is_minimal: Mask = (violations == np.minimum.reduceat(violations, starts)[inputs]).T
    return is_minimal
