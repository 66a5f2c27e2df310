"""The likelihood of a teacher's counts under MaxEnt weights.

log likelihood = Σ count × ln P(overt form | input)
               = Σ over forms, count × ln Σ exp(harmony of each of its parses)
               − Σ over inputs, count × ln Σ exp(harmony of each of its candidates)
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.fitting.likelihood import Likelihood, compute_r_factor
from stressdb.simulations.grammars.maxent import compute_softmax


class LogSumExp:
    """Σ count × ln Σ exp(−weights · violations), over sets of candidates. Duplicate sets are evaluated once."""

    def __init__(self, violations: Floats, offsets: Integers, counts: Floats) -> None:
        """Set i has the rows `offsets[i]:offsets[i + 1]` of `violations`. Sets whose count is 0 are omitted."""
        first_duplicates: dict[bytes, int] = {}
        totals = np.zeros(len(counts))
        for index in np.flatnonzero(counts).tolist():
            rows = violations[offsets[index] : offsets[index + 1]]
            totals[first_duplicates.setdefault(rows.tobytes(), index)] += counts[index]
        sizes, is_included = np.diff(offsets), totals > 0
        self.violations = violations if is_included.all() else violations[np.repeat(is_included, sizes)]
        self.counts, self.sizes = totals[is_included], sizes[is_included]
        self.starts = np.cumsum(self.sizes) - self.sizes

    def evaluate(self, weights: Floats) -> tuple[float, Floats]:
        """Return the sum, and each candidate's expected count: its probability within its set × the set's count."""
        penalties = self.violations @ weights
        min_penalties = np.minimum.reduceat(penalties, self.starts)
        odds = np.exp(min_penalties.repeat(self.sizes) - penalties)
        sums = np.add.reduceat(odds, self.starts)
        odds *= (self.counts / sums).repeat(self.sizes)
        return float(self.counts @ (np.log(sums) - min_penalties)), odds

    def compute_hessian(self, weights: Floats) -> Floats:
        """Return the Hessian: the sum over sets of count × the covariance matrix of the violations."""
        weighted = self.violations * self.evaluate(weights)[1][:, None]
        totals = np.add.reduceat(weighted, self.starts)
        return np.asarray(self.violations.T @ weighted - totals.T @ (totals / self.counts[:, None]))


class MaxEntLikelihood(Likelihood):
    """The log likelihood as a function of the weights: `numerator` sums over forms, `denominator` over inputs."""

    def __init__(self, tableaux: Tableaux, counts: Floats) -> None:
        super().__init__(tableaux, counts)
        self.contrasts = tableaux.compute_contrasts()

    @cached_property
    def numerator(self) -> LogSumExp:
        return LogSumExp(self.contrasts, self.tableaux.first_candidate, self.counts)

    @cached_property
    def denominator(self) -> LogSumExp:
        return LogSumExp(self.contrasts, self.tableaux.first_row, self.tableaux.sum_by_input(self.counts))

    def __call__(self, weights: Floats) -> float:
        return self.numerator.evaluate(weights)[0] - self.denominator.evaluate(weights)[0]

    def evaluate_with_gradient(self, weights: Floats) -> tuple[float, Floats]:
        """Return the log likelihood and its gradient, which is expected minus observed violations."""
        (numerator, observed), (denominator, expected) = (
            self.numerator.evaluate(weights),
            self.denominator.evaluate(weights),
        )
        return numerator - denominator, expected @ self.denominator.violations - observed @ self.numerator.violations

    def compute_information(self, weights: Floats) -> Floats:
        """Return the observed information matrix: the negative Hessian of the log likelihood."""
        return self.denominator.compute_hessian(weights) - self.numerator.compute_hessian(weights)

    def compute_form_scores(self, weights: Floats) -> tuple[Floats, Floats]:
        return compute_maxent_scores(self.tableaux, self.contrasts @ weights, self.contrasts)

    def compute_contrast_factor(self, weights: Floats) -> Floats:
        """Return a small matrix with the same Gram matrix as the constraints' contrasts in the taught inputs."""
        return compute_r_factor(self.denominator.violations)

    def build_direction_conditions(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return contrasts with one observed parse per input: of the observed parses, and of all other candidates.

        A direction does not reduce the likelihood if it preserves the harmony differences among each input's observed
        parses, and raises no other candidate relative to them. With hidden structure, only the parses that have
        non-negligible probability at `weights` count as observed.
        """
        tableaux, penalties = self.tableaux, self.contrasts @ weights
        inputs, forms = tableaux.input_of_candidate, tableaux.form_of_candidate
        min_parse_penalties = np.minimum.reduceat(penalties, tableaux.first_candidate[:-1])[forms]
        is_observed = (self.counts > 0)[forms] & (penalties < min_parse_penalties + 12)
        reference = np.full(len(tableaux.inputs), -1)
        reference[inputs[is_observed]] = np.flatnonzero(is_observed)

        def compute_differences(mask: NDArray[np.bool_]) -> Floats:
            matrix = self.contrasts[mask]
            matrix -= self.contrasts[reference[inputs[mask]]]
            matrix /= self.violation_scales
            return matrix

        is_competitor = ~is_observed & (reference >= 0)[inputs]
        return compute_r_factor(compute_differences(is_observed)), compute_differences(is_competitor)

    @cached_property
    def violation_scales(self) -> Floats:
        """Each constraint's largest absolute contrast in a taught input, or 1 if all its contrasts are 0."""
        is_taught = np.repeat(self.tableaux.sum_by_input(self.counts) > 0, np.diff(self.tableaux.first_row))
        max_contrasts = np.abs(self.contrasts).max(axis=0, initial=0, where=is_taught[:, None])
        return np.where(max_contrasts > 0, max_contrasts, 1.0)

    @cached_property
    def information_at_zero(self) -> Floats:
        """The diagonal of the Fisher information at zero weights, ignoring hidden structure."""
        return np.diag(self.denominator.compute_hessian(np.zeros(len(self.violation_scales))))


def compute_maxent_scores(tableaux: Tableaux, penalties: Floats, derivatives: Floats) -> tuple[Floats, Floats]:
    """Return each form's probability, and the gradient of its logarithm.

    `penalties` has each candidate's negative harmony, and `derivatives` (candidates × weights) has its gradient.
    """
    form_starts = tableaux.first_candidate[:-1]
    probabilities = np.add.reduceat(compute_softmax(-penalties, tableaux.first_row), form_starts)
    parse_probabilities = compute_softmax(-penalties, tableaux.first_candidate)
    form_means = np.add.reduceat(derivatives * parse_probabilities[:, None], form_starts)
    input_means = np.add.reduceat(form_means * probabilities[:, None], tableaux.first_form[:-1])
    return probabilities, input_means[tableaux.input_of_form] - form_means
