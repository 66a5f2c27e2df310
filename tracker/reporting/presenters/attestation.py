"""The command, summary rows, report sections and figure of the analysis `attestation`."""

from collections.abc import Iterator, Sequence
from typing import Any

lazy from matplotlib.figure import Figure

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.analysis import attestation
from stressdb.tracker.analysis.attestation_measures import build_language_table
from stressdb.tracker.analysis.differences import get_differing_settings
from stressdb.tracker.analysis.interface import Caveat, Finding
from stressdb.tracker.reporting import plots
from stressdb.tracker.reporting.interface import Option, Presenter, ReportSection, RowPriority, SummaryRow
from stressdb.tracker.reporting.presenters.attestation_figures import MEASURE_TITLES, draw_languages, draw_measures
from stressdb.tracker.store.stored_run import StoredRun, deduplicate_runs


def is_applicable(run: StoredRun) -> bool:
    """Return whether the study's counts give both attested and unattested languages to compare."""
    if run.study.typology.factorial == "none" or not run.transmission.has_teacher:
        return False
    is_attested = attestation.select_comparable(build_language_table(run))["count"] > 0
    return bool(is_attested.any() and not is_attested.all())


def summarize(run: StoredRun) -> Iterator[Finding | str]:
    result = attestation.compute(run)
    for finding in result.findings:
        if finding.name == "auc":
            measure_title = MEASURE_TITLES[str(finding.label)]
            title = f"AUC for attestation: {measure_title[0].lower()}{measure_title[1:]}"
            yield SummaryRow.from_finding(finding, title, title if finding.label in ("volume", "sse") else None)
    title = "Learning adds to the volume: least p (Holm)"
    yield SummaryRow.from_finding(attestation.compute_min_p(result.table), title, title)
    yield from map(Caveat, attestation.describe_conclusions(result.table))
    yield from attestation.describe_scope(run, attestation.compute(run, "language").table)
    yield attestation.AUC_NOTE


def draw_runs(runs: Sequence[StoredRun], by: str = "measure", **options: Any) -> Figure:
    runs = deduplicate_runs(runs)
    if not 1 <= len(runs) <= (1 if by == "language" else plots.MAX_LINES):
        raise StressdbError(
            f"A figure of attestation takes 1 to {plots.MAX_LINES} runs, or exactly 1 if `by` is 'language', "
            f"got {len(runs):,}."
        )
    tables = [attestation.compute(run.require_finished(), by, **options).table for run in runs]
    if by == "language":
        return draw_languages(attestation.select_comparable(tables[0]))
    labels = []
    for settings in get_differing_settings(runs):
        values = [str(value) for key, value in settings.items() if key not in ("run_id", "name")]
        labels.append(", ".join([f"run {settings['run_id']}", *values]))
    return draw_measures(tables, labels)


PRESENTER = Presenter(
    attestation.ANALYSIS,
    help="Whether the attested languages of a factorial typology are the best learned, with volume as the baseline.",
    example="--by language",
    draw=lambda run, **options: draw_runs([run], **options),
    draw_runs=draw_runs,
    options=[
        Option("by", "text", "A row for each `measure` (the default) or `language`.", "WHAT"),
        Option("counts", "text", "A file of languages and their counts: by default the study's.", "FILE"),
        Option("generation", "integer", "Whose shares to take: by default the 100th, or the last of real chains.", "G"),
    ],
    is_applicable=is_applicable,
    is_primary=True,
    summarize=summarize,
    sections=[
        ReportSection("attestation", "Attestation", "How well volume and learning predict what is attested.", rank=5),
        ReportSection(
            "attestation-by-language",
            "Learning and attestation, by language",
            "Each generated language's learnability against its volume.",
            rank=6,
            options={"by": "language"},
            row_priority=RowPriority(
                "attested languages, and those of most volume",
                lambda table: table["count"].fillna(0) + table.volume.fillna(0),
            ),
        ),
    ],
    should_store_findings=lambda run: True,
)
