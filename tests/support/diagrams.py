"""Read a diagram's boxes and edges back from the shapes in its figure."""

from itertools import combinations

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.patches import FancyBboxPatch, PathPatch


def read_boxes(figure):
    """Return each box's label and its bounds, in the coordinates of the axes."""
    (axes,) = figure.axes
    boxes = [patch.get_bbox() for patch in axes.patches if isinstance(patch, FancyBboxPatch)]
    return [(next(text for text in axes.texts if box.contains(*text.get_position())), box) for box in boxes]


def read_edges(figure):
    """Return (tail, head, is_dashed) for each curve. The tail and head are the Text objects of the boxes it touches."""
    boxes, edges = read_boxes(figure), []
    for patch in figure.axes[0].patches:
        if isinstance(patch, PathPatch):
            ends = patch.get_path().vertices[[0, -1]]
            (tail,), (head,) = ([text for text, box in boxes if box.padded(2).contains(*end)] for end in ends)
            edges.append((tail, head, patch.get_linestyle() != "-"))
    return edges


def assert_legible(figure):
    """Each label is inside its box, and nothing overlaps or leaves the figure."""
    renderer, (axes,) = FigureCanvasAgg(figure).get_renderer(), figure.axes
    for text, box in read_boxes(figure):
        assert all(box.transformed(axes.transData).contains(*xy) for xy in text.get_window_extent(renderer).corners())
    extents = [artist.get_window_extent(renderer) for artist in [*axes.texts, axes.get_legend()] if artist]
    assert not any(first.overlaps(second) for first, second in combinations(extents, 2))
    assert all(figure.bbox.contains(*corner) for extent in extents for corner in extent.corners())
    assert {text.get_fontsize() for text in axes.texts} == {8}
