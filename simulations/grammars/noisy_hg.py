"""Noisy Harmonic Grammar (Boersma and Pater 2016).

Each evaluation adds normal noise to every constraint's weight, and clips the result below at `learning.floor`. The
candidate that minimizes weights · violations wins.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.grammars.sampled import SampledGrammar

STRATEGY_OF_FLOOR = {"none": "HarmonicGrammar", 0: "LinearOT", 1: "PositiveHG"}


class NoisyHarmonicGrammar(SampledGrammar):
    is_ranking = False

    @property
    def praat_strategy(self) -> str | None:
        return STRATEGY_OF_FLOOR.get(self.learning.floor)

    def constraint_values(self, values: Floats) -> Floats:
        return np.maximum(values, self.learning.least_weight)

    def tableau_columns(self, values: Floats) -> dict[str, NDArray[Any]]:
        penalties = self.tableaux.violations @ self.constraint_values(values)
        optimal = np.isclose(penalties, self.tableaux.broadcast_input_min(penalties), rtol=1e-12, atol=1e-9)
        return {"harmony": 0.0 - penalties, "optimal": optimal, **super().tableau_columns(values)}

    def tableau_notes(self, values: Floats) -> list[str]:
        return [f"Harmonies and the winner are without noise. {self.describe_probabilities()}"]
