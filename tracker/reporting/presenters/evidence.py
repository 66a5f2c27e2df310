"""The command, summary rows, report section and figures of the analysis `evidence`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
lazy from matplotlib.figure import Figure

from stressdb.tracker.analysis import evidence
from stressdb.tracker.analysis.evidence import GAP_COLUMNS, EvidenceResult
from stressdb.tracker.analysis.interface import Finding, Result
from stressdb.tracker.analysis.iterated_learning import best_generation
from stressdb.tracker.reporting import applicability, group_labels, options, plots, truncation
from stressdb.tracker.reporting.heat_maps import MapValue, draw_heat_maps
from stressdb.tracker.reporting.interface import Option, Presenter, ReportSection, SummaryRow
from stressdb.tracker.reporting.number_format import format_interval, format_number
from stressdb.tracker.statistics.evidence import compute_generation_probabilities
from stressdb.tracker.store.stored_run import StoredRun

COLOR_SCALE_RANGE = 30
"""The colour scale of the log evidence reaches this far below the best run."""
MIN_MAPPED_PROBABILITY = 1e-4
UNCERTAINTY_NOTE = (
    "The best fit's interval is simulation error only. What the counts allow includes their sampling error too."
)


def is_applicable(run: StoredRun) -> bool:
    return (
        applicability.should_report_fit(run)
        and best_generation.has_fit(run)
        and not best_generation.fit_run(run).source.describe_missing_teachers()
        and len(best_generation.fit_run(run).observed) > 1
    )


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    result = evidence.compute(run)
    (estimate,), (log_evidence, generations, *gap_findings) = result.estimates, result.findings
    missing_label = estimate.status
    allowed = replace(generations, name="allowed_generations", missing_label=missing_label)
    is_rejected = estimate.status == "cannot fit"
    if is_rejected:
        allowed = replace(allowed, value=np.nan, low=np.nan, high=np.nan)
    yield Finding("cannot_fit", float(is_rejected))
    if has_generations := result.samples.max_generation > 1:
        yield SummaryRow.from_finding(allowed, "Generations that the counts allow")
    if run.study.typology.gap and np.isfinite(log_evidence.value):
        titles = [f"no {group_labels.describe_members(run, ', '.join(result.gaps[0]))}"]
        titles.append(f"none of size {result.gaps[0][0]} or more")
        prefix = "  chance" if has_generations else "Chance"
        headlines = ("Chance of the gap, with all uncertainties", None)
        for finding, title, headline in zip(gap_findings, titles, headlines, strict=False):
            yield SummaryRow.from_finding(finding, f"{prefix} of {title}, with all uncertainties", headline)
    yield SummaryRow.from_finding(replace(log_evidence, missing_label=missing_label), headline="Log evidence")
    if not best_generation.fit_run(run).undetermined_reason:  # Otherwise the fit's caveat gives the reason.
        if has_generations:
            yield UNCERTAINTY_NOTE
        yield from evidence.describe_status(estimate, result.samples)
        yield from evidence.describe_limitations(estimate, result.samples)


def draw(run: StoredRun, **analysis_options: Any) -> Figure:
    return draw_result(evidence.compute(run, **analysis_options))


@plots.apply_style
def draw_result(result: Result) -> Figure:
    """Draw one run's posterior of the generations, a sweep's heat maps, or else a dot plot of the runs' evidence."""
    result = cast(EvidenceResult, result)
    if len(result.table) == 1 and result.samples.max_generation > 1:
        return _draw_generations(result)
    if len(result.axis_names) >= 2:
        return _draw_maps(result)
    return _draw_dot_plot(result)


