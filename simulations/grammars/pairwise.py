"""Pairwise ranking grammar (Jarosz 2015).

Each pair of constraints has a probability that the first outranks the second, and each evaluation samples a total
ranking from those probabilities. `kernels/edl_rankings.py` describes the procedure.
"""

from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.config.learning_settings import Learning
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.random_streams import Keys
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.grammars.optimality import OptimalityTheory
lazy from stressdb.simulations.kernels.edl_rankings import sample_ranking_values

MAX_CONSTRAINTS = 64
"""A set of constraints must fit in a 64-bit mask. At this limit, learning one word already takes seconds."""


def check_constraint_count(count: int) -> None:
    """Raise StressdbError unless the constraint `count` is from 2 to MAX_CONSTRAINTS."""
    if count < 2:
        raise StressdbError(
            "Expectation Driven Learning ranks pairs of constraints, and the study has only one. "
            "It requires at least 2: add a constraint, or choose another learning.algorithm."
        )
    if count > MAX_CONSTRAINTS:
        raise StressdbError(
            f"The study has {count:,} constraints, and the limit for Expectation Driven Learning is {MAX_CONSTRAINTS}: "
            "run time grows with the fourth power of the constraint count. "
            "Remove constraints with grammar.without, or choose another learning.algorithm."
        )


class PairwiseRanking(OptimalityTheory):
    praat_strategy = None  # type: ignore[assignment]
    neutral_value = 0.5
    uses_sample_mode = True
    value_name = "probability"

    def __init__(self, tableaux: Tableaux, learning: Learning | None = None) -> None:
        check_constraint_count(len(tableaux.constraints))
        super().__init__(tableaux, learning)

    @cached_property
    def parameters(self) -> list[str]:
        return [f"{first} ≫ {second}" for first, second in combinations(self.tableaux.constraints, 2)]

    def constraint_values(self, values: Floats) -> Floats:
        """The sum of each constraint's probabilities of outranking the others."""
        constraint_count = len(self.tableaux.constraints)
        first, second = np.triu_indices(constraint_count, 1)
        return np.asarray(
            np.bincount(first, values, constraint_count) + np.bincount(second, 1 - values, constraint_count), np.float64
        )

    @property
    def pools_ties(self) -> bool:
        return False

    def create_integrator(self) -> None:
        return None

    def group_into_strata(self, values: Floats) -> list[Integers]:
        """Every ranking of this grammar is total, so each constraint is a stratum."""
        return list(np.argsort(-self.constraint_values(values), kind="stable")[:, None])

    def tableau_notes(self, values: Floats) -> list[str]:
        return [
            "Each constraint's value is the sum of its probabilities of outranking the others, and the winner is that "
            "of the order shown, in which equal values keep the study's order. "
            f"p is the share of {self.tableau_sample_size:,} rankings drawn from the grammar."
        ]

    def sample_constraint_values(self, grammars: Floats, keys: Keys, sample_size: int) -> NDArray[np.floating]:
        if not (is_valid := (grammars >= 0) & (grammars <= 1)).all():
            row, column = np.argwhere(~is_valid)[0]
            raise StressdbError(
                f"The probability of {self.parameters[column]!r} must be from 0 to 1, got {grammars[row, column]:g}."
            )
        return sample_ranking_values(grammars, len(self.tableaux.constraints), keys, sample_size)
