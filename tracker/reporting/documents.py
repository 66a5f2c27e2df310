"""Convert DataFrames to the sections of a document, and write it as Word or LaTeX."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.reporting.atomic_write import require_replaceable, write_output
from stressdb.tracker.reporting.display_tables import build_display_frame, build_display_table
from stressdb.tracker.reporting.page_layout import Section
from stressdb.tracker.reporting.table_writers import deduplicate_columns, format_input
from stressdb.tracker.reporting.tableau_layout import build_publication_tableaux, is_tableau_frame
lazy from stressdb.tracker.reporting.comparison import Comparison
lazy from stressdb.tracker.reporting.latex_document import render_latex_document
lazy from stressdb.tracker.reporting.word import render_word_document

MAX_CELLS = 200_000
_TYPOLOGY_COLUMNS = {"language", "volume", "low", "high", "hg_only", "count", "twins", "grammar"}
"""Every other column of a typology is an input."""


def require_document_size(frames: Sequence[pd.DataFrame]) -> None:
    if (cell_count := sum(frame.size for frame in frames)) > MAX_CELLS:
        raise StressdbError(
            f"A document may have at most {MAX_CELLS:,} cells, got {cell_count:,}. "
            "Select fewer rows, for example with --input or --teacher, or use --format csv."
        )


def build_frame_section(heading: str, frame: pd.DataFrame) -> Section:
    """Format `frame` as tableaux if it has `attrs["weights"]`, and otherwise as one table."""
    if is_tableau_frame(frame):
        return Section(heading, *build_publication_tableaux(frame))
    notes, units = frame.attrs.get("notes", []), frame.attrs.get("units", {})
    has_row_labels = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    table = frame.reset_index(drop=not has_row_labels, allow_duplicates=True)
    names = list(map(str, table.columns))
    if "not_generated" in frame.attrs:  # Between slashes, an input's name is not reformatted as a heading.
        names = [name if name in _TYPOLOGY_COLUMNS else format_input(name) for name in names]
    table.columns = pd.Index(deduplicate_columns(names))
    if table.empty:
        return Section(heading, [], notes)
    is_comparison = units and {"key", "value", "low", "high"} <= set(table.columns)
    result = Comparison(table, units=units) if is_comparison else Result(table)
    return Section(heading, [build_display_table(build_display_frame(result))], notes)


def write_document(sections: Sequence[Section], path: Path, force: bool) -> None:
    """Write Word or LaTeX, according to the extension of `path`. LaTeX's figures are PDF files beside it."""
    if path.suffix.lower() == ".docx":
        write_output(path, render_word_document(sections), "docx", force)
    elif path.suffix.lower() == ".tex":
        source, figure_files = render_latex_document(sections, path.stem)
        outputs = [(path.with_name(name), content, "pdf") for name, content in figure_files.items()]
        outputs.append((path, source.encode(), "latex"))
        for file, _, file_format in outputs:
            require_replaceable(file, file_format, force)
        for file, content, file_format in outputs:
            write_output(file, content, file_format, force)
    else:
        raise StressdbError(f"`file` must have the extension .docx or .tex, got {path}.")
