"""The exact probabilities of Stochastic OT, by quadrature in one dimension.

An evaluation descends the ranking scale. Its state is the set of surviving candidates, and a constraint is active if
it distinguishes some of them. The highest active constraint k, at the noisy value x, causes a transition to the
survivors of k. The constraints that thereby become inactive must be below x, so the transition has the density

    P(the state was entered above x) × pdf_k(x) × Π cdf_j(x) over those constraints j.

The constraints that remain active are accounted for by later transitions. A state without active constraints is final,
and its candidates share its probability. A backward pass over the same transitions gives the gradient.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.grammars.bounding import iter_unbounded_groups
from stressdb.simulations.grammars.integration import Integral, Integrator, TableauxTooLargeError

MAX_TRANSITIONS = 50_000
MAX_CELLS = 5_000_000
"""The limit on transitions × constraints. It lowers MAX_TRANSITIONS if there are over 100 constraints."""
GRID_STEP = 0.25
"""In standard deviations of the noise, as are the next two."""
GRID_MARGIN = 8.0
MAX_GAP = 16.0
"""A wider gap between adjacent ranking values is narrowed to this, at which a reversal has a probability of 10⁻²⁹."""
_HALF_STENCIL = np.array([2497, -28939, 162680, -641776, 4134338]) / 7257600
STENCIL = GRID_STEP * np.concatenate([_HALF_STENCIL, _HALF_STENCIL[::-1]])
"""The weights of ten grid points in the integral between the middle two. They are exact for polynomials of degree 9."""


class _Transition(NamedTuple):
    active_count: int
    """The number of active constraints in `source`, which is larger than in `target`."""
    source: int
    target: int
    input_index: int
    constraint: int
    deactivated: int
    """A bit mask of the other constraints that are active in `source`, but not in `target`."""


class _Level:
    """The transitions from all states that have one number of active constraints, as arrays."""

    def __init__(self, transitions: list[_Transition], tableaux: Tableaux) -> None:
        _, sources, targets, input_indices, constraints, masks = zip(*transitions, strict=True)
        self.sources, self.source_rows, self.sum_by_source = _group_by(np.array(sources))
        self.targets, self.target_rows, self.sum_by_target = _group_by(np.array(targets))
        self.inputs, _, self.sum_by_input = _group_by(np.array(input_indices))
        self.constraints = np.array(constraints)
        byte_count = len(tableaux.constraints) // 8 + 1
        mask_bytes = np.frombuffer(b"".join(mask.to_bytes(byte_count, "little") for mask in masks), np.uint8)
        self.is_deactivated = np.unpackbits(
            mask_bytes.reshape(len(masks), -1), axis=1, count=len(tableaux.constraints), bitorder="little"
        ).astype(float)


class OTIntegrator(Integrator):
    def __init__(self, tableaux: Tableaux, noise: float) -> None:
        """Raise TableauxTooLargeError if there are more than MAX_TRANSITIONS."""
        super().__init__(tableaux, noise)
        tableaux = self.distinct.tableaux
        self.state_count, self._transitions, self._roots = 0, list[_Transition](), list[int]()
        self._final_states = np.full(len(tableaux.candidates), -1)
        """The state in which each candidate wins, or −1 if it never does."""
        self._shares = np.zeros(len(tableaux.candidates))
        for input_index, (first, stop) in enumerate(pairwise(tableaux.first_row.tolist())):
            self._add_states(
                input_index, [first + rows for rows in iter_unbounded_groups(tableaux.violations[first:stop])]
            )
        self._levels = [
            _Level([transition for transition in self._transitions if transition.active_count == count], tableaux)
            for count in sorted({transition.active_count for transition in self._transitions}, reverse=True)
        ]

    def estimate_seconds(self) -> float:
        return 2e-4 * len(self._levels) + 4e-6 * len(self._transitions)

    def _add_states(self, input_index: int, groups: list[Integers]) -> None:
        """Add an input's states and transitions. A state is a bit mask over `groups` of equal candidates."""
        violations = self.distinct.tableaux.violations[[rows[0] for rows in groups]]
        strata = {
            constraint: [_to_bit_mask(column == value) for value in np.unique(column)]
            for constraint, column in enumerate(violations.T)
            if column.any()
        }
        states: dict[int, tuple[int, int]] = {}
        pending: list[tuple[int, int, dict[int, int]]] = []

        def visit_state(survivors: int) -> tuple[int, int]:
            """Return the state's index, and the bit mask of its active constraints."""
            if survivors not in states:
                successors = {
                    constraint: best
                    for constraint, masks in strata.items()
                    if (best := next(filter(None, (survivors & mask for mask in masks)))) != survivors
                }
                states[survivors] = self.state_count, sum(1 << constraint for constraint in successors)
                pending.append((*states[survivors], successors))
                if not successors:
                    rows = groups[survivors.bit_length() - 1]
                    self._final_states[rows], self._shares[rows] = self.state_count, 1 / len(rows)
                self.state_count += 1
            return states[survivors]

        self._roots.append(visit_state((1 << len(groups)) - 1)[0])
        while pending:
            source, active, successors = pending.pop()
            for constraint, survivors in successors.items():
                target, still_active = visit_state(survivors)
                deactivated = active & ~still_active & ~(1 << constraint)
                self._transitions.append(
                    _Transition(len(successors), source, target, input_index, constraint, deactivated)
                )
            if len(self._transitions) > (limit := min(MAX_TRANSITIONS, MAX_CELLS // violations.shape[1])):
                raise TableauxTooLargeError(
                    "The tableaux are too large for the exact probabilities of Stochastic OT: the limit is "
                    f"{limit:,} pairs of a set of surviving candidates and a constraint that distinguishes "
                    "them. Use fewer inputs, candidates or constraints, or --set learning.algorithm=stochastic-ot."
                )

    def find_possible_candidates(self) -> NDArray[np.bool_]:
        return self._final_states >= 0

    def integrate(self, values: Floats) -> Integral:
        tableaux, z_scores = self.distinct.tableaux, _build_grid(values / self.noise)
        log_pdfs, log_cdfs = -(z_scores**2) / 2 - np.log(2 * np.pi) / 2, scipy.special.log_ndtr(z_scores)
        densities = np.zeros((self.state_count, z_scores.shape[1]))
        is_root = np.bincount(self._roots, minlength=self.state_count)
        passes = []
        for level in self._levels:
            entered_above = _integrate_from_left(densities[level.sources, ::-1])[:, ::-1] + is_root[level.sources, None]
            factors = np.exp(log_pdfs[level.constraints] + level.is_deactivated @ log_cdfs)
            densities[level.targets] += level.sum_by_target @ (entered_above[level.source_rows] * factors)
            passes.append((level, entered_above, factors))
        probabilities = (GRID_STEP * densities.sum(axis=1) + is_root)[self._final_states].clip(0) * self._shares
        inputs, starts = tableaux.input_of_candidate, tableaux.first_row[:-1]
        totals = np.add.reduceat(probabilities, starts)[inputs]  # They differ from 1 by the quadrature's error.
        probabilities /= totals

        def differentiate(coefficients: Floats) -> Floats:
            centered = (coefficients - np.add.reduceat(coefficients * probabilities, starts)[inputs]) / totals
            final_values = np.bincount(self._final_states.clip(0), centered * self._shares, self.state_count)
            state_values = np.repeat(final_values[:, None], z_scores.shape[1], axis=1)
            hazards, gradient = np.exp(log_pdfs - log_cdfs), np.zeros((len(tableaux.inputs), len(values)))
            for level, entered_above, factors in reversed(passes):
                integrands = factors * state_values[level.targets[level.target_rows]]
                state_values[level.sources] = _integrate_from_left(level.sum_by_source @ integrands)
                integrands *= entered_above[level.source_rows]
                terms = -(integrands @ hazards.T) * level.is_deactivated
                terms[np.arange(len(terms)), level.constraints] = np.vecdot(integrands, z_scores[level.constraints])
                gradient[level.inputs] += level.sum_by_input @ terms
            return gradient * (GRID_STEP / self.noise)

        return Integral(probabilities, differentiate)


def _build_grid(values: Floats) -> Floats:
    """Return constraints × grid points: each point minus each of `values`, which are in units of the noise."""
    order, positions = np.argsort(values), np.zeros(len(values))
    positions[order[1:]] = np.minimum(np.diff(values[order]), MAX_GAP).cumsum()
    return np.arange(-GRID_MARGIN, positions.max() + GRID_MARGIN, GRID_STEP) - positions[:, None]


def _integrate_from_left(integrands: Floats) -> Floats:
    """Return each row's integral up to each grid point."""
    return np.asarray(scipy.ndimage.correlate1d(integrands, STENCIL, mode="constant").cumsum(axis=1))


def _group_by(keys: Integers) -> tuple[Integers, Integers, scipy.sparse.csr_array]:
    """Return the distinct keys, each row's index among them, and the matrix that sums the rows of each key."""
    distinct_keys, indices = np.unique(keys, return_inverse=True)
    return distinct_keys, indices, scipy.sparse.csr_array((np.ones(len(keys)), (indices, np.arange(len(keys)))))


def _to_bit_mask(flags: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")
