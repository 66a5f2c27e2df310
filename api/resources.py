"""Connect the execution of runs to the summary and to MLflow, which `tracker/runs` must not import."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from stressdb.tracker.mlflow import sync
from stressdb.tracker.mlflow.backlog import open_backlog
from stressdb.tracker.reporting.summary import summarize_run
from stressdb.tracker.runs.execution import FinishCallback, Resources


def create_resources(workers: int | None, scheduler: str | None, mirror: bool) -> Resources:
    return Resources(workers, scheduler, summarize_run, partial(_open_mlflow_callback, mirror))


@contextmanager
def _open_mlflow_callback(mirror: bool) -> Iterator[FinishCallback]:
    """Yield a callback that queues finished runs for MLflow, or that does nothing if `mirror` is false."""
    if not mirror:
        yield lambda run, more_follow: None
        return
    sync.log_tracking_uri(mirror)
    with open_backlog() as backlog:
        yield backlog.add
