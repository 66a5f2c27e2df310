"""Commands that simulate: run, resume, extend, verify and reproduce."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import stressdb
from stressdb.cli import options as o
from stressdb.cli.output import print_note, show_comparison, show_frame, show_result, show_summary
from stressdb.cli.progress import show_progress
lazy from stressdb.resources import create_resources
lazy from stressdb.simulations.config.loading import parse_value
lazy from stressdb.simulations.learners.user_defined import load_learner_file
lazy from stressdb.tracker.mlflow.backlog import open_backlog
lazy from stressdb.tracker.reproduction import verdicts

app = Typer()
PANEL = "Simulate"
CodeFile = Annotated[
    str | None, Option(metavar="FILE.py", help="The file that defines the run's learner, if it is user-defined.")
]


@app.command(rich_help_panel=PANEL)
def run(
    study: o.StudyName = "windows",
    settings: o.Settings = None,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=A,B",
            help="Make a run for each value, or for each of a range: `1..20`, `500..2500:5` or `0.01..1:9:log`. "
            "May be repeated.",
        ),
    ] = None,
    name: o.Name = None,
    tags: o.Tags = None,
    note: o.Note = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    mirror: o.Mirror = True,
    output_format: o.Format = o.OutputFormat.table,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Simulate a study, store it, mirror it to MLflow, and summarise it.

    Example: stressdb run windows --set learners=500 --vary learning.rate=0.05,0.1
    """
    arguments: dict[str, Any] = {
        "name": name,
        "tags": tags or [],
        "note": note,
        "workers": workers,
        "scheduler": scheduler,
    }

    def simulate() -> list[stressdb.Run]:
        arguments.update(mirror=mirror, store=o.open_store(store_directory, database))
        if not vary:
            return [stressdb.run(study, o.parse_settings(settings), **arguments)]
        values = {key: _parse_values(text) for key, text in o.parse_key_values(vary, "--vary").items()}
        return stressdb.sweep(study, values, o.parse_settings(settings), **arguments)

    _simulate_and_show(simulate, output_format)


@app.command(rich_help_panel=PANEL)
def resume(
    run: Annotated[
        str | None, Argument(metavar="[RUN]", help="A run or a sweep: by default your latest unfinished one.")
    ] = None,
    code: CodeFile = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    mirror: o.Mirror = True,
    output_format: o.Format = o.OutputFormat.table,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Finish an interrupted run or sweep, with the results of an uninterrupted one.

    Example: stressdb resume 3
    """
    _load_learners(code)
    arguments: dict[str, Any] = {
        "store": o.open_store(store_directory, database),
        "workers": workers,
        "scheduler": scheduler,
    }
    _simulate_and_show(lambda: stressdb.resume(run, mirror=mirror, **arguments), output_format)


@app.command(rich_help_panel=PANEL)
def extend(
    run: Annotated[str | None, Argument(metavar="[RUN]", help="A run or a sweep: by default your latest run.")] = None,
    learners: Annotated[int | None, Option(help="How many learners to add to each teacher.")] = None,
    teachers: o.Teachers = None,
    until: Annotated[
        str | None,
        Option(
            metavar="SHARE",
            help="Add learners until the evidence is resolved, and the fitted generations' simulation error is ± this.",
        ),
    ] = None,
    cap: Annotated[int, Option(help="The most learners that --until may add to a run.")] = 5_000_000,
    code: CodeFile = None,
    name: o.Name = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    mirror: o.Mirror = True,
    output_format: o.Format = o.OutputFormat.table,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Make a new run or sweep that adds learners to a finished one.

    Example: stressdb extend 1 --until 10%
    """
    share = None if until is None else o.parse_number(until, "--until")
    arguments: dict[str, Any] = {"name": name, "workers": workers, "scheduler": scheduler, "mirror": mirror}
    _load_learners(code)

    def simulate() -> list[stressdb.Run]:
        store = o.open_store(store_directory, database)
        parents = stressdb.load_all(run, store=store) if run else [stressdb.load(None, store)]
        arguments.update(teachers=o.split_values(teachers), until=share, cap=cap)
        if parents[0].stored.row.sweep == run and run:
            return stressdb.extend(parents, learners, **arguments)
        return [stressdb.extend(parents[0], learners, **arguments)]

    _simulate_and_show(simulate, output_format)


@app.command(rich_help_panel=PANEL)
def verify(
    run: o.RunName = None,
    learners: Annotated[int, Option(help="How many of each teacher's learners to simulate again.")] = 64,
    code: CodeFile = None,
    output_format: o.Format = o.OutputFormat.table,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Simulate a sample of a run again. The exit code is 1 if it does not match.

    Example: stressdb verify 1
    """
    _load_learners(code)
    with show_progress():
        verdict_table = stressdb.load(run, o.open_store(store_directory, database)).verify(learners)
    show_frame(verdict_table, output_format)
    raise Exit(int((verdict_table.verdict == "different").any()))


@app.command(rich_help_panel=PANEL)
def reproduce(
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    mirror: o.Mirror = True,
    output_format: o.Format = o.OutputFormat.table,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Test every checkable claim of the two papers, running whatever the store lacks.

    Example: stressdb reproduce --format csv
    """
    with show_progress():
        claims = verdicts.reproduce_claims(
            o.open_store(store_directory, database), create_resources(workers, scheduler, mirror)
        )
    if output_format == o.OutputFormat.table:  # The widest column is last, so that it hides no other.
        columns = ["verdict", "study", "published", "criterion", "ours", "low", "high", "claim"]
        claims = replace(claims, table=claims.table[columns])
    show_result(claims, output_format)


def _load_learners(file: str | None) -> None:
    if file:
        load_learner_file(file)


def _parse_values(text: str) -> list[Any]:
    """Parse comma-separated values. A value that is itself a list is written in brackets."""
    values = parse_value(f"[{text}]")
    return values if isinstance(values, list) else [parse_value(value) for value in o.split_values([text])]


def _simulate_and_show(simulate: Callable[[], list[stressdb.Run]], output_format: o.OutputFormat) -> None:
    """Call `simulate`, and print the results before waiting for MLflow."""
    with open_backlog() as backlog:
        with show_progress():
            runs = simulate()
        try:
            _show_results(runs, output_format)
        finally:  # Also after a BrokenPipeError.
            with show_progress():
                backlog.finish()


def _show_results(runs: list[stressdb.Run], output_format: o.OutputFormat) -> None:
    if len(runs) == 1:
        show_summary(runs[0], output_format)
    else:
        show_comparison(runs, output_format)
        print_note(f"These runs are the sweep {runs[0].stored.row.sweep}.")
    print_note(
        f"Stored in {runs[0].stored.store}. Next: `stressdb analyze --help`, `stressdb report` or `stressdb ui`."
    )
