"""Resolve run references, and mark runs whose lock is released as interrupted."""

import getpass
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from sqlalchemy import Connection, func, or_, select, update

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.tracker.store import schema, sweeps, tables
from stressdb.tracker.store.database import Store, StoreError
from stressdb.tracker.store.locks import acquire_lock
from stressdb.tracker.store.tables import run

RunReference = int | str | None
MAX_LISTED_RUN_IDS = 8


def get_current_user() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:
        return "unknown"


def to_utc(time: datetime) -> datetime:
    """Convert a stored `time` to UTC. SQLite returns it without a time zone."""
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def format_run_ids(run_ids: Sequence[int]) -> str:
    """List `run_ids`. A long list is written as a range if it is one, and is otherwise truncated."""
    if len(run_ids) > MAX_LISTED_RUN_IDS and list(run_ids) == list(range(run_ids[0], run_ids[-1] + 1)):
        return f"{run_ids[0]} to {run_ids[-1]}"
    return format_truncated_list(list(map(str, run_ids)), MAX_LISTED_RUN_IDS)


def describe_runs(run_ids: Sequence[int]) -> str:
    """Return a sentence's subject, such as "Run 3" or "Runs 3, 5"."""
    return f"{'Runs' if len(run_ids) > 1 else 'Run'} {format_run_ids(run_ids)}"


def mark_interrupted_runs(store: Store) -> set[int]:
    """Return the ids of the runs whose process has exited, and set their status if the store is writable."""
    interrupted_ids: set[int] = set()
    with schema.check_store(store).connect() as connection:
        running = dict(connection.execute(select(run.c.uuid, run.c.run_id).filter_by(status="running")).all())
        connection.rollback()
        for prefix, uuids in sweeps.group_by_prefix(running).items():
            with suppress(StoreError), acquire_lock(store, connection, prefix, timeout=0) as is_acquired:
                if is_acquired:
                    interrupted_ids.update(run_ids := [running[uuid] for uuid in uuids])
                    statement = update(run).filter_by(status="running").where(run.c.run_id.in_(run_ids))
                    with store.begin_write() as write_connection:
                        write_connection.execute(statement.values(status="interrupted"))
    return interrupted_ids


def find_run_id(store: Store, reference: RunReference, statuses: Sequence[str] = ("finished",)) -> int:
    """Resolve a run id, name, UUID or MLflow id. None means the user's latest run that has one of `statuses`."""
    mark_interrupted_runs(store)
    with store.connect() as connection:
        if reference is None:
            return _find_latest_run_id(connection, statuses)
        text = str(reference).strip()
        mlflow_matches = select(tables.run_mirror.c.run_id).filter_by(mlflow_id=text)
        has_reference = or_(run.c.name == text, run.c.uuid == text, run.c.run_id.in_(mlflow_matches))
        run_id = connection.scalar(
            select(run.c.run_id).where(run.c.run_id == int(text) if re.fullmatch("[0-9]{1,9}", text) else has_reference)
        )
        if run_id is not None:
            return int(run_id)
        if sweep_run_ids := get_sweep_run_ids(store, text):
            raise StressdbError(f"{text!r} is a sweep. Name one of its runs: {format_run_ids(sweep_run_ids)}.")
        all_runs = connection.execute(select(run.c.run_id, run.c.name, run.c.sweep).order_by(run.c.run_id.desc())).all()
    names = [
        *dict.fromkeys(row.sweep for row in all_runs if row.sweep),
        *(row.name or str(row.run_id) for row in all_runs),
    ]
    raise create_unknown_name_error("run", text, names)


def get_sweep_run_ids(store: Store, sweep: str) -> list[int]:
    with schema.check_store(store).connect() as connection:
        return list(connection.scalars(select(run.c.run_id).filter_by(sweep=sweep).order_by(run.c.run_id)))


def list_finished_run_ids(store: Store) -> list[int]:
    with store.connect() as connection:
        return list(connection.scalars(select(run.c.run_id).filter_by(status="finished").order_by(run.c.run_id)))


def find_runs_by_digest(store: Store, digest: str) -> list[int]:
    """Return the ids of the runs whose model (tableaux and languages) has `digest`."""
    mark_interrupted_runs(store)
    with store.connect() as connection:
        query = select(run.c.run_id).join(tables.model).where(tables.model.c.digest == digest)
        return list(connection.scalars(query.order_by(run.c.run_id)))


def _find_latest_run_id(connection: Connection, statuses: Sequence[str]) -> int:
    query = select(func.max(run.c.run_id)).where(run.c.status.in_(statuses))
    kind = "finished" if "finished" in statuses else "unfinished"
    if run_id := connection.scalar(query.filter_by(created_by=get_current_user())):
        logging.getLogger("stressdb").info("Using run %s, your latest %s run.", run_id, kind)
        return int(run_id)
    other_run_id = connection.scalar(query)
    raise StressdbError(
        f"You have no {kind} run. "
        + (f"Name another user's, such as {other_run_id}." if other_run_id else "See `stressdb runs`.")
    )
