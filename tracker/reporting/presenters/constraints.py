"""The command, report section and figure of the analysis `constraints`."""

from collections.abc import Sequence

import numpy as np
from scipy import special
lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis import exact_fits
from stressdb.tracker.analysis.constraints import ANALYSIS, compute
from stressdb.tracker.reporting import options, plots, truncation
from stressdb.tracker.reporting.interface import Presenter, ReportSection, RowPriority
from stressdb.tracker.statistics.model_comparison import CHI_SQUARED_CRITICAL_VALUE
from stressdb.tracker.store.stored_run import StoredRun


@plots.apply_style
def draw(run: StoredRun, teachers: Sequence[str] = (), assume_independent: bool = False) -> Figure:
    """Plot, for each constraint, the χ² on one degree of freedom that has its p-value."""
    full_table = compute(run, teachers, assume_independent).table
    is_adjusted = "design_effect" in full_table or (full_table.df > 1).any()
    equivalents = np.minimum(special.chdtri(1, full_table.p), full_table.statistic)
    table = full_table.assign(statistic=equivalents).nlargest(plots.MAX_ROWS, "statistic")
    figure, axes = plots.create_axes(1.25 + plots.compute_rows_height(len(table)))
    plots.draw_dot_plot(axes, table, "statistic", list(table.constraint))
    axes.axvline(CHI_SQUARED_CRITICAL_VALUE, color=plots.GRAY, linestyle="--", linewidth=1)
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.set(xlabel="χ² of dropping the constraint\n(dashes: p = 0.05)", xlim=(-0.1, 2 * max(5, table.statistic.max())))
    plots.set_decimal_ticks(axes.xaxis)
    adjustment_note = "Each χ² is adjusted to give the test's p on 1 degree of freedom." if is_adjusted else ""
    plots.set_caption(
        figure, adjustment_note, truncation.describe_truncation(len(table), len(full_table), "{} largest")
    )
    return figure


PRESENTER = Presenter(
    ANALYSIS,
    help="Test each constraint of an exact fit, by the likelihood that is lost without it.",
    example="my-fit --format latex",
    draw=draw,
    options=[options.TEACHERS, options.ASSUME_INDEPENDENT],
    is_applicable=exact_fits.has_tests,
    sections=[
        ReportSection(
            "constraints",
            "Tests of the constraints",
            "What the fit loses without each constraint.",
            rank=34,
            row_priority=RowPriority("constraints that the fit needs most", lambda table: table.statistic),
        )
    ],
)
