"""Locks that are released when the process that holds them exits, even if it is killed.

A run is running exactly as long as its lock is held, which the runs of a sweep share. SQLite stores use file locks.
PostgreSQL uses advisory locks on the writer's connection, so a writer that has lost its lock cannot write.
"""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf

from filelock import FileLock, Timeout
from sqlalchemy import Connection, func, select

from stressdb.tracker.store.database import Store, StoreError

CLAIM_TIMEOUT_SECONDS = 2
"""How long to wait for a run's lock, which a process that lists runs also holds briefly."""


@contextmanager
def acquire_file_lock(store: Store, name: str, timeout: float = inf) -> Iterator[bool]:
    """Hold a lock in the store's directory. Yields False if another process still holds it after `timeout` seconds."""
    try:
        (store.folder / "locks").mkdir(exist_ok=True)
        lock = FileLock(store.folder / "locks" / name, timeout=timeout)
        with suppress(Timeout):
            lock.acquire()
    except OSError as error:
        raise StoreError(f"Cannot write to the store {store.folder}: {error.strerror}.") from None
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def acquire_lock(store: Store, connection: Connection, name: str, timeout: float = inf) -> Iterator[bool]:
    """Hold a lock that all clients of the database share. `connection` must have no open transaction."""
    if store.is_sqlite:
        with acquire_file_lock(store, name, timeout) as is_acquired:
            yield is_acquired
        return
    key = int.from_bytes(hashlib.sha256(f"stressdb/{name}".encode()).digest()[:8], signed=True)
    deadline = time.monotonic() + timeout
    # Without keepalives, the server takes hours to detect that a client's machine has lost power.
    connection.exec_driver_sql("SET tcp_keepalives_idle = 60")
    try_lock = select(func.pg_try_advisory_lock(key))
    while not (is_acquired := bool(connection.scalar(try_lock))) and time.monotonic() < deadline:
        time.sleep(0.05)
    connection.commit()
    try:
        yield is_acquired
    finally:
        if is_acquired and not connection.invalidated:
            connection.rollback()
            connection.execute(select(func.pg_advisory_unlock(key)))
            connection.commit()
