"""Draw implications as their transitive reduction, with mappings that imply each other in one box."""

import numpy as np
import pandas as pd
import scipy
lazy from matplotlib.figure import Figure

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.typology.implications import SIZE_ADVICE, format_mapping
from stressdb.tracker.reporting import plots
from stressdb.tracker.reporting.layered_graph import Graph, check_edge_count, draw_graphs, wrap_text

COLUMNS = ["input", "form", "implied_input", "implied_form"]
MAX_BOXES = 300
MAX_MAPPINGS_PER_BOX = 12
MAX_LABEL_WIDTH = 60
"""In characters. A longer mapping is wrapped."""
EXPLANATION = (
    "Every language that has a mapping ⟨input, form⟩ has all those that its arrows lead to, directly or not. Mappings "
    "in one box imply each other. Those that every language has, or that are in no implication, are not shown."
)


def draw_implications(table: pd.DataFrame) -> Figure:
    """Draw a table of `build_implication_table`, or some of its rows. Raise StressdbError if it is too large."""
    if missing := [column for column in COLUMNS if column not in table]:
        raise StressdbError(f"`frame` must be a table from stressdb.implications, but lacks {', '.join(missing)}.")
    if table.empty:
        return plots.create_message_figure(f"{_describe_scope(table)}: none.")
    # Flattening gives each row's antecedent, and then its consequent.
    codes, mappings = pd.MultiIndex.from_arrays(list(table[COLUMNS].to_numpy().reshape(-1, 2).T)).factorize()
    antecedents, consequents = codes.reshape(-1, 2).T
    adjacency = scipy.sparse.coo_array((np.ones(len(table)), (antecedents, consequents)), (len(mappings),) * 2)
    box_count, box_of_mapping = scipy.sparse.csgraph.connected_components(adjacency, connection="strong")
    if box_count > MAX_BOXES:
        raise StressdbError(f"The diagram would have {box_count:,} boxes; the limit is {MAX_BOXES}. {SIZE_ADVICE}")
    is_implied = np.zeros((box_count, box_count), bool)
    is_implied[box_of_mapping[antecedents], box_of_mapping[consequents]] = True
    is_reachable = np.isfinite(scipy.sparse.csgraph.shortest_path(is_implied)) & ~np.eye(box_count, dtype=bool)
    edges = [(tail, head) for tail, head in np.argwhere(is_reachable & ~(is_reachable @ is_reachable)).tolist()]
    check_edge_count(len(edges), SIZE_ADVICE)
    labels = [_format_box(mappings[box_of_mapping == box].tolist()) for box in range(box_count)]
    graph = Graph(labels, edges, title=_describe_scope(table), note=EXPLANATION)
    return draw_graphs([graph], legend=[], is_horizontal=True)


def _format_box(mappings: list[tuple[str, str]]) -> str:
    lines = [format_mapping(*mapping) for mapping in mappings]
    if len(lines) > MAX_MAPPINGS_PER_BOX:
        lines[MAX_MAPPINGS_PER_BOX - 1 :] = [f"and {len(lines) - MAX_MAPPINGS_PER_BOX + 1:,} more"]
    return wrap_text("\n".join(lines), MAX_LABEL_WIDTH)


def _describe_scope(table: pd.DataFrame) -> str:
    total = table.attrs.get("implication_count", len(table))
    parts = [f"{len(table):,} of the {total:,} implications" if len(table) < total else "Implications"]
    if theory := table.attrs.get("theory"):
        parts.append(f"in {theory.upper()}")
    if inputs := table.attrs.get("inputs"):
        parts.append(f"among only the inputs {format_truncated_list(inputs)}")
    return " ".join(parts)
