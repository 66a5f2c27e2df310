"""The content that MLflow gets for a run: a parent entry, and child entries for its teachers."""

import colorsys
import hashlib
import io
import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stressdb.simulations.config.settings import format_setting
from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.analysis import selection, weights
from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.mlflow import views
from stressdb.tracker.mlflow.teacher_metrics import Metric, build_teacher_metrics
from stressdb.tracker.reporting import export, options, plots, registry, table_writers
from stressdb.tracker.reporting.interface import SummaryRow
from stressdb.tracker.reporting.run_headlines import format_headline
from stressdb.tracker.reporting.summary import summarize_run
from stressdb.tracker.store.run_lookup import to_utc
from stressdb.tracker.store.stored_run import StoredRun

VERSION = 5
"""Increment this when metrics, parameters or artifacts change, so that `sync` rewrites older entries."""
MAX_FIGURES = 3
CSV_ARTIFACT_ANALYSES = ("success", "attestation", "confusion")
SUMMARY_FILE = "summary.html"
HEADLINE_NAMES = {
    "success": "Success rate",
    "nearest": "Own language is nearest",
    "gap_or_more": "Chance of the gap and none larger",
    "aic": "Akaike information criterion",
}
"""Metric names for headlines that have characters that MLflow rejects, or differ from their key only in case."""


@dataclass(frozen=True)
class EntryContent:
    """The content of one MLflow entry."""

    name: str
    parameters: dict[str, str]
    metrics: list[Metric]
    weights: dict[str, Any] | None = None
    tags: dict[str, str] = field(default_factory=dict)


def get_timestamps(run: StoredRun) -> tuple[int, int]:
    """Return the run's start and end times, in milliseconds since the epoch."""
    return int(to_utc(run.row.created_at).timestamp() * 1000), int(to_utc(run.row.finished_at).timestamp() * 1000)


def get_default_name(run: StoredRun) -> str:
    return str(run.row.name or f"{run.study.name} #{run.run_id}")


def build_parent_tags(run: StoredRun) -> dict[str, str]:
    """The page lists tags in this order, and only the first few are on its first screen."""
    tags = {
        "figures": f"Artifacts → {SUMMARY_FILE}",
        "run_id": run.run_id,
        "name": run.row.name,
        "tags": ",".join(run.read_tags()),
        "study": run.study.name,
        "sweep": run.row.sweep,
        "parent_run_id": run.row.parent_run_id,
        "children": " ".join(
            selection.get_truncation_notes(run, selection.select_top_teachers(run), "The artifacts have them all.")
        ),
    }
    tags |= run.read_attempts()[-1]
    return {"mlflow.runName": get_default_name(run), "mlflow.user": run.row.created_by} | {
        f"stressdb.{key}": _truncate_value(str(value)) for key, value in tags.items() if value
    }


def compute_color(index: int) -> str:
    """Return a hex color. Hues advance by the golden angle, so that consecutive indices differ most."""
    red, green, blue = colorsys.hls_to_rgb(index * 0.381966 % 1, (0.42, 0.58, 0.3)[index % 3], 0.75)
    return f"#{round(255 * red):02x}{round(255 * green):02x}{round(255 * blue):02x}"


def build_parent_entry(run: StoredRun) -> EntryContent:
    """Each finding is a metric under its key in `results`. A headline also gets a capitalized name, to sort first."""
    findings = summarize_run(run).findings
    # Headlines are rounded, because the runs table would truncate a longer number and hide its exponent.
    headlines = {
        format_headline_name(run, finding): float(table_writers.format_value(finding.value) or math.nan)
        for finding in findings
        if finding.headline
    }
    # A run's page lists metrics in the order of logging, so each headline is followed by its interval's bounds.
    # Compare plots the first metric that its runs share, so the estimate's own key precedes those bounds.
    values = {}
    for finding in findings:
        if finding.headline:
            name = format_headline_name(run, finding)
            values[name] = headlines[name]
            values |= {escape_name(key): value for key, value in finding.to_keyed_values().items()}
    values |= {escape_name(key): value for finding in findings for key, value in finding.to_keyed_values().items()}
    metrics = [Metric(name, float(value)) for name, value in values.items() if math.isfinite(value)]
    tags = {views.HEADLINES: json.dumps(list(headlines))}
    generation_suffix = options.format_generation_suffix(run, run.transmission.generation_count)
    if result := format_headline({finding.key: finding.value for finding in findings}, generation_suffix):
        tags[views.RESULT] = result
    if undetermined := [name for name, value in headlines.items() if math.isnan(value)]:
        tags[views.UNDETERMINED] = ", ".join(undetermined)
    return EntryContent(get_default_name(run), escape_parameters(build_parameters(run)), metrics, tags=tags)


