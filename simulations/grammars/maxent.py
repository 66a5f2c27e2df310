"""Maximum Entropy grammar (Goldwater and Johnson 2003).

A candidate's harmony is −weights · violations, and P(candidate | input) ∝ exp(harmony).
"""

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.grammars.interface import Grammar


class MaxEnt(Grammar):
    """Maximum Entropy grammar: a candidate's probability is proportional to exp(−weights · violations)."""

    praat_strategy = "MaximumEntropy"

    def harmonies(self, weights: Floats) -> Floats:
        # Unlike negation, subtraction from 0 never gives −0.
        return 0.0 - self.tableaux.violations @ self.constraint_values(weights)

    def candidate_probabilities(self, values: Floats) -> Floats:
        return compute_softmax(self.harmonies(values), self.tableaux.first_row)

    def parse_probabilities(self, values: Floats) -> Floats:
        return compute_softmax(self.harmonies(values), self.tableaux.first_candidate)

    def tableau_columns(self, values: Floats) -> dict[str, Floats]:
        return {"harmony": self.harmonies(values), **super().tableau_columns(values)}

    def log_odds(self, grammars: Floats) -> Floats:
        """Computed from harmonies, so that the result is accurate even if a form's probability underflows."""
        starts = self.tableaux.first_candidate[:-1]
        return np.column_stack([np.logaddexp.reduceat(self.harmonies(weights), starts) for weights in grammars])


def compute_softmax(harmonies: Floats, bounds: Integers) -> Floats:
    """exp(harmony), normalized within each range `bounds[i]:bounds[i + 1]`."""
    starts, sizes = bounds[:-1], np.diff(bounds)
    odds = np.exp(harmonies - np.repeat(np.maximum.reduceat(harmonies, starts), sizes))
    probabilities: Floats = odds / np.repeat(np.add.reduceat(odds, starts), sizes)
    return probabilities
