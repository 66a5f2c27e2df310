"""Draw directed graphs of labelled boxes. The font size is fixed, and the figure's size follows the graphs."""

import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.font_manager import FontProperties
lazy from matplotlib.lines import Line2D
lazy from matplotlib.patches import BoxStyle, FancyBboxPatch, PathPatch, Polygon
lazy from matplotlib.path import Path
lazy from matplotlib.textpath import text_to_path

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.reporting import plots
from stressdb.tracker.reporting.graph_layout import POINTS_PER_INCH, Layout, compute_layout, pack_rows

MAX_EDGES = 300
"""The limit for one graph."""
FONT_SIZE, LINE_HEIGHT, MARGIN, PANEL_GAP = 8, 11, 6, 24
"""In points."""
TEXT_WIDTH = plots.WIDTH * POINTS_PER_INCH - 2 * MARGIN
CHARACTERS_PER_LINE = 95
"""Of a title or a note."""
BOX_PADDING = (10, 5)
DASHES = (0, (3, 2))


class Graph(NamedTuple):
    labels: Sequence[str]
    edges: Sequence[tuple[int, int]]
    """Distinct pairs of tail and head, as indices in `labels`."""
    junctions: frozenset[int] = frozenset()
    """Nodes that are drawn round and blue, with dashed lines from their predecessors."""
    title: str = ""
    note: str = ""


def check_edge_count(edge_count: int, advice: str) -> None:
    """Raise StressdbError, ending with the sentence `advice`, if a graph has too many edges to draw."""
    if edge_count > MAX_EDGES:
        raise StressdbError(f"The diagram would have {edge_count:,} edges; the limit is {MAX_EDGES}. {advice}")


def wrap_text(text: str, width: int = CHARACTERS_PER_LINE) -> str:
    """Wrap each line of `text` at spaces. Names that contain hyphens are not split."""
    return "\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in text.splitlines())


@plots.apply_style
def draw_graphs(graphs: Sequence[Graph], legend: Sequence[tuple[str, bool]], is_horizontal: bool = False) -> Figure:
    """Draw a panel for each graph. Each entry of `legend` is its text, and whether its line is a junction's."""
    panels = [_Panel(graph, is_horizontal) for graph in graphs]
    legend_texts = [wrap_text(text, CHARACTERS_PER_LINE - 10) for text, _ in legend]
    legend_size = _measure_text("\n".join(legend_texts)) + np.array([45, 6]) * bool(legend)
    panels_size, corners = pack_rows([panel.size for panel in panels], TEXT_WIDTH, PANEL_GAP)
    width = max(panels_size[0], legend_size[0]) + 2 * MARGIN
    height = panels_size[1] + legend_size[1] + 3 * MARGIN
    figure = plots.create_figure(height / POINTS_PER_INCH, width / POINTS_PER_INCH)
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-MARGIN, width - MARGIN), ylim=(height - MARGIN, -MARGIN))
    axes.set_axis_off()
    for panel, corner in zip(panels, corners, strict=True):
        panel.draw(axes, corner)
    if legend:
        handles = [
            Line2D([], [], linewidth=0.8, color=plots.BLUE, linestyle=DASHES)
            if is_junction
            else Line2D([], [], linewidth=0.8, color=plots.DARK_GRAY, marker=">", markevery=[-1])
            for _, is_junction in legend
        ]
        axes.legend(handles, legend_texts, loc="lower left", fontsize=FONT_SIZE, labelspacing=0.3)
    return figure


class _Panel:
    """A graph with its title above it and its note below it. Lengths are in points."""

    def __init__(self, graph: Graph, is_horizontal: bool) -> None:
        self.graph = graph
        self.node_sizes = np.array([_measure_text(label) + BOX_PADDING for label in graph.labels]).reshape(-1, 2)
        edges = np.array(graph.edges, np.int64).reshape(-1, 2)
        self.layout: Layout = compute_layout(self.node_sizes, edges, TEXT_WIDTH, is_horizontal)
        self.title, self.note = wrap_text(graph.title), wrap_text(graph.note)
        title_size, note_size = _measure_text(self.title, "bold"), _measure_text(self.note)
        self.graph_top = title_size[1] + MARGIN * bool(self.title)
        self.note_top = self.graph_top + self.layout.size[1] + MARGIN * bool(self.note and graph.labels)
        self.size = np.array([max(title_size[0], self.layout.size[0], note_size[0]), self.note_top + note_size[1]])

    def draw(self, axes: Axes, corner: Floats) -> None:
        (left, top), graph = corner, self.graph
        for text, y, weight in [(self.title, top, "bold"), (self.note, top + self.note_top, "normal")]:
            if text:
                axes.text(left, y, text, va="top", fontsize=FONT_SIZE, fontweight=weight)
        origin = np.array([left, top + self.graph_top])
        for (tail, head), curve in zip(graph.edges, self.layout.curves, strict=True):
            color = plots.BLUE if {tail, head} & graph.junctions else plots.DARK_GRAY
            _draw_edge(axes, curve + origin, color, is_dashed=head in graph.junctions)
        for index, (center, size) in enumerate(zip(self.layout.centers + origin, self.node_sizes, strict=True)):
            color, radius = (plots.BLUE, size[1] / 2) if index in graph.junctions else ("black", 1.5)
            style = BoxStyle.Round(pad=0, rounding_size=radius)
            box = FancyBboxPatch(center - size / 2, size[0], size[1], style, fc="white", ec=color, linewidth=0.6)
            axes.add_artist(box)
            label = graph.labels[index]
            axes.text(center[0], center[1], label, ha="center", va="center", fontsize=FONT_SIZE, color=color)


def _draw_edge(axes: Axes, curve: Floats, color: str, is_dashed: bool) -> None:
    """Draw an arrow or, if `is_dashed`, a dashed line without an arrowhead."""
    path = Path(curve, [Path.MOVETO, *[Path.CURVE4] * (len(curve) - 2), Path.LINETO])
    axes.add_artist(PathPatch(path, fill=False, color=color, linewidth=0.7, linestyle=DASHES if is_dashed else "-"))
    if not is_dashed:
        base, tip = curve[-2:]
        half_base = 0.38 * (tip - base)[::-1] * [1, -1]
        axes.add_artist(Polygon([tip, base + half_base, base - half_base], color=color, linewidth=0))


def _measure_text(text: str, weight: str = "normal") -> Floats:
    """Return the width and height of `text` in points. The width has 3% more, for hinting in raster formats."""
    font, lines = FontProperties(size=FONT_SIZE, weight=weight), text.splitlines()
    widths = [text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines]
    return np.array([1.03 * max(widths, default=0), LINE_HEIGHT * len(lines)])
