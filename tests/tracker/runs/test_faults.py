"""Crashes, full disks, lost connections and concurrent processes."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest
from support.manual import write_example_learner
from support.runs import SMALL_SETTINGS, as_options, read_run_contents, run_small_study
from support.servers import STRESSDB, find_free_port, start_process, wait_until

import stressdb
from stressdb import StressdbError
from stressdb.simulations.learners.registry import LEARNERS
from stressdb.tracker.mlflow.sync import sync_store

LONG_SETTINGS = {
    "learners": 64,
    "words": 120_000,
    "checkpoints": 2,
    "teachers": ",".join(f"fixed-left-{size}" for size in range(1, 9)),
}
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
SUSPEND_AFTER_BATCH_SCRIPT = """
import os, signal
from stressdb.cli.main import main
from stressdb.tracker.store.writer import Writer

def add_and_stop(*arguments, add_batch=Writer.add_batch):
    Writer.add_batch = add_batch
    add_batch(*arguments)
    os.kill(os.getpid(), signal.SIGSTOP)

Writer.add_batch = add_and_stop
main()
"""


def count_outcomes(run_id=1):
    with suppress(StressdbError):
        return stressdb.sql(f"SELECT count(*) FROM outcomes WHERE run_id = {run_id}").iloc[0, 0]
    return 0


def get_status(run_id=1):
    return stressdb.runs().set_index("run_id").status[run_id]


@contextmanager
def start_suspended_run(*options):
    """Start a run in a subprocess, which suspends itself with SIGSTOP after storing one batch."""
    command = [
        sys.executable,
        "-c",
        SUSPEND_AFTER_BATCH_SCRIPT,
        "run",
        *as_options(LONG_SETTINGS),
        "--no-mirror",
        *options,
    ]
    with start_process(*command, **PIPES) as process:
        wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
        yield process


def assert_resume_matches_uninterrupted_run(settings=LONG_SETTINGS):
    (run,) = stressdb.resume(mirror=False)
    assert read_run_contents(run.id) == read_run_contents(stressdb.run("windows", settings, mirror=False).id)


@pytest.mark.slow
@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_stopped_run_is_marked_interrupted_and_resumes(store, stop_signal, cli):
    with start_suspended_run("--workers", 1) as process:
        assert get_status() == "running"
        assert "still running" in cli("resume", 1, code=2).err
        assert "is running" in cli("delete", 1, "--yes", code=2).err
        process.send_signal(stop_signal)
        process.send_signal(signal.SIGCONT)
        assert "Traceback" not in process.communicate()[1]
    wait_until(lambda: get_status() == "interrupted")
    assert 0 < count_outcomes() < 512
    for command in ("summary", "curves", "confusion", "generations", "fit", "gap", "weights", "predictions", "compare"):
        assert "not finished" in cli("analyze", command, 1, code=2).err
    for command in (["export", 1], ["report", 1], ["verify", 1], ["extend", 1, "--learners", 1]):
        assert "not finished" in cli(*command, code=2).err
    assert_resume_matches_uninterrupted_run()


@pytest.mark.slow
def test_concurrent_resumes_have_single_writer(store):
    with start_suspended_run("--workers", 1):
        pass
    with ExitStack() as stack:
        processes = [
            stack.enter_context(start_process(*STRESSDB, "resume", 1, "--no-mirror", **PIPES)) for _ in range(2)
        ]
        assert 0 in [process.communicate() and process.returncode for process in processes]
    assert stressdb.sql("SELECT max(attempt) FROM provenance").iloc[0, 0] == 2
    assert read_run_contents(1) == read_run_contents(stressdb.run("windows", LONG_SETTINGS, mirror=False).id)


@pytest.mark.slow
def test_killed_sweep_resumes_all_runs(store):
    with start_suspended_run("--vary", "seed=1,2", "--workers", 1):
        assert (get_status(1), get_status(2)) == ("running", "running")
    wait_until(lambda: get_status(2) == "interrupted")
    assert [run.id for run in stressdb.resume(mirror=False)] == [1, 2]
    assert count_outcomes(1) == count_outcomes(2) == 512


@pytest.mark.slow
def test_file_size_limit_leaves_complete_batches():
    settings = SMALL_SETTINGS | {"learners": 4000, "checkpoints": 25}
    run_small_study({"learners": 1})

    def set_file_size_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    process = subprocess.run(
        [*STRESSDB, "run", *as_options(settings)], preexec_fn=set_file_size_limit, text=True, **PIPES
    )
    assert (process.returncode, "Traceback" in process.stderr, "stressdb resume 2" in process.stderr) == (
        2,
        False,
        True,
    )
    assert (get_status(2), count_outcomes(2) % 1280, count_outcomes(2) > 0) == ("interrupted", 0, True)
    assert_resume_matches_uninterrupted_run(settings)


@pytest.mark.slow
def test_dropped_connection_leaves_complete_batches(postgres, monkeypatch):
    monkeypatch.setenv("STRESSDB_DB", postgres.create_database("dropped"))
    with start_suspended_run("--workers", 1) as process:
        postgres.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = 'dropped'")
        process.send_signal(signal.SIGCONT)
        assert "Cannot use the store" in process.communicate()[1]
    assert (process.returncode, get_status()) == (2, "interrupted")
    assert_resume_matches_uninterrupted_run()


@pytest.mark.slow
def test_twenty_random_kills_do_not_change_results(store):
    settings, generator = LONG_SETTINGS | {"learners": 640, "words": 30_000}, random.Random(0)
    run_id, kill_count = stressdb.run("windows", settings, mirror=False).id, 0
    while kill_count < 20:
        command = ["resume"]
        if get_status(run_id) == "finished":
            command, run_id = ["run", *as_options(settings)], run_id + 1
        before = count_outcomes(run_id)
        with start_process(*STRESSDB, *command, "--workers", 2, "--no-mirror", **PIPES) as process:
            wait_until(lambda run_id=run_id, before=before: count_outcomes(run_id) > before or process.poll() == 0)
            time.sleep(generator.uniform(0, 0.15))
            assert not process.poll(), process.stderr.read()  # A crash must not count as a kill.
        wait_until(lambda run_id=run_id: get_status(run_id) != "running")
        kill_count += get_status(run_id) == "interrupted"
    stressdb.resume(mirror=False)
    assert all(read_run_contents(other_id) == read_run_contents(1) for other_id in range(2, run_id + 1))


@pytest.mark.slow
def test_eight_concurrent_runs_create_store_with_concurrent_reader(store):
    with ExitStack() as stack:
        runs = [
            stack.enter_context(
                start_process(*STRESSDB, "run", *as_options(SMALL_SETTINGS | {"learners": 1500}), **PIPES)
            )
            for _ in range(8)
        ]
        wait_until(count_outcomes)
        while any(process.poll() is None for process in runs):
            assert set(stressdb.runs().status) <= {"running", "finished"}
            assert (
                stressdb.sql("SELECT sum(probability) AS p FROM confusion GROUP BY run_id, teacher").p.round(9) == 1
            ).all()
        assert [(process.returncode, "mirror is not" in process.communicate()[1]) for process in runs] == [
            (0, False)
        ] * 8
    assert all(read_run_contents(run_id) == read_run_contents(1) for run_id in range(2, 9))
    assert sync_store(store, figures=False)[1] == 0


@contextmanager
def start_scheduler():
    """Yield a Dask scheduler's address, and a function that starts a worker for it."""
    address, dask = f"tcp://127.0.0.1:{find_free_port()}", [sys.executable, "-m", "dask"]
    no_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    no_dashboard = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker_command = [*dask, "worker", address, "--host", "127.0.0.1", "--nthreads", 1, "--no-nanny", *no_dashboard]
    with start_process(*dask, "scheduler", "--host", address, *no_dashboard, **no_output):
        yield address, lambda: start_process(*worker_command, **no_output)


@pytest.mark.slow
def test_cluster_matches_threads_for_every_algorithm():
    vary = {"learning.algorithm": [*LEARNERS, write_example_learner()]}
    settings = {"teachers": "fixed-left-1", "lengths.max": 3, "learners": 3, "words": 10}
    with start_scheduler() as (address, start_worker), start_worker():
        remote = stressdb.sweep("windows", vary, settings, scheduler=address, mirror=False)
    local = stressdb.sweep("windows", vary, settings, mirror=False)
    assert [read_run_contents(run.id) for run in remote] == [read_run_contents(run.id) for run in local]


@pytest.mark.slow
def test_cluster_results_survive_killed_worker():
    with (
        start_scheduler() as (address, start_worker),
        start_worker() as killed_worker,
        start_suspended_run("--scheduler", address) as run,
        start_worker(),
    ):
        os.kill(killed_worker.pid, signal.SIGKILL)
        assert count_outcomes() < 512
        run.send_signal(signal.SIGCONT)
        assert run.wait(180) == 0, run.stderr.read()
    assert read_run_contents(1) == read_run_contents(stressdb.run("windows", LONG_SETTINGS, mirror=False).id)
