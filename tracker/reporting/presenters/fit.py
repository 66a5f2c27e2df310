"""The command, summary rows, report sections and figure of the analysis `fit`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis import fit as fit_analysis
from stressdb.tracker.analysis import selection
from stressdb.tracker.analysis.interface import Caveat, Finding
from stressdb.tracker.analysis.iterated_learning import best_generation, groups
from stressdb.tracker.analysis.iterated_learning.fits import Fit, GenerationFit
from stressdb.tracker.analysis.iterated_learning.groups import Counts
from stressdb.tracker.analysis.iterated_learning.transitions import Start
from stressdb.tracker.reporting import applicability, group_labels, options, plots, truncation
from stressdb.tracker.reporting.interface import Option, Presenter, ReportSection, RowPriority, SummaryRow
from stressdb.tracker.reporting.number_format import format_interval
from stressdb.tracker.reporting.truncation import MAX_SUMMARY_ROWS
from stressdb.tracker.store.stored_run import StoredRun

MAX_PLOTTED_GROUPS = 30
MAX_LABELED_GROUPS = 10
"""With more groups, the counts above the bars would overlap."""


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    if reason := best_generation.explain_missing_fit(run):
        yield f"There is no fit. {reason}"
        return
    fit = best_generation.fit_run(run)
    generations = fit_analysis.get_generations_finding(fit)
    if fit.max_generation > 1:
        yield SummaryRow.from_finding(generations, "Generations that best fit the counts", "Fitted generations")
    yield from fit_analysis.get_fit_notes(fit)
    if not fit.undetermined_reason:
        yield from _summarize_expected_counts(run, fit)
    has_shares = not (fit.source.missing_teachers if isinstance(fit, GenerationFit) else fit.undetermined_reason)
    if groups.has_unlisted(run) and has_shares:
        yield from _summarize_excluded_shares(run, fit)


def _summarize_expected_counts(run: StoredRun, fit: Fit) -> Iterator[Finding]:
    """Yield a row for each of the largest groups and those of the gap, and a row for the sum of the others."""
    names, prefix = fit.source.groups, "  expected" if fit.max_generation > 1 else "Expected"
    priorities = np.maximum(fit.shares[0] * fit.observed.sum(), fit.observed) + np.isin(names, run.study.typology.gap)
    shown = selection.select_largest(names, priorities, min(MAX_SUMMARY_ROWS, int((priorities >= 1).sum())))
    # In a small typology, the finding of a group that has no row is still stored.
    for group in names if len(names) <= 2 * MAX_SUMMARY_ROWS else shown:
        title = f"{prefix} {group_labels.describe_members(run, group)}" if group in shown else None
        yield SummaryRow.from_finding(fit_analysis.estimate_expected_count(fit, [group], "expected", group), title)
    if omitted := [group for group in names if group not in shown]:
        title = f"{prefix} {group_labels.describe_other_groups(run, shown, omitted)}"
        yield SummaryRow.from_finding(fit_analysis.estimate_expected_count(fit, omitted, "expected_of_rest"), title)


def _summarize_excluded_shares(run: StoredRun, fit: Fit) -> Iterator[Finding | str]:
    """Yield the shares of a factorial typology that are outside the groups."""
    unlisted, ungrouped = fit_analysis.estimate_excluded_shares(run, fit)
    generation_text = (
        f"in generation {fit_analysis.FALLBACK_GENERATION}" if fit.undetermined_reason else "at that generation"
    )
    if fit.max_generation == 1:
        generation_text = "at the end"
    noun = "members" if run.transmission.member_count > 1 and run.transmission.is_iterated else "chains"
    yield SummaryRow.from_finding(unlisted, f"{noun.capitalize()} that speak an unlisted language {generation_text}")
    if groups.has_groups(run):
        yield SummaryRow.from_finding(ungrouped, "  that speak a language in no group")
        yield Caveat(
            f"The fit and the gap count only languages in a group. {generation_text.capitalize()}, "
            f"{ungrouped.value:.0%} of {noun} speak one that is in none, as every unlisted language is."
        )


@plots.apply_style
def draw(
    run: StoredRun, counts: Counts = None, start: Start = None, errors: bool = False, baseline: bool = False
) -> Figure:
    """Draw the observed and expected counts (with `baseline`, also under no bias), or with `errors` the error curve."""
    fit = best_generation.fit_run(run, counts, start)
    if fit.undetermined_reason and not (errors and np.isfinite(fit.errors).any()):
        return plots.create_message_figure(fit_analysis.get_fit_notes(fit)[0])
    if errors and fit.max_generation == 1:
        return plots.create_message_figure(fit.source.notes[0])
    figure, axes = plots.create_axes() if errors else plots.create_axes(3.2, plots.WIDTH)
    if errors:
        _draw_errors(axes, fit)
    else:
        table, unbiased_counts = fit_analysis.build_count_table(fit), fit.unbiased_shares * fit.observed.sum()
        shown = table[["observed", "expected"]].max(axis=1).nlargest(MAX_PLOTTED_GROUPS).index.sort_values()
        _draw_counts(
            axes, table.loc[shown], unbiased_counts[shown] if baseline and np.isfinite(unbiased_counts).all() else None
        )
        plots.set_caption(figure, truncation.describe_truncation(len(shown), len(table), "{} largest", "counts"))
        axes.set_xlabel(group_labels.get_group_title(run))
    plots.set_subtitle(axes, _describe_best_generation(fit))
    return figure


def _describe_best_generation(fit: Fit) -> str:
    if fit.undetermined_reason:
        return "The fit is undetermined"
    if fit.max_generation == 1:
        return "Predicted from the final shares"
    best, low, high = fit.get_best_generation()
    scope = "" if isinstance(fit, GenerationFit) else f" of {fit.max_generation:,} simulated"
    return f"Best fit: generation {best:,.0f}{scope} ({format_interval(low, high, 'generations')})"


def _draw_counts(axes: Axes, table: pd.DataFrame, unbiased_counts: Floats | None) -> None:
    centers, width = np.arange(len(table)), 0.4 if unbiased_counts is None else 0.27
    positions = centers - (width / 2 if unbiased_counts is None else width)
    observed_bars = axes.bar(positions, table.observed, width, color=plots.DARK_GRAY, label="Observed")
    error_bars: dict[str, Any] = {"yerr": plots.compute_error_bars(table, "expected"), "error_kw": {"linewidth": 0.8}}
    expected_bars = axes.bar(
        positions + width, table.expected, width, color=plots.LIGHT_BLUE, label="Predicted", **error_bars
    )
    if len(table) <= MAX_LABELED_GROUPS:
        labels = [
            f"{count:.1f}" if count < 10 or unbiased_counts is None else f"{count:.0f}" for count in table.expected
        ]
        axes.bar_label(observed_bars, fontsize=7, padding=2)
        axes.bar_label(expected_bars, labels, fontsize=7, padding=2)
    if unbiased_counts is not None:
        axes.bar(
            positions + 2 * width, unbiased_counts, width, fill=False, hatch="////", linewidth=0.5, label="No bias"
        )
    rotation = 90 if table.group.astype(str).str.len().sum() > 50 else 0
    axes.set_xticks(centers, [plots.truncate_label(group) for group in table.group], rotation=rotation)
    axes.set_ylabel("Languages")
    axes.margins(y=0.08)
    axes.legend(handlelength=1.5)


def _draw_errors(axes: Axes, fit: Fit) -> None:
    errors = fit.errors[1:]
    axes.plot(np.arange(1, fit.max_generation + 1), errors)
    if not fit.undetermined_reason:
        best, low, high = fit.get_best_generation()
        axes.axvspan(
            min(low, fit.max_generation), min(high, fit.max_generation), color=plots.BLUE, alpha=0.15, linewidth=0
        )
        axes.axvline(best, color=plots.BLUE, linestyle="--", linewidth=1)
    axes.set(xscale="log", xlabel="Generation", ylabel="Squared error of the counts", xlim=(1, fit.max_generation))
    plots.set_decimal_ticks(axes.xaxis)
    positive_errors = errors[(errors > 0) & np.isfinite(errors)]
    # A logarithmic axis that spans under two decades may have no tick label.
    if len(positive_errors) and positive_errors.max() > 100 * positive_errors.min():
        axes.set_yscale("log")
        plots.set_decimal_ticks(axes.yaxis)


PRESENTER = Presenter(
    fit_analysis.ANALYSIS,
    help="The number of generations that best fits a typology's counts.",
    example="--counts wals",
    draw=draw,
    options=[
        options.COUNTS,
        options.START,
        Option("errors", "flag", "Give the squared error at each generation instead."),
    ],
    is_applicable=applicability.should_report_fit,
    summarize=summarize,
    sections=[
        ReportSection(
            "fit",
            "The fit",
            "Counts predicted by the best fit, against those observed.",
            rank=20,
            is_applicable=applicability.has_determined_fit,
            row_priority=RowPriority("largest counts", lambda table: table[["observed", "expected"]].max(axis=1)),
        ),
        ReportSection(
            "fit-errors",
            None,
            "The fit's error at each generation.",
            rank=60,
            options={"errors": True},
            is_applicable=lambda run: (
                applicability.has_determined_fit(run) and best_generation.fit_run(run).max_generation > 1
            ),
        ),
    ],
    should_store_findings=best_generation.has_fit,
)
