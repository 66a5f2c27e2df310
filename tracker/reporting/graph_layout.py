"""Position the boxes and edges of a directed graph in layers, with Graphviz's `dot`.

Lengths are in points, and y increases downward. Graphviz receives only indices and sizes, never users' text.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
lazy import pygraphviz

from stressdb.simulations.core.tableaux import Floats, Integers

POINTS_PER_INCH = 72
NODE_GAP = 9
COMPONENT_GAP = 18


class Layout(NamedTuple):
    size: Floats
    """Width and height."""
    centers: Floats
    """Nodes × (x, y)."""
    curves: list[Floats]
    """For each edge, the control points of a cubic Bézier spline from its tail, and then the tip of its arrowhead."""


def compute_layout(sizes: Floats, edges: Integers, target_width: float, is_horizontal: bool) -> Layout:
    """Lay out nodes of `sizes` (width, height), with `edges` (tail, head) pointing down, or right if `is_horizontal`.

    Connected components are placed in rows of `target_width`. A component may be wider than that.
    """
    adjacency = scipy.sparse.coo_array((np.ones(len(edges)), (edges[:, 0], edges[:, 1])), (len(sizes), len(sizes)))
    component_count, component_of_node = scipy.sparse.csgraph.connected_components(adjacency, directed=False)
    components = []
    for component in range(component_count):
        nodes = np.flatnonzero(component_of_node == component)
        edge_indices = np.flatnonzero(component_of_node[edges[:, 0]] == component)
        component_edges = np.searchsorted(nodes, edges[edge_indices])
        layout = _run_dot(sizes[nodes], component_edges, np.ones(len(edge_indices), np.int64), is_horizontal)
        if layout.size[0] > target_width and not is_horizontal:
            layers = _split_wide_layers(layout.centers, sizes[nodes], target_width)
            spans = np.abs(layers[component_edges[:, 1]] - layers[component_edges[:, 0]])
            layout = min(layout, _run_dot(sizes[nodes], component_edges, spans, False), key=lambda each: each.size[0])
        components.append((nodes, edge_indices, layout))
    size, offsets = pack_rows([layout.size for _, _, layout in components], target_width, COMPONENT_GAP)
    centers = np.empty_like(sizes)
    curves: dict[int, Floats] = {}
    for (nodes, edge_indices, layout), offset in zip(components, offsets, strict=True):
        centers[nodes] = layout.centers + offset
        curves |= {index: curve + offset for index, curve in zip(edge_indices.tolist(), layout.curves, strict=True)}
    return Layout(size, centers, [curves[index] for index in range(len(edges))])


def pack_rows(sizes: Sequence[Floats], target_width: float, gap: float) -> tuple[Floats, list[Floats]]:
    """Place rectangles from left to right, in rows. Return the total size, and each rectangle's top left corner."""
    max_width = max([target_width, *(size[0] for size in sizes)])
    total_size, corner, corners = np.zeros(2), np.zeros(2), []
    for size in sizes:
        if corner[0] + size[0] > max_width:
            corner = np.array([0, total_size[1] + gap])
        corners.append(corner)
        total_size = np.maximum(total_size, corner + size)
        corner = corner + np.array([size[0] + gap, 0])
    return total_size, corners


def _split_wide_layers(centers: Floats, sizes: Floats, target_width: float) -> Integers:
    """Return each node's layer index, after staggering the nodes of a layer wider than `target_width` over several."""
    layers, layer_count = np.empty(len(sizes), np.int64), 0
    for y in np.unique(centers[:, 1]):
        nodes = np.flatnonzero(centers[:, 1] == y)
        row_count = min(len(nodes), math.ceil((sizes[nodes, 0] + 2 * NODE_GAP).sum() / target_width))
        layers[nodes[np.argsort(centers[nodes, 0])]] = layer_count + np.arange(len(nodes)) % row_count
        layer_count += row_count
    return layers


def _run_dot(sizes: Floats, edges: Integers, min_spans: Integers, is_horizontal: bool) -> Layout:
    """Lay out one component. Each edge's head is at least its `min_spans` layers from its tail."""
    graph = pygraphviz.AGraph(
        directed=True,
        rankdir="LR" if is_horizontal else "TB",
        nodesep=NODE_GAP / POINTS_PER_INCH,
        ranksep=(0.6 if is_horizontal else 0.25) + len(edges) / 500,  # In inches. More edges need more room.
        nslimit=5,  # Limits the iterations that straighten edges, which dominate the time on a dense graph.
    )
    for index, (width, height) in enumerate((sizes / POINTS_PER_INCH).tolist()):
        # With an empty label, Graphviz does not load Fontconfig, which can print warnings.
        graph.add_node(index, label="", shape="box", fixedsize="true", width=width, height=height)
    for (tail, head), min_span in zip(edges.tolist(), min_spans.tolist(), strict=True):
        graph.add_edge(tail, head, minlen=min_span, arrowsize=0.5)
    graph.layout("dot")
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def parse_points(text: str) -> Floats:
        points = np.array([point.split(",") for point in text.removeprefix("e,").split()], float)
        return np.column_stack([points[:, 0] - left, top - points[:, 1]])

    centers = np.vstack([parse_points(graph.get_node(index).attr["pos"]) for index in range(len(sizes))])
    # An edge's `pos` is "e,TIP POINT POINT ...".
    curves = [np.roll(parse_points(graph.get_edge(*edge).attr["pos"]), -1, axis=0) for edge in edges.tolist()]
    return Layout(np.array([right - left, top - bottom]), centers, curves)
