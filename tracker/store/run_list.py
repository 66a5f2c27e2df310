"""List the runs that match filters, with selected values from their summaries."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Connection,
    Select,
    bindparam,
    case,
    exists,
    false,
    func,
    select,
    true,
)

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error, suggest_name
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.run_lookup import mark_interrupted_runs, to_utc
from stressdb.tracker.store.sweeps import MAX_SMALL_SWEEP_RUNS
from stressdb.tracker.store.tables import run, run_axis, run_parameter, run_result, run_tag

STATUSES = ("running", "finished", "interrupted", "failed")
COLUMNS = ["run_id", "name", "study", "status", "created_at", "created_by", "sweep", "tags"]

type _Query = Select[*tuple[Any, ...]]


class RunFilter(NamedTuple):
    """The conditions that a listed run must meet. An empty one matches every run."""

    study: str | None = None
    status: str | None = None
    tags: Sequence[str] = ()
    settings: Mapping[str, str] = {}
    sweep: str | None = None


class SweepSize(NamedTuple):
    """The matching runs of a large sweep, for which one row stands."""

    run_count: int
    finished_count: int
    axis_names: list[str]


def list_runs(
    store: Store, run_filter: RunFilter, limit: int | None = None, result_keys: Sequence[str] = ()
) -> list[tuple[Any, ...]]:
    """Return the latest `limit` rows, oldest first. Unless `run_filter` names a sweep, a large sweep is one row.

    A row has the COLUMNS, and then a dict of the values that the run's stored summary has for `result_keys`.
    An undetermined value is NaN. A sweep's row has its first run's id, and a SweepSize in place of the dict.
    """
    # There may be more ids than a statement may have parameters.
    interrupted_ids: BindParameter[Any] = bindparam(
        "ids", list(mark_interrupted_runs(store)), expanding=True, literal_execute=True
    )
    status = case((run.c.run_id.in_(interrupted_ids) & (run.c.status == "running"), "interrupted"), else_=run.c.status)
    with store.connect() as connection:
        columns = [status.label(name) if name == "status" else run.c[name] for name in COLUMNS[:-1]]
        matches = select(*columns).where(*_build_filters(connection, run_filter, status)).cte("matches")
        large_sweeps = select(matches.c.sweep).where(
            matches.c.sweep.is_not(None), false() if run_filter.sweep else true()
        )
        large_sweeps = large_sweeps.group_by(matches.c.sweep).having(func.count() > MAX_SMALL_SWEEP_RUNS)
        query = select(matches).where(matches.c.sweep.is_(None) | matches.c.sweep.not_in(large_sweeps.correlate(None)))
        rows = _read_run_rows(connection, query.order_by(matches.c.run_id.desc()).limit(limit), result_keys)
        for sweep in connection.scalars(large_sweeps).all():
            rows += _read_sweep_rows(connection, select(matches).filter_by(sweep=sweep))
    return sorted(rows, key=itemgetter(0))[-limit if limit else None :]


def _read_run_rows(connection: Connection, query: _Query, result_keys: Sequence[str]) -> list[tuple[Any, ...]]:
    rows, run_ids = connection.execute(query).all(), select(query.subquery().c.run_id)
    tags: dict[int, list[str]] = {}
    for run_id, tag in connection.execute(select(run_tag).where(run_tag.c.run_id.in_(run_ids)).order_by(run_tag.c.tag)):
        tags.setdefault(run_id, []).append(tag)
    result_query = select(run_result.c.run_id, run_result.c.key, run_result.c.value)
    result_query = result_query.filter_by(analysis="summary", options="").where(
        run_result.c.run_id.in_(run_ids), run_result.c.key.in_(result_keys)
    )
    results: dict[int, dict[str, float]] = {}
    for run_id, key, value in connection.execute(result_query):
        results.setdefault(run_id, {})[key] = math.nan if value is None else value
    return [
        (*row[:4], to_utc(row[4]), *row[5:], ",".join(tags.get(row[0], [])) or None, results.get(row[0], {}))
        for row in rows
    ]


def _read_sweep_rows(connection: Connection, query: _Query) -> list[tuple[Any, ...]]:
    """Return one row for the runs of `query`, with the tags that they all have, or none if they have been deleted."""
    if not (runs := sorted(connection.execute(query), key=itemgetter(0))):
        return []
    first_run, status_counts = runs[0], Counter(row.status for row in runs)
    status = next(name for name in ("running", "failed", "interrupted", "finished") if status_counts[name])
    tag_query = select(run_tag.c.tag).where(run_tag.c.run_id.in_(select(query.subquery().c.run_id)))
    tags = ",".join(sorted(connection.scalars(tag_query.group_by(run_tag.c.tag).having(func.count() == len(runs)))))
    axis_query = select(run_axis.c.key).filter_by(run_id=first_run.run_id).order_by(run_axis.c.position)
    size = SweepSize(len(runs), status_counts["finished"], list(connection.scalars(axis_query)))
    return [(first_run.run_id, None, first_run.study, status, to_utc(first_run[4]), *first_run[5:], tags or None, size)]


def _build_filters(
    connection: Connection, run_filter: RunFilter, status: ColumnElement[str]
) -> list[ColumnElement[bool]]:
    if run_filter.status not in (None, *STATUSES):
        raise create_unknown_name_error("status", run_filter.status, STATUSES)
    if run_filter.sweep:
        sweeps = connection.scalars(select(run.c.sweep).where(run.c.sweep.is_not(None)).distinct()).all()
        if run_filter.sweep not in sweeps:
            raise create_unknown_name_error("sweep", run_filter.sweep, sweeps)
    values = [(run.c.study, run_filter.study), (status, run_filter.status), (run.c.sweep, run_filter.sweep)]
    return [
        *(column == value for column, value in values if value),
        *(exists().where(run_tag.c.run_id == run.c.run_id, run_tag.c.tag == tag) for tag in run_filter.tags),
        *(_build_parameter_filter(connection, key, value) for key, value in run_filter.settings.items()),
    ]


def _build_parameter_filter(connection: Connection, key: str, value: str) -> ColumnElement[bool]:
    if not connection.scalar(select(exists().where(run_parameter.c.key == key))):
        raise StressdbError(
            f"No run has the setting {key!r}. "
            f"{suggest_name(key, connection.scalars(select(run_parameter.c.key).distinct()))}"
        )
    has_value = run_parameter.c.value == value
    with suppress(ValueError):
        has_value |= run_parameter.c.number == float(value)
    return exists().where(run_parameter.c.run_id == run.c.run_id, run_parameter.c.key == key, has_value)
