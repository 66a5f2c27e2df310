"""Integrate the offsets of random effects out of the MaxEnt likelihood, by Laplace's approximation.

An offset is its effect's standard deviation × a standard normal b. With Z the derivative of the candidates' penalties
with respect to b, and W the Hessian of −log likelihood with respect to the penalties:

    marginal log likelihood ≈ max over b of (log likelihood − |b|² / 2) − ½ ln det(I + Zᵀ W Z)

`tests/support/reference_mixed.py` has the same integral by quadrature.
"""

from itertools import combinations_with_replacement, product
from typing import NamedTuple

import numpy as np
import scipy

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.fitting.block_matrix import BlockFactorization, BlockLayout
from stressdb.simulations.fitting.cells import Cells, concatenate_ranges
from stressdb.simulations.fitting.mixed_design import Term, select_terms

MAX_ITERATIONS = 200
MAX_STEP_HALVINGS = 40
STEP_TOLERANCE = 1e-9
"""Newton's method has converged when no element of b would change by more than this."""


class Mode(NamedTuple):
    """The most probable b at given parameters, and the quantities at that b."""

    sds: Floats
    standard_offsets: Floats
    """b."""
    log_likelihood: float
    """The marginal log likelihood."""
    probabilities: Floats
    """Each row's probability within its set."""
    deviations: Floats
    """Effects × rows: violations, minus their mean over the row's set."""
    covariances: Floats
    """Sets × effects × effects: the set's count × the covariance of the violations."""
    precision: BlockFactorization
    """I + Zᵀ W Z."""


