"""Mirror finished runs: those of a small sweep on a background thread, and the others when the backlog closes."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from queue import Empty, Queue, ShutDown
from threading import Thread

from stressdb.simulations.core import progress
from stressdb.tracker.mlflow import sync
from stressdb.tracker.store import sweeps
from stressdb.tracker.store.stored_run import StoredRun

IDLE_TIMEOUT_SECONDS = 0.5
"""How long the mirror stays open for the next run. Other processes cannot write to it during that time."""

_active_backlog: ContextVar[Backlog | None] = ContextVar("backlog", default=None)


class Backlog:
    def __init__(self) -> None:
        self._queue = Queue[StoredRun]()
        self._thread = Thread(target=self._sync_queued_runs, daemon=True, context=copy_context())
        self._deferred_runs: list[StoredRun] = []
        self._has_failed = False
        self._is_large_by_prefix: dict[str, bool] = {}

    def add(self, run: StoredRun, more_follow: bool = False) -> None:
        """Queue `run` for the background thread if `more_follow`, and otherwise defer it until `finish`.

        The runs of a large sweep are all deferred, because they share one entry.
        """
        if not more_follow or self._is_in_large_sweep(run):
            self._deferred_runs.append(run)
            return
        if self._thread.ident is None:
            self._thread.start()
        self._queue.put(run)

    def finish(self) -> None:
        """Wait for the thread, then mirror the deferred runs. A failure is logged, and stops all further attempts."""
        self._queue.shutdown()
        queued_count = self._queue.qsize()
        while self._thread.is_alive():
            progress.report(sync.STAGE, queued_count - self._queue.qsize(), queued_count)
            self._thread.join(0.1)
        deferred_runs, self._deferred_runs = self._deferred_runs, []
        if deferred_runs and not self._has_failed:
            sync.try_to_sync(deferred_runs[0].store, deferred_runs)

    def cancel(self) -> None:
        """Stop after the current run. `stressdb sync` mirrors the remaining ones."""
        self._queue.shutdown(immediate=True)
        if self._thread.is_alive():
            self._thread.join()

    def _is_in_large_sweep(self, run: StoredRun) -> bool:
        if (prefix := sweeps.get_prefix(run.uuid)) not in self._is_large_by_prefix:
            self._is_large_by_prefix[prefix] = prefix in sweeps.find_large_prefixes(run.store)
        return self._is_large_by_prefix[prefix]

    def _sync_queued_runs(self) -> None:
        with suppress(ShutDown):
            while not self._has_failed:
                run = self._queue.get()
                self._has_failed = not sync.try_to_sync(run.store, self._iterate_burst(run))

    def _iterate_burst(self, first_run: StoredRun) -> Iterator[StoredRun]:
        """Yield `first_run`, and then each run that arrives within IDLE_TIMEOUT_SECONDS."""
        yield first_run
        with suppress(Empty, ShutDown):
            while True:
                yield self._queue.get(timeout=IDLE_TIMEOUT_SECONDS)


@contextmanager
def open_backlog() -> Iterator[Backlog]:
    """Yield a backlog whose runs are mirrored by the end of the block. Nested blocks share the outermost backlog."""
    if outer_backlog := _active_backlog.get():
        yield outer_backlog
        return
    backlog = Backlog()
    token = _active_backlog.set(backlog)
    try:
        yield backlog
        backlog.finish()
    finally:
        _active_backlog.reset(token)
        backlog.cancel()
