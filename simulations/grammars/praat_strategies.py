"""The theory that corresponds to each of Praat's decision strategies."""

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.config.learning_settings import Learning
from stressdb.simulations.core.errors import create_unknown_name_error
from stressdb.simulations.core.random_streams import Keys
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.grammars.noisy_hg import NoisyHarmonicGrammar
from stressdb.simulations.grammars.optimality import OptimalityTheory


class ExponentialHG(NoisyHarmonicGrammar):
    """Each weight is exp(value + noise)."""

    praat_strategy = "ExponentialHG"

    def constraint_values(self, values: Floats) -> Floats:
        return np.exp(values)

    def sample_constraint_values(self, grammars: Floats, keys: Keys, sample_size: int) -> NDArray[np.floating]:
        # Scaling all the weights by one factor changes no winner. Subtracting the maximum prevents overflow.
        noisy = super().sample_constraint_values(grammars - grammars.max(axis=1, keepdims=True), keys, sample_size)
        return np.asarray(np.exp(noisy))


class ExponentialMaxEnt(MaxEnt):
    """Each weight is exp(value)."""

    praat_strategy = "ExponentialMaximumEntropy"

    def constraint_values(self, values: Floats) -> Floats:
        return np.exp(values)


STRATEGIES: dict[str, tuple[type[Grammar], float | str]] = {
    "OptimalityTheory": (OptimalityTheory, "none"),
    "HarmonicGrammar": (NoisyHarmonicGrammar, "none"),
    "LinearOT": (NoisyHarmonicGrammar, 0.0),
    "PositiveHG": (NoisyHarmonicGrammar, 1.0),
    "ExponentialHG": (ExponentialHG, "none"),
    "MaximumEntropy": (MaxEnt, "none"),
    "ExponentialMaximumEntropy": (ExponentialMaxEnt, "none"),
}
"""For each strategy, its theory and the floor of its noisy weights."""


def create_grammar_for_strategy(strategy: str, tableaux: Tableaux, noise: float) -> Grammar:
    if strategy not in STRATEGIES:
        raise create_unknown_name_error("decision strategy", strategy, STRATEGIES)
    theory, floor = STRATEGIES[strategy]
    return theory(tableaux, Learning.model_validate({"floor": floor, "noise": noise}))
