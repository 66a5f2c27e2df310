"""Commands that publish runs: export, archive, import, report, ui and sync."""

import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import stressdb
from stressdb.cli import options as o
from stressdb.cli.output import print_note
from stressdb.cli.progress import show_progress
from stressdb.tracker.store.passwords import redact
lazy from stressdb.simulations.config.loading import BUILT_IN_STUDIES
lazy from stressdb.tracker.mlflow import connection, server, views
lazy from stressdb.tracker.mlflow import sync as mlflow_sync

app = Typer()
PANEL = "Share"

Force = Annotated[bool, Option("--force", help="Replace files that exist.")]


@app.command(rich_help_panel=PANEL)
def export(
    source: Annotated[
        str | None, Argument(metavar="[RUN]", help="A run: by default your latest. For Praat or OTSoft, also a study.")
    ] = None,
    destination: Annotated[
        Path | None,
        Option("--to", "--output", "-o", metavar="DIR", help="Where to write: by default ./run-N, or ./STUDY-export."),
    ] = None,
    output_format: Annotated[str, Option("--format", help="csv, parquet, praat or otsoft.")] = "csv",
    teachers: o.Teachers = None,
    learner: Annotated[int | None, Option(help="For Praat or OTSoft: use this learner's weights.")] = None,
    member: Annotated[int | None, Option(help="With --learner, that population's member: by default 1.")] = None,
    settings: o.Settings = None,
    force: Force = False,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Write a run's tables for R and pandas, or tableaux and a grammar for Praat or OTSoft.

    Example: stressdb export 1 --format praat --teacher window-right-3 --learner 1
    """
    with show_progress():
        if (
            source
            and output_format in ("praat", "otsoft")
            and learner is None
            and member is None
            and (source in BUILT_IN_STUDIES or Path(source).is_file())
        ):
            destination = destination or Path(f"{Path(source).stem}-export")
            files = stressdb.export_study(
                source, destination, output_format, o.parse_settings(settings), o.split_values(teachers), force
            )
        elif settings:
            raise stressdb.StressdbError("--set applies to a study, exported with --format praat or otsoft.")
        else:
            run = stressdb.load(source, o.open_store(store_directory, database))
            destination = destination or Path(f"run-{run.id}")
            files = run.export(destination, output_format, o.split_values(teachers), learner, force, member)
    print(*files, sep="\n")
    if output_format == "otsoft" and learner:
        print_note("An OTSoft file holds no weights: the learner's only share frequencies out among parses.")


@app.command(rich_help_panel=PANEL)
def archive(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Finished runs, or sweeps.")],
    destination: Annotated[Path, Option("--to", "--output", "-o", metavar="FILE", help="The ZIP file to write.")],
    force: Force = False,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Write runs and their data as one file, for a co-author or a supplement.

    Example: stressdb archive 1 --to supplement.zip
    """
    with show_progress():
        path = stressdb.archive(*runs, to=destination, force=force, store=o.open_store(store_directory, database))
    print(path)


@app.command("import", rich_help_panel=PANEL)
def import_archive(
    file: Annotated[Path, Argument(metavar="FILE", help="A file that `stressdb archive` wrote.")],
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Add an archive's runs to the store, and print their numbers.

    Example: stressdb import supplement.zip
    """
    with show_progress():
        runs = stressdb.import_archive(file, o.open_store(store_directory, database))
    print(*(run.id for run in runs))


@app.command(rich_help_panel=PANEL)
def report(
    runs: Annotated[
        list[str] | None, Argument(metavar="[RUN]...", help="One run, several, or a sweep: by default your latest run.")
    ] = None,
    destination: Annotated[
        Path | None,
        Option(
            "--to", "--output", "-o", metavar="FILE", help="Where to write: by default ./run-N.html, .docx or .tex."
        ),
    ] = None,
    output_format: Annotated[
        str | None, Option("--format", help="html, docx, or latex for booktabs tables: by default as the file ends.")
    ] = None,
    force: o.Force = False,
    mirror: Annotated[bool, Option(help="Whether to attach the report and its figures to the run in MLflow.")] = True,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Write one self-contained page: findings, figures, tables, methods and provenance.

    For a sweep or several runs, the page compares them.

    Example: stressdb report 1 --to windows.html
    """
    with show_progress():
        store = o.open_store(store_directory, database)
        loaded_runs = stressdb.load_all(*runs, store=store) if runs else [stressdb.load(None, store)]
        report_file = stressdb.report(loaded_runs, destination, output_format, force=force, mirror=mirror)
    print(report_file)


@app.command(rich_help_panel=PANEL)
def ui(
    port: Annotated[
        int | None, Option(min=1, max=65_535, help="The port on 127.0.0.1: by default the first free one from 5000.")
    ] = None,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Bring the MLflow mirror up to date, and serve its pages to this machine alone.

    Example: stressdb ui --port 5001
    """
    store, address = o.open_store(store_directory, database), connection.get_tracking_uri() or ""
    if not address.startswith("http"):
        server.choose_port(port)  # Refuse a port that is taken before a long sync, rather than after it.
    mlflow_sync.log_tracking_uri(True)
    with show_progress():
        experiment_id, _ = mlflow_sync.sync_store(store, figures=address.startswith("http"))
    if address.startswith("http"):
        print(redact(views.build_runs_url(address, experiment_id)))
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    print_note("Starting MLflow. Ctrl-C stops it.")
    port = server.choose_port(port)
    try:
        with server.start_server(store, port) as mlflow_server:
            print(views.build_runs_url(f"http://{server.HOST}:{port}", experiment_id), flush=True)
            mlflow_sync.sync_while_serving(store, mlflow_server)
    finally:
        with show_progress():
            mlflow_sync.import_user_tags(store)


@app.command(rich_help_panel=PANEL)
def sync(
    adopt: Annotated[
        bool, Option("--adopt", help="On a shared MLflow, take over what this store mirrored before it moved.")
    ] = False,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Rebuild or complete the MLflow mirror from the store.

    Example: stressdb sync
    """
    mlflow_sync.log_tracking_uri(True)
    with show_progress():
        experiment_id, changed_count = mlflow_sync.sync_store(o.open_store(store_directory, database), adopt)
    print_note(f"The mirror is up to date. Runs added or updated: {changed_count}.")
    if (address := connection.get_tracking_uri() or "").startswith("http"):
        print_note(f"It is at {views.build_runs_url(address, experiment_id)}")
