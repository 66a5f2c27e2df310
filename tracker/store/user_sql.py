"""Execute users' SQL queries. The database enforces that they are read-only."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from sqlalchemy import inspect

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.store import run_lookup
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.sqlite_file import ConcurrentWriteError

QueryResult = tuple[list[str], Iterator[tuple[Any, ...]]]


@contextmanager
def execute_query(store: Store, sql: str | None) -> Iterator[QueryResult]:
    """Yield the column names and a row iterator for `sql`. If `sql` is None, the rows list the views' columns."""
    run_lookup.mark_interrupted_runs(store)
    with store.connect() as connection:
        if sql is None:
            inspector = inspect(connection)
            views = [
                (view, ", ".join(column["name"] for column in inspector.get_columns(view)))
                for view in sorted(inspector.get_view_names())
            ]
            yield ["view", "columns"], iter(views)
            return
        driver: Any = connection.connection.driver_connection
        if store.is_sqlite:
            driver.execute("PRAGMA query_only = ON")
            driver.set_authorizer(_check_is_read_only)
            cursor = driver.cursor()
        else:
            driver.read_only = True
            cursor = driver.cursor("query")  # A server-side cursor streams rows, and accepts only one query.
        try:
            cursor.execute(sql)
            yield (
                [column[0] for column in cursor.description or []],
                chain.from_iterable(iter(lambda: cursor.fetchmany(5_000), [])),
            )
        except (connection.dialect.loaded_dbapi.Error, UnicodeError) as error:
            if isinstance(error, ConcurrentWriteError):
                raise
            raise StressdbError(
                f"The query failed: {str(error).splitlines()[0]}. "
                "Only one SELECT is allowed, and the store is read-only here. `stressdb sql` lists the views."
            ) from None
        finally:
            cursor.close()


def _check_is_read_only(action: int, pragma_name: str | None, *_: Any) -> int:
    """`query_only` protects this database, but would let ATTACH and VACUUM INTO create other files."""
    if action == sqlite3.SQLITE_ATTACH or (
        action == sqlite3.SQLITE_PRAGMA and pragma_name not in ("table_info", "table_list")
    ):
        return sqlite3.SQLITE_DENY
    return sqlite3.SQLITE_OK
