"""Publish runs as a report, or to MLflow."""

from collections.abc import Sequence
from pathlib import Path

from stressdb.results import Run
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.lists import ensure_list
from stressdb.tracker.mlflow.sync import attach_report, log_tracking_uri, sync_store
from stressdb.tracker.reporting.report import write_report
from stressdb.tracker.store.database import StoreLike, as_store


def report(
    run: Run | Sequence[Run],
    file: str | Path | None = None,
    format: str | None = None,
    *,
    force: bool = False,
    mirror: bool = True,
) -> Path:
    """Write a run's findings, figures, tables, methods and provenance as one file. Returns its path.

    Args:
        run: A finished run. Or a sequence of runs, such as `sweep` and `load_all` return, to compare them.
        file: The output path. By default ./run-N.html or ./run-N.tex; for several runs, ./runs-FIRST-LAST.html.
        format: "html" for a self-contained page, "docx" for Word, or "latex" for tables. By default as `file` ends.
        force: Whether to replace a file that stressdb did not write, or that has been edited.
        mirror: Whether to attach the report and its figures in MLflow to the run, or to the first of several.

    Example:
        stressdb.report(run, "windows.tex", mirror=False)
    """
    if not (runs := ensure_list(run)) or not all(isinstance(item, Run) for item in runs):
        raise StressdbError(f"`run` must be a Run or a list of them, as `load` and `load_all` return, got {run!r}.")
    stored_runs = [item.stored for item in runs]
    path, attachments = write_report(stored_runs, file, format, force)
    if mirror:
        log_tracking_uri(mirror)
        attach_report(stored_runs[0], attachments)
    return path


def sync(store: StoreLike = None, adopt: bool = False) -> int:
    """Rebuild or complete the MLflow mirror. Returns the number of runs that it changed.

    Args:
        store: As for `load`.
        adopt: On a shared MLflow, take over the runs that this store mirrored from another machine or name.

    Example:
        stressdb.sync()  # Takes about a second per run.
    """
    return sync_store(as_store(store), adopt)[1]
