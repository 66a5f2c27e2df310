"""Running, extending, verifying and stopping."""

import signal
import threading
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
from support.runs import SMALL_SETTINGS, execute_sql, read_run_contents, run_small_study
from support.servers import wait_until

import stressdb
from stressdb.simulations.core import progress
from stressdb.tracker.runs.execution import Resources, start_runs
from stressdb.tracker.runs.sweep_plans import plan_sweep


def test_extend_until_stops_at_cap_with_warning(cli):
    run_small_study({"teachers": "", "learners": 5})
    assert "--cap was reached" in cli("extend", 1, "--until", "1%", "--cap", 100, "--no-mirror").err
    assert 150 < sum(stressdb.load(2).stored.teachers.values()) <= 250


def test_results_are_independent_of_workers_and_other_teachers(store):
    settings = {"learners": 1400, "words": 30, "checkpoints": 2}
    (
        run_small_study(settings, workers=1),
        run_small_study(settings, workers=2),
        run_small_study(settings | {"teachers": "window-right-3"}),
    )
    assert read_run_contents(1) == read_run_contents(2)
    assert read_run_contents(3) == read_run_contents(1, teacher="window-right-3")
    assert stressdb.load(3).curves().equals(stressdb.load(1).curves(["window-right-3"]))


def test_extension_matches_larger_run_and_survives_parent_deletion(store):
    parent = run_small_study()
    before, extended = read_run_contents(1), stressdb.extend(parent, 8, name="more", mirror=False)
    run_small_study({"learners": 20})
    partly_extended = stressdb.extend(extended, 3, teachers=["window-right-2"], mirror=False)
    assert read_run_contents(1) == before
    assert list(partly_extended.stored.teachers.values()) == [23, 20, 20]
    assert partly_extended.confusion().groupby("teacher").probability.sum().tolist() == pytest.approx([1, 1, 1])
    parent.delete()
    assert read_run_contents(2) == read_run_contents(3)
    assert stressdb.sql("SELECT parent_run_id FROM runs WHERE name = 'more'").values.tolist() == [[1]]


def test_run_is_independent_of_its_tableau_file(store):
    Path("tableaux.txt").write_text("\t\t\tA\na\tb\t1\t1\n\tc\t3\n")
    run = stressdb.run("tableaux.txt", {"words": 500, "learners": 4}, mirror=False)
    Path("tableaux.txt").unlink()
    assert set(stressdb.extend(run, 2, mirror=False).verify().verdict) == {"identical"}


def test_verify_distinguishes_identical_similar_and_different(store, cli):
    run_small_study({"learners": 64})
    assert "matches exactly" in cli("verify").err
    execute_sql(store, "UPDATE run SET settings = replace(settings, '\"seed\": 1', '\"seed\": 2')")
    assert "does NOT match" in cli("verify", code=1).err
    execute_sql(store, "UPDATE run_provenance SET value = 'another' WHERE key = 'cpu'")
    assert "matches in distribution" in cli("verify").err
    execute_sql(store, "UPDATE run SET settings = replace(settings, '\"mean\": 10', '\"mean\": 40')")
    assert "does NOT match" in cli("verify", code=1).err


@pytest.mark.parametrize(
    "statement", ["DELETE FROM batch_outcome WHERE batch_id = 1", "DELETE FROM batch_learner WHERE learner = 9"]
)
def test_verify_detects_damage_outside_sample(store, cli, statement):
    run_small_study()
    execute_sql(store, statement)
    assert "damaged" in cli("verify", "--learners", 1, code=1).err


def test_run_with_other_stream_version_cannot_continue(store, cli):
    run_small_study()
    execute_sql(store, "UPDATE run SET stream_version = 0")
    assert "random stream" in cli("extend", 1, "--learners", 1, code=2).err
    execute_sql(store, "UPDATE run SET status = 'interrupted'")
    assert "random stream" in cli("resume", code=2).err


def test_default_sweep_name_avoids_existing_run_name():
    run_small_study(name="sweep-2")
    stressdb.sweep("windows", {"seed": [1, 2]}, SMALL_SETTINGS, mirror=False)
    assert [run.id for run in stressdb.load_all("sweep-2.2")] == [2, 3]


def test_finished_runs_of_interrupted_sweep_have_results():
    def raise_on_second_run(stage, *_):
        if stage == "Run 2: learners":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.register_listener(raise_on_second_run):
        stressdb.sweep("windows", {"seed": [1, 2]}, SMALL_SETTINGS, mirror=False)
    runs = stressdb.runs()
    assert (runs.status.tolist(), runs.result.notna().tolist()) == (["finished", "interrupted"], [True, False])


def test_callbacks_run_before_and_after_status_becomes_finished(store):
    events = []

    def summarize(run):
        events.append((run.run_id, run.refresh().row.status, int(run.count_outcomes().sum())))
        if run.run_id == 2:
            raise ValueError("no summary")

    def record_finish(run, more_follow):
        events.append((run.run_id, run.row.status, more_follow))

    resources = Resources(1, None, summarize, lambda: nullcontext(record_finish))
    with pytest.raises(ValueError, match="no summary"):
        start_runs(store, plan_sweep("windows", {"seed": [1, 2, 3]}, SMALL_SETTINGS), resources, "")
    assert events == [(1, "running", 36), (1, "finished", True), (2, "running", 36)]
    assert stressdb.runs().status.tolist() == ["finished", "failed", "interrupted"]


def test_ctrl_c_stops_worker_threads():
    run_small_study()
    before = set(threading.enumerate())

    def send_interrupt_after_threads_start():
        wait_until(lambda: any(thread.name.startswith("ThreadPool") for thread in set(threading.enumerate()) - before))
        time.sleep(0.2)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    threading.Thread(target=send_interrupt_after_threads_start).start()
    with pytest.raises(KeyboardInterrupt):
        run_small_study({"words": 10**10, "teachers": "fixed-left-3"})  # Hours of work.
    signal.signal(signal.SIGUSR1, previous)
    wait_until(lambda: set(threading.enumerate()) <= before)
