"""Sample rankings from a probability for each pair of constraints (Jarosz 2015).

The published procedure shuffles the pairs, orders each undetermined pair by a Bernoulli trial, and takes the transitive
closure after each.

Here all the trials come first, which makes each pair a directed *edge* from the higher constraint to the lower. An edge
is dropped if it contradicts earlier edges, and has no effect if they imply it, so the result is the same. A partial
ranking is one vector, in which each constraint's lane holds the bit set of itself and those that it dominates.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.random_streams import Keys
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.kernels import lanes
from stressdb.simulations.kernels.arrays import Float32s
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.lanes import Width, allocate_aligned, as_int, get_item, set_item
from stressdb.simulations.kernels.random_numbers import draw_nth_bits

NO_EDGE = -1
RANKING_BATCH_SIZE = 50
"""The number of rankings that `sample_ranking_values` draws together."""


class RankingWorkspace(NamedTuple):
    """Working arrays for drawing several rankings. Their steps are interleaved, so that their latencies overlap."""

    width: Width
    edges: NDArray[np.uint8]
    """Edges × (higher, lower). In edge 2n, pair n's first constraint outranks its second; 2n + 1 is the reverse."""
    thresholds: NDArray[np.uint64]
    """For each pair: its first constraint is the higher if a 64-bit random number is below this."""
    shuffled_edges: NDArray[np.uint16]
    """Rankings × pairs: each ranking's edges, in the order in which they are added."""
    singletons: NDArray[Any]
    """For each constraint, the bit set that contains only that constraint."""
    dominated: NDArray[Any]
    """Rankings × lanes: the partial rankings."""
    orders: NDArray[np.int64]
    """Rankings × constraints: the result, with the highest constraint first."""


def create_ranking_workspace(constraint_count: int, ranking_count: int) -> RankingWorkspace:
    """Allocate a workspace for up to 64 constraints, with the narrowest bit sets that hold `constraint_count`."""
    bit_count = next(bit_count for bit_count in (16, 32, 64) if constraint_count <= bit_count)
    dtype = np.dtype(f"uint{bit_count}")
    pairs = np.column_stack(np.triu_indices(constraint_count, 1))
    return RankingWorkspace(
        width=(False,) * bit_count,
        edges=np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2).astype(np.uint8),
        thresholds=np.zeros(len(pairs), np.uint64),
        shuffled_edges=np.zeros((ranking_count, len(pairs)), np.uint16),
        singletons=np.array([1 << bit for bit in range(bit_count)], dtype),
        dominated=allocate_aligned((ranking_count, bit_count), dtype),
        orders=np.zeros((ranking_count, constraint_count), np.int64),
    )


def sample_ranking_values(grammars: Floats, constraint_count: int, keys: Keys, sample_size: int) -> Float32s:
    """Return grammars × `sample_size` × constraints: how many constraints each outranks in each sampled ranking."""
    values = np.empty((len(grammars), sample_size, constraint_count), np.float32)
    workspace = create_ranking_workspace(constraint_count, RANKING_BATCH_SIZE)
    _fill_values(workspace, np.array(grammars, np.float64, order="C"), keys.copy(), values)
    return values


@compile_kernel
def _fill_values(workspace: RankingWorkspace, grammars: Floats, keys: Keys, values: Float32s) -> None:
    _, sample_size, constraint_count = values.shape
    for grammar in range(len(grammars)):
        set_probabilities(workspace, grammars[grammar])
        for first in range(0, sample_size, RANKING_BATCH_SIZE):
            draw_rankings(workspace, draw_nth_bits(keys[grammar], first), NO_EDGE)
            for ranking in range(min(RANKING_BATCH_SIZE, sample_size - first)):
                for rank in range(constraint_count):
                    values[grammar, first + ranking, workspace.orders[ranking, rank]] = constraint_count - 1 - rank


@compile_inline
def set_probabilities(workspace: RankingWorkspace, probabilities: Floats) -> None:
    for pair in range(len(probabilities)):
        workspace.thresholds[pair] = np.uint64(min(probabilities[pair], 1 - 2**-53) * 2.0**64)


@compile_inline
def draw_rankings(workspace: RankingWorkspace, key: np.uint64, fixed_edge: int) -> None:
    """Fill `workspace.orders` with independent rankings. `fixed_edge` is added first, unless it is NO_EDGE."""
    (ranking_count, constraint_count), width = workspace.orders.shape, len(workspace.width)
    _shuffle_edges(workspace, key)
    for ranking in range(ranking_count):
        lanes.store(workspace.dominated, ranking * width, lanes.load(workspace.singletons, 0, workspace.width))
        if fixed_edge != NO_EDGE:
            _add_edge(workspace, ranking, fixed_edge)
    for index in range(len(workspace.thresholds)):
        for ranking in range(ranking_count):
            edge = get_item(workspace.shuffled_edges, ranking * len(workspace.thresholds) + index)
            _add_edge(workspace, ranking, edge)
    for ranking in range(ranking_count):
        for constraint in range(constraint_count):
            dominated = get_item(workspace.dominated, ranking * width + constraint)
            rank = constraint_count - as_int(lanes.count_bits(dominated))
            set_item(workspace.orders, ranking * constraint_count + rank, constraint)


@compile_inline
def _shuffle_edges(workspace: RankingWorkspace, key: np.uint64) -> None:
    """An inside-out Fisher–Yates shuffle. The low half of the product that selects an index also directs the edge."""
    shuffled_edges, pair_count = workspace.shuffled_edges, len(workspace.thresholds)
    for start in range(0, shuffled_edges.size, pair_count):
        for pair in range(pair_count):
            index, direction_bits = lanes.multiply_wide(draw_nth_bits(key, start + pair), np.uint64(pair + 1))
            set_item(shuffled_edges, start + pair, get_item(shuffled_edges, start + as_int(index)))
            edge = 2 * pair + (direction_bits >= get_item(workspace.thresholds, pair))
            set_item(shuffled_edges, start + as_int(index), edge)


@compile_inline
def _add_edge(workspace: RankingWorkspace, ranking: int, edge: int) -> None:
    """Add `edge` and its transitive closure to a partial ranking, unless that would create a cycle."""
    start = ranking * len(workspace.width)
    higher = get_item(workspace.singletons, get_item(workspace.edges, 2 * edge))
    lower = get_item(workspace.dominated, start + get_item(workspace.edges, 2 * edge + 1))
    sets = lanes.load(workspace.dominated, start, workspace.width)
    lanes.store(workspace.dominated, start, _extend_sets(sets, higher, lower))


@lanes.define_primitive(lambda sets, member, others: sets)
def _extend_sets(call: lanes.Call) -> Any:
    """_extend_sets(sets, member, others) adds `others` to each set that contains `member`, unless `others` does."""
    builder, sets, member, others = call.builder, call.get_lanes(0), call.get_lanes(1), call.get_lanes(2)
    mask = builder.icmp_unsigned("==", builder.and_(builder.and_(sets, builder.not_(others)), member), member)
    return builder.or_(sets, builder.and_(builder.sext(mask, sets.type), others))
