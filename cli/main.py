"""The `stressdb` command."""

import gc
import logging
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated
lazy from importlib import metadata

from typer import Abort, Exit, Option, Typer, TyperException

from stressdb.cli import analyze, history, output, ranking, share, simulate, study, tableau, typologies
from stressdb.cli import options as o
from stressdb.cli.help_format import CommandGroup
from stressdb.cli.progress import show_progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.store.passwords import redact
lazy from stressdb.upgrade import upgrade_store

app = Typer(
    cls=CommandGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)
database_app = Typer(cls=CommandGroup, no_args_is_help=True, help="Maintain the store's database.")
for command_module in (simulate, study, ranking, typologies, tableau, history, share):
    app.add_typer(command_module.app)
app.add_typer(analyze.app, name="analyze", rich_help_panel=history.PANEL)
app.add_typer(database_app, name="db", rich_help_panel=history.PANEL)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print("stressdb", metadata.version("stressdb"))
        raise Exit


@app.callback()
def stressdb(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Find what constraints predict, and what learners make of it.

    Start with `stressdb run FILE` to fit a spreadsheet of counts, or `stressdb studies` for a study of word stress.
    """
    o.set_default_store(store_directory, database)


@database_app.command()
def upgrade(store_directory: o.StoreDirectory = None, database: o.Database = None) -> None:
    """Migrate the store to this version's format, after a backup on SQLite.

    Example: stressdb db upgrade
    """
    with show_progress():
        message = upgrade_store(o.open_store(store_directory, database))
    output.print_note(message)


def invoke(arguments: list[str]) -> int:
    """Run a command line, and return its exit code, which is 2 for invalid input."""
    log = logging.getLogger("stressdb")
    log.handlers, log.propagate = [output.NoteHandler()], False
    log.setLevel(logging.INFO)
    try:
        return int(app(arguments, prog_name="stressdb", standalone_mode=False) or 0)
    except (
        StressdbError,
        OSError,
        UnicodeError,
    ) as error:  # OSError covers, for example, a file name that is too long.
        for line in redact(f"Error: {error}").split("\n"):
            output.print_note(line)
    except Abort:
        output.print_note("Nothing was changed.")
        return 1
    except TyperException as error:
        if message := error.format_message():
            output.print_note(f"Error: {redact(message)}{'' if message.endswith(('.', '?')) else '.'} See --help.")
    return 2


def main() -> None:
    # The matrices are small, and BLAS's own threads would only compete with the learner's for the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(1_000_000)  # Importing the libraries, with MLflow, allocates 700,000 objects and no garbage.
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    interrupts: list[int] = []

    def record_interrupt(signal_number: int, _frame: object) -> None:
        interrupts.append(signal_number)
        raise KeyboardInterrupt

    # A library or a finalizer may discard the KeyboardInterrupt, so the exit code follows the signal itself.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, record_interrupt)
    exit_code = invoke(sys.argv[1:])
    with suppress(BrokenPipeError):
        sys.stdout.flush()
    # Everything is committed and closed. Exit without joining threads that still simulate a cancelled batch.
    os._exit(128 + signal.SIGINT if interrupts else exit_code)
