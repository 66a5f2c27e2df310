"""Open a store's SQLite file, even in a read-only directory or on a full disk.

To isolate readers from writers, SQLite needs two more files beside the database: its write-ahead log (`-wal`) and the
log's index (`-shm`). It creates them on opening, and removes them when the last connection closes.
"""

import os
import sqlite3
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

BUSY_TIMEOUT_SECONDS = 120
_INDEX_SPACE_ERRORS = ("SQLITE_IOERR_SHMOPEN", "SQLITE_IOERR_SHMSIZE")
_FILE_CREATION_ERRORS = ("SQLITE_CANTOPEN", "SQLITE_READONLY")


class ConcurrentWriteError(sqlite3.OperationalError):
    def __str__(self) -> str:
        return (
            "it is being written, and a concurrent read needs write access to its directory. "
            "Try again when its owner has finished, or ask for a copy."
        )


class FullDiskConnection(sqlite3.Connection):
    """Reads with the log's index in memory, because the disk has no space for it. It cannot write."""


class _UnlockedConnection(sqlite3.Connection):
    """Reads without locks. A concurrent write could corrupt the rows, so a read then raises ConcurrentWriteError."""

    file: Path
    version: tuple[int, ...]

    def cursor(self, *_: Any) -> Any:
        return super().cursor(_CheckedCursor)


def _add_version_check(read: Callable[..., Any]) -> Callable[..., Any]:
    def read_and_check(cursor: Any, *arguments: Any) -> Any:
        try:
            return read(cursor, *arguments)
        finally:
            if _read_version(cursor.connection.file) != cursor.connection.version:
                raise ConcurrentWriteError

    return read_and_check


class _CheckedCursor(sqlite3.Cursor):
    execute = _add_version_check(sqlite3.Cursor.execute)
    fetchone = _add_version_check(sqlite3.Cursor.fetchone)
    fetchmany = _add_version_check(sqlite3.Cursor.fetchmany)
    fetchall = _add_version_check(sqlite3.Cursor.fetchall)
    __next__ = _add_version_check(sqlite3.Cursor.__next__)


def connect(file: Path) -> sqlite3.Connection:
    is_writable = os.access(file.parent, os.W_OK)
    if not is_writable:
        version = _read_version(file)  # Read first: a writer either has a log by now, or changes the file later.
        if not Path(f"{file}-wal").exists():
            connection: _UnlockedConnection = _open(file, "immutable=1", _UnlockedConnection)
            connection.file, connection.version = file, version
            return connection
    try:
        return _open_with_log(file, "", sqlite3.Connection)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname in _INDEX_SPACE_ERRORS:
            return _open_with_log(file, "readonly_shm=1", FullDiskConnection)
        if not is_writable and error.sqlite_errorname.startswith(_FILE_CREATION_ERRORS) and os.access(file, os.R_OK):
            raise ConcurrentWriteError from None
        raise


def to_uri(file: PurePath) -> str:
    """Return a file URI. Unlike `Path.as_uri`, keep a UNC server name in the path, since SQLite rejects a host."""
    path = quote(os.fsencode(file.as_posix()), safe="/:")
    return f"file://{path}" if path.startswith("/") else f"file:///{path}"


def _open(file: Path, options: str, factory: type[sqlite3.Connection]) -> Any:
    return sqlite3.connect(
        f"{to_uri(file)}?{options}", uri=True, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, factory=factory
    )


def _open_with_log(file: Path, options: str, factory: type[sqlite3.Connection]) -> sqlite3.Connection:
    connection: sqlite3.Connection = _open(file, options, factory)
    try:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA schema_version")  # The first read is what opens the log.
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _read_version(file: Path) -> tuple[int, ...]:
    """Return a value that changes whenever `file` is written."""
    try:
        status = file.stat()
    except OSError as error:
        raise sqlite3.OperationalError(error.strerror) from None
    return status.st_ino, status.st_size, status.st_mtime_ns
