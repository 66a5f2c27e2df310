"""Save tables, tableaux and figures as a Word or LaTeX document."""

import reprlib
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
lazy from matplotlib.figure import Figure

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.reporting.documents import build_frame_section, require_document_size, write_document
from stressdb.tracker.reporting.page_layout import Section


def save_tables(
    tables: pd.DataFrame | Mapping[str, pd.DataFrame | Figure], file: str | Path, *, force: bool = False
) -> Path:
    """Write tables, tableaux and figures as one Word or LaTeX document, of at most 200,000 cells. Returns its path.

    The results of `tableau` and `ranking` are drawn as tableaux. Each table's `attrs["notes"]` go below it.

    Args:
        tables: A DataFrame that stressdb returned, or a mapping from heading to DataFrame or matplotlib Figure.
        file: The output path, ending in .docx or .tex. The figures of NAME.tex go beside it, as NAME-figure-N.pdf.
        force: Whether to replace a file that stressdb did not write, or that has been edited.

    Example:
        stressdb.save_tables(stressdb.tableau("windows", "WSP >> AlignHeadRight", ["LLHL"]), "tableau.docx")
    """
    items = tables if isinstance(tables, Mapping) else {"": tables}
    if not items or not all(isinstance(item, pd.DataFrame) or isinstance(item, Figure) for item in items.values()):  # noqa: SIM101
        raise StressdbError(
            "`tables` must be a DataFrame, or a non-empty mapping from heading to DataFrame or Figure, "
            f"got {reprlib.repr(tables)}."
        )
    require_document_size([item for item in items.values() if isinstance(item, pd.DataFrame)])
    sections = [
        build_frame_section(str(heading), item) if isinstance(item, pd.DataFrame) else Section(str(heading), [item])
        for heading, item in items.items()
    ]
    write_document(sections, Path(file), force)
    return Path(file)
