"""The command `tableau`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import stressdb
from stressdb.cli import options as o
from stressdb.cli.output import print_note, show_frame
from stressdb.cli.study import PANEL, TABLE
from stressdb.simulations.core.errors import StressdbError

app = Typer()


@app.command(rich_help_panel=PANEL)
def tableau(
    study: Annotated[
        str | None, Argument(metavar="[STUDY]", help="A built-in study, a TOML file or a tableau file.")
    ] = None,
    weights: Annotated[
        list[str] | None,
        Option(
            metavar="A=1,B=2",
            help="Weights, the rest being 0, or a ranking such as 'A >> B'. By default a Praat file's own.",
        ),
    ] = None,
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="INPUT", help="Only this input. May be repeated.")
    ] = None,
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="Use the tableaux and a learner of this run.")
    ] = None,
    teacher: Annotated[str | None, Option(help="The learner's teacher.")] = None,
    learner: Annotated[int | None, Option(help="The learner's or its population's number: by default 1.")] = None,
    member: Annotated[int | None, Option(help="In a population, the member's number: by default 1.")] = None,
    generation: Annotated[int | None, Option(help="In a chain, the learner's generation: by default the last.")] = None,
    settings: o.Settings = None,
    document: o.Document = None,
    force: o.Force = False,
    output_format: o.Format = TABLE,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Draw tableaux under given weights, or a learner's.

    The theory of grammar is that of the study's algorithm.

    Example: stressdb tableau windows --weights WSP=15,AlignHeadRight=10 --input LLHL
    """
    uses_stored_run = any(option is not None for option in (run, teacher, learner, member, generation))
    if uses_stored_run and (study or settings or weights):
        raise StressdbError(
            "Give a study with --weights, or a stored learner with --run, --teacher and --learner; not both."
        )
    if uses_stored_run:
        source = stressdb.load(run, o.open_store(store_directory, database))
        learner, member = (1 if number is None else number for number in (learner, member))
        frame = stressdb.tableau(source, source.grammar(teacher, learner, generation, member), inputs or [])
    elif study and study.isdigit() and not Path(study).exists():
        raise StressdbError(f"There is no study or file {study}. For a stored run, write --run {study}.")
    else:
        frame = stressdb.tableau(
            study or "windows", ",".join(weights) if weights else None, inputs or [], o.parse_settings(settings)
        )
    if document:
        stressdb.save_tables(frame, document, force=force)
    show_frame(frame, output_format)
    if document:
        print_note(f"Wrote {document}.")
