"""Display the progress of long operations on stderr."""

from collections.abc import Iterator
from contextlib import contextmanager

lazy from rich import progress as bars
lazy from rich.console import Console

from stressdb.cli.output import print_note
from stressdb.simulations.core import progress


@contextmanager
def show_progress() -> Iterator[None]:
    """Show a progress bar in a terminal. Otherwise, print a line when each stage first starts."""
    columns = (bars.SpinnerColumn(), bars.TextColumn("{task.description}", markup=False), bars.BarColumn())
    console, stages = Console(stderr=True), [""]
    counts = (bars.TextColumn("{task.fields[count]}"), bars.TimeRemainingColumn())
    with bars.Progress(
        *columns, *counts, console=console, transient=True, disable=not console.is_terminal, redirect_stdout=False
    ) as bar:

        def update_progress(stage: str, completed: int, total: int | None) -> None:
            if stage != stages[-1]:
                if not console.is_terminal and stage not in stages:
                    print_note(f"{stage}…")
                stages.append(stage)
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(stage, total=total, count="")
            bar.update(
                bar.task_ids[0], completed=completed, total=total, count=f"{completed:,} of {total:,}" if total else ""
            )

        with progress.register_listener(update_progress):
            yield
