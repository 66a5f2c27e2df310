"""Assemble the contents of a report on one or several runs, independently of its file format."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.analysis import curves, execution
from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.reporting import comparison, comparison_figures, plots, registry, run_record, summary, truncation
from stressdb.tracker.reporting.display_tables import DisplayTable, build_display_frame, build_display_table
from stressdb.tracker.reporting.interface import DrawFunction, Presenter, ReportSection
from stressdb.tracker.reporting.inventories import build_inventories
from stressdb.tracker.reporting.methods import describe_methods
from stressdb.tracker.reporting.presenters import harmony, weights
from stressdb.tracker.store.run_lookup import get_sweep_run_ids
from stressdb.tracker.store.stored_run import StoredRun

MAX_CURVE_PANELS = 9
MAX_WEIGHT_TABLES = 10
MAX_RUN_IDS_IN_COMMAND = 12
INTERVALS_NOTE = "Bands and bars are 95% intervals."


class ReportTable(NamedTuple):
    heading: str
    display: DisplayTable
    notes: list[str]


class ReportFigure(NamedTuple):
    name: str
    caption: str
    command: str
    """The command line that reproduces the figure."""
    draw: DrawFunction


@dataclass(frozen=True)
class ReportContents:
    heading: str
    descriptions: list[str]
    """The user's study descriptions and run notes."""
    findings: ReportTable
    inventories: list[ReportTable]
    figures: list[ReportFigure]
    tables: list[ReportTable]
    methods: list[str]
    provenance: list[DisplayTable]
    is_comparison: bool = False
    figure_notes: Sequence[str] = (INTERVALS_NOTE,)


def build_run_contents(run: StoredRun) -> ReportContents:
    findings, record = build_display_frame(summary.summarize_run(run)), run_record.build_run_record(run)
    inventories = [_build_result_table(heading, result) for heading, result in build_inventories(run)]
    notes = [note for note in findings.attrs["notes"] if not any(note in table.notes for table in inventories)]
    sections = list(registry.list_report_sections(run))
    return ReportContents(
        heading=summary.format_heading(run),
        descriptions=[text for text in (run.study.description, run.row.note) if text],
        findings=ReportTable("Findings", build_display_table(findings), notes),
        inventories=inventories,
        figures=[
            ReportFigure(
                section.name,
                section.caption,
                _format_command(presenter.name, [run], section.options),
                partial(presenter.draw, run, **section.options),
            )
            for presenter, section in sections
            if section.caption
        ],
        tables=[_build_section_table(run, presenter, section) for presenter, section in sections if section.heading],
        methods=[describe_methods(run)],
        provenance=[build_display_table(record[record.section != "results"])],
    )


def _build_result_table(heading: str, result: Result, notes: Sequence[str] = ()) -> ReportTable:
    frame = build_display_frame(result)
    return ReportTable(heading, build_display_table(frame), [*notes, *frame.attrs["notes"]])


def _build_section_table(run: StoredRun, presenter: Presenter, section: ReportSection) -> ReportTable:
    frame = build_display_frame(execution.analyze_run(run, presenter.analysis, **section.options))
    rows, truncation_note = truncation.truncate_table(run, frame, section.row_priority)
    rows = rows.rename(columns={"weight": weights.get_value_name(run)})
    if len(run.teachers) == 1:
        rows = rows.drop(columns="teacher", errors="ignore")
    command_options = {name: value for name, value in section.options.items() if name != "final"}
    command = _format_command(presenter.name, [run], command_options)
    notes = [f"{truncation_note} `{command}` has them all."] if truncation_note else []
    return ReportTable(str(section.heading), build_display_table(rows), [*notes, *frame.attrs["notes"]])


def _format_command(analysis_name: str, runs: Sequence[StoredRun], options: Mapping[str, Any]) -> str:
    flags = [f"--{name}" if value is True else f"--{name} {value}" for name, value in options.items()]
    return " ".join(["stressdb analyze", analysis_name, _format_run_arguments(runs), *flags])


def _format_run_arguments(runs: Sequence[StoredRun]) -> str:
    if len(runs) <= MAX_RUN_IDS_IN_COMMAND:
        return " ".join(str(run.run_id) for run in runs)
    sweep = runs[0].row.sweep
    is_whole_sweep = sweep and get_sweep_run_ids(runs[0].store, sweep) == sorted(run.run_id for run in runs)
    return shlex.quote(sweep) if is_whole_sweep else "RUN..."


