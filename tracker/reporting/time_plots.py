"""The axis, lines, labels and options that the analyses over generations or steps share."""

import math
from typing import Any

import pandas as pd
lazy from matplotlib.axes import Axes

from stressdb.tracker.analysis import time_axis
from stressdb.tracker.reporting import plots
from stressdb.tracker.reporting.interface import Option
from stressdb.tracker.store.stored_run import StoredRun

MAX_EVALUATED_TIMES = 21
"""The number of times in a figure that evaluates stored grammars."""
LEARNERS = Option(
    "learners", "integer", "How many of each teacher's chains or populations: by default all, unless slow.", "N"
)


def format_time(run: StoredRun, time: int) -> str:
    return f"{time_axis.get_time_name(run).capitalize()} {time:,}"


def draw_series(
    axes: Axes, times: pd.Series[Any], values: pd.Series[Any], low: pd.Series[Any], high: pd.Series[Any]
) -> Any:
    """Draw a line with its band or, if there is only one time, a dot with its interval. Return the line."""
    line = plots.draw_band(axes, times, values, low, high)
    if len(times) == 1:
        line.set(marker="o", clip_on=False)
        axes.vlines(times, low, high, color=line.get_color(), clip_on=False)
    return line


def configure_time_axis(axes: Axes, run: StoredRun, last_time: int, is_narrow: bool = False) -> None:
    """Configure the x axis. If `is_narrow`, it has at most three ticks."""
    if run.study.has_agents:
        plots.configure_words_axis(axes, run.study, "step", tick_count=5)
        is_log_scale, limits = run.study.spacing == "log", (0, last_time)
    else:
        is_log_scale, limits = last_time > 50, (1, max(2, last_time))
        axes.set(xscale="log" if is_log_scale else "linear", xlabel="Generation", xlim=limits)
        if not is_log_scale:
            axes.locator_params(axis="x", integer=True)
        plots.set_decimal_ticks(axes.xaxis)
    if is_narrow:
        middle_tick = 10 ** round(math.log10(last_time) / 2)
        axes.set_xticks([limits[0], middle_tick, last_time] if is_log_scale else limits)
