"""The style and helpers that all figures share, and saving a figure. matplotlib is slow to import, so it is lazy."""

import io
import math
import textwrap
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib import style
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis
lazy from matplotlib.figure import Figure

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.reporting.atomic_write import write_output

WIDTH = 6.3
"""The text width of a journal page, in inches."""
NARROW_WIDTH = 4.8
"""The width of a single panel, in inches. It also fits a phone screen."""
MAX_HEIGHT = 9.4
"""The height available above a caption on an A4 page, in inches."""
MIN_FONT_SIZE = 7
"""In points."""
BLUE, LIGHT_BLUE, GRAY, DARK_GRAY = "#0072B2", "#9CCBE8", "#BBBBBB", "#333333"
MAX_LINES = 8
MAX_ROWS = 60
MIN_ROW_HEIGHT = 0.108
"""The height of a label at MIN_FONT_SIZE, in inches."""
_STYLE_LOCK = threading.RLock()
"""matplotlib's rcParams are global to the process, so a thread that exits the style context resets it for all."""


def apply_style[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Run `draw` in stressdb's matplotlib style. Every function that creates a figure needs this decorator."""

    @wraps(draw)
    def draw_with_style(*arguments: Arguments.args, **options: Arguments.kwargs) -> Figure:
        with _open_style_context():
            return draw(*arguments, **options)

    return draw_with_style


@contextmanager
def _open_style_context() -> Iterator[None]:
    with _STYLE_LOCK, style.context(["default", str(Path(__file__).parent / "stressdb.mplstyle")]):
        yield


def create_figure(height: float, width: float) -> Figure:
    return Figure((width, height))


def create_axes(height: float = 3.2, width: float = NARROW_WIDTH) -> tuple[Figure, Axes]:
    figure = create_figure(height, width)
    return figure, figure.subplots()


def create_panels(
    panel_count: int, max_columns: int, panel_height: float, **subplot_options: Any
) -> tuple[Figure, list[Axes]]:
    """Create a grid of `panel_count` axes. `subplot_options`, such as `sharey`, are passed to `Figure.subplots`."""
    column_count = min(max_columns, panel_count)
    row_count = math.ceil(panel_count / column_count)
    figure = create_figure(panel_height * row_count, WIDTH if column_count > 1 else NARROW_WIDTH)
    panels = list(figure.subplots(row_count, column_count, squeeze=False, **subplot_options).flat)
    for axes in panels[panel_count:]:
        axes.remove()
    for axes in panels[:panel_count]:
        axes.tick_params(labelbottom=True)  # With a shared x axis, only the last row would have tick labels.
    return figure, panels[:panel_count]


def compute_rows_height(row_count: int, max_height: float = MAX_ROWS * MIN_ROW_HEIGHT) -> float:
    """Return the height of labelled rows in inches. They shrink to fit `max_height`, but not below MIN_ROW_HEIGHT."""
    return max(min(0.18 * row_count, max_height), MIN_ROW_HEIGHT * row_count)


def create_message_figure(text: str) -> Figure:
    """Create a figure that contains only `text`, for an analysis that has no data to plot."""
    lines = textwrap.wrap(text.replace("`", ""), 84)
    figure = create_figure(0.3 + 0.18 * len(lines), WIDTH)
    figure.text(0.01, 0.5, "\n".join(lines), va="center")
    return figure


def draw_band(axes: Axes, x: pd.Series[Any], y: pd.Series[Any], low: pd.Series[Any], high: pd.Series[Any]) -> Any:
    """Draw a line with a shaded interval, and return the line."""
    (line,) = axes.plot(x, y)
    axes.fill_between(x, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
    return line


def compute_error_bars(frame: pd.DataFrame, column: str) -> Any:
    """Return the distances from `column` to `low` and `high`, with shape (2, rows). Non-finite distances are 0."""
    return np.nan_to_num(np.abs([frame[column] - frame.low, frame.high - frame[column]]), posinf=0)


def compute_marker_areas(token_counts: pd.Series[Any]) -> Any:
    """Return areas in square points, proportional to `token_counts` above a visible minimum. They may be missing."""
    if token_counts.nunique() < 2:
        return np.full(len(token_counts), 25.0)
    return (100 * token_counts / token_counts.max()).to_numpy(float).clip(4)


def describe_pooling(input_counts: pd.Series[Any], token_counts: pd.Series[Any]) -> str:
    """Describe points that each pool `input_counts` inputs, and are sized by `compute_marker_areas`."""
    pooling = "Inputs that share their violations are pooled." if (input_counts > 1).any() else ""
    sizing = f"Areas show tokens, up to {token_counts.max():,.0f}." if token_counts.nunique() > 1 else ""
    return f"{pooling} {sizing}".strip()


def draw_dot_plot(axes: Axes, frame: pd.DataFrame, column: str, labels: Sequence[object]) -> None:
    """Draw each row's estimate and interval, from top to bottom. An infinite bound is drawn as an arrow."""
    frame = frame if "low" in frame else frame.assign(low=np.nan, high=np.nan)
    axes.errorbar(
        frame[column], range(len(frame)), xerr=compute_error_bars(frame, column), fmt="o", color=BLUE, linewidth=1
    )
    for edge, bounds in enumerate([frame.low, frame.high]):
        for index, (value, bound) in enumerate(zip(frame[column], bounds, strict=True)):
            if np.isinf(bound):
                arrow = {"arrowstyle": "->", "color": BLUE}
                axes.annotate("", (edge, index), (value, index), axes.get_yaxis_transform(), "data", arrow)
    axes.set_yticks(range(len(frame)), [truncate_label(label) for label in labels])
    if len(frame) > 20:
        axes.tick_params("y", labelsize=MIN_FONT_SIZE)
    axes.set_ylim(len(frame) - 0.5, -0.5)
    axes.grid(axis="y", color="#EEEEEE")
    axes.set_axisbelow(True)


def truncate_label(label: object, max_length: int = 40) -> str:
    return str(label) if len(str(label)) <= max_length else f"{str(label)[: max_length - 1]}…"


def set_decimal_ticks(axis: Axis) -> None:
    """Label the ticks of a logarithmic axis as decimals, such as 10 and 1,000, instead of powers of ten."""
    axis.set_major_formatter(lambda value, _: f"{value:,.12f}".rstrip("0").rstrip("."))
    axis.set_minor_formatter("")


def configure_words_axis(axes: Axes, study: Study, unit: str, tick_count: int) -> None:
    """Configure the x axis for the number of words or steps, on the scale of `study.spacing`."""
    if study.spacing == "log":
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    else:
        axes.locator_params(axis="x", nbins=tick_count)
    axes.set(xlabel=f"{unit.capitalize()}s", xlim=(0, study.words))
    set_decimal_ticks(axes.xaxis)


def set_panel_title(axes: Axes, text: str, column_count: int) -> None:
    """Set a title that is wrapped to the width of one panel, in a grid of `column_count` columns."""
    axes.set_title(textwrap.fill(truncate_label(text), 64 // column_count), fontsize=9 if column_count == 1 else 8)


def set_subtitle(axes: Axes, text: str) -> None:
    axes.set_title(textwrap.fill(text, 70))


def set_caption(figure: Figure, *sentences: str) -> None:
    """Join the nonempty `sentences`, and draw them above `figure`."""
    if text := " ".join(filter(None, sentences)):
        figure.suptitle(textwrap.fill(text, int(15 * figure.get_figwidth())), fontsize=8, x=0.01, ha="left")


def render_figure(figure: Figure, file_format: str) -> bytes:
    image = io.BytesIO()
    # Without a timestamp, the same figure always renders to the same bytes.
    metadata = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(file_format)
    with _open_style_context():
        figure.savefig(image, format=file_format, metadata=metadata)
    return image.getvalue()


def save_figure(figure: Figure, file: Path, force: bool) -> None:
    file_format = file.suffix.lower().removeprefix(".")
    if file_format not in ("pdf", "svg", "png"):
        raise StressdbError(f"`file` must have the extension .pdf, .svg or .png, got {file}.")
    write_output(file, render_figure(figure, file_format), file_format, force)
