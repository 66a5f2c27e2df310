"""Draw values over the axes of a sweep as heat maps, with a panel for each combination of any further axes."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from matplotlib import colormaps, colors, ticker
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.collections import PolyCollection
lazy from matplotlib.figure import Figure, SubFigure

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.reporting import plots
from stressdb.tracker.reporting.display_tables import format_column_heading, format_minus_signs
from stressdb.tracker.reporting.number_format import format_number
from stressdb.tracker.reporting.sweep_grid import MAX_PANEL_COLUMNS, NO_RUN, PanelKey, SweepGrid, build_grid

MAX_LABEL_LENGTH = 24
MAX_SHRINKAGE = 0.3
CHARACTER_WIDTH, LINE_HEIGHT = 0.062, 0.125
"""Of text at MIN_FONT_SIZE, in inches."""
COLOR_BAR_WIDTH, MAX_ROW_TITLE_WIDTH = 0.8, 1.4
"""In inches. The colour bar's width includes its tick labels."""


class MapValue(NamedTuple):
    """A column to draw as a heat map."""

    column: str
    title: str
    is_log: bool = False
    """Whether the colour scale is logarithmic. A value of 0 or less then has the lowest colour."""
    limits: tuple[float | None, float | None] = (None, None)
    """The ends of the colour scale, or None for the extreme value. A value beyond an end has that end's colour."""
    unit: str = "number"
    """As in `Finding`. It determines the number format."""


class _Layout(NamedTuple):
    """The arrangement of one value's panels. Lengths are in inches."""

    row_count: int
    column_count: int
    panel_width: float
    panel_height: float
    height: float


@plots.apply_style
def draw_heat_maps(
    table: pd.DataFrame,
    axis_names: Sequence[str],
    values: Sequence[MapValue],
    caption: str = "",
    is_rejected: Sequence[bool] = (),
) -> Figure:
    """Draw a map for each of `values`. `table` has a row per run, and a column for each axis and each value.

    The two axes with the most values span a panel, the earlier one vertically. A value's panels share a colour scale.
    A cell is hatched if its value is NaN or it has no run. The figure's caption says so, after `caption`.
    `is_rejected` has a value for each row, and marks the runs that cannot fit the attested counts.
    """
    if table.empty or not axis_names or not values:
        raise StressdbError(
            f"A heat map needs at least one run, axis and value, got {len(table)}, {len(axis_names)} and {len(values)}."
        )
    grid = build_grid(table, axis_names)
    has_one_panel = len(grid.row_keys) * len(grid.column_keys) == 1
    column_count = 2 if has_one_panel and len(values) > 1 and _get_label_width(grid.y_axis.labels) < 0.7 else 1
    width = plots.NARROW_WIDTH if has_one_panel and column_count == 1 else plots.WIDTH
    layout, row_count = _choose_layout(grid, width / column_count), math.ceil(len(values) / column_count)
    # The panels shrink by up to MAX_SHRINKAGE if that fits the figure on a page.
    excess = layout.height - (plots.MAX_HEIGHT - 0.4) / row_count
    if 0 < excess / layout.row_count <= MAX_SHRINKAGE * layout.panel_height:
        panel_height = layout.panel_height - excess / layout.row_count
        layout = layout._replace(panel_height=panel_height, height=layout.height - excess)
    figure = plots.create_figure(0.4 + row_count * layout.height, width)
    subfigures = figure.subfigures(row_count, column_count, squeeze=False).flat
    has_missing_cells = False
    marked_cells = np.isin(grid.run_indices, np.flatnonzero(is_rejected))
    for value, subfigure in zip(values, subfigures, strict=False):
        numbers = table[value.column].to_numpy(float, na_value=np.nan)
        cells = np.where(grid.run_indices == NO_RUN, np.nan, numbers[grid.run_indices])
        panels = _draw_value(subfigure, grid, layout, value, cells)
        for axes, is_marked in zip(panels, marked_cells.reshape(-1, *cells.shape[2:]), strict=True):
            _mark_cells(axes, is_marked)
        subfigure.suptitle(textwrap.fill(value.title, int(13 * width / column_count)), fontsize=9, x=0.02, ha="left")
        has_missing_cells |= bool(np.isnan(cells).any())
    plots.set_caption(
        figure,
        caption,
        *grid.notes,
        "Hatched cells have no value." if has_missing_cells else "",
        "A white corner marks a run that cannot fit the attested counts." if marked_cells.any() else "",
    )
    return figure


