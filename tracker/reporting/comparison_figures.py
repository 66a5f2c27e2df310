"""The figures of a comparison of runs. Each function takes the output of `Comparison.to_frame`, or some of its rows."""

import math
import textwrap
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis.run_comparison import FINDING_COLUMNS, get_determined_keys
from stressdb.tracker.reporting import heat_maps, plots, truncation
from stressdb.tracker.reporting.comparison import has_generated_names
from stressdb.tracker.reporting.display_tables import format_column_heading
from stressdb.tracker.reporting.interface import DrawFunction


class ComparisonFigure(NamedTuple):
    name: str
    caption: str
    draw: DrawFunction
    options: str = ""
    """The options with which `analyze compare` draws it, each after a space."""


def draw_comparison(table: pd.DataFrame) -> Figure:
    """Draw heat maps if the runs vary along two or more axes of a sweep, and dot plots otherwise."""
    keys, axis_names = get_determined_keys(table), _get_map_axes(table)
    return (
        _draw_maps(table, axis_names, keys, _describe_undetermined(table, keys))
        if keys and axis_names
        else draw_dot_plots(table)
    )


def list_figures(table: pd.DataFrame) -> list[ComparisonFigure]:
    """Return the figures of `draw_comparison`, with a separate one for each heat map."""
    axis_names, titles = _get_map_axes(table), table.attrs["titles"]
    maps = [
        ComparisonFigure(
            f"map-{key}",
            f"{titles[key]}, in each run.",
            partial(_draw_maps, table, axis_names, [key]),
            f" --finding {key}",
        )
        for key in (get_determined_keys(table) if axis_names else [])
    ]
    return maps or [ComparisonFigure("comparison", "Each run's main findings.", partial(draw_dot_plots, table))]


def _get_map_axes(table: pd.DataFrame) -> list[str]:
    names = [name for name in table.attrs.get("axes", []) if name in table and table[name].nunique(dropna=False) > 1]
    return names if len(names) > 1 else []


def _draw_maps(table: pd.DataFrame, axis_names: list[str], keys: list[str], caption: str = "") -> Figure:
    runs = table.drop_duplicates("run_id").set_index("run_id").sort_index()[axis_names]
    findings = table.drop_duplicates(["run_id", "key"]).pivot(index="run_id", columns="key", values="value")
    titles, units = table.attrs["titles"], table.attrs["units"]
    values = [
        # A finding may have the name of a setting, so its column has a prefix.
        heat_maps.MapValue(f"finding {key}", titles[key], is_log=units[key] == "generations", unit=units[key])
        for key in keys
    ]
    is_rejected = runs.index.isin(table.attrs.get("rejected_run_ids", [])).tolist()
    return heat_maps.draw_heat_maps(
        runs.join(findings.add_prefix("finding ")), axis_names, values, caption, is_rejected
    )


def _describe_undetermined(table: pd.DataFrame, determined_keys: list[str]) -> str:
    titles = table.attrs.get("titles", {})
    undetermined_titles = [titles.get(key, key) for key in table.key.unique() if key not in determined_keys]
    return f"Undetermined in every run: {', '.join(undetermined_titles)}." if undetermined_titles else ""


@plots.apply_style
def draw_dot_plots(table: pd.DataFrame) -> Figure:
    """Draw a panel per finding, with a row per run."""
    keys, titles = get_determined_keys(table), table.attrs.get("titles", {})
    if not keys:
        return plots.create_message_figure(_describe_undetermined(table, keys))
    column_count = 2 if len(keys) == 4 else 3 if len(keys) <= 6 else 4
    max_panel_height = (plots.MAX_HEIGHT - 0.4) / math.ceil(len(keys) / column_count) - 1
    max_rows = min(plots.MAX_ROWS, max(8, int(max_panel_height / plots.MIN_ROW_HEIGHT)))
    all_runs = table.drop_duplicates("run_id").set_index("run_id")
    runs = all_runs.iloc[truncation.select_evenly_spaced(len(all_runs), max_rows)]
    labels, setting_names = _build_row_labels(runs)
    panel_height = 1.1 + plots.compute_rows_height(len(runs), max_panel_height)
    figure, panels = plots.create_panels(len(keys), column_count, panel_height, sharey=True)
    for key, axes in zip(keys, panels, strict=True):
        rows = table[table.key == key].drop_duplicates("run_id").set_index("run_id").reindex(runs.index)
        plots.draw_dot_plot(axes, rows, "value", labels)
        for index in np.flatnonzero(rows.value.isna() & rows.key.notna()).tolist():
            text = "cannot fit" if runs.index[index] in table.attrs.get("rejected_run_ids", []) else "undetermined"
            axes.text(0.5, index, text, transform=axes.get_yaxis_transform(), ha="center", va="center", fontsize=7)
        axes.set_xlabel(textwrap.fill(titles.get(key, key), 66 // column_count), fontsize=8)
        axes.xaxis.set_major_formatter("{x:,g}")  # The default formatter's offset text would overlap the label.
        axes.locator_params(axis="x", nbins=3 if column_count < 4 else 2)
    truncation_note = f"{len(runs)} of {len(all_runs):,} runs, evenly spaced; the command's table has them all."
    plots.set_caption(
        figure,
        f"Rows: {', '.join(map(format_column_heading, setting_names))}." if setting_names else "",
        truncation_note if len(runs) < len(all_runs) else "",
        _describe_undetermined(table, keys),
    )
    return figure


def _build_row_labels(runs: pd.DataFrame) -> tuple[list[str], list[str]]:
    """Return a label for each run, and the names of the settings whose values the labels list."""
    if "name" in runs and runs["name"].notna().all() and not has_generated_names(runs):
        return list(runs["name"]), []
    setting_names = [column for column in runs.columns if column not in ("name", *FINDING_COLUMNS)]
    labels = [", ".join(str(value or "none") for value in values) for values in runs[setting_names].fillna("").values]
    if len(set(labels)) < len(labels):
        labels = [f"run {run_id} {label}" for run_id, label in zip(runs.index, labels, strict=True)]
    return labels, setting_names