def escape_parameters(parameters: dict[str, str]) -> dict[str, str]:
    return {escape_name(key): _truncate_value(value) for key, value in parameters.items()}


def build_parameters(run: StoredRun) -> dict[str, str]:
    """Return the settings under the keys that `--set` takes, including each field of a language's rule."""
    settings = {"study": run.study.name} | run.study.model_copy(update={"languages": {}}).to_parameters()
    for language, rule in run.study.as_dict()["languages"].items():
        settings |= {f"languages.{language}.{key}": format_setting(value) for key, value in rule.items()}
    return settings


def format_headline_name(run: StoredRun, finding: SummaryRow) -> str:
    """Return the metric name of a headline. If `run` has several generations, it includes the one in the title.

    The last generation is not numbered, so that chains of different lengths share a column.
    """
    name = HEADLINE_NAMES.get(finding.key) or " ".join(re.findall(r"[\w-]+", finding.headline or ""))
    match = re.search(r"[Gg]eneration ([\d,]*\d)", finding.title or "")
    if run.transmission.generation_count == 1 or not (match or finding.key == "sse"):  # A fit's SSE has no title.
        return name
    return f"{name} in the last generation" if match and match[1] != "1" else f"{name} in generation 1"


def escape_name(name: str) -> str:
    """Replace characters that MLflow rejects. A digest suffix keeps distinct names distinct."""
    sanitized = re.sub(r"[^\w. -]", "_", name)[:200]
    return name if sanitized == name else f"{sanitized}-{hashlib.sha256(name.encode()).hexdigest()[:6]}"


def build_child_entries(run: StoredRun) -> list[EntryContent]:
    """Return an entry for each teacher that `select_top_teachers` selects."""
    teachers = selection.select_top_teachers(run)
    metrics = build_teacher_metrics(run, teachers)
    table = weights.compute_point_estimates(run)
    generation_count = run.transmission.generation_count
    generation = {"generation": str(generation_count)} if generation_count > 1 else {}
    rows = defaultdict(list)
    for teacher, *row in table_writers.iterate_rows(selection.filter_teacher_rows(run, table, teachers)):
        rows[teacher].append(row)
    return [
        EntryContent(
            teacher,
            {"teacher": teacher, "learners": str(run.teachers[teacher])} | generation,
            metrics[teacher],
            {"columns": list(table.columns)[1:], "data": rows[teacher]},
        )
        for teacher in teachers
    ]


def write_artifacts(run: StoredRun, directory: Path) -> None:
    export.write_tables(run, directory, "parquet", list(run.teachers))
    for name, text in _render_csv_tables(run).items():
        (directory / f"{name}.csv").write_text(text, encoding="utf-8")


def _render_csv_tables(run: StoredRun) -> dict[str, str]:
    """Return the summary and the applicable CSV_ARTIFACT_ANALYSES as CSV text, by name."""
    results: dict[str, Result] = {"summary": summarize_run(run)}
    for presenter in map(registry.get_presenter, CSV_ARTIFACT_ANALYSES):
        if presenter.is_applicable(run):
            results[presenter.name] = presenter.analysis.compute(run)
    texts = {name: io.StringIO() for name in results}
    for name, result in results.items():
        table_writers.write_table(
            list(result.table.columns), table_writers.iterate_rows(result.table), "csv", texts[name]
        )
    return {name: text.getvalue() for name, text in texts.items()}


def write_figures(run: StoredRun, directory: Path) -> dict[str, str]:
    """Draw the report's first MAX_FIGURES figures, and return their captions by artifact path."""
    (directory / "figures").mkdir()
    captions = {}
    figure_sections = [
        (presenter, section) for presenter, section in registry.list_report_sections(run) if section.caption
    ]
    for presenter, section in figure_sections[:MAX_FIGURES]:
        try:
            path, caption = f"figures/{section.name}.svg", str(section.caption)
            data = plots.render_figure(presenter.draw(run, **section.options), "svg")
        except StressdbError as error:  # For example, the figure needs the code of a user-defined learner.
            path, caption = f"figures/{section.name}.txt", f"The figure of {section.name} is not drawn. {error}"
            data = caption.encode()
        (directory / path).write_bytes(data)
        captions[path] = caption
    return captions


def _truncate_value(value: str) -> str:
    """MLflow silently truncates a long value, so different values could look equal. A digest keeps them distinct."""
    return (
        value if len(value) <= 5_000 else f"{value[:200]}… (sha256 {hashlib.sha256(value.encode()).hexdigest()[:16]})"
    )
