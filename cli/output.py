"""Print results to stdout, and notes to stderr."""

import logging
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

lazy import pandas as pd

from stressdb.cli.options import OutputFormat
from stressdb.tracker.reporting import table_writers
from stressdb.tracker.store.passwords import redact
lazy from stressdb import Run
lazy from stressdb.tracker.analysis.interface import Result
lazy from stressdb.tracker.reporting import comparison, documents, latex_tableaux, tableau_layout
lazy from stressdb.tracker.reporting.display_tables import (
    DisplayTable,
    build_display_frame,
    build_display_table,
    build_verbatim_table,
)
lazy from stressdb.tracker.reporting.latex import find_unicode_letters, render_latex_table
lazy from stressdb.tracker.reporting.page_layout import Section
lazy from stressdb.tracker.reporting.summary import format_heading, summarize_run
lazy from stressdb.tracker.store import sweeps

MAX_LINE_WIDTH = 110
_TERMINAL_BORDERS = {"solid": "│", "dashed": "┊"}


class NoteHandler(logging.Handler):
    """Prints each log record as a note."""

    def emit(self, record: logging.LogRecord) -> None:
        print_note(record.getMessage())


def print_note(text: str) -> None:
    """Print `text` to stderr, with passwords redacted and control characters escaped."""
    sys.stdout.flush()
    text = redact(text)
    print(_wrap_text(text) if sys.stderr.isatty() else table_writers.escape_control_characters(text), file=sys.stderr)


def show_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]], output_format: OutputFormat) -> None:
    """Print every column under its original name. All styles except LaTeX stream `rows`."""
    if output_format == OutputFormat.latex:
        print(render_latex_table(build_verbatim_table(columns, rows), max_width=None), end="")
    else:
        table_writers.write_table(columns, rows, output_format, sys.stdout)


def show_frame(frame: pd.DataFrame, output_format: OutputFormat) -> None:
    """Print `frame` and its `attrs["notes"]`. With `attrs["weights"]`, the terminal and LaTeX styles draw tableaux."""
    if output_format in (OutputFormat.table, OutputFormat.latex) and "weights" in frame.attrs:
        _show_tableaux(frame, output_format)
        return
    show_rows(list(frame.columns), table_writers.iterate_rows(frame), output_format)
    for text in frame.attrs.get("notes", []):
        print_note(text)


def _show_tableaux(frame: pd.DataFrame, output_format: OutputFormat) -> None:
    if output_format == OutputFormat.latex:
        tableaux, notes = tableau_layout.build_publication_tableaux(frame)
        source = "\n".join([latex_tableaux.MACROS, *map(latex_tableaux.render_latex_tableau, tableaux)])
        _show_latex(source, [*notes, f"The preamble needs {latex_tableaux.PACKAGES}."])
        return
    tableaux, notes = tableau_layout.build_tableaux(frame)
    for tableau in tableaux:
        headings, *rows = (list(row) for row in [tableau.table.headings, *tableau.table.rows])
        if not tableau.has_weight_row:  # Without ranking values, only the borders show the strata.
            for index in reversed(tableau.constraint_columns):
                for row in [headings, *rows]:
                    row.insert(index, _TERMINAL_BORDERS[tableau.left_borders[index]])
        show_rows(headings, rows, output_format)
        print()
    for text in notes:
        print_note(text)


def save_result(result: Result, file: Path | None, force: bool, heading: str = "") -> None:
    """Write `result` to the Word or LaTeX document `file`, unless `file` is None."""
    if file:
        documents.require_document_size([result.table])
        table, notes = _build_publication_table(result)
        sections = [Section(heading, [table] if table.rows else [], notes)]
        if result.appendix is not None:
            sections.append(documents.build_frame_section("", result.appendix))
        documents.write_document(sections, file, force)
        print_note(f"Wrote {file}.")


def _build_publication_table(result: Result) -> tuple[DisplayTable, list[str]]:
    """Return the table and notes of `result` for LaTeX and Word. A comparison is pivoted to a row per run."""
    if isinstance(result, comparison.Comparison):
        return comparison.build_run_table(result), [*comparison.describe_run_table(result), *result.notes]
    frame = build_display_frame(result)
    if "teacher" in frame and len(frame) > 1 and frame["teacher"].nunique() == 1:
        frame = frame.drop(columns="teacher")
    return build_display_table(frame), frame.attrs["notes"]


def show_result(result: Result, output_format: OutputFormat) -> None:
    """Print `result`: formatted for display in the terminal and LaTeX styles, and unformatted in CSV and JSON."""
    if output_format == OutputFormat.latex:
        table, notes = _build_publication_table(result)
        _show_latex(render_latex_table(table), notes)
    elif output_format == OutputFormat.table and len(frame := build_display_frame(result)):
        is_nonempty_column = (frame.notna() & frame.astype(str).ne("")).any()
        show_frame(frame.loc[:, is_nonempty_column], output_format)
    else:
        show_frame(result.to_frame(), output_format)
    if result.appendix is not None and output_format == OutputFormat.table:
        print()
        show_frame(result.appendix, output_format)


def _show_latex(source: str, notes: Iterable[str]) -> None:
    print(source, end="")
    for text in notes:
        print_note(text)
    if find_unicode_letters(source):
        print_note("The table has letters, such as IPA's, that need xelatex or lualatex and a font that has them.")


def show_comparison(
    runs: Sequence[Run], output_format: OutputFormat, keys: Sequence[str] = (), show_all: bool = False
) -> Result:
    """Compare `runs`, and print and return the result. In LaTeX the table is pivoted to a row per run.

    In the terminal style, a large number of runs gives only each finding's extremes, unless `show_all`.
    """
    result = comparison.compare_runs([run.stored for run in runs], keys)
    if output_format == OutputFormat.table and sweeps.is_large(len(runs)) and not show_all:
        show_result(comparison.select_extremes(result), output_format)
        print_note("`stressdb analyze compare` gives every run with --all or --format csv, and draws them with --plot.")
    else:
        show_result(result, output_format)
    return result


def save_summary(run: Run, file: Path | None, force: bool) -> None:
    """Write the summary of `run` to the Word or LaTeX document `file`, unless `file` is None."""
    save_result(summarize_run(run.stored), file, force, format_heading(run.stored))


def show_summary(run: Run, output_format: OutputFormat) -> None:
    """Print the summary of `run`. In the terminal style, stdout also gets the run's heading and the notes."""
    summary = summarize_run(run.stored)
    if output_format != OutputFormat.table:
        show_result(summary, output_format)
        return
    print(table_writers.escape_control_characters(format_heading(run.stored)), end="\n\n")
    frame = build_display_frame(summary)
    show_rows(list(frame.columns), table_writers.iterate_rows(frame), output_format)
    if frame.attrs["notes"]:
        print("\n" + "\n".join(map(_wrap_text, frame.attrs["notes"])))


def _wrap_text(text: str) -> str:
    width = min(shutil.get_terminal_size((MAX_LINE_WIDTH, 24)).columns, MAX_LINE_WIDTH)
    return textwrap.fill(
        table_writers.escape_control_characters(text), width, break_long_words=False, break_on_hyphens=False
    )
