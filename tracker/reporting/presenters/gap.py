"""The command, summary rows, report sections and figure of the analysis `gap`."""

from collections.abc import Iterator, Sequence
from typing import Any

lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis import gap
from stressdb.tracker.analysis.fit import get_fit_notes
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.analysis.iterated_learning.best_generation import fit_run
from stressdb.tracker.analysis.iterated_learning.groups import Counts
from stressdb.tracker.analysis.iterated_learning.transitions import Start
from stressdb.tracker.reporting import applicability, group_labels, options, plots
from stressdb.tracker.reporting.interface import Presenter, ReportSection, RowPriority, SummaryRow
from stressdb.tracker.store.stored_run import StoredRun

MIN_PLOTTED_PROBABILITY = 0.002
"""A count has a bar if the upper bound of its probability exceeds this."""


def is_applicable(run: StoredRun) -> bool:
    return applicability.has_determined_fit(run) and bool(run.study.typology.gap or 0 in fit_run(run).observed)


def summarize(run: StoredRun) -> Iterator[Finding]:
    if not run.study.typology.gap:
        return
    fit = fit_run(run)
    gap_groups = gap.resolve_gap_groups(run, fit.source, fit.observed)
    yield SummaryRow.from_finding(
        gap.estimate_count_probability(fit, gap_groups, 0, "gap"),
        f"Chance of no {group_labels.describe_members(run, ', '.join(gap_groups))}",
        "Chance of the gap",
    )
    yield SummaryRow.from_finding(gap.estimate_count_probability(fit, gap_groups, 1, "gap_one"), "  of exactly one")
    if sizes := gap.find_sizes_at_least(fit.source.groups, gap_groups):
        yield SummaryRow.from_finding(
            gap.estimate_count_probability(fit, sizes, 0, "gap_or_more"),
            f"  of none of size {sizes[0]} or more",
            "Chance of the gap, and of none larger",
        )


@plots.apply_style
def draw(run: StoredRun, groups: Sequence[str | int] = (), counts: Counts = None, start: Start = None) -> Figure:
    """Draw the distribution of the number of languages in `groups`."""
    fit = fit_run(run, counts, start)
    gap_groups = gap.resolve_gap_groups(run, fit.source, fit.observed, groups)
    if fit.undetermined_reason:
        return plots.create_message_figure(get_fit_notes(fit)[0])
    table = gap.build_distribution_table(run, fit, gap_groups)
    table = table[table.high > MIN_PLOTTED_PROBABILITY]
    figure, axes = plots.create_axes()
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="Number of languages", ylabel="Probability")
    error_bars: dict[str, Any] = {
        "yerr": plots.compute_error_bars(table, "probability"),
        "error_kw": {"linewidth": 0.8},
    }
    axes.bar(table["count"], table.probability, color=plots.LIGHT_BLUE, label="Exact, with 95% interval", **error_bars)
    axes.plot(table["count"], table.sampled, "D", color="black", markersize=3, label=f"{gap.SAMPLE_COUNT:,} draws")
    axes.legend(handlelength=1.5)
    plots.set_subtitle(axes, gap.describe_counted_groups(fit, gap_groups))
    return figure


PRESENTER = Presenter(
    gap.ANALYSIS,
    help="How likely it is, under the fit, that some groups have no attested language.",
    example="--sizes 4+",
    draw=draw,
    options=[options.GAP_GROUPS, options.COUNTS, options.START],
    is_applicable=is_applicable,
    summarize=summarize,
    sections=[
        ReportSection(
            "gap",
            "The gap",
            "How many languages the fit expects where none is attested.",
            rank=22,
            row_priority=RowPriority("likeliest counts", lambda table: table.probability),
        )
    ],
)
