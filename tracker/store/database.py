"""Locate a store, and open connections and transactions on it."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.store import sqlite_file
from stressdb.tracker.store.passwords import redact

RESERVE_BYTES = 2_000_000

_idle_connections: ContextVar[dict[Store, list[Connection]] | None] = ContextVar("idle", default=None)


class StoreError(StressdbError):
    """A database operation failed. Its transaction was rolled back."""


class DiskFullError(StoreError):
    """An SQLite store's disk has no free space for a write."""


class Store:
    """A directory with an SQLite database and the MLflow mirror; `db` names a PostgreSQL database instead.

    The defaults are STRESSDB_STORE (or ./stressdb-store) and STRESSDB_DB. Nothing is opened until it is used.
    """

    def __init__(self, folder: str | Path | None = None, db: str | None = None) -> None:
        directory = folder or os.environ.get("STRESSDB_STORE") or "stressdb-store"
        if re.match(r"[\w+]{2,}:/", str(directory)):
            raise StressdbError(
                "The store must be a directory, got a URL. Pass a database URL with --db or STRESSDB_DB."
            )
        self.folder = Path(os.path.expanduser(directory)).resolve()  # noqa: PTH111 (Path raises on an unknown ~user)
        self.file = self.folder / "stressdb.sqlite"
        self._reserve_file = self.folder / "reserve"
        # An explicit `folder` that contains a database takes precedence over STRESSDB_DB.
        db = db or (None if folder and os.path.lexists(self.file) else os.environ.get("STRESSDB_DB"))
        self.url = _parse_postgres_url(db) if db else None
        self.is_sqlite = self.url is None

    def __str__(self) -> str:
        return redact(self.url.set(drivername="postgresql", query={})) if self.url else str(self.file)

    def __repr__(self) -> str:
        return f"<Store {self}>"

    @property
    def error_types(self) -> tuple[type[Exception], ...]:
        """The exceptions that the database raises, through SQLAlchemy or directly from its driver."""
        return DBAPIError, self._engine.dialect.loaded_dbapi.Error

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Yield a connection with no open transaction. A database error in the block is raised as a StoreError."""
        try:
            idle = (_idle_connections.get() or {}).get(self)
            with ExitStack() as stack:
                connection = stack.enter_context(idle.pop() if idle else self._engine.connect())
                yield connection
                if idle is not None:
                    connection.rollback()
                    stack.pop_all()
                    idle.append(connection)
        except self.error_types as error:
            cause = getattr(error, "orig", error)
            # SQLite reports an exceeded quota as a failed write.
            is_disk_full = getattr(cause, "sqlite_errorname", None) in ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
            message = f"Cannot use the store {self}: {redact(' '.join(str(cause).split()))}"
            if "invalid connection option" in message:
                message += ". Check the options in its URL, and write any & in a password as %26."
            raise (DiskFullError if is_disk_full else StoreError)(message) from None

    @contextmanager
    def reuse_connections(self) -> Iterator[None]:
        """Pool connections within the block, for many queries that each take less time than opening a connection.

        Outside it no connection stays open, so that a store's file can be copied or deleted and a server restarted.
        """
        if self in (outer_pools := _idle_connections.get() or {}):
            yield
            return
        idle: list[Connection] = []
        token = _idle_connections.set(outer_pools | {self: idle})
        try:
            yield
        finally:
            _idle_connections.reset(token)
            for connection in idle:
                connection.close()

    @contextmanager
    def begin_transaction(self, connection: Connection) -> Iterator[Connection]:
        """Begin a transaction. On SQLite it acquires the write lock first, so contention cannot fail it midway."""
        if isinstance(connection.connection.driver_connection, sqlite_file.FullDiskConnection):
            raise DiskFullError(f"Cannot write to the store {self}: the disk is full. Free space, or delete a run.")
        with connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        with self.connect() as connection, self.begin_transaction(connection):
            yield connection

    @contextmanager
    def begin_migration(self) -> Iterator[Connection]:
        """Begin a transaction in which the schema may change."""
        if self.is_sqlite:
            self.create_directory()
        with self.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")  # So that deleting a run shrinks the file.
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                # SQLite alters a table by replacing it. That must neither cascade nor stop at a view.
                connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
                connection.exec_driver_sql("PRAGMA legacy_alter_table = ON")
                connection.commit()
            with self.begin_transaction(connection):
                yield connection
            if self.is_sqlite and not connection.exec_driver_sql("PRAGMA auto_vacuum").scalar():
                # An existing file changes auto_vacuum only in a VACUUM, which is skipped if disk space is short.
                with suppress(DBAPIError):
                    connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")
                    connection.exec_driver_sql("VACUUM")

    def create_directory(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(
                f"Cannot make the store {self.folder}: {error.strerror}. Choose another with --store."
            ) from None
        if not os.access(self.folder, os.W_OK):
            raise StoreError(f"Cannot write to the store {self.folder}. Choose another with --store.")
        self._allocate_reserve()

    @contextmanager
    def release_reserve(self) -> Iterator[None]:
        """Free an SQLite store's reserved disk space within the block, since even deleting a run needs space."""
        self._reserve_file.unlink(missing_ok=True)
        try:
            yield
        finally:
            self._allocate_reserve()

    def _allocate_reserve(self) -> None:
        with suppress(OSError):
            if self.is_sqlite and (
                not self._reserve_file.exists() or self._reserve_file.stat().st_size < RESERVE_BYTES
            ):
                self._reserve_file.write_bytes(os.urandom(RESERVE_BYTES))  # A file system may compress zeros.

    @cached_property
    def _engine(self) -> Engine:
        if self.url is None:
            return create_engine("sqlite://", creator=partial(sqlite_file.connect, self.file), poolclass=NullPool)
        try:
            timeout = {} if "connect_timeout" in self.url.query else {"connect_timeout": 10}
            # Without an encoding, a SQL_ASCII database would return bytes for text.
            engine = create_engine(self.url, poolclass=NullPool, connect_args=timeout | {"client_encoding": "utf8"})
        except ImportError:
            raise StressdbError(
                "PostgreSQL needs the `postgres` extra: pip install '.[postgres]' in a clone."
            ) from None
        event.listen(engine, "connect", _set_utc_time_zone)
        return engine


def _set_utc_time_zone(driver_connection: Any, _: Any) -> None:
    driver_connection.execute("SET TIME ZONE 'UTC'")
    driver_connection.commit()


def _parse_postgres_url(text: str) -> URL:
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        url = None
    if url is None or not url.drivername.startswith("postgres") or _has_part_of_password_as_host(url):
        raise StressdbError(
            "The database must be a URL like postgresql://USER@HOST/NAME, with any @ in a password written as %40. "
            "For SQLite, pass a directory with --store."
        )
    return url.set(drivername="postgresql+psycopg")


def _has_part_of_password_as_host(url: URL) -> bool:
    """Return whether `url` was split at an @ inside a password, either before the host or in `?password=`."""
    return "@" in f"{url.host}{url.database}" or bool(re.search(r"[?&]\w*password=", f"{url.username}{url.password}"))


StoreLike = Store | str | Path | None


def as_store(store: StoreLike) -> Store:
    """Convert a directory or a PostgreSQL URL to a Store, and return a Store unchanged."""
    if isinstance(store, Store):
        return store
    return Store(db=store) if isinstance(store, str) and "://" in store else Store(store)
