"""Report the progress of long computations to the current context's listener."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

ProgressListener = Callable[[str, int, int | None], None]
"""Receives the stage's name, the completed count, and the total count or None if it is unknown."""

_listener: ContextVar[ProgressListener | None] = ContextVar("progress_listener", default=None)


@contextmanager
def register_listener(listener: ProgressListener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def report_step(stage: str, completed: int, total: int) -> Iterator[None]:
    """Report one of many steps, and suppress the reports within it."""
    report(stage, completed, total)
    with register_listener(lambda *_: None):
        yield


def report(stage: str, completed: int = 0, total: int | None = None) -> None:
    if listener := _listener.get():
        listener(stage, completed, total)