def _draw_generations(result: EvidenceResult) -> Figure:
    row = result.table.iloc[0]
    if np.isnan(row.generations):
        return plots.create_message_figure(result.notes[0])
    probabilities = compute_generation_probabilities(result.estimates[0].posterior, result.samples)
    generations = np.arange(1, len(probabilities) + 1)
    density = probabilities * generations * np.log(10)
    figure, axes = plots.create_axes()
    axes.plot(generations, density, color=plots.BLUE)
    is_in_interval = (generations >= row.generations_low) & (generations <= row.generations_high)
    axes.fill_between(generations, density, where=is_in_interval, color=plots.BLUE, alpha=0.15, linewidth=0)
    axes.set(xscale="log", xlabel="Generation", ylabel="Posterior density of log₁₀ generation")
    axes.set(xlim=(1, len(generations)), ylim=(0, None))
    plots.set_decimal_ticks(axes.xaxis)
    interval = format_interval(row.generations_low, row.generations_high, "generations")
    prefix = "The run cannot fit the counts. Its posterior is" if row.status == "cannot fit" else "The counts allow"
    plots.set_subtitle(axes, f"{prefix} generation {row.generations:,.0f} ({interval})")
    return figure


def _draw_maps(result: EvidenceResult) -> Figure:
    table = result.table.sort_values("run_id")
    is_rejected = table.status == "cannot fit"
    # A rejected model's chance of the gap predicts nothing.
    table = table.assign(**{column: table[column].mask(is_rejected) for column in GAP_COLUMNS[: len(result.gaps)]})
    finite = table.log_evidence[np.isfinite(table.log_evidence)]
    lowest = max(finite.min(), finite.max() - COLOR_SCALE_RANGE) if len(finite) else None
    values = [MapValue("log_evidence", "Log evidence", limits=(lowest, None))]
    if result.gaps:
        titles = [f"Chance of no language in group {', '.join(result.gaps[0][:5])}"]
        if len(result.gaps[0]) > 5:
            titles = [f"Chance of no language in {len(result.gaps[0]):,} groups"]
        titles += [f"Chance of none in group {result.gaps[0][0]} or larger"] * len(result.gaps[1:])
        limits = (MIN_MAPPED_PROBABILITY, 1)
        values += [MapValue(*pair, True, limits, "share") for pair in zip(GAP_COLUMNS, titles, strict=False)]
    return draw_heat_maps(table, result.axis_names, values, _describe_unresolved(result), list(is_rejected))


def _draw_dot_plot(result: EvidenceResult) -> Figure:
    table = result.table[: plots.MAX_ROWS].rename(columns={"log_evidence_low": "low", "log_evidence_high": "high"})
    labels = list(table[result.axis_names[0]]) if result.axis_names else [f"Run {run_id}" for run_id in table.run_id]
    labels = [
        f"{label} (cannot fit)" if status == "cannot fit" else label
        for label, status in zip(labels, table.status, strict=True)
    ]
    figure, axes = plots.create_axes(1.2 + plots.compute_rows_height(len(table)))
    plots.draw_dot_plot(axes, table.replace({"log_evidence": {-np.inf: np.nan}}), "log_evidence", labels)
    for index in np.flatnonzero(~np.isfinite(table.log_evidence)).tolist():
        text = f"{table.status.iloc[index]}: up to {format_number(table.high.iloc[index], 'number')}"
        axes.text(0.5, index, text, transform=axes.get_yaxis_transform(), ha="center", va="center", fontsize=7)
    axes.set(xlabel="Log evidence", ylabel=", ".join(result.axis_names))
    plots.set_caption(figure, truncation.describe_truncation(len(table), len(result.table), "{} best", "runs"))
    return figure


def _describe_unresolved(result: EvidenceResult) -> str:
    count = (result.table.status == "unresolved").sum()
    return f"{count:,} of {len(result.table):,} runs are unresolved." if count else ""


PRESENTER = Presenter(
    evidence.ANALYSIS,
    help="What the attested counts say about a run or a sweep: evidence, posterior, generations and the gap.",
    example="--counts wals --per family",
    draw=draw,
    draw_result=draw_result,
    options=[
        options.COUNTS,
        Option("per", "text", "Count related languages once: one for each value in this column of --counts.", "COLUMN"),
        options.GAP_GROUPS,
        options.START,
    ],
    is_applicable=is_applicable,
    summarize=summarize,
    sections=[
        ReportSection(
            "evidence",
            None,
            "The generations that the counts allow, given their sampling error and the simulation's.",
            rank=23,
            is_applicable=lambda run: bool(evidence.compute(run).table.generations.notna().all()),
        )
    ],
)
