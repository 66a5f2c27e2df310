"""Commands for stored runs: runs, show, diff, label, delete and sql."""

from typing import Annotated

from typer import Argument, Option, Typer, confirm

import stressdb
from stressdb.cli import options as o
from stressdb.cli import output
lazy from stressdb.tracker.reporting import run_headlines
lazy from stressdb.tracker.reporting.summary import format_heading
lazy from stressdb.tracker.reporting.table_writers import escape_control_characters
lazy from stressdb.tracker.store import run_list, user_sql

app = Typer()
PANEL = "Stored runs"
TABLE = o.OutputFormat.table
DEFAULT_ROW_LIMIT = 40


@app.command(rich_help_panel=PANEL)
def runs(
    study: Annotated[str | None, Option(help="Only runs of this study.")] = None,
    status: Annotated[str | None, Option(help="Only running, finished, interrupted or failed runs.")] = None,
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="Only runs with this tag. May be repeated.")
    ] = None,
    where: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Only runs with this setting. May be repeated.")
    ] = None,
    sweep: Annotated[
        str | None, Option(metavar="NAME", help="Only the runs of this sweep, in a row each however many they are.")
    ] = None,
    show_all: Annotated[
        bool, Option("--all", help=f"Show more than the latest {DEFAULT_ROW_LIMIT}, as other formats always do.")
    ] = False,
    output_format: o.Format = TABLE,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """List runs, with each one's headline result. A large sweep is one row.

    Example: stressdb runs --study windows --where learning.rate=0.1
    """
    limit = None if show_all or output_format != TABLE else DEFAULT_ROW_LIMIT + 1
    store, settings = o.open_store(store_directory, database), o.parse_key_values(where, "--where")
    run_filter = run_list.RunFilter(study, status, tags or [], settings, sweep)
    rows, notes = run_headlines.list_runs_with_headlines(store, run_filter, limit)
    output.show_rows(run_headlines.COLUMNS, rows[len(rows) == limit :], output_format)
    if len(rows) == limit:
        output.print_note(f"These are the latest {DEFAULT_ROW_LIMIT}. --all shows the rest.")
    for text in notes:
        output.print_note(text)


@app.command(rich_help_panel=PANEL)
def show(
    run: o.RunName = None,
    output_format: o.Format = TABLE,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """A run's settings, provenance and results.

    Example: stressdb show 1
    """
    output.show_frame(stressdb.load(run, o.open_store(store_directory, database)).show(), output_format)


@app.command(rich_help_panel=PANEL)
def diff(
    first: o.RequiredRun,
    second: o.RequiredRun,
    output_format: o.Format = TABLE,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Show where two runs' settings and results differ.

    Example: stressdb diff 1 2
    """
    store = o.open_store(store_directory, database)
    differences = stressdb.load(first, store).diff(stressdb.load(second, store))
    is_result = differences.section == "results"
    if output_format != TABLE or not is_result.any():
        output.show_frame(differences, output_format)
        return
    if is_result.all():
        print("The settings and versions are the same.")
    else:
        output.show_frame(differences[~is_result], output_format)
    print()
    output.show_frame(differences[is_result].drop(columns="section").rename(columns={"key": "result"}), output_format)


@app.command(rich_help_panel=PANEL)
def label(
    run: o.RequiredRun,
    name: o.Name = None,
    tags: o.Tags = None,
    untag: Annotated[list[str] | None, Option(metavar="TAG", help="Remove a tag. May be repeated.")] = None,
    note: o.Note = None,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Change a run's name, tags or note.

    Example: stressdb label 1 --name baseline --tag paper
    """
    loaded_run = stressdb.load(run, o.open_store(store_directory, database))
    loaded_run.label(name, note, tags or [], untag or [])
    output.print_note(f"Labelled run {loaded_run.id}. MLflow will follow at the next `stressdb sync` or `stressdb ui`.")


@app.command(rich_help_panel=PANEL)
def delete(
    run: Annotated[str, Argument(metavar="RUN", help="A run's number, name or MLflow id, or a sweep's name.")],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Delete a run or a sweep, and its mirror. Runs that extend it are not affected.

    Example: stressdb delete 2
    """
    loaded_runs = stressdb.load_all(run, store=o.open_store(store_directory, database))
    stored, is_sweep = loaded_runs[0].stored, len(loaded_runs) > 1
    subject = f"the {len(loaded_runs):,} runs of the sweep {run}" if is_sweep else f"run {stored.run_id}"
    if not yes:
        heading = f"Sweep {run}: {len(loaded_runs):,} runs" if is_sweep else format_heading(stored)
        prompt = f"{heading}, by {stored.row.created_by}, in {stored.store}. Delete it for good?"
        confirm(escape_control_characters(prompt), abort=True, err=True)
    stressdb.delete(*loaded_runs)
    output.print_note(f"Deleted {subject} from {stored.store}.")


@app.command(rich_help_panel=PANEL)
def sql(
    query: Annotated[
        str | None, Argument(metavar="[QUERY]", help="One SELECT. With none, the views are listed.")
    ] = None,
    output_format: o.Format = TABLE,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Query the store, read-only.

    Example: stressdb sql "SELECT * FROM confusion WHERE run_id = 1"
    """
    with user_sql.execute_query(o.open_store(store_directory, database), query) as (columns, rows):
        output.show_rows(columns, rows, output_format)
