"""The interface of a log likelihood, as the optimizer, the intervals and the tests use it."""

from abc import ABC, abstractmethod

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Tableaux

DIFFERENCE_STEP = 1e-4
"""The step of a finite difference, in approximate standard errors."""


class Likelihood(ABC):
    """The log likelihood of `counts`, as a function of `weights`: one for each constraint, and then any others."""

    has_linear_contrasts = True
    """Whether the null space of `compute_contrast_factor` is the same at all weights."""

    def __init__(self, tableaux: Tableaux, counts: Floats) -> None:
        """`counts` has one element per overt form, and may be fractional."""
        self.tableaux, self.counts = tableaux, counts

    def __call__(self, weights: Floats) -> float:
        return self.evaluate_with_gradient(weights)[0]

    @abstractmethod
    def evaluate_with_gradient(self, weights: Floats) -> tuple[float, Floats]:
        """Return the log likelihood and its gradient."""

    @abstractmethod
    def compute_form_scores(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return each form's probability, and the gradient of its logarithm, which is forms × weights."""

    @property
    @abstractmethod
    def violation_scales(self) -> Floats:
        """For each weight, roughly the largest change in log odds that a unit change causes. All are positive."""

    @property
    @abstractmethod
    def information_at_zero(self) -> Floats:
        """The diagonal of the Fisher information at neutral weights. It only scales the search."""

    @abstractmethod
    def compute_contrast_factor(self, weights: Floats) -> Floats:
        """Return a matrix whose null space is the changes to `weights` that alter no taught input's probabilities."""

    def build_direction_conditions(self, weights: Floats) -> tuple[Floats, Floats] | None:
        """Return (E, G): from `weights`, the likelihood never falls along a direction d if E d = 0 and G d ≥ 0.

        d is in units of 1 / `violation_scales`. Return None if there are no such linear conditions.
        """
        return None

    def find_anchor(self, weights: Floats) -> int | None:
        """If only differences between weights matter, return the index of the weight that intervals hold constant."""
        return None

    @property
    def has_hidden_structure(self) -> bool:
        """Whether an observed form has several parses."""
        return bool((np.diff(self.tableaux.first_candidate)[self.counts > 0] > 1).any())

    def compute_information(self, weights: Floats) -> Floats:
        """Return the observed information matrix, which is the negative Hessian. By default, by central differences."""
        steps = DIFFERENCE_STEP / np.sqrt(np.where(self.information_at_zero > 0, self.information_at_zero, 1))
        differences = [
            self.evaluate_with_gradient(weights - step)[1] - self.evaluate_with_gradient(weights + step)[1]
            for step in np.diag(steps)
        ]
        information = np.array(differences) / (2 * steps[:, None])
        return np.asarray((information + information.T) / 2)


def compute_r_factor(matrix: Floats) -> Floats:
    """Return the R factor of `matrix`, which has the same Gram matrix. It is computed in chunks to limit memory."""
    triangle = matrix[:0]
    for start in range(0, len(matrix), 50_000):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, matrix[start : start + 50_000]]), mode="r"))
    return triangle
