"""The command, summary rows, report sections and figure of the analysis `likelihood`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

lazy from matplotlib.figure import Figure

from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.tracker.analysis import shortfall
from stressdb.tracker.analysis.interface import Caveat, Finding
from stressdb.tracker.analysis.likelihood import ANALYSIS, SUBSET_PREFIX, combine, compute, count_best_starts
from stressdb.tracker.analysis.shared_responses import has_impossible_responses
from stressdb.tracker.reporting import options, plots, truncation
from stressdb.tracker.reporting.interface import Presenter, ReportSection, SummaryRow
from stressdb.tracker.store.stored_run import StoredRun

TITLES = {"log_likelihood": "Log likelihood", "aic": "AIC", "bic": "BIC"}


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    if run.study.tableaux.file:
        yield _describe_file_contents(run)
        yield from run.model.reading_notes
    yield from _summarize_exact_fit(run) if run.is_exact else _summarize_learners(run)


def _describe_file_contents(run: StoredRun) -> str:
    model, tableaux, excluded = run.model, run.model.tableaux, run.study.grammar.without
    tokens = "no token counts"
    if model.has_tokens and model.counts is not None:
        tokens = pluralize(round(model.counts[: model.file_teacher_count].sum()), "token")
    constraints = pluralize(len(tableaux.constraints) + len(excluded), "constraint")
    sizes = f"{pluralize(len(tableaux.inputs), 'input')}, {pluralize(len(tableaux.candidates), 'candidate')}"
    exclusion_note = f" The run leaves out {format_truncated_list(excluded)}." if excluded else ""
    return f"Read from the file: {sizes}, {tokens} and {constraints}.{exclusion_note}"


def build_headline_rows(values: Mapping[Any, float], is_subset: bool) -> Iterator[SummaryRow]:
    """`values` is a row of the table. `is_subset` says whether it leaves out responses that a theory cannot give."""
    prefix, suffix = (SUBSET_PREFIX, ", possible responses only") if is_subset else ("", "")
    title = TITLES["log_likelihood"] + suffix
    yield SummaryRow(f"{prefix}log_likelihood", values["log_likelihood"], unit="log", title=title, headline=title)
    if not math.isnan(values["aic"]):
        yield SummaryRow(f"{prefix}aic", values["aic"], unit="log", headline=TITLES["aic"] + suffix)
    if "excluded_tokens" in values:
        title = "Responses left out"
        yield SummaryRow("excluded_tokens", values["excluded_tokens"], unit="count", title=title, headline=title)


def _summarize_exact_fit(run: StoredRun) -> Iterator[Finding | str]:
    result = compute(run)
    yield from build_headline_rows(result.table.to_dict("records")[0], has_impossible_responses(run))
    yield from (note for note in result.notes if isinstance(note, Caveat))
    if best_starts := count_best_starts(run):
        yield from best_starts


def _summarize_learners(run: StoredRun) -> Iterator[Finding | str]:
    if run.transmission.has_teacher:
        unit = "populations" if run.transmission.member_count > 1 else "learners"
        yield f"Intervals are over the simulated {unit}. They do not show what the data allow: an exact fit's do."
    if shortfall.is_applicable(run):
        log_likelihood, difference = shortfall.compute_shortfall(run)
        yield SummaryRow.from_finding(log_likelihood, "Log likelihood, mean over learners", TITLES["log_likelihood"])
        yield SummaryRow.from_finding(difference, "  short of the exact fit's by")


@plots.apply_style
def draw_runs(runs: Sequence[StoredRun], assume_independent: bool = False) -> Figure:
    """Plot each run's log likelihood, AIC and BIC, in one panel for each that is defined."""
    table = combine(runs, [compute(run, assume_independent) for run in runs]).table[: plots.MAX_ROWS]
    columns = [name for name in TITLES if table[name].notna().all()]
    figure, panels = plots.create_panels(len(columns), 3, 1.1 + plots.compute_rows_height(len(table)), sharey=True)
    labels = [run.row.name or f"run {run.run_id}" for run in runs[: len(table)]]
    for name, axes in zip(columns, panels, strict=True):
        plots.draw_dot_plot(axes, table, name, labels)
        axes.set_xlabel(TITLES[name])
        axes.locator_params(axis="x", nbins=3)
    is_subset = any(has_impossible_responses(run) for run in runs)
    subset_note = "Fitted to only the responses that every run's theory can give." if is_subset else ""
    plots.set_caption(figure, subset_note, truncation.describe_truncation(len(table), len(runs), "first {}", "runs"))
    return figure


PRESENTER = Presenter(
    ANALYSIS,
    help="Compare exact fits to the same data by likelihood ratio, AIC, AICc and BIC.",
    example="full reduced",
    draw=lambda run, **analysis_options: draw_runs([run], **analysis_options),
    draw_runs=draw_runs,
    options=[options.ASSUME_INDEPENDENT],
    is_applicable=lambda run: run.is_exact or run.study.tableaux.file is not None,
    summarize=summarize,
    sections=[ReportSection("likelihood", "Likelihood", None, rank=33, is_applicable=lambda run: run.is_exact)],
    should_store_findings=lambda run: run.is_exact,
)
