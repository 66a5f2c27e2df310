"""Identify the runs that were created together, and the sweeps that are too large to present run by run.

The UUIDs of runs that were created together share a prefix. It names their common lock and, for a large sweep, their
entry in MLflow. Up to release 0.2.0 each run had its own prefix.
"""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import uuid4

from sqlalchemy import ColumnElement, func, literal_column, select

from stressdb.tracker.store.database import Store
from stressdb.tracker.store.tables import run

MAX_SMALL_SWEEP_RUNS = 20
"""A sweep with more runs is large: it is one row in the list of runs, and one entry in MLflow."""
PREFIX_LENGTH = 16
# PostgreSQL groups by an expression only if it has no bound parameters.
_PREFIX = func.substr(run.c.uuid, literal_column("1"), literal_column(str(PREFIX_LENGTH)))


def is_large(run_count: int) -> bool:
    return run_count > MAX_SMALL_SWEEP_RUNS


def create_uuids(count: int) -> list[str]:
    """Return `count` UUIDs that share a new prefix."""
    prefix = get_prefix(uuid4().hex)
    return [prefix + uuid4().hex[PREFIX_LENGTH:] for _ in range(count)]


def get_prefix(uuid: str) -> str:
    return uuid[:PREFIX_LENGTH]


def group_by_prefix(uuids: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for uuid in uuids:
        groups.setdefault(get_prefix(uuid), []).append(uuid)
    return groups


def build_prefix_filter(prefix: str) -> ColumnElement[bool]:
    return run.c.uuid.startswith(prefix)


def read_runs(store: Store, prefix: str) -> Sequence[Any]:
    """Return rows of (run_id, sweep, status, name, note) for the runs that have `prefix`, in order."""
    query = select(run.c.run_id, run.c.sweep, run.c.status, run.c.name, run.c.note).where(build_prefix_filter(prefix))
    with store.connect() as connection:
        return connection.execute(query.order_by(run.c.run_id)).all()


def find_large_prefixes(store: Store) -> set[str]:
    """Return the prefix of each large sweep."""
    with store.connect() as connection:
        return set(connection.scalars(select(_PREFIX).group_by(_PREFIX).having(func.count() > MAX_SMALL_SWEEP_RUNS)))
