"""Commands about a study itself: studies and check."""

from typing import Annotated

from typer import Argument, Option, Typer

import stressdb
from stressdb.cli import options as o
from stressdb.cli.output import print_note, show_frame, show_rows
from stressdb.cli.progress import show_progress
from stressdb.simulations.core.errors import create_unknown_name_error
lazy from stressdb.simulations.config.loading import BUILT_IN_STUDIES
lazy from stressdb.simulations.core import progress
lazy from stressdb.simulations.engine.study_loading import load_study

app = Typer()
PANEL = "Design a study"
TABLE = o.OutputFormat.table


@app.command(rich_help_panel=PANEL)
def studies(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A built-in study to print.")] = None,
    output_format: o.Format = TABLE,
) -> None:
    """List the built-in studies, or print one to start from.

    Example: stressdb studies windows > mine.toml
    """
    if name is None:
        show_rows(
            ["study", "description"], [(name, load_study(name).description) for name in BUILT_IN_STUDIES], output_format
        )
    elif name in BUILT_IN_STUDIES:
        print(BUILT_IN_STUDIES[name].read_text(encoding="utf-8"), end="")
    else:
        raise create_unknown_name_error("study", name, BUILT_IN_STUDIES)


@app.command(rich_help_panel=PANEL)
def check(
    study: o.StudyName = "windows",
    theory: Annotated[
        str | None, Option(metavar="ot|hg|maxent", help="The theory of grammar: by default the algorithm's.")
    ] = None,
    settings: o.Settings = None,
    seconds: Annotated[float, Option(min=0, help="How long to look for each teacher's grammar.")] = 10,
    output_format: o.Format = TABLE,
) -> None:
    """Find which teachers the grammar can represent.

    It also gives the study's size, its identical languages and its redundant constraints.

    Example: stressdb check windows
    """
    with show_progress():
        progress.report("Checking")
        frame = stressdb.check(study, o.parse_settings(settings), seconds, theory)
    show_frame(frame, output_format)
    if frame.finding.isin(["possible", "marginal"]).any():
        print_note(
            "The grammar beside a teacher is one of many that represent it; try it with `stressdb tableau --weights`. "
            "`stressdb ranking` says which rankings are crucial."
        )