def build_comparison_contents(runs: Sequence[StoredRun]) -> ReportContents:
    """Assemble a table with a row per run, and the applicable analyses that compare runs."""
    first_run, result = runs[0], comparison.compare_runs(runs)
    frame = result.to_frame()
    studies = ", ".join(dict.fromkeys(run.study.name for run in runs))
    sweep = first_run.row.sweep
    sweep_prefix = f"Sweep {sweep}: " if sweep and all(run.row.sweep == sweep for run in runs) else ""
    command = _format_command("compare", runs, {})
    figures = [
        ReportFigure(name, caption, command + options, draw)
        for name, caption, draw, options in comparison_figures.list_figures(frame)
    ]
    tabulated_runs = [runs[index] for index in truncation.select_evenly_spaced(len(runs), truncation.MAX_TABLE_ROWS)]
    tabulated = replace(result, table=frame[frame.run_id.isin([run.run_id for run in tabulated_runs])])
    subset_notes = []
    if len(tabulated_runs) < len(runs):
        subset_notes = [f"The tables have {len(tabulated_runs)} of {len(runs):,} runs, evenly spaced."]
    tables = []
    attestation = registry.get_presenter("attestation")
    if all(attestation.is_applicable(run) for run in runs):
        tables.append(
            _build_result_table(
                "Attestation", execution.analyze_runs(tabulated_runs, attestation.analysis), subset_notes
            )
        )
        caption = "How well volume and learning predict what is attested."
        figures.append(_build_comparison_figure(attestation, caption, runs, plots.MAX_LINES))
    notes = [f"{note} `{command} --format csv` has them all." for note in subset_notes]
    notes += [*frame.attrs["notes"], f"`stressdb report {first_run.run_id}` gives one run's own report."]
    if all(run.is_exact for run in runs):
        try:
            likelihoods = execution.analyze_runs(tabulated_runs, registry.get_presenter("likelihood").analysis)
        except StressdbError as error:  # The runs were fitted to different data.
            notes.insert(0, str(error))
        else:
            tables.append(_build_result_table("Likelihood", likelihoods, subset_notes))
    tables += _build_weight_tables([run for run in runs if run.is_exact])
    if all(harmony.PRESENTER.is_applicable(run) for run in runs):
        figures.append(_build_comparison_figure(harmony.PRESENTER, harmony.CAPTION, runs, harmony.MAX_PANELS))
    gradual_runs = [run for run in runs if len(run.study.compute_checkpoint_words()) > 1]
    if gradual_runs and curves.get_shared_teachers(gradual_runs):
        presenter, caption = registry.get_presenter("curves"), "Mean SSE as learning goes on."
        figures.append(_build_comparison_figure(presenter, caption, gradual_runs, MAX_CURVE_PANELS))
    descriptions = (text for run in runs for text in (run.study.description, run.row.note) if text)
    return ReportContents(
        heading=f"{sweep_prefix}{len(runs):,} runs of {studies}",
        descriptions=list(dict.fromkeys(descriptions)),
        findings=ReportTable(
            "Findings", comparison.build_run_table(tabulated), [*comparison.describe_run_table(tabulated), *notes]
        ),
        inventories=[],
        figures=figures,
        tables=tables,
        methods=_describe_comparison_methods(runs),
        provenance=_build_comparison_provenance(runs, tabulated_runs),
        is_comparison=True,
        figure_notes=[INTERVALS_NOTE] if frame.low.notna().any() else [],
    )


def _build_weight_tables(fits: Sequence[StoredRun]) -> list[ReportTable]:
    """Return the table of weights, with intervals, from the own report of at most `MAX_WEIGHT_TABLES` of `fits`."""
    selected = [fits[index] for index in truncation.select_evenly_spaced(len(fits), MAX_WEIGHT_TABLES)]
    subset_note = f"Weights are shown for {len(selected)} of {len(fits):,} fits, evenly spaced."
    tables = []
    for run in selected:
        for presenter, section in registry.list_report_sections(run):
            if presenter is weights.PRESENTER and section.heading:
                heading, display, notes = _build_section_table(run, presenter, section)
                notes = [subset_note, *notes] if len(selected) < len(fits) else notes
                tables.append(ReportTable(f"Run {run.run_id}: {heading}", display, notes))
    return tables


def _build_comparison_figure(
    presenter: Presenter, caption: str, runs: Sequence[StoredRun], max_runs: int
) -> ReportFigure:
    selected = [runs[index] for index in truncation.select_evenly_spaced(len(runs), max_runs)]
    if len(selected) < len(runs):
        caption += f" Of {len(runs):,} runs, {len(selected)} are shown, evenly spaced; the command takes any others."
    assert presenter.draw_runs
    command = _format_command(presenter.name, selected, {})
    return ReportFigure(presenter.name, caption, command, partial(presenter.draw_runs, selected))


def _describe_comparison_methods(runs: Sequence[StoredRun]) -> list[str]:
    """Return a methods paragraph for the first run of each combination of study and algorithm."""
    first_runs: dict[tuple[str, str], StoredRun] = {}
    for run in runs:
        first_runs.setdefault((run.study.name, run.study.learning.algorithm), run)
    paragraphs = [f"Run {run.run_id}. {describe_methods(run)}" for run in first_runs.values()]
    if len(first_runs) < len(runs):
        paragraphs.append("The other runs differ in the settings that the table of findings gives.")
    return paragraphs


def _build_comparison_provenance(runs: Sequence[StoredRun], tabulated_runs: Sequence[StoredRun]) -> list[DisplayTable]:
    """Return a table that identifies each of `tabulated_runs`, and one of the record entries that all `runs` share."""
    identifiers = [
        (run.run_id, run.row.name, run.uuid, run.read_attempts()[-1]["version.stressdb"]) for run in tabulated_runs
    ]
    shared = run_record.build_run_record(runs[0]).query("section != 'results'")
    entries = list(map(tuple, shared.to_numpy()))
    shared_entries = set(entries)
    for run in runs[1:]:
        shared_entries.intersection_update(map(tuple, run_record.build_run_record(run).to_numpy()))
    shared = shared[[entry in shared_entries for entry in entries]]
    return [
        build_display_table(pd.DataFrame(identifiers, columns=["run_id", "name", "UUID", "version"])),
        build_display_table(shared.rename(columns={"value": "value in every run"})),
    ]