def _choose_layout(grid: SweepGrid, width: float) -> _Layout:
    row_count, column_count = len(grid.row_keys), len(grid.column_keys)
    title_height = LINE_HEIGHT * 2 * len(grid.column_keys[0])
    if row_count == 1 and column_count > 3:
        wrapped_count = min(MAX_PANEL_COLUMNS, math.ceil(math.sqrt(column_count)))
        row_count, column_count = math.ceil(column_count / wrapped_count), wrapped_count
        title_height *= row_count
    row_title_width = _get_label_width(
        [line for key in grid.row_keys for line in _format_panel_key(key, MAX_ROW_TITLE_WIDTH).split("\n")]
    )
    margin = 0.3 + _get_label_width(grid.y_axis.labels) + row_title_width + COLOR_BAR_WIDTH
    panel_width = max(0.3, (width - margin) / column_count - 0.08)
    min_height = max(0.35, LINE_HEIGHT * 2 * len(grid.row_keys[0]))
    panel_height = max(min_height, min(0.85 * panel_width, 0.45 * len(grid.y_axis.labels), 6.5 / row_count))
    tick_height = _get_label_width(grid.x_axis.labels) if _should_rotate(grid.x_axis.labels, panel_width) else 0.12
    height = 0.75 + title_height + tick_height + row_count * (panel_height + 0.08)
    return _Layout(row_count, column_count, panel_width, panel_height, height)


def _draw_value(subfigure: SubFigure, grid: SweepGrid, layout: _Layout, value: MapValue, cells: Floats) -> list[Axes]:
    norm = _create_norm(value, cells)
    panels = list(subfigure.subplots(layout.row_count, layout.column_count, squeeze=False).flat)
    panel_cells = cells.reshape(-1, *cells.shape[2:])
    for axes in panels[len(panel_cells) :]:
        axes.remove()
    for index, (axes, numbers) in enumerate(zip(panels, panel_cells, strict=False)):
        image = axes.imshow(
            np.clip(numbers, norm.vmin, norm.vmax), "viridis", norm, aspect="auto", interpolation="none", origin="lower"
        )
        axes.patch.set(hatch="xxxx", edgecolor=plots.GRAY)  # It shows through the cells that are NaN.
        axes.spines[:].set_visible(False)
        axes.set(xticks=[], yticks=[])
        row, column = divmod(index, len(grid.column_keys))
        if index % layout.column_count == 0:
            _set_ticks(axes.yaxis, grid.y_axis.labels, layout.panel_height, LINE_HEIGHT)
        if index + layout.column_count >= len(panel_cells):
            _set_x_ticks(axes, grid.x_axis.labels, layout.panel_width)
        if row == 0:
            title = _format_panel_key(grid.column_keys[column], layout.panel_width)
            axes.set_title(title, fontsize=plots.MIN_FONT_SIZE, loc="center", pad=3)
        if column == len(grid.column_keys) - 1 and grid.row_keys[row]:
            title = _format_panel_key(grid.row_keys[row], MAX_ROW_TITLE_WIDTH)
            axes.text(1.06, 0.5, title, transform=axes.transAxes, va="center", fontsize=plots.MIN_FONT_SIZE)
        _annotate_cells(axes, numbers, value.unit, norm, layout)
    x_label, y_label = format_column_heading(grid.x_axis.name), format_column_heading(grid.y_axis.name)
    if len(panel_cells) == 1:
        panels[0].set_xlabel(x_label, fontsize=8)
        panels[0].set_ylabel(y_label, fontsize=8)
    else:
        subfigure.supxlabel(x_label, fontsize=8)
        subfigure.supylabel(y_label, fontsize=8)
    if not np.isnan(cells).all():
        _draw_color_bar(subfigure, image, panels[: len(panel_cells)], value, cells)
    return panels[: len(panel_cells)]


def _mark_cells(axes: Axes, is_marked: NDArray[np.bool_]) -> None:
    """Cover the top left corner of each marked cell with a triangle."""
    corner = np.array([(-0.5, 0.5), (-0.2, 0.5), (-0.5, 0.2)])
    triangles = np.argwhere(is_marked)[:, None, ::-1] + corner
    axes.add_collection(PolyCollection(list(triangles), facecolors="white", linewidths=0), autolim=False)


def _create_norm(value: MapValue, cells: Floats) -> Any:
    finite = cells[np.isfinite(cells) & ((cells > 0) | (not value.is_log))]
    low, high = value.limits
    low = min(finite, default=1.0) if low is None else low
    high = max(finite, default=1.0) if high is None else high
    if low >= high:  # For example, every run has the same value.
        center = low if value.limits[0] is not None else high
        margin = abs(center) / 10 or 1
        low = center if value.limits[0] is not None or (value.unit == "share" and center == 0) else center - margin
        high = center if low < center and (value.limits[1] is not None or value.unit == "share") else center + margin
    return (colors.LogNorm if value.is_log else colors.Normalize)(low, high)


