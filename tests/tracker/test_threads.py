"""Concurrent threads get the same results as a single thread."""

import threading
from concurrent.futures import ThreadPoolExecutor

import matplotlib
from support.runs import SMALL_SETTINGS, run_small_study

import stressdb
from stressdb import figures
from stressdb.tracker.reporting import plots
from stressdb.tracker.store import schema

THREAD_COUNT = 4


def run_concurrently(function):
    barrier = threading.Barrier(THREAD_COUNT)

    def call_after_barrier(index):
        barrier.wait()
        return function(index)

    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        return list(executor.map(call_after_barrier, range(THREAD_COUNT)))


def test_threads_create_separate_stores():
    stores = run_concurrently(lambda index: schema.create_store(stressdb.Store(f"store-{index}")))
    assert [len(stressdb.runs(store=store)) for store in stores] == [0] * THREAD_COUNT


def test_threads_run_and_mirror_into_separate_stores(caplog):
    runs = run_concurrently(lambda index: stressdb.run("windows", SMALL_SETTINGS, store=f"store-{index}"))
    assert [record.message for record in caplog.records if record.levelname == "WARNING"] == []
    assert all(run.weights().equals(runs[0].weights()) for run in runs)


def test_figures_drawn_in_threads_equal_the_serial_figure():
    run = run_small_study()
    original_parameters = dict(matplotlib.rcParams)

    def render_curves(_):
        return plots.render_figure(figures.curves(run), "svg")

    assert run_concurrently(render_curves) == [render_curves(0)] * THREAD_COUNT
    assert dict(matplotlib.rcParams) == original_parameters
