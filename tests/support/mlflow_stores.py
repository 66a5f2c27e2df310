"""Read and edit a mirror as MLflow's page does."""

import os
import re
import sqlite3
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from uuid import uuid4

import stressdb
from stressdb.tracker.mlflow import connection
from stressdb.tracker.mlflow.tags import DESCRIPTION, NAME
from support import ROOT
from support.servers import find_free_port, is_listening, start_process, wait_until

USER_TEXT = "Ünder *review*: 100% <b>mine</b>\n\n'; --"
CURVE_METRIC = "Learning curves - a step is a word/SSE"


def create_client(directory="stressdb-store"):
    from mlflow import MlflowClient

    return MlflowClient(connection.get_tracking_uri() or connection.get_local_uri(stressdb.Store(directory)))


def get_entries(mlflow):
    entries = mlflow.search_runs([mlflow.get_experiment_by_name("stressdb").experiment_id])
    assert len({(entry.data.tags["stressdb.uuid"], entry.info.run_name) for entry in entries}) == len(entries)
    return {entry.info.run_name: entry for entry in entries}


def read_summary(entry):
    """The summary artifact of an entry in a local mirror."""
    return Path.from_uri(f"{entry.info.artifact_uri}/summary.html").read_text(encoding="utf-8")


def list_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def read_annotations(store=None):
    rows = stressdb.sql("SELECT COALESCE(teacher, '') AS teacher, key, value FROM annotations", store).values
    return {(teacher, key): value for teacher, key, value in rows}


def edit_annotations(mlflow, name="windows #1"):
    """Edit a run and a child as the page does. Returns the annotations that this should give."""
    parent, child = (get_entries(mlflow)[entry_name].info.run_id for entry_name in (name, "fixed-left-3"))
    mlflow.update_run(parent, name="my run")
    mlflow.update_run(child, name="my child")
    for entry in (parent, child):
        mlflow.set_tag(entry, DESCRIPTION, USER_TEXT)
        mlflow.set_tag(entry, "to read", "")
    shared_tags = {DESCRIPTION: USER_TEXT, "to read": ""}
    tags_by_teacher = {"": shared_tags | {NAME: "my run"}, "fixed-left-3": shared_tags | {NAME: "my child"}}
    return {(teacher, key): value for teacher, tags in tags_by_teacher.items() for key, value in tags.items()}


def assert_annotations_in_mlflow(mlflow, expected):
    entries = {entry.data.tags.get("stressdb.teacher", ""): entry for entry in get_entries(mlflow).values()}
    actual = {(teacher, key): entries[teacher].data.tags[key] for teacher, key in expected}
    assert actual == expected
    assert entries[""].info.run_name == expected["", NAME]


def execute_mlflow_sql(directory, *statements):
    with closing(sqlite3.connect(Path(directory, "mlflow.sqlite"))) as database, database:
        for statement in statements:
            database.execute(statement)


def get_http_status(port, path, method="GET", body=None, **headers):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as http:
        http.request(method, path, body, headers | {"Content-Type": "application/json"})
        return http.getresponse().status


def assert_no_assistant(port):
    """Requests only the Assistant's settings, so that a failure of this test runs no command."""
    from mlflow.server.assistant.api import assistant_router

    assert "/ajax-api/3.0/mlflow/assistant/config" in {route.path for route in assistant_router.routes}
    assert get_http_status(port, "/") == 200
    for prefix in ("/ajax-api/3.0", "/api/3.0", "/ajax-api/2.0", "/api/2.0"):
        assert get_http_status(port, f"{prefix}/mlflow/assistant/config") == 404
    assert get_http_status(port, "/", Host="unlisted.example") == 403


def assert_each_lost_file_is_restored(directory):
    before = list_files(directory)
    for name in ("study.toml", "weights.json", "report.tex", "summary.html"):
        next(Path(directory).rglob(name)).unlink()
        assert (stressdb.sync(), stressdb.sync()) == (1, 0)
        assert list_files(directory) == before


@contextmanager
def start_lab_server(postgres, is_plain=False):
    """Start MLflow with the manual's command, and yield its port. With `is_plain`, omit stressdb's page additions."""
    port, backend = (
        find_free_port(),
        postgres.create_database(f"mlflow{uuid4().hex}").replace("postgresql", "postgresql+psycopg"),
    )
    manual = (ROOT / "docs/lab.md").read_text(encoding="utf-8")
    recipe = re.search(r"createdb mlflow\n(.*?)```", manual, re.DOTALL)[1].replace("5050", str(port))
    recipe = recipe.replace("postgresql+psycopg://lab@127.0.0.1/mlflow", backend)
    if is_plain:
        recipe = recipe.replace(" --config python:stressdb.tracker.mirror.pages", "")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "HOME": str(Path.cwd())}
    with start_process("sh", "-c", recipe, env=environment):
        wait_until(lambda: is_listening(port))
        yield port
