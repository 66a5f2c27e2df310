"""The figures of the attestation analysis."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from stressdb.tracker.reporting import plots

MEASURE_TITLES = {
    "volume": "Volume (no learning)",
    "sse": "Final SSE",
    "success": "Success",
    "words": "Words to criterion",
    "nearest": "Passed on",
    "share": "Later share",
}
STATISTIC_AXES = {
    "auc": ("AUC: attested\nagainst unattested", 0.5),
    "rho": ("Spearman's ρ with the\ncounts of the attested", 0),
    "odds": ("Odds ratio,\ngiven the volume", 1),
}
"""Each statistic's axis label, and its value under the null hypothesis."""


@plots.apply_style
def draw_measures(tables: Sequence[pd.DataFrame], labels: Sequence[str]) -> Figure:
    """Plot a panel for each statistic, with a row for each measure and a marker for each run."""
    all_rows = pd.concat(tables)
    measures = [name for name in MEASURE_TITLES if name in set(all_rows.measure)]
    statistics = [name for name in STATISTIC_AXES if all_rows[name].notna().any()]
    if not statistics:
        return plots.create_message_figure(
            "No statistic of attestation is defined for these languages. The table's notes say why."
        )
    height = 1.5 + len(measures) * (0.2 + 0.07 * len(tables))
    figure, panels = plots.create_panels(len(statistics), 3, height, sharey=True)
    for name, axes in zip(statistics, panels, strict=True):
        axis_label, null_value = STATISTIC_AXES[name]
        axes.axhspan(-0.5, 0.5, color="#EEEEEE", linewidth=0)
        axes.axvline(null_value, color=plots.GRAY, linewidth=0.8)
        for run_index, (table, marker) in enumerate(zip(tables, cycle("os^Dv<>p"))):
            rows = table.set_index("measure").reindex(measures)
            rows = rows.rename(columns={f"{name}_low": "low", f"{name}_high": "high"})
            positions = np.arange(len(measures)) + 0.8 * ((run_index + 0.5) / len(tables) - 0.5)
            error_bars = plots.compute_error_bars(rows, name)
            axes.errorbar(rows[name], positions, xerr=error_bars, fmt=marker, linewidth=1, markersize=3.5)
        axes.set_xlabel(axis_label)
        if name == "odds":
            bounds = all_rows[["odds_low", "odds_high"]].to_numpy(float).ravel()
            limit = 1.2 * np.nanmax([10, *bounds, *(1 / bounds)])
            axes.set(xlim=(1 / limit, limit), xscale="log")
            axes.locator_params(axis="x", numticks=4)
            plots.set_decimal_ticks(axes.xaxis)
        else:
            axes.set_xlim((-0.03, 1.03) if name == "auc" else (-1.05, 1.05))
    panels[0].set_yticks(range(len(measures)), [MEASURE_TITLES[name] for name in measures])
    panels[0].set_ylim(len(measures) - 0.5, -0.5)
    if len(tables) > 1:
        for container, label in zip(panels[0].containers, labels, strict=True):
            container.set_label(plots.truncate_label(label))
        figure.legend(loc="outside lower center", ncols=3)
    plots.set_caption(
        figure, "Right of the line, better learned languages are better attested. 95% intervals, over languages."
    )
    return figure


@plots.apply_style
def draw_languages(languages: pd.DataFrame) -> Figure:
    """Plot each learning measure against the volume, and highlight the attested languages."""
    rows = languages[languages.volume > 0]
    measures = [name for name in MEASURE_TITLES if name != "volume" and name in rows and rows[name].notna().any()]
    if not measures:
        return plots.create_message_figure(
            "Every language that taught has a sampled volume of 0, so there is nothing to draw."
        )
    attested, unattested = rows[rows["count"] > 0], rows[rows["count"] == 0]
    # The axis spans at least two orders of magnitude.
    limits = (rows.volume.min() / 3, max(rows.volume.max() * 3, rows.volume.min() * 40))
    marker_sizes = 10 + 60 * attested["count"] / attested["count"].max()
    figure, panels = plots.create_panels(len(measures), 3, 2.2)
    for name, axes in zip(measures, panels, strict=True):
        # Rasterized, since thousands of vector markers would make the file large.
        dots = axes.scatter(unattested.volume, unattested[name].astype(float), 5, plots.GRAY, rasterized=True)
        circles = axes.scatter(
            attested.volume, attested[name].astype(float), marker_sizes, "none", edgecolors=plots.BLUE
        )
        axes.set(xlim=limits, xscale="log", xlabel="Volume", ylabel=MEASURE_TITLES[name], ymargin=0.08)
        axes.locator_params(axis="x", numticks=3)
        plots.set_decimal_ticks(axes.xaxis)
    labels = ["Attested (the larger, the more often)", "Unattested"]
    figure.legend([circles, dots], labels, loc="outside lower center", ncols=2)
    notes = []
    if zero_volume_count := len(languages) - len(rows):
        notes.append(f"Languages left out for a sampled volume of 0: {zero_volume_count:,}.")
    if "words" in rows and (censored_count := rows.words.isna().sum()):
        notes.append(
            f"Languages left out of the words, since under half of their learners succeed: {censored_count:,}."
        )
    plots.set_caption(figure, *notes)
    return figure
