"""The command `ranking`."""

from typing import Annotated

from typer import Argument, Option, Typer

import stressdb
from stressdb.cli import options as o
from stressdb.cli.output import print_note, show_frame
from stressdb.cli.progress import show_progress
from stressdb.cli.study import PANEL, TABLE
lazy from stressdb.rankings import load_rankings
lazy from stressdb.simulations.ranking.study_rankings import RankingOptions
lazy from stressdb.tracker.reporting import ranking_output

app = Typer()


@app.command(rich_help_panel=PANEL)
def ranking(
    study: Annotated[str, Argument(metavar="STUDY", help="A tableau file, a TOML file or a built-in study.")],
    teachers: o.Teachers = None,
    method: Annotated[
        str, Option(metavar="rcd|bcd|lfcd", help="Recursive, Biased or Low Faithfulness Constraint Demotion.")
    ] = "rcd",
    show: Annotated[
        str | None,
        Option(
            metavar="TABLE",
            help="strata (the default), conditions, comparative, tableaux, necessity, bounded, choices or conflict.",
        ),
    ] = None,
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="INPUT", help="Show only this input's tableaux. May be repeated.")
    ] = None,
    choice: Annotated[
        int | None, Option(metavar="N", help="With hidden structure or variation, only this choice of winners.")
    ] = None,
    likeliest: Annotated[
        bool, Option("--likeliest", help="Take only each input's most frequent form as its winner.")
    ] = False,
    settings: o.Settings = None,
    seconds: Annotated[float, Option(min=0, help="The limit on each teacher's search.")] = 60,
    output_format: o.Format = TABLE,
    plot: o.Plot = None,
    document: o.Document = None,
    force: o.Force = False,
) -> None:
    """Find which rankings a language needs, and why.

    --plot draws the Hasse diagram. --to writes the table that --show names, or else every table and the diagram.

    Example: stressdb ranking windows --teacher fixed-right-2 --show conditions
    """
    options, names = RankingOptions(method.lower(), choice, likeliest, seconds, inputs or []), o.split_values(teachers)
    with show_progress():
        rankings = load_rankings(
            study, o.parse_settings(settings), names, options, needs_teacher=show != "bounded" or bool(plot)
        )
        if plot or (document and not show):
            rankings.require_one_teacher("--plot" if plot else "--to without --show")
        if output_format in (TABLE, o.OutputFormat.latex):
            frame = ranking_output.build_display_ranking(rankings, show or "strata")
        else:
            frame = rankings.build_table(show or "strata")
    show_frame(frame, output_format)
    if document:
        with show_progress():
            tables = ranking_output.build_ranking_sections(rankings, show)
            stressdb.save_tables(tables, document, force=force)
        print_note(f"Wrote {document}.")
    if plot:
        stressdb.figures.save(ranking_output.draw_ranking(rankings), plot, force)
        print_note(f"Drew {plot}.")
