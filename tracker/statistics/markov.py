"""Iterated learning as a Markov chain (windows paper, §4).

Row t of the transition (confusion) matrix is the distribution of outcomes among the learners of teacher t, and its
g-th power is generation g. A "mass" is a distribution over languages. Uncertainty is propagated by resampling each row
from Dirichlet(its counts). Empty cells stay empty: a pseudo-count would be a leak that thousands of generations
magnify.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import sparse

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.tracker.statistics import dense_powers, sparse_powers

MAX_FIT_GENERATION = 10_000
"""The fit searches the generations from 1 to this."""
MAX_DENSE_SIZE = 64
"""Up to this many languages, dense matrices are faster than sparse matrices."""
MIN_DENSE_MASS = 1e-80
MIN_SPARSE_MASS = 1e-12
"""Shares are NaN unless the groups' total mass exceeds these. Below them, rounding or pruning distorts the shares."""
Matrices = Floats | sparse.csr_array
"""A batch of transition matrices: a stack of small dense matrices, or a single large sparse matrix."""


class _NonzeroCells(NamedTuple):
    """The nonzero cells of the transition matrix, in row-major order."""

    rows: Integers
    columns: Integers
    count_map: sparse.csr_array
    """Cells × nonzero pooled counts: the linear map that sums the counts into the cells."""


