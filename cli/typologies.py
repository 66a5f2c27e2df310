"""The command `typology`."""

import re
import shutil
import sys
from typing import Annotated

from typer import Option, Typer
lazy import pandas as pd

import stressdb
from stressdb.cli import options as o
from stressdb.cli.output import print_note, show_frame
from stressdb.cli.progress import show_progress
from stressdb.cli.study import PANEL, TABLE
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.names import match_names

app = Typer()
MIN_INPUT_COLUMNS = 3


@app.command(rich_help_panel=PANEL)
def typology(
    study: o.StudyName = "windows",
    theory: Annotated[
        str | None, Option(metavar="ot|hg", help="Rankings or weights: by default typology.factorial, or else ot.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="INPUT", help="Show only these inputs' forms or implications. May be repeated."),
    ] = None,
    show_implications: Annotated[
        bool, Option("--implications", help="List the mappings that imply others in every language. --plot draws them.")
    ] = False,
    settings: o.Settings = None,
    seconds: Annotated[float, Option(min=0, help="How long to search, before giving up on an exact list.")] = 300,
    output_format: o.Format = TABLE,
    plot: o.Plot = None,
    document: o.Document = None,
    force: o.Force = False,
) -> None:
    """List every language that the constraints generate.

    Each has its forms, its volume and a grammar that generates it.

    Example: stressdb typology gordon --theory ot
    """
    if plot and not show_implications:
        raise StressdbError(f"--plot {plot} needs --implications: the list of languages has no figure.")
    with show_progress():
        if show_implications:
            frame = document_frame = stressdb.implications(
                study, theory, o.parse_settings(settings), seconds, inputs or []
            )
        else:
            languages = stressdb.typology(study, theory, o.parse_settings(settings), seconds)
            frame = select_typology_columns(languages, inputs or [], output_format in (TABLE, o.OutputFormat.latex))
            document_frame = select_typology_columns(languages, inputs or [], True, fit_terminal=False)
    show_frame(frame, output_format)
    if document:
        stressdb.save_tables(document_frame, document, force=force)
        print_note(f"Wrote {document}.")
    if plot:
        stressdb.figures.save(stressdb.figures.implications(frame), plot, force)
        print_note(f"Drew {plot}.")


def select_typology_columns(
    typology: pd.DataFrame, inputs: list[str], is_human_readable: bool, fit_terminal: bool = True
) -> pd.DataFrame:
    """If `is_human_readable`, drop empty columns, put the grammars last and, if `fit_terminal`, keep only what fits."""
    columns = list(typology.columns)
    metadata_columns, input_columns = columns[: columns.index("grammar")], columns[columns.index("grammar") + 1 :]
    inputs = [
        f"{name} (input)" if f"{name} (input)" in input_columns else name for name in match_names(inputs, input_columns)
    ]
    for name in inputs:
        if name not in input_columns and re.fullmatch("[LH]+", name) and len(name) > max(map(len, input_columns)):
            raise StressdbError(f"The study has no input as long as {name:.40}. Set lengths.max={len(name)} for it.")
        if name not in input_columns:
            raise create_unknown_name_error("input", name, input_columns)
    selected_inputs = list(dict.fromkeys(inputs or input_columns))
    if not is_human_readable:
        return typology[[*metadata_columns, "grammar", *selected_inputs]]
    metadata_columns = [name for name in metadata_columns if typology[name].notna().any()]
    frame = typology[[*metadata_columns, *selected_inputs, "grammar"]]
    if inputs or not fit_terminal or not sys.stdout.isatty():
        return frame
    widths = {
        name: 2 + max(len(name), typology[name].astype(str).str.len().max()) for name in [*selected_inputs, "grammar"]
    }
    available_width = shutil.get_terminal_size().columns - 17 - 11 * (len(metadata_columns) - 1)
    if sum(widths.values()) <= available_width:
        return frame
    while len(selected_inputs) > MIN_INPUT_COLUMNS and sum(widths[name] for name in selected_inputs) > available_width:
        selected_inputs.remove(
            min(selected_inputs, key=lambda name: typology[name].nunique())
        )  # It distinguishes the fewest languages.
    omitted = "the grammars" + (
        f" and {len(input_columns) - len(selected_inputs):,} inputs" if selected_inputs != input_columns else ""
    )
    frame = typology[[*metadata_columns, *selected_inputs]]
    frame.attrs["notes"] = [
        *typology.attrs["notes"],
        f"To fit the screen, {omitted} are left out: --format csv has all.",
    ]
    return frame
