"""Ingest beside MLflow's `log_batch`, and a store of 1,000 runs beside a store of one."""

import os
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric
from rows import format_header, format_row, measure_process, measure_seconds
from support.servers import STRESSDB, start_postgres

import stressdb
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.tracker.runs.plans import plan_run
from stressdb.tracker.runs.provenance import collect_provenance
from stressdb.tracker.store import schema
from stressdb.tracker.store.results import replace_results
from stressdb.tracker.store.stored_run import StoredRun
from stressdb.tracker.store.writer import open_writer

RUNS = 1_000


def run_benchmark(directory: Path) -> Iterator[str]:
    os.chdir(directory)
    with start_postgres() as postgres:
        yield from format_header("Points a second", "stressdb", "`log_batch`", "Ratio")
        yield format_row("SQLite", *_measure_ingest(stressdb.Store("ingest"), "sqlite:///plain.sqlite"))
        tracking = postgres.create_database("plain").replace("postgresql", "postgresql+psycopg")
        yield format_row(
            "PostgreSQL", *_measure_ingest(stressdb.Store(db=postgres.create_database("ingest")), tracking)
        )
        yield ""
        yield from format_header(
            f"Seconds with {RUNS:,} runs, and the ratio to one", "SQLite", "Ratio", "PostgreSQL", "Ratio"
        )
        sqlite = _measure_queries(*(_fill(stressdb.Store(f"runs{runs}"), runs) for runs in (1, RUNS)))
        server = _measure_queries(
            *(_fill(stressdb.Store(db=postgres.create_database(f"runs{runs}")), runs) for runs in (1, RUNS))
        )
        yield from (format_row(name, *sqlite[name], *server[name]) for name in sqlite)


def _measure_ingest(store: stressdb.Store, tracking: str) -> tuple[float, float, float]:
    """A point is one SSE value. The weights and outcomes stored beside them are not counted."""
    planned_run = plan_run("windows")
    simulator = Simulator(planned_run.study, planned_run.model)
    batches = [simulator.simulate(Job(teacher, range(1, 1281))) for teacher in planned_run.learners]
    with open_writer(schema.create_store(store)) as run_writer:
        (run_id,) = run_writer.create_runs([planned_run], {})
        elapsed_seconds = measure_seconds(
            lambda: [run_writer.add_batch(run_id, batch, list(planned_run.model.language_indices)) for batch in batches]
        )
    stressdb_result = sum(batch.trajectories.size for batch in batches) / elapsed_seconds
    client, now = MlflowClient(tracking), int(time.time() * 1000)
    mlflow_id = client.create_run("0").info.run_id
    points = [
        Metric(f"sse{learner}", sse, now, step)
        for learner, curve in enumerate(batches[0].trajectories.tolist())
        for step, sse in enumerate(curve)
    ]
    baseline = len(points) / measure_seconds(
        lambda: [client.log_batch(mlflow_id, points[start : start + 1000]) for start in range(0, len(points), 1000)]
    )
    return stressdb_result, baseline, stressdb_result / baseline


def _fill(store: stressdb.Store, runs: int) -> stressdb.Store:
    """One run of `windows` with 5 teachers and 100 learners each, and then copies of it."""
    settings = {"learners": 100, "teachers": [f"window-right-{size}" for size in range(2, 7)]}
    results = stressdb.run(settings=settings, store=store, mirror=False).stored.read_results()
    planned_run = plan_run("windows", settings)
    simulator = Simulator(planned_run.study, planned_run.model)
    batches = [simulator.simulate(Job(teacher, range(1, 101))) for teacher in planned_run.learners]
    for _ in range(runs - 1):
        with open_writer(store) as run_writer:
            (run_id,) = run_writer.create_runs([planned_run], collect_provenance())
            for batch in batches:
                run_writer.add_batch(run_id, batch, list(planned_run.model.language_indices))
            run_writer.set_final_status([run_id], "finished")
        replace_results(StoredRun(store, run_id), "summary", {}, {key: value or 0 for key, value in results.items()})
    return store


def _get_store_options(store: stressdb.Store) -> list[object]:
    return ["--db", store.url.render_as_string(hide_password=False)] if store.url else ["--store", store.folder]


def _measure_queries(small_store: stressdb.Store, large_store: stressdb.Store) -> dict[str, tuple[float, float]]:
    """Alternate between the two stores, and return the best time on `large_store` with its ratio to `small_store`."""
    views = stressdb.sql(store=small_store).view
    workloads = {
        "`runs`": (3, lambda store: measure_process(*STRESSDB, "runs", *_get_store_options(store))),
        "`analyze`": (3, lambda store: measure_process(*STRESSDB, "analyze", "summary", 1, *_get_store_options(store))),
        **{f"view `{view}`": (15, partial(stressdb.sql, f"SELECT * FROM {view} WHERE run_id = 1")) for view in views},
    }
    times = {}
    for name, (repeat_count, workload) in workloads.items():
        timings = [
            [measure_seconds(partial(workload, store)) for store in (large_store, small_store)]
            for _ in range(repeat_count)
        ]
        large, small = map(min, zip(*timings, strict=True))
        times[name] = large, large / small
    return times
