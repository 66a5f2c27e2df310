"""The per-run cache, and the stored summary."""

import gc
import weakref

import numpy as np
from support.runs import SMALL_SETTINGS, execute_sql, run_small_study

import stressdb
from stressdb.tracker.store import results, stored_run
from stressdb.tracker.store.stored_run import cache_per_run


@cache_per_run
def create_array(run, size=1):
    return np.zeros(size)


def test_value_is_cached_by_run_and_arguments():
    run, other_run = run_small_study().stored, run_small_study().stored
    assert create_array(run, 2) is create_array(run, 2)
    assert create_array(other_run, 2) is not create_array(run, 2)
    assert len(create_array(run, 3)) == 3


def test_value_is_freed_with_its_run():
    run_small_study()
    run = stressdb.load(1).stored
    reference = weakref.ref(create_array(run))
    gc.collect()
    assert reference() is not None
    del run
    gc.collect()
    assert reference() is None


def test_unfinished_run_is_not_cached():
    run_small_study()
    execute_sql(stressdb.Store(), "UPDATE run SET status = 'interrupted'")
    run = stressdb.load(1).stored
    assert run.count_outcomes().sum() == 36
    execute_sql(run.store, "UPDATE batch_outcome SET learners = 2 * learners")
    assert run.count_outcomes().sum() == 72


def test_sweep_holds_caches_of_latest_runs_only():
    seeds = list(range(stored_run.MAX_CACHED_RUNS + 2))
    runs = stressdb.sweep("windows", {"seed": seeds}, SMALL_SETTINGS | {"lengths.max": 4}, mirror=False)
    assert [bool(run.stored.cached_functions) for run in runs] == [False] * 2 + [True] * stored_run.MAX_CACHED_RUNS
    assert runs[0].stored.count_outcomes().sum() == 36


def test_stored_summary_is_invalidated_by_code_change(store):
    run = run_small_study().stored
    results.replace_summary(run, {"count": np.int64(3)})
    assert results.read_summary(run) == {"count": 3}
    execute_sql(store, "UPDATE run_summary SET code = 'other code'")
    assert results.read_summary(run) is None
