"""The likelihood of a teacher's counts under Stochastic OT or Noisy HG."""

from functools import cached_property

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.fitting.likelihood import Likelihood
from stressdb.simulations.grammars.integration import Integrator

MIN_PROBABILITY = 1e-290
"""The probability of a possible form is raised to this, so that the log likelihood is finite far from an optimum."""
RANK_TOLERANCE = 1e-6
"""A singular value below this proportion of the largest is attributed to the error of integration."""


class NoisyLikelihood(Likelihood):
    """The log likelihood of the responses that the theory can give. `counts` is 0 for the others."""

    has_linear_contrasts = False

    def __init__(self, tableaux: Tableaux, counts: Floats, integrator: Integrator, neutral_value: float) -> None:
        """With every weight near `neutral_value`, no possible form should be extremely improbable."""
        super().__init__(tableaux, counts * integrator.is_possible_form)
        self.integrator, self.neutral_value = integrator, neutral_value
        self._distinct = distinct = integrator.distinct.tableaux
        self._counts = integrator.distinct.pool_forms(self.counts)
        self._input_totals = distinct.sum_by_input(self._counts)[distinct.input_of_form]
        self._is_possible = integrator.distinct.pool_forms(integrator.is_possible_form.astype(float)) > 0
        # One call of `differentiate` gives the gradient of one form of each input.
        possible_counts = np.append(0, self._is_possible.cumsum())
        ranks = possible_counts[1:] - possible_counts[distinct.first_form[distinct.input_of_form]]
        self._form_batches = [self._is_possible & (ranks == rank) for rank in range(1, ranks.max() + 1)]

    def __call__(self, weights: Floats) -> float:
        return self._sum_logarithms(self._sum_by_form(self.integrator.integrate(weights).probabilities))

    def evaluate_with_gradient(self, weights: Floats) -> tuple[float, Floats]:
        return self.expand(weights)[:2]

    def expand(self, weights: Floats) -> tuple[float, Floats, Floats]:
        """Return the log likelihood, its gradient, and the Fisher information."""
        probabilities, scores = self._compute_distinct_scores(weights)
        information = scores.T @ (scores * (self._input_totals * probabilities)[:, None])
        return self._sum_logarithms(probabilities), self._counts @ scores, information

    def compute_information(self, weights: Floats) -> Floats:
        """Return the expected information. The integration of Noisy HG has no continuous second derivative."""
        return self.expand(weights)[2]

    def compute_form_scores(self, weights: Floats) -> tuple[Floats, Floats]:
        """An impossible form has a probability of 0, and scores of 0."""
        probabilities, scores = self._compute_distinct_scores(weights)
        return probabilities[self.integrator.distinct.form_indices], scores[self.integrator.distinct.form_indices]

    def _compute_distinct_scores(self, weights: Floats) -> tuple[Floats, Floats]:
        distinct, integral = self._distinct, self.integrator.integrate(weights)
        probabilities, scores = self._sum_by_form(integral.probabilities), np.zeros((len(distinct.forms), len(weights)))
        for batch in self._form_batches:
            gradients = integral.differentiate(batch[distinct.form_of_candidate].astype(float))
            forms = np.flatnonzero(batch & (probabilities > MIN_PROBABILITY))
            scores[forms] = gradients[distinct.input_of_form[forms]] / probabilities[forms, None]
        return probabilities, scores

    def _sum_by_form(self, candidate_probabilities: Floats) -> Floats:
        return np.add.reduceat(candidate_probabilities, self._distinct.first_candidate[:-1]) * self._is_possible

    def _sum_logarithms(self, probabilities: Floats) -> float:
        return float(self._counts @ np.log(probabilities.clip(MIN_PROBABILITY, 1)))

    @cached_property
    def _generic_scores(self) -> tuple[Floats, Floats]:
        """The probabilities and scores of the taught inputs' forms, at unequal weights near `neutral_value`."""
        offsets = (1 + np.sin(np.arange(1, len(self.tableaux.constraints) + 1) ** 2.0)) / 2
        probabilities, scores = self._compute_distinct_scores(self.neutral_value + self.integrator.noise * offsets)
        is_taught = self._input_totals > 0
        return probabilities * is_taught, scores * is_taught[:, None]

    @cached_property
    def violation_scales(self) -> Floats:
        probabilities, scores = self._generic_scores
        max_slopes = 4 * np.abs(scores * probabilities[:, None]).max(axis=0)
        # A constraint that matters only to improbable forms has a small slope, but its steps should be no larger.
        ranges = self._distinct.violations.max(axis=0)
        relative_ranges = np.divide(ranges, ranges.max(), out=np.ones(len(ranges)), where=ranges > 0)
        return np.asarray(np.maximum(max_slopes, 0.5 * relative_ranges / self.integrator.noise))

    @cached_property
    def information_at_zero(self) -> Floats:
        probabilities, scores = self._generic_scores
        return np.asarray((self._input_totals * probabilities) @ scores**2)

    def compute_contrast_factor(self, weights: Floats) -> Floats:
        """The null space is that at generic weights, since at `weights` a probability near 0 or 1 has no gradient."""
        probabilities, scores = self._generic_scores
        matrix = scores * np.sqrt(probabilities)[:, None] / self.violation_scales
        _, singular_values, directions = np.linalg.svd(matrix, full_matrices=False)
        rows = directions[singular_values > RANK_TOLERANCE * singular_values[0]] * matrix.any(axis=0)
        if (anchor := self.find_anchor(weights)) is not None:
            rows = np.vstack([rows, np.arange(len(weights)) == anchor])
        return np.asarray(rows * self.violation_scales)


class RankingLikelihood(NoisyLikelihood):
    """The likelihood of ranking values, which matter only by their differences."""

    def find_anchor(self, weights: Floats) -> int:
        """Choose the constraint from which the others' distances have the least product of variances."""
        ridge = np.eye(len(weights)) * 1e-4 / self.integrator.noise**2
        covariance = np.linalg.inv(self.compute_information(weights) + ridge)
        variances = covariance.diagonal() + covariance.diagonal()[:, None] - 2 * covariance + np.eye(len(weights))
        # A constraint that makes no difference is never preferred, and rounding error does not break a tie.
        costs = np.log(variances).sum(axis=1) + 1e6 * (self.information_at_zero == 0)
        return int(np.argmax(costs < costs.min() + 1e-3))
