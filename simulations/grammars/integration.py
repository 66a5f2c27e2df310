"""Probabilities under noise by numerical integration. Unlike a sample's, they are continuous in the parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.distinct_tableaux import DistinctTableaux
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Floats, Tableaux


class TableauxTooLargeError(StressdbError):
    """Integration would exceed a limit on its cost. Sampling is still possible."""


class Integral(NamedTuple):
    probabilities: Floats
    """P(candidate | input), for each candidate of the distinct tableaux."""
    differentiate: Callable[[Floats], Floats]
    """Maps a coefficient for each candidate to inputs × constraints: the gradient of Σ coefficient × probability."""


class Integrator(ABC):
    """Integrates over the noise once for each distinct tableau. `noise` is its standard deviation, and is positive."""

    is_exact = True
    """If not, probabilities have errors of up to about 0.002, and their gradients have small jumps."""

    def __init__(self, tableaux: Tableaux, noise: float) -> None:
        self.distinct, self.noise = DistinctTableaux.from_tableaux(tableaux), noise

    @property
    def description(self) -> str:
        return "exact" if self.is_exact else "integrated at fixed quasi-random points, to about 0.002"

    @abstractmethod
    def estimate_seconds(self) -> float:
        """Estimate the time of one call of `integrate` from the size of the tableaux."""

    @abstractmethod
    def integrate(self, values: Floats) -> Integral:
        """Evaluate the distinct tableaux under one value for each constraint."""

    @abstractmethod
    def find_possible_candidates(self) -> NDArray[np.bool_]:
        """Return whether each distinct candidate can win. The answer is the same under all finite values."""

    @cached_property
    def is_possible_form(self) -> NDArray[np.bool_]:
        """Whether each form of the original tableaux can win."""
        is_possible = np.logical_or.reduceat(
            self.find_possible_candidates(), self.distinct.tableaux.first_candidate[:-1]
        )
        return is_possible[self.distinct.form_indices]

    def compute_candidate_probabilities(self, values: Floats) -> Floats:
        """Return P(candidate | input) for each candidate of the original tableaux."""
        return self.integrate(values).probabilities[self.distinct.candidate_indices]
