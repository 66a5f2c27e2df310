"""Draw skeletal bases as Hasse diagrams."""

from collections.abc import Sequence

lazy from matplotlib.figure import Figure

from stressdb.tracker.reporting.layered_graph import Graph, check_edge_count, draw_graphs, wrap_text

type Condition = tuple[Sequence[int], Sequence[int]]
"""The indices of the constraints that prefer the winner (W), and of those that prefer the loser (L)."""

MAX_LABEL_WIDTH = 40
"""In characters. A longer name is wrapped."""
ARROW_LEGEND = "A constraint dominates each one that it points to."
DISJUNCTION_LEGEND = "Some constraint with a line to an “or” dominates all that the “or” points to."


def draw_hasse_diagrams(constraints: Sequence[str], panels: Sequence[tuple[str, Sequence[Condition]]]) -> Figure:
    """Draw a diagram for each (title, conditions) of `panels`. Raise StressdbError if one has too many edges."""
    graphs = [_build_graph(constraints, title, conditions) for title, conditions in panels]
    legend = [(ARROW_LEGEND, False), (DISJUNCTION_LEGEND, True)] if any(graph.junctions for graph in graphs) else []
    return draw_graphs(graphs, legend)


def _build_graph(constraints: Sequence[str], title: str, conditions: Sequence[Condition]) -> Graph:
    ranked = sorted({index for condition in conditions for indices in condition for index in indices})
    node_of_constraint = {index: node for node, index in enumerate(ranked)}
    labels = [wrap_text(constraints[index], MAX_LABEL_WIDTH) for index in ranked]
    edges: list[tuple[int, int]] = []
    for dominating, dominated in conditions:
        if len(dominating) == 1:
            tail = node_of_constraint[dominating[0]]
        else:
            tail = len(labels)
            labels.append("or")
            edges += [(node_of_constraint[index], tail) for index in dominating]
        edges += [(tail, node_of_constraint[index]) for index in dominated]
    edges = list(dict.fromkeys(edges))
    check_edge_count(len(edges), "The table of the basis has every condition.")
    unranked = [name for index, name in enumerate(constraints) if index not in node_of_constraint]
    note = f"Unranked: {', '.join(unranked)}" if unranked else ""
    return Graph(labels, edges, frozenset(range(len(ranked), len(labels))), title, note)
