"""Render the report of one or several runs as HTML, LaTeX or Word, and write it to a file."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.tracker.reporting import latex, plots
from stressdb.tracker.reporting.atomic_write import write_output
from stressdb.tracker.reporting.page_layout import PORTRAIT_WIDTH, Section
from stressdb.tracker.reporting.report_contents import ReportContents, build_comparison_contents, build_run_contents
from stressdb.tracker.store.stored_run import StoredRun, deduplicate_runs
lazy from stressdb.tracker.reporting.word import render_word_document

SUFFIX_BY_FORMAT = {"html": ".html", "latex": ".tex", "docx": ".docx"}
FORMAT_BY_SUFFIX = {".html": "html", ".htm": "html", ".tex": "latex", ".docx": "docx"}
SIGNATURE = "Written by stressdb report."
# In a sandboxed iframe, such as an artifact viewer's, the browser blocks even links to fragments of the same page.
NAVIGATION_SCRIPT = """
for (const link of document.querySelectorAll("nav a")) link.onclick = event => {
  event.preventDefault();
  document.querySelector(link.getAttribute("href")).scrollIntoView();
};
"""


class WrittenReport(NamedTuple):
    path: Path
    attachments: dict[str, bytes]
    """The report and its figures by relative path, for attaching to the first run.

    Those of several runs are in a subdirectory, so that they do not replace the report of the first run alone.
    """


def write_report(runs: Sequence[StoredRun], file: str | Path | None, format: str | None, force: bool) -> WrittenReport:
    """Write the report of `runs` to `file`. By default the file is named after the runs' IDs."""
    format = _resolve_format(file, format)
    if not (runs := deduplicate_runs(runs)):
        raise StressdbError("`run` must be at least one run, got an empty sequence.")
    is_comparison, suffix = len(runs) > 1, SUFFIX_BY_FORMAT[format]
    stem = f"runs-{runs[0].run_id}-{runs[-1].run_id}" if is_comparison else f"run-{runs[0].run_id}"
    path = Path(file or stem + suffix)
    progress.report("Writing the report")
    with runs[0].store.reuse_connections():
        contents = build_comparison_contents(runs) if is_comparison else build_run_contents(runs[0])
    files = {"html": _render_html, "latex": _render_latex, "docx": _render_word}[format](contents)
    write_output(path, files[f"report{suffix}"], format, force)
    prefix = f"{stem}/" if is_comparison else ""
    return WrittenReport(path, {prefix + name: content for name, content in files.items()})


def _resolve_format(file: str | Path | None, format: str | None) -> str:
    if format is not None and format not in SUFFIX_BY_FORMAT:
        raise create_unknown_name_error("report format", format, SUFFIX_BY_FORMAT)
    suffix = Path(file or "").suffix.lower()
    if suffix in ("", ".txt"):
        return format or "html"
    if suffix not in FORMAT_BY_SUFFIX:
        raise StressdbError(
            f"`file` must have the extension .html, .docx or .tex, got {file}. "
            "For a PDF, print the HTML or compile the LaTeX."
        )
    if format not in (None, FORMAT_BY_SUFFIX[suffix]):
        raise StressdbError(
            f"`file` must have the extension {SUFFIX_BY_FORMAT[format]} when `format` is {format!r}, got {file}."
        )
    return FORMAT_BY_SUFFIX[suffix]


def _render_html(contents: ReportContents) -> dict[str, bytes]:
    """Return the page, which embeds the figures, and each figure as SVG, by file name."""
    figures, svg_files = [], {}
    for report_figure in contents.figures:
        figure = report_figure.draw()
        svg_files[f"{report_figure.name}.svg"] = image = plots.render_figure(figure, "svg")
        figures.append((report_figure, figure.get_figwidth(), base64.b64encode(image).decode()))
    digest = base64.b64encode(hashlib.sha256(NAVIGATION_SCRIPT.encode()).digest()).decode()
    page = _render_template(
        "report.html.jinja", contents, figures=figures, script=NAVIGATION_SCRIPT, script_digest=digest
    )
    return {"report.html": page} | svg_files


def _render_latex(contents: ReportContents) -> dict[str, bytes]:
    return {"report.tex": _render_template("report.tex.jinja", contents)}


def _render_word(contents: ReportContents) -> dict[str, bytes]:
    tables = [contents.findings, *contents.inventories, *contents.tables]
    sections = [
        Section(contents.heading, [], contents.descriptions),
        *(Section(table.heading, [table.display], table.notes) for table in tables),
        Section("Figures", [], list(contents.figure_notes)),
        *(
            Section(f"Figure {number}", [figure.draw()], [figure.caption, figure.command])
            for number, figure in enumerate(contents.figures, 1)
        ),
        Section("Methods", [], contents.methods),
        Section("Provenance", contents.provenance),
    ]
    return {"report.docx": render_word_document(sections, allows_landscape=False)}


def _render_template(template_name: str, contents: ReportContents, **variables: Any) -> bytes:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape="html" in template_name,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "escape_latex": latex.escape_latex,
        "render_longtable": partial(latex.render_latex_table, max_width=PORTRAIT_WIDTH, environment="longtable"),
        "split_code_spans": _split_code_spans,
    }
    return environment.get_template(template_name).render(signature=SIGNATURE, report=contents, **variables).encode()


def _split_code_spans(note: str) -> list[str]:
    """Split `note` into alternating prose and code. Code is text between backticks, or a command-line option."""
    return [part.strip("`") for part in re.split(r"(`[^`]+`|(?<!\S)--[a-z]+)", note)]