def _draw_color_bar(subfigure: SubFigure, image: Any, panels: list[Axes], value: MapValue, cells: Floats) -> None:
    """An arrow at an end of the bar indicates that some values are beyond it."""
    low, high = image.get_clim()
    extend = [["neither", "max"], ["min", "both"]][bool((cells < low).any())][bool((cells > high).any())]
    bar = subfigure.colorbar(image, ax=panels, extend=extend, fraction=0.06, pad=0.03, aspect=22)
    if not value.is_log or high < 10 * low:
        bar.locator = ticker.MaxNLocator(5, steps=[1, 2, 5, 10])
    elif high < 1_000 * low:
        bar.locator = ticker.LogLocator(subs=(1, 3))
    scale, suffix = (100, "%") if value.unit == "share" else (1, "")
    bar.formatter = ticker.FuncFormatter(lambda tick, _: format_minus_signs(f"{scale * tick + 0:,.7g}{suffix}"))
    bar.minorticks_off()
    bar.ax.tick_params(labelsize=plots.MIN_FONT_SIZE)
    bar.ax.spines[:].set_visible(False)


def _annotate_cells(axes: Axes, numbers: Floats, unit: str, norm: Any, layout: _Layout) -> None:
    """Write each cell's value in it, if the cells are large enough."""
    cell_height, cell_width = np.divide((layout.panel_height, layout.panel_width), numbers.shape)
    if cell_height < LINE_HEIGHT or cell_width < 4.5 * CHARACTER_WIDTH:
        return
    for (y, x), number in np.ndenumerate(numbers):
        if text := _format_cell(float(number), unit, int(cell_width / CHARACTER_WIDTH - 0.5)):
            red, green, blue, _ = colormaps["viridis"](norm(np.clip(number, norm.vmin, norm.vmax)))
            color = "black" if 0.3 * red + 0.6 * green + 0.1 * blue > 0.45 else "white"
            axes.text(x, y, text, ha="center", va="center", color=color, fontsize=plots.MIN_FONT_SIZE, in_layout=False)


def _format_cell(number: float, unit: str, max_length: int) -> str:
    """Return the most precise text of at most `max_length` characters, or "" if there is none or `number` is NaN."""
    if math.isnan(number):
        return ""
    texts = [format_number(number, "number" if unit == "log" and abs(number) < 100 else unit)]
    if unit == "share":
        bounds = [f"<{bound:g}%" for bound in (0.001, 0.01, 0.1) if 100 * number < bound]
        texts += [*bounds, *(text.replace("<0", "<") for text in bounds), *["<1%"] * (number < 0.01)]
        texts.append(">99%" if 0.99 < number < 1 else f"{number:.0%}")
    elif math.isfinite(number):
        texts += [f"{number:.{decimals}f}" for decimals in (2, 1, 0) if abs(number) >= 10**-decimals]
    return next((format_minus_signs(text) for text in texts if len(text) <= max_length), "")


def _set_x_ticks(axes: Axes, labels: list[str], panel_width: float) -> None:
    should_rotate = _should_rotate(labels, panel_width)
    _set_ticks(axes.xaxis, labels, panel_width, LINE_HEIGHT if should_rotate else _get_label_width(labels) + 0.04)
    axes.tick_params("x", labelrotation=90 if should_rotate else 0)


def _should_rotate(labels: list[str], panel_width: float) -> bool:
    return len(labels) * (_get_label_width(labels) + 0.04) > panel_width


def _set_ticks(axis: Axis, labels: list[str], axis_length: float, label_length: float) -> None:
    """Label every cell or, if the labels would overlap, cells at a constant stride."""
    indices = range(0, len(labels), math.ceil(len(labels) * label_length / axis_length))
    axis.set_ticks(indices, [_shorten_label(labels[index]) for index in indices], fontsize=plots.MIN_FONT_SIZE)
    axis.set_tick_params(length=2, pad=2)


def _format_panel_key(key: PanelKey, width: float) -> str:
    """Return `name = label` for each axis. To fit `width` inches, omit the name's section, and then break the line."""
    lines = []
    for name, label in key:
        short_name, short_label = _shorten_label(name.rpartition(".")[2]), _shorten_label(label)
        texts = (f"{text} = {short_label}" for text in (name, short_name))
        lines.append(
            next((text for text in texts if len(text) * CHARACTER_WIDTH <= width), f"{short_name} =\n{short_label}")
        )
    return "\n".join(lines)


def _shorten_label(label: str) -> str:
    """Omit the middle of a long label, since paths and lists of names often differ only at an end."""
    half_length = MAX_LABEL_LENGTH // 2
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[: half_length - 1]}…{label[-half_length:]}"


def _get_label_width(labels: Sequence[str]) -> float:
    return CHARACTER_WIDTH * min(MAX_LABEL_LENGTH, max(map(len, labels)))
