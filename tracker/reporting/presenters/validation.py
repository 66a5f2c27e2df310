"""The command and figure of the analysis `validation`."""

from collections.abc import Sequence
from typing import Any, cast

import pandas as pd
lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis.differences import get_differing_settings
from stressdb.tracker.analysis.folds import FOLDS
from stressdb.tracker.analysis.shared_responses import has_impossible_responses
from stressdb.tracker.analysis.validation import ANALYSIS, combine, compute
from stressdb.tracker.reporting import options, plots, truncation
from stressdb.tracker.reporting.interface import Option, Presenter, is_never_applicable
from stressdb.tracker.store.stored_run import StoredRun


@plots.apply_style
def draw_runs(runs: Sequence[StoredRun], **analysis_options: Any) -> Figure:
    """Plot each run's total held-out log likelihood or, for a single run, each fold's."""
    results = [compute(run, **analysis_options) for run in runs[: plots.MAX_ROWS]]
    if len(runs) == 1:
        table, labels = results[0].table[: plots.MAX_ROWS], [f"fold {fold}" for fold in results[0].table.fold]
    else:
        totals = cast(pd.DataFrame, combine(runs[: len(results)], results).appendix)
        table = pd.DataFrame({"log_likelihood": totals.total_log_likelihood})
        labels = [
            ", ".join(f"{key} = {value}" for key, value in settings.items() if key not in ("run_id", "name"))
            or f"run {settings['run_id']}"
            for settings in get_differing_settings(runs)
        ]
    figure, axes = plots.create_axes(1.1 + plots.compute_rows_height(len(table)), 5.4)
    plots.draw_dot_plot(axes, table, "log_likelihood", labels[: len(table)])
    is_subset = any(has_impossible_responses(run) for run in runs)
    axes.set_xlabel(f"Log likelihood of the held-out data{', possible responses only' if is_subset else ''}")
    plots.set_caption(figure, truncation.describe_truncation(len(table), len(labels), "first {}"))
    return figure


PRESENTER = Presenter(
    ANALYSIS,
    help="Cross-validate exact fits. Over a sweep of prior.sd, this picks a prior.",
    example="priors --folds 10 --over speaker",
    draw=lambda run, **analysis_options: draw_runs([run], **analysis_options),
    draw_runs=draw_runs,
    options=[
        Option("folds", "integer", f"How many parts to hold out in turn: by default {FOLDS}.", "N"),
        Option(
            "over",
            "text",
            "Hold out whole inputs (the default), the levels of a column, or tokens.",
            "inputs|COLUMN|tokens",
        ),
        options.TEACHERS,
    ],
    is_applicable=is_never_applicable,
)
