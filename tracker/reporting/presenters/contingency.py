"""The figure of a 2×2 table of counts."""

import numpy as np
lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis import published
from stressdb.tracker.analysis.contingency import Cells, compute_expected_counts, resolve_cells
from stressdb.tracker.reporting import plots


@plots.apply_style
def draw(counts: Cells) -> Figure:
    """Plot the observed counts beside the counts expected under independence."""
    cells = resolve_cells(counts)
    names = (
        published.get_contingency_table()
        if counts is None
        else {"rows": ["Row 1", "Row 2"], "columns": ["column 1", "column 2"]}
    )
    figure, axes = plots.create_axes(3)
    expected = compute_expected_counts(cells)
    observed_bars = axes.bar(np.arange(4) - 0.19, cells.ravel(), 0.38, color=plots.DARK_GRAY, label="Observed")
    axes.bar_label(observed_bars, fontsize=7)
    axes.bar(np.arange(4) + 0.19, expected.ravel(), 0.38, color=plots.LIGHT_BLUE, label="If independent")
    axes.set_xticks(range(4), [f"{row},\n{column}" for row in names["rows"] for column in names["columns"]])
    axes.set_ylabel("Languages")
    figure.legend(loc="outside upper center", ncols=2, handlelength=1.5)
    return figure
