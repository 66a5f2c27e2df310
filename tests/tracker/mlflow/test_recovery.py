"""Recovery from a damaged, copied or unreachable mirror."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from support.mlflow_stores import (
    assert_each_lost_file_is_restored,
    create_client,
    execute_mlflow_sql,
    get_entries,
    list_files,
)
from support.runs import SMALL_SETTINGS, as_options, read_run_contents, run_small_study
from support.servers import PASSWORD, STRESSDB, find_free_port

import stressdb
from stressdb.tracker.mlflow import content, views


@pytest.mark.slow
def test_sync_repairs_damage_without_duplicates(cli, monkeypatch):
    def raise_os_error(*_):
        raise OSError("the power failed")

    def assert_complete():
        mlflow = create_client()
        entries = get_entries(mlflow)
        assert [entry.info.status for entry in entries.values()] == ["FINISHED"] * 4
        assert len(mlflow.get_metric_history(entries["windows #1"].info.run_id, "sse")) == 1
        assert mlflow.list_artifacts(entries["windows #1"].info.run_id)
        assert stressdb.sync() == 0
        return mlflow, entries["fixed-left-3"].info

    with monkeypatch.context() as patch:
        patch.setattr(content, "write_artifacts", raise_os_error)
        assert "the power failed" in cli("run", *as_options(SMALL_SETTINGS)).err
    assert stressdb.sync() == 1
    mlflow, child = assert_complete()
    for corruption in (
        lambda: mlflow.delete_run(child.run_id),
        lambda: mlflow.delete_experiment(child.experiment_id),
        lambda: shutil.rmtree("stressdb-store/artifacts"),
        lambda: shutil.move("stressdb-store/mlflow.sqlite", "stressdb-store/mlflow.sqlite.bak"),
        lambda: Path("stressdb-store/mlflow.sqlite").write_text("not a database" * 100),
    ):
        corruption()
        cli("sync")
        assert_complete()
    assert Path("stressdb-store/mlflow.sqlite.bak").exists()
    stressdb.load().label(name="renamed")
    assert (stressdb.sync(), get_entries(create_client())["windows #1"].data.tags["stressdb.name"]) == (1, "renamed")


def test_single_artifacts_are_restored(mirrored_run):
    stressdb.report(mirrored_run, format="latex")
    assert_each_lost_file_is_restored("stressdb-store/artifacts")


def test_copied_store_does_not_modify_original(mirrored_run):
    shutil.copytree("stressdb-store", "a copy")
    before = list_files("stressdb-store")
    run_small_study(mirror=True, store="a copy", name="second")
    stressdb.report(stressdb.load(1, "a copy"), format="latex")
    stressdb.load(1, "a copy").delete()
    assert list_files("stressdb-store") == before
    shutil.move("stressdb-store", "moved")
    assert stressdb.sync("moved") == 0
    assert (
        len(create_client("moved").list_artifacts(get_entries(create_client("moved"))["windows #1"].info.run_id)) == 8
    )


@pytest.mark.parametrize("kind", ["refusing", "silent", "database"])
def test_unreachable_mlflow_loses_no_result(kind, cli, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1] if kind == "silent" else find_free_port()
        scheme = "postgresql+psycopg" if kind == "database" else "http"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://me:{PASSWORD}@127.0.0.1:{port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
        result = cli("run", *as_options(SMALL_SETTINGS))
    assert result.err.index("will be mirrored to") < result.err.index("learners") < result.err.index("stressdb sync")
    assert PASSWORD not in result.err
    assert read_run_contents(1)


def run_in_subprocess(**options):
    """MLflow is not yet imported there."""
    command = [*STRESSDB, "run", *as_options(SMALL_SETTINGS)]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


@pytest.mark.slow
def test_run_writes_mirror_without_subprocess_or_connection(mirrored_run):
    Path("sitecustomize.py").write_text(
        "import sys\n"
        "def note(text):\n"
        "    with open('events', 'a') as file: print(text, file=file)\n"
        "note('started')\n"
        "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and note(event))\n"
    )
    path = os.pathsep.join([str(Path.cwd()), os.environ.get("PYTHONPATH", "")])
    process = run_in_subprocess(env={"PATH": "", "HOME": str(Path.cwd()), "PYTHONPATH": path})
    assert "mirror is not" not in process.stderr
    assert Path("events").read_text().split() == ["started"]
    first, second = create_client().search_runs(["1"], views.PARENT_FILTER)
    assert (first.data.metrics, first.data.params) == (second.data.metrics, second.data.params)
    assert {entry.info.status for entry in create_client().search_runs(["1"])} == {"FINISHED"}


@pytest.mark.slow
def test_database_error_is_reported_and_leaves_entry_unfinished(mirrored_run):
    execute_mlflow_sql(
        "stressdb-store", "CREATE TRIGGER reject_insert BEFORE INSERT ON params BEGIN SELECT * FROM missing_table; END"
    )
    process = run_in_subprocess()
    assert "Mean final SSE" in process.stdout
    assert "missing_table" in process.stderr
    assert get_entries(create_client())["windows #2"].info.status == "RUNNING"
    execute_mlflow_sql("stressdb-store", "DROP TRIGGER reject_insert")
    assert (stressdb.sync(), stressdb.sync()) == (1, 0)
    assert get_entries(create_client())["windows #2"].data.params["words"] == "200"
