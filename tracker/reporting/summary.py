"""A run's summary: the main findings of every applicable analysis, on one screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from stressdb.simulations.core.formatting import pluralize
from stressdb.simulations.learners.fitter import Fitter
from stressdb.simulations.learners.registry import get_learner_class
from stressdb.tracker.analysis import execution, published, transmission_notes, unrepresentable
from stressdb.tracker.analysis.interface import Caveat, Finding, Result
from stressdb.tracker.reporting import registry
from stressdb.tracker.reporting.display_tables import INTERVAL_HEADING, build_display_frame
from stressdb.tracker.reporting.interface import SummaryRow
from stressdb.tracker.reporting.number_format import format_interval, format_number
from stressdb.tracker.store import results
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run


@dataclass(frozen=True, eq=False)
class Summary(Result):
    """`table` has a row for each of `findings` that has a title."""

    findings: Sequence[SummaryRow] = ()


@build_display_frame.register
def _build_summary_frame(summary: Summary) -> pd.DataFrame:
    """Format each finding according to its unit, and omit empty columns."""
    rows = [("finding", "this run", INTERVAL_HEADING, "observed", "published")]
    findings = [finding for finding in summary.findings if finding.title]
    for finding, row in zip(findings, summary.table.to_numpy(), strict=True):
        unit = finding.unit
        _, title, value, low, high, observed, published_value = row
        rows.append(
            (
                title,
                format_number(value, unit) or finding.missing_label,
                format_interval(low, high, unit),
                format_number(observed, unit),
                "" if math.isnan(published_value) else format(published_value, ".2%" if unit == "share" else ",g"),
            )
        )
    columns = {name: cells for name, *cells in zip(*rows, strict=True) if any(cells)}
    return Result(pd.DataFrame(columns), summary.notes).to_frame()


def summarize_run(run: StoredRun) -> Summary:
    """Return the summary of a finished run. The first call computes it, and stores it and its findings."""
    return _load_or_compute_summary(run.require_finished())


@cache_per_run
def _load_or_compute_summary(run: StoredRun) -> Summary:
    if cached := results.read_summary(run):
        findings = [SummaryRow(**fields) for fields in cached["findings"]]
        notes = [Caveat(note) if is_caveat else note for note, is_caveat in cached["notes"]]
        return _build_summary(run, findings, notes)
    items = _collect_summary_items(run)
    findings = [SummaryRow(**vars(item)) for item in items if isinstance(item, Finding)]
    notes = [item for item in items if isinstance(item, str)]
    summary = _build_summary(run, findings, notes)
    execution.store_findings(run, "summary", summary)
    flagged_notes = [(note, isinstance(note, Caveat)) for note in notes]
    results.replace_summary(run, {"findings": list(map(vars, findings)), "notes": flagged_notes})
    return summary


def _collect_summary_items(run: StoredRun) -> list[Finding | str]:
    """Return the summary's findings and notes in order, and run each analysis whose findings should be stored."""
    items: list[Finding | str] = []
    presenters = registry.PRESENTERS
    # With several generations, survival comes first. It belongs to the registry's first presenter.
    if run.transmission.generation_count == 1:
        presenters = sorted(presenters, key=lambda presenter: not presenter.is_primary)
    for presenter in presenters:
        if presenter.is_applicable(run):
            if presenter.summarize:
                items += presenter.summarize(run)
            if presenter.should_store_findings(run):
                execution.analyze_run(run, presenter.analysis)
    unlisted_names = {language.name for language in run.languages if not language.listed}
    if any(isinstance(item, SummaryRow) and item.title and item.label in unlisted_names for item in items):
        items.append("`stressdb typology` gives the forms of the generated languages, as does the view `forms`.")
    if run.study.has_agents:
        items += transmission_notes.get_scoring_notes(run)
    items += unrepresentable.get_notes(run)
    if run.study.has_lexicon:
        items += run.model.reading_notes
    return [*items, *map(Caveat, published.get_caveats(run.study))]


def _build_summary(run: StoredRun, findings: list[SummaryRow], notes: list[str]) -> Summary:
    rows, published_values = [row for row in findings if row.title], published.get_published_values(run.study)
    values = np.array(
        [(row.value, row.low, row.high, row.observed, published_values.get(row.key)) for row in rows], float
    )
    columns: dict[str, Any] = {"key": [row.key for row in rows], "finding": [row.title for row in rows]}
    columns |= zip(("value", "low", "high", "observed", "published"), values.T, strict=True)
    return Summary(pd.DataFrame(columns), notes, findings)


def draw_summary(run: StoredRun) -> Figure:
    """Draw the first figure of the run's report."""
    sections = registry.list_report_sections(run)
    presenter, section = next((presenter, section) for presenter, section in sections if section.caption)
    return presenter.draw(run, **section.options)


def format_heading(run: StoredRun) -> str:
    """Return one line with the run's ID, name, study and size."""
    study, transmission = run.study, run.transmission
    name = f" ({run.row.name})" if run.row.name else ""
    if run.is_exact:
        teachers = f" to each of {len(run.teachers):,} teachers" if len(run.teachers) > 1 else ""
        theory_name = cast(type[Fitter], get_learner_class(study)).theory_name
        has_effects = any(set(names) - set(study.grammar.without) for names in study.effects.values())
        kind = "a mixed-effects" if has_effects else "an exact"
        return f"Run {run.run_id}{name}: {study.name}, {kind} {theory_name} fit{teachers}"
    min_replicates, max_replicates = min(run.teachers.values()), max(run.teachers.values())
    replicates = pluralize(max_replicates, transmission.replicate_noun)
    sizes = [pluralize(len(run.teachers), "teacher")] if transmission.has_teacher else []
    sizes.append(f"{min_replicates:,} to {replicates}" if min_replicates < max_replicates else replicates)
    if transmission.member_count > 1:
        sizes[-1] += f" of {pluralize(transmission.member_count, 'agent' if study.has_agents else 'learner')}"
    if transmission.generation_count > 1:
        sizes.append(pluralize(transmission.generation_count, "generation"))
    sizes.append(("up to " if study.learning.stop_every != "never" else "") + pluralize(study.words, run.unit))
    algorithm = "" if study.learning.algorithm == "maxent" else f" by {study.learning.algorithm}"
    channel = ", noisy channel" if study.channel.is_noisy else ""
    return f"Run {run.run_id}{name}: {study.name}{algorithm}, {' × '.join(sizes)}{channel}"
