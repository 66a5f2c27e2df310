"""The command, report section and figure of the analysis `harmony`."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from scipy import special
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.learners.fitter import Fitter
from stressdb.simulations.typology.verdicts import is_ranking_theory
from stressdb.tracker.analysis.harmony import ANALYSIS, MIXED_NOTE, compute
from stressdb.tracker.reporting import options, plots, truncation
from stressdb.tracker.reporting.interface import Presenter, ReportSection
from stressdb.tracker.store.stored_run import StoredRun

MAX_PANELS = 6
MAX_POINTS = 2_000
CAPTION = "Observed and predicted probabilities, against the difference in harmony from the best rival."


@plots.apply_style
def draw_runs(runs: Sequence[StoredRun], teachers: Sequence[str] = ()) -> Figure:
    """Plot probability against the difference in harmony, in one panel for each run."""
    plotted_runs = runs[:MAX_PANELS]
    figure, panels = plots.create_panels(len(plotted_runs), 3, 3.8 if len(runs) == 1 else 3.1, sharey=True)
    sentences = [
        sentence
        for run, axes in zip(plotted_runs, panels, strict=True)
        for sentence in _draw_panel(axes, run, teachers)
    ]
    panels[0].set_ylabel("Probability")
    panels[0].legend(loc="upper left", fontsize=plots.MIN_FONT_SIZE, handletextpad=0.2)
    panel_note = truncation.describe_truncation(len(plotted_runs), len(runs), "first {}", "runs")
    plots.set_caption(figure, *dict.fromkeys(sentences), panel_note)
    return figure


def _draw_panel(axes: Axes, run: StoredRun, teachers: Sequence[str]) -> list[str]:
    """Draw one run, and return the sentences that the caption needs for it."""
    table, fitter = compute(run, teachers).table, cast(Fitter, run.learner)
    is_binary = table.groupby("input").overt.transform("size") == 2
    table = table[~(is_binary & table.duplicated("input"))]  # The second of two forms would mirror the first.
    finite_rows = table[np.isfinite(table.difference)]
    rows = finite_rows.sort_values("tokens", ascending=False, kind="stable")[:MAX_POINTS]
    if issubclass(fitter.theory, MaxEnt) and is_binary.all() and not run.study.effects and not run.study.scales:
        limit = 1.05 * max(1, rows.difference.abs().max())
        axes.plot(grid := np.linspace(-limit, limit, 200), special.expit(grid), color=plots.GRAY, linewidth=1, zorder=0)
    areas = plots.compute_marker_areas(rows.tokens)
    axes.vlines(rows.difference, rows.observed, rows.predicted, color=plots.GRAY, linewidth=0.5, zorder=0)
    axes.scatter(rows.difference, rows.observed, areas, color=plots.BLUE, alpha=0.5, linewidth=0, label="Observed")
    axes.scatter(
        rows.difference, rows.predicted, 10, color=plots.DARK_GRAY, marker="x", linewidth=0.7, label="Predicted"
    )
    quantity = "ranking value" if is_ranking_theory(fitter.theory) else "harmony"
    axes.set(xlabel=f"Difference in {quantity}", ylim=(-0.05, 1.05))
    plots.set_panel_title(axes, f"{fitter.theory_name} (run {run.run_id})", 3)
    infinite_count = len(table) - len(finite_rows)
    return [
        plots.describe_pooling(table.inputs, table.tokens),
        MIXED_NOTE if run.study.effects or run.study.scales else "",
        "Of an input's two forms, the first is shown." if is_binary.any() else "",
        f"Run {run.run_id} omits {infinite_count:,} of {len(table):,} points, whose difference is infinite."
        if infinite_count
        else "",
        truncation.describe_truncation(len(rows), len(finite_rows), "{} most frequent", "forms"),
    ]


PRESENTER = Presenter(
    ANALYSIS,
    help="Exact fits' probabilities and the data's, against the difference in harmony.",
    example="theories --plot harmony.pdf",
    draw=lambda run, **analysis_options: draw_runs([run], **analysis_options),
    draw_runs=draw_runs,
    options=[options.TEACHERS],
    is_applicable=lambda run: run.is_exact and len(run.languages) == 1 and run.has_probabilities,
    sections=[ReportSection("harmony", None, CAPTION, rank=31)],
)