@dataclass(frozen=True, eq=False)
class MarkovChain:
    counts: sparse.csr_array
    """Languages × languages: the number of learners with the row as teacher and the column as outcome."""
    start: Floats
    """The mass at generation 0."""
    members: sparse.csr_array
    """Languages × groups: 1 where the language counts toward the group."""
    reflections: tuple[Integers, Integers] | None = None
    """If left-right reflections are pooled: the index of each language's reflection as a teacher, and as an outcome."""
    outcome_indices: Integers | None = None
    """For each language, the index of the language that represents it in outcomes. Twins' learners are pooled."""

    @property
    def size(self) -> int:
        return len(self.start)

    @property
    def is_dense(self) -> bool:
        return self.size <= MAX_DENSE_SIZE

    @cached_property
    def source_rows(self) -> Integers:
        """For each language, the row that holds its pooled counts: the lower of its index and its reflection's."""
        indices = np.arange(self.size)
        return indices if self.reflections is None else np.minimum(indices, self.reflections[0])

    @cached_property
    def pooling_classes(self) -> Integers:
        """For each language, the lowest index among those whose learners are pooled with its own."""
        outcomes = np.arange(self.size) if self.outcome_indices is None else self.outcome_indices
        return outcomes if self.reflections is None else np.minimum(outcomes, self.reflections[1])

    @cached_property
    def pooled_counts(self) -> sparse.csr_array:
        """`counts`, with the rows of each language and its reflection summed into their source row."""
        counts = self.counts.tocoo()
        rows, columns = counts.row.astype(np.int64), counts.col.astype(np.int64)
        if self.reflections is not None:
            columns = np.where(self.source_rows[rows] == rows, columns, self.reflections[1][columns])
        return sparse.csr_array((counts.data, (self.source_rows[rows], columns)), shape=counts.shape)

    @cached_property
    def row_totals(self) -> Floats:
        """Each row's total count. A language that is its own reflection counts each learner in both orientations."""
        totals = self.pooled_counts.sum(axis=1)
        return np.asarray(sum(selection @ totals for selection, _ in self._orientations))

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The maximum-likelihood transition matrix."""
        return self._to_sparse_matrix(self._normalize_rows(self.pooled_counts.data[None])[0])

    @property
    def estimate(self) -> Matrices:
        """`matrix`, in the format of the batches that `resample_matrices` yields."""
        return self.matrix.toarray()[None] if self.is_dense else self.matrix

    @property
    def resample_count(self) -> int:
        """The number of resamples for an interval. It is lower for a large typology, whose powers are slow."""
        return int(np.clip(40_000_000 // self.size**3, 100, 1_000))

    @property
    def batch_size(self) -> int:
        """The number of matrices in a batch, which is small enough for its powers to stay in the CPU cache."""
        return int(np.clip(10_000 // self.size**2, 1, 100)) if self.is_dense else 1

    def resample_matrices(
        self, generator: np.random.Generator, resample_count: int, row: int | None = None
    ) -> Iterator[Matrices]:
        """Yield batches of matrices with Dirichlet-resampled rows. If `row` is set, only that row is resampled."""
        counts = self.pooled_counts.data
        resampled = slice(None) if row is None else slice(*self.pooled_counts.indptr[row : row + 2])
        for offset in range(0, resample_count, self.batch_size):
            weights = np.tile(counts, (min(self.batch_size, resample_count - offset), 1))
            weights[:, resampled] = generator.standard_gamma(weights[:, resampled])
            values = self._normalize_rows(weights)
            if self.is_dense:
                matrices = np.zeros((len(values), self.size, self.size))
                matrices[:, self._cells.rows, self._cells.columns] = values
                yield matrices
            else:
                yield self._to_sparse_matrix(values[0])

    def compute_shares(self, mass: Floats, min_total: float = 0) -> Floats:
        """Return each group's share of the grouped mass, along the last axis. NaN unless that exceeds `min_total`."""
        if self.is_dense:
            group_masses, min_total = mass @ self._dense_members, max(min_total, MIN_DENSE_MASS)
        else:
            group_masses = (mass.reshape(-1, self.size) @ self.members).reshape(*mass.shape[:-1], -1)
            min_total = max(min_total, MIN_SPARSE_MASS)
        totals = group_masses @ np.ones((group_masses.shape[-1], 1))
        return np.asarray(group_masses / np.where(totals > min_total, totals, np.nan))

    def merge_pooled_languages(self) -> tuple[MarkovChain, Integers]:
        """Return a smaller chain with the same shares, and each language's index in it.

        Pooled languages become one state, unless some of them count toward different groups.
        """
        representatives, indices = np.unique(self.pooling_classes, return_inverse=True)
        if (self.members != self.members[self.pooling_classes]).nnz:
            return self, np.arange(self.size)
        merge = sparse.csr_array((np.ones(self.size), (np.arange(self.size), indices)))
        counts = sparse.csr_array(merge.T @ self.counts @ merge)
        return MarkovChain(counts, self.start @ merge, self.members[representatives]), indices

    def find_reachable_languages(self) -> Integers:
        """Return the indices of the languages that are reachable from `start`."""
        return sparse_powers.find_reachable(self.matrix, np.flatnonzero(self.start))

    def find_groups_without_inflow(self, observed: Floats) -> Integers:
        """Return the groups whose `observed` share exceeds their initial share, but that no other group leads to."""
        origins, destinations = (self.members.T @ self.matrix @ self.members).nonzero()
        has_inflow = np.isin(np.arange(len(observed)), destinations[origins != destinations])
        return np.flatnonzero(~has_inflow & (observed / observed.sum() > self.compute_shares(self.start) + 1e-12))

    @cached_property
    def _dense_members(self) -> Floats:
        return np.asarray(self.members.toarray())

    @cached_property
    def _orientations(self) -> list[tuple[sparse.csr_array, Integers]]:
        """For direct and for reflected counts: a selection of pooled rows for each language, and a map of columns.

        A language uses its twins' rows directly, and the rows of its reflection's twins reflected. If it is its own
        reflection it uses the same counts both ways, so the estimate and every resample are exactly symmetric.
        """
        indices = np.arange(self.size)
        to_outcome = sparse.csr_array(
            (np.ones(self.size), (indices, indices if self.outcome_indices is None else self.outcome_indices))
        )
        is_twin = sparse.csr_array(to_outcome @ to_outcome.T)
        if self.reflections is None:
            return [(is_twin, indices)]
        return [(is_twin, indices), (is_twin[self.reflections[0]], self.reflections[1])]

    @cached_property
    def _cells(self) -> _NonzeroCells:
        """A row sums the counts that `_orientations` selects. A row with no counts has only its diagonal cell."""
        pooled, size = self.pooled_counts, self.size
        row_to_counts = sparse.csr_array((np.ones(pooled.nnz), np.arange(pooled.nnz), pooled.indptr))
        entries = []
        for selection, column_map in self._orientations:
            rows, count_indices = np.array((selection @ row_to_counts).nonzero(), np.int64)
            entries.append([rows * size + column_map[pooled.indices[count_indices]], count_indices])
        cell_indices, count_indices = np.hstack(entries)
        cells = np.union1d(cell_indices, np.flatnonzero(self.row_totals == 0) * (size + 1))
        count_map = sparse.csr_array(
            (np.ones(len(count_indices)), (cells.searchsorted(cell_indices), count_indices)),
            shape=(len(cells), pooled.nnz),
        )
        return _NonzeroCells(cells // size, cells % size, count_map)

    @cached_property
    def _row_offsets(self) -> Integers:
        return self._cells.rows.searchsorted(np.arange(self.size + 1))

    def _normalize_rows(self, weights: Floats) -> Floats:
        """Map matrices × pooled counts to matrices × cells, with rows that sum to 1. An empty row is absorbing."""
        rows = self._cells.rows
        values = (self._cells.count_map @ weights.T).T + (self.row_totals == 0)[rows]
        return np.asarray(values / np.add.reduceat(values, self._row_offsets[:-1], axis=1)[:, rows])

    def _to_sparse_matrix(self, values: Floats) -> sparse.csr_array:
        columns, row_offsets = self._cells.columns.astype(np.int32), self._row_offsets.astype(np.int32)
        return sparse.csr_array((values, columns, row_offsets), shape=(self.size, self.size))


def compute_masses(start: Floats, matrices: Matrices, generations: Sequence[float]) -> Floats:
    """Return the mass as matrices × generations × languages. `generations` ascend; only the last may be infinite."""
    if isinstance(matrices, np.ndarray):
        return dense_powers.compute_masses(np.atleast_2d(start), matrices, generations)
    return sparse_powers.compute_masses(np.atleast_2d(start), matrices, generations)


def compute_grid_masses(start: Floats, matrices: Matrices, generations: Integers) -> Floats:
    """Like `compute_masses`, and faster if `generations` consists of long sequences with a constant stride."""
    if not isinstance(matrices, np.ndarray):
        return compute_masses(start, matrices, generations.tolist())
    squares, segments = dense_powers.RepeatedSquares(matrices), [start[None, None]]
    for stride, steps in groupby(np.diff(generations, prepend=0).tolist()):
        segments.append(squares.compute_trajectory(segments[-1][:, -1], len(list(steps)) + 1, stride)[:, 1:])
    return np.concatenate(segments[1:], axis=1)


def create_trajectory_function(matrices: Matrices) -> Callable[[Floats, int, int], Floats]:
    """Return a function of (start, step_count, stride) whose calls share the powers of `matrices`.

    It returns the mass after 0, 1, 2… steps of `stride` generations, as matrices × steps × languages.
    """
    if isinstance(matrices, np.ndarray):
        return dense_powers.RepeatedSquares(matrices).compute_trajectory
    return lambda start, step_count, stride: compute_masses(start, matrices, range(0, step_count * stride, stride))


def compute_matrix_power(matrices: Matrices, generation: float, rows: Sequence[int]) -> Floats:
    """Return `rows` of the power `generation`, as matrices × rows × languages. Infinity gives the long-run limit."""
    if isinstance(matrices, np.ndarray):
        return dense_powers.compute_power(matrices, generation)[:, rows]
    starts = np.zeros((len(rows), matrices.shape[0]))
    starts[np.arange(len(rows)), rows] = 1
    return sparse_powers.compute_masses(starts, matrices, [generation]).swapaxes(0, 1)


def iterate_generations(chain: MarkovChain) -> Iterator[Floats]:
    """Yield the mass at generations 0 to MAX_FIT_GENERATION, in chunks of generations × languages to bound memory."""
    mass, chunk_size = chain.start, max(1, 2_000_000 // chain.size)
    for offset in range(0, MAX_FIT_GENERATION + 1, chunk_size):
        step_count = min(chunk_size, MAX_FIT_GENERATION + 1 - offset) + 1
        masses = create_trajectory_function(chain.estimate)(mass, step_count, 1)[0]
        mass = masses[-1]
        yield masses[:-1]
