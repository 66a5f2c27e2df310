"""Distinguish marks that say which candidates win from samples of one token for each input."""

from collections import Counter, defaultdict
from itertools import islice, pairwise

import numpy as np
import scipy

from stressdb.simulations.core.tableaux import Floats, Tableaux

MIN_REPLICATES = 3
"""Two inputs with the same violations and different winners may be a flaw in an analysis. More show variation."""
MAX_COMPARISONS = 2_000


def has_only_marks(counts: Floats) -> bool:
    return bool(counts.any() and ((counts == 0) | (counts == 1)).all())


def has_varying_replicates(tableaux: Tableaux, counts: Floats) -> bool:
    """Whether at least MIN_REPLICATES inputs have the same violations, and not the same winners, for some teacher."""
    violations = tableaux.violations - np.repeat(
        np.minimum.reduceat(tableaux.violations, tableaux.first_row[:-1]), np.diff(tableaux.first_row), axis=0
    )
    rows = [row.tobytes() for row in violations]
    for marks in (counts[:, tableaux.form_of_candidate] > 0).tolist():
        outcomes = defaultdict[frozenset[bytes], Counter[frozenset[bytes]]](Counter)
        for start, stop in pairwise(tableaux.first_row.tolist()):
            if winners := frozenset(rows[row] for row in range(start, stop) if marks[row]):
                outcome_counts = outcomes[frozenset(rows[start:stop])]
                outcome_counts[winners] += 1
                if len(outcome_counts) > 1 and outcome_counts.total() >= MIN_REPLICATES:
                    return True
    return False


def is_categorical(tableaux: Tableaux, counts: Floats) -> bool:
    """Whether, for each teacher, every input has at most one winner, and some nonnegative weights select them all.

    Only the first MAX_COMPARISONS winner-loser pairs are tested, and no winner with hidden structure.
    """
    if tableaux.sum_by_input(counts).max() > 1:
        return False
    first_row, first_candidate = tableaux.first_row, tableaux.first_candidate
    for teacher_counts in counts:
        winners = np.flatnonzero((teacher_counts > 0) & (np.diff(first_candidate) == 1))
        pairs = (
            (first_candidate[form], loser)
            for form, input_index in zip(winners, tableaux.input_of_form[winners], strict=True)
            for loser in range(first_row[input_index], first_row[input_index + 1])
            if loser != first_candidate[form]
        )
        rows = np.array(list(islice(pairs, MAX_COMPARISONS)), np.int64).reshape(-1, 2)
        differences = tableaux.violations[rows[:, 0]] - tableaux.violations[rows[:, 1]]
        costs, margins = np.zeros(len(tableaux.constraints)), np.full(len(rows), -1.0)
        if len(rows) and not scipy.optimize.linprog(costs, differences, margins).success:
            return False
    return True
