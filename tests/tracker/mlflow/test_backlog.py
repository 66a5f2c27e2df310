"""A sweep's runs are mirrored while its later ones are simulated."""

import sqlite3
import threading
from contextlib import closing

from support.mlflow_stores import create_client, get_entries
from support.runs import SMALL_SETTINGS, as_options

import stressdb
from stressdb.tracker.mlflow import content, tags

SWEEP = ["run", *as_options(SMALL_SETTINGS), "--vary", "seed=1,2,3", "--name", "seeds"]


def test_sweep_mirrors_all_but_last_run_in_background(mirrored_run, cli, monkeypatch):
    write_artifacts, threads = content.write_artifacts, []

    def record_thread(*arguments, **options):
        threads.append(threading.current_thread())
        return write_artifacts(*arguments, **options)

    monkeypatch.setattr(content, "write_artifacts", record_thread)
    cli(*SWEEP)
    assert [thread is threading.main_thread() for thread in threads] == [False, False, True]
    assert {get_entries(create_client())[f"seeds-{number}"].info.status for number in (1, 2, 3)} == {"FINISHED"}


def test_search_by_uuid_uses_index(mirrored_run):
    query = f"EXPLAIN QUERY PLAN SELECT * FROM tags WHERE key = '{tags.UUID}' AND value = 'any'"
    with closing(sqlite3.connect("stressdb-store/mlflow.sqlite")) as database:
        assert "value=?" in database.execute(query).fetchone()[-1]


def test_mirror_failure_is_logged_once_and_loses_no_run(mirrored_run, cli, monkeypatch):
    def raise_os_error(*_):
        raise OSError("the power failed")

    with monkeypatch.context() as patch:
        patch.setattr(content, "write_artifacts", raise_os_error)
        assert cli(*SWEEP).err.count("the power failed") == 1
    assert stressdb.runs().status.tolist() == ["finished"] * 4
    assert stressdb.sync() == 3
