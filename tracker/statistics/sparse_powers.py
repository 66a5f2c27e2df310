"""Later generations under a large, sparse transition matrix.

The powers of such a matrix are dense, so the mass is propagated one generation at a time instead. Extinct languages
are pruned periodically, and repeated squaring is used once few enough remain.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse
lazy from scipy.sparse import csgraph, linalg

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.tracker.statistics import dense_powers

EXTINCTION_THRESHOLD = 1e-20
"""A language with less mass is pruned, unless it is reachable from a language with more."""
FIRST_PRUNING_GENERATION = 64
"""Languages are pruned at this generation, and then whenever the generation has doubled."""
MAX_SQUARING_SIZE = 2_000
"""The largest number of languages for which the matrix may be made dense and squared."""


def find_reachable(matrix: sparse.csr_array, sources: Integers) -> Integers:
    """Return the sorted indices of the languages that are reachable from the indices `sources`."""
    return np.flatnonzero(np.isfinite(csgraph.dijkstra(matrix, indices=sources, unweighted=True, min_only=True)))


def compute_masses(starts: Floats, matrix: sparse.csr_array, generations: Sequence[float]) -> Floats:
    """Return the mass as starts × generations × languages. `generations` ascend, and only the last may be infinite."""
    masses = np.zeros((len(starts), len(generations), starts.shape[1]))
    targets = [int(generation) for generation in generations if generation != math.inf]
    active_indices, mass, generation, target_index = np.arange(starts.shape[1]), starts.T, 0, 0
    while True:
        reachable = find_reachable(matrix, np.flatnonzero(mass.max(axis=1) > EXTINCTION_THRESHOLD))
        if len(reachable) < len(active_indices):
            active_indices, mass, matrix = active_indices[reachable], mass[reachable], matrix[reachable][:, reachable]
        if target_index == len(targets):
            break
        transposed, remaining_steps = matrix.T, targets[-1] - generation
        pending = slice(target_index, len(targets))
        if generation and _is_squaring_faster(matrix, len(starts), remaining_steps):
            offsets = [target - generation for target in targets[pending]]
            masses[:, pending, active_indices] = dense_powers.compute_masses(mass.T, matrix.toarray()[None], offsets)
            break
        # Convergence test: the L1 change per step never increases. Rounding alone changes about 1e-16.
        if np.abs(transposed @ mass - mass).sum(axis=0).max() < max(1e-11 / max(remaining_steps, 1), 1e-15):
            masses[:, pending, active_indices] = mass.T[:, None]
            break
        for _ in range(min(max(generation, FIRST_PRUNING_GENERATION), remaining_steps + 1)):
            if generation == targets[target_index]:
                masses[:, target_index, active_indices] = mass.T
                target_index += 1
            mass, generation = transposed @ mass, generation + 1
    if len(targets) < len(generations):
        masses[:, -1, active_indices] = _compute_limit(mass, matrix).T
    return masses


def _is_squaring_faster(matrix: sparse.csr_array, start_count: int, step_count: int) -> bool:
    """Compare the approximate costs, in nanoseconds, of dense squaring and of `step_count` sparse steps."""
    language_count, step_cost = matrix.shape[0], 8_000 + start_count * matrix.nnz
    squaring_cost = language_count**3 * step_count.bit_length() / 15
    return bool(language_count <= MAX_SQUARING_SIZE and squaring_cost < step_cost * step_count)


def _compute_limit(mass: Floats, matrix: sparse.csr_array) -> Floats:
    """Return the limit of `mass` (languages × starts), or its time average if the chain is periodic.

    All mass is absorbed by the closed strongly connected components, each of which gets one reference state. One
    linear system gives both the probability of reaching each reference state, and the expected visits to the other
    states between returns to it.
    """
    component_count, components = csgraph.connected_components(matrix, connection="strong")
    rows, columns = matrix.nonzero()
    is_closed = np.ones(component_count, dtype=bool)
    is_closed[components[rows[components[rows] != components[columns]]]] = False
    # The reference state has the largest diagonal entry: a rarely visited state would make the system ill-conditioned.
    by_stability = np.argsort(-matrix.diagonal(), kind="stable")
    references = by_stability[np.unique(components[by_stability], return_index=True)[1]][is_closed]
    # The LU factors stay sparse if the components are in topological order, and their states in order of in-degree.
    order = np.lexsort((np.bincount(columns, minlength=len(components)), components))
    other_states = order[~np.isin(order, references)]
    absorbed_mass, visits = np.zeros((component_count, mass.shape[1])), np.ones(len(components))
    absorbed_mass[is_closed] = mass[references]
    if len(other_states):
        system = sparse.eye_array(len(other_states)) - matrix[other_states][:, other_states]
        solve = linalg.splu(system.T.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0).solve
        absorbed_mass[is_closed] += matrix[other_states][:, references].T @ solve(mass[other_states])
        visits[other_states] = solve(matrix[references][:, other_states].sum(axis=0))
    visits = np.where(is_closed[components], visits, 1)
    return np.asarray(absorbed_mass[components] * (visits / np.bincount(components, visits)[components])[:, None])