class RandomEffects:
    """The log likelihood is −Σ observed × penalty − Σ over sets of rows, count × ln Σ exp(−penalty).

    The first rows are the cells' candidates, with a set for each cell. Then each observed form that has several parses
    is a set of its own, with a negative count.
    """

    def __init__(self, cells: Cells, effects: list[Term]) -> None:
        tableaux, counts = cells.tableaux, cells.counts
        is_ambiguous = np.diff(tableaux.first_candidate) > 1
        hidden_forms = np.flatnonzero(is_ambiguous & (counts > 0))
        parses, parse_offsets = concatenate_ranges(tableaux.first_candidate, hidden_forms)
        self.candidate_of_row = np.append(np.arange(len(tableaux.candidates)), parses)
        self.set_offsets = np.append(tableaux.first_row, len(tableaux.candidates) + parse_offsets[1:])
        row_count = len(self.candidate_of_row)
        self._summation = scipy.sparse.csr_array((np.ones(row_count), np.arange(row_count), self.set_offsets))
        self.set_of_row = np.repeat(np.arange(len(self.set_offsets) - 1), np.diff(self.set_offsets))
        self.set_counts = np.append(tableaux.sum_by_input(counts), -counts[hidden_forms])
        self.row_counts = self._repeat_by_set(self.set_counts)
        self.observed = np.append((counts * ~is_ambiguous)[tableaux.form_of_candidate], np.zeros(len(parses)))
        self.violations = select_terms(tableaux.compute_contrasts(), tableaux, effects)[self.candidate_of_row]

        self.offset_indices = _assign_offset_indices(cells, effects)
        """For each effect, the index in b of each level's offset."""
        self.offset_count = sum(map(len, self.offset_indices))
        cell_of_set = np.append(np.arange(len(tableaux.inputs)), tableaux.input_of_form[hidden_forms])
        set_indices = np.column_stack(
            [
                indices[cells.columns[term.column].codes[cell_of_set]]
                for term, indices in zip(effects, self.offset_indices, strict=True)
            ]
        )
        self.row_indices = self._repeat_by_set(set_indices)
        self._violation_rows = np.ascontiguousarray(self.violations.T)
        block_size = sum(term.column == effects[0].column for term in effects)
        self.layout = BlockLayout(set_indices, len(self.offset_indices[0]), block_size, self.offset_count)
        # With hidden structure there may be several modes, so a warm start would make results depend on earlier calls.
        self._allows_warm_start = not len(hidden_forms)
        self._start = np.zeros(self.offset_count)

    def find_mode(self, fixed_penalties: Floats, sds: Floats) -> Mode:
        """Maximize over b by Newton's method. `fixed_penalties` has each candidate's penalty at b = 0."""
        row_penalties, design = fixed_penalties[self.candidate_of_row], self._build_design(sds)
        offsets, transposed_design = self._start, design.T
        value, probabilities = self._evaluate(row_penalties + design @ offsets, offsets)
        for _ in range(MAX_ITERATIONS):
            deviations, covariances = self._compute_moments(probabilities)
            precision = self._factorize(covariances * np.outer(sds, sds))
            step = precision.solve(transposed_design @ (self.row_counts * probabilities - self.observed) - offsets)
            if np.abs(step).max() < STEP_TOLERANCE:
                break
            min_value = value - 1e-12 * abs(value)
            for _ in range(MAX_STEP_HALVINGS):
                value, probabilities = self._evaluate(row_penalties + design @ (offsets + step), offsets + step)
                if value >= min_value:
                    break
                step /= 2
            offsets = offsets + step
        if self._allows_warm_start:
            self._start = offsets
        log_likelihood = value - precision.log_determinant / 2
        return Mode(sds, offsets, log_likelihood, probabilities, deviations, covariances, precision)

    def compute_gradient(self, mode: Mode) -> tuple[Floats, Floats]:
        """Return the marginal log likelihood's gradient: with respect to the fixed penalties, and to the sds.

        The determinant depends on the parameters through b too. The adjoint method gives that part by one solve.
        """
        design, posterior = self._build_design(mode.sds), mode.precision.compute_selected_inverse()
        scaled = mode.deviations * mode.sds[:, None]
        variances = np.zeros(len(self.observed))  # The posterior variance of each row's penalty, relative to its set.
        for first, second in product(range(len(scaled)), repeat=2):
            variances += scaled[first] * scaled[second] * self._repeat_by_set(posterior[:, first, second])
        determinant_gradient = self._apply_hessian(mode, variances) / 2
        adjoint = mode.precision.solve(determinant_gradient @ design)
        residuals = self.row_counts * mode.probabilities - self.observed
        row_gradient = residuals + determinant_gradient - self._apply_hessian(mode, design @ adjoint)
        sd_gradient = (
            row_gradient @ (self.violations * mode.standard_offsets[self.row_indices])
            + residuals @ (self.violations * adjoint[self.row_indices])
            - np.einsum("sij,sij->ij", posterior, mode.covariances) @ mode.sds
        )
        return np.bincount(self.candidate_of_row, row_gradient).astype(np.float64), sd_gradient

    def compute_mode_derivatives(self, mode: Mode, contrasts: Floats) -> Floats:
        """Return d b / d weights, where `contrasts` (candidates × weights) is the derivative of the fixed penalties."""
        design = self._build_design(mode.sds)
        gradients = (self._apply_hessian(mode, column[self.candidate_of_row]) @ design for column in contrasts.T)
        return -np.column_stack([mode.precision.solve(gradient) for gradient in gradients])

    def compute_offset_penalties(self, sds: Floats, standard_offsets: Floats) -> Floats:
        """Return Z b for the candidates. `standard_offsets` may be a matrix, with a b in each column."""
        return np.asarray(self._build_design(sds) @ standard_offsets)[: self.candidate_of_row.max() + 1]

    def compute_posterior_variances(self, mode: Mode) -> Floats:
        """Return the variance of each element of b, given the data and the parameters."""
        variances, diagonals = np.ones(self.offset_count), mode.precision.compute_selected_inverse().diagonal(0, 1, 2)
        variances[self.row_indices[self.set_offsets[:-1]]] = diagonals
        return variances

    def _evaluate(self, penalties: Floats, standard_offsets: Floats) -> tuple[float, Floats]:
        """Return log likelihood − |b|² / 2, and each row's probability within its set."""
        min_penalties = np.full(len(self.set_counts), np.inf)
        np.minimum.at(min_penalties, self.set_of_row, penalties)
        odds = np.exp(self._repeat_by_set(min_penalties) - penalties)
        sums = self._sum_by_set(odds)
        log_likelihood = -self.observed @ penalties - self.set_counts @ (np.log(sums) - min_penalties)
        return float(log_likelihood - standard_offsets @ standard_offsets / 2), odds / self._repeat_by_set(sums)

    def _compute_moments(self, probabilities: Floats) -> tuple[Floats, Floats]:
        """Return `Mode.deviations` and `Mode.covariances`."""
        deviations = np.array(
            [row - self._repeat_by_set(self._sum_by_set(probabilities * row)) for row in self._violation_rows]
        )
        weighted = deviations * (probabilities * self.row_counts)
        covariances = np.empty((len(self.set_counts), len(deviations), len(deviations)))
        for first, second in combinations_with_replacement(range(len(deviations)), 2):
            covariances[:, first, second] = covariances[:, second, first] = self._sum_by_set(
                weighted[first] * deviations[second]
            )
        return deviations, covariances

    def _factorize(self, summands: Floats) -> BlockFactorization:
        try:
            return BlockFactorization(self.layout, summands)
        except np.linalg.LinAlgError:  # Hidden structure is not concave. Omitting its sets gives a step of EM.
            return BlockFactorization(self.layout, summands * (self.set_counts > 0)[:, None, None])

    def _apply_hessian(self, mode: Mode, row_values: Floats) -> Floats:
        """Return W × `row_values`."""
        means = self._sum_by_set(mode.probabilities * row_values)
        return np.asarray(self.row_counts * mode.probabilities * (row_values - self._repeat_by_set(means)))

    def _build_design(self, sds: Floats) -> scipy.sparse.csr_array:
        """Return Z."""
        row_offsets = np.arange(0, self.violations.size + 1, len(sds))
        elements = (self.violations * sds).ravel(), self.row_indices.ravel(), row_offsets
        return scipy.sparse.csr_array(elements, (len(self.violations), self.offset_count))

    def _sum_by_set(self, row_values: Floats) -> Floats:
        """For small sets, a sparse product is several times faster than `np.add.reduceat`."""
        return np.asarray(self._summation @ row_values)

    def _repeat_by_set[Array: (Floats, Integers)](self, set_values: Array) -> Array:
        return set_values.take(self.set_of_row, axis=0)


def _assign_offset_indices(cells: Cells, effects: list[Term]) -> list[Integers]:
    """Return each effect's indices in b. The offsets of one level are adjacent, as `BlockLayout` requires."""
    indices, start = list[Integers](), 0
    columns = [term.column for term in effects]
    for column in dict.fromkeys(columns):
        shape = (len(cells.columns[column].levels), columns.count(column))
        indices += list(start + np.arange(shape[0] * shape[1]).reshape(shape).T)
        start += shape[0] * shape[1]
    return indices
