"""The only changes to a finished run: its labels, and its deletion."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import chain, count

from sqlalchemy import Connection, delete, insert, select, true, update

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.store.database import DiskFullError, Store
from stressdb.tracker.store.deletion import delete_rows
from stressdb.tracker.store.sweeps import group_by_prefix
from stressdb.tracker.store.tables import run, run_tag


def check_labels(name: str | None, tags: Sequence[str] = (), note: str | None = None) -> None:
    if name is not None and re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", name):
        raise StressdbError(f"`name` cannot be a number, got {name!r}: numbers are reserved for run ids.")
    for label in [*([] if name is None else [name]), *tags]:
        if not 0 < len(label) <= 200 or not label.isprintable() or label != label.strip():
            raise StressdbError(
                f"A name or tag must be 1 to 200 printable characters, with no whitespace at either end, "
                f"got {label[:40]!r}."
            )
    if note and len(note) > 5_000:
        raise StressdbError(f"`note` has {len(note):,} characters; the limit is 5,000.")


def read_used_names(connection: Connection) -> set[str]:
    """Return the names of the runs and the sweeps."""
    return set(connection.scalars(select(run.c.name).union(select(run.c.sweep)))) - {None}


def choose_unused_name(base_name: str, used_names: Collection[str]) -> str:
    """Return `base_name`, with a numeric suffix if it is one of `used_names`."""
    names = chain([base_name], (f"{base_name}.{number}" for number in count(2)))
    return next(name for name in names if name not in used_names)


def check_names(connection: Connection, names: Sequence[str | None], run_id: int | None = None) -> None:
    """Raise StressdbError if a sweep, or a run other than `run_id`, has one of `names`."""
    if not (given_names := [name for name in names if name]):
        return
    for column, condition in [(run.c.sweep, true()), (run.c.name, run.c.run_id != (run_id or 0))]:
        query = select(column, run.c.run_id).where(column.in_(given_names), condition).order_by(run.c.run_id)
        if conflict := connection.execute(query.limit(1)).first():
            raise StressdbError(f"The name {conflict[0]!r} is taken (see run {conflict[1]}). Choose another.")


def update_labels(
    store: Store, run_id: int, name: str | None, note: str | None, tags: Sequence[str], untag: Sequence[str]
) -> None:
    """Change a run's labels. An empty name or note removes it."""
    check_labels(name or None, tags, note)
    with store.begin_write() as connection:
        check_names(connection, [name], run_id)
        if changes := {key: text or None for key, text in {"name": name, "note": note}.items() if text is not None}:
            connection.execute(update(run).filter_by(run_id=run_id).values(changes))
        connection.execute(delete(run_tag).filter_by(run_id=run_id).where(run_tag.c.tag.in_([*tags, *untag])))
        for tag in set(tags):
            connection.execute(insert(run_tag).values(run_id=run_id, tag=tag))


def delete_runs(store: Store, run_ids_by_uuid: Mapping[str, int]) -> None:
    """Delete runs, with the batches and models that no other run shares. Those of a sweep are deleted together."""
    for uuids in group_by_prefix(run_ids_by_uuid).values():
        first_run_id = run_ids_by_uuid[uuids[0]]
        try:
            delete_rows(store, first_run_id, uuids, is_disk_full=False)
        except DiskFullError:
            with store.release_reserve():
                delete_rows(store, first_run_id, uuids, is_disk_full=True)
