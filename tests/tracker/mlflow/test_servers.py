"""The server of `stressdb ui`, and a lab's."""

import shutil
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlparse

import pytest
from support.browser import open_browser_page
from support.mlflow_stores import (
    assert_annotations_in_mlflow,
    assert_each_lost_file_is_restored,
    assert_no_assistant,
    create_client,
    edit_annotations,
    get_entries,
    get_http_status,
    read_annotations,
    start_lab_server,
)
from support.runs import SMALL_SETTINGS, as_options, run_small_study
from support.servers import STRESSDB, find_free_port, is_listening, start_process, wait_until

import stressdb
from stressdb.tracker.mlflow import server
from stressdb.tracker.mlflow.tags import DESCRIPTION, NAME

LONG_NOTE = "my *note* " * 799 + "end"


def test_occupied_port_is_skipped_unless_requested(monkeypatch, cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        occupied_port, free_port = listener.getsockname()[1], find_free_port()
        monkeypatch.setattr(server, "DEFAULT_PORTS", [occupied_port, free_port])
        assert server.choose_port(None) == server.choose_port(free_port) == free_port
        assert f"Cannot serve on port {occupied_port}" in cli("ui", "--port", occupied_port, code=2).err


@pytest.mark.slow
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_ui_shows_run_and_stores_edits(stop, code):
    run_small_study(mirror=True, name="in-view")
    child, port = get_entries(create_client())["window-right-3"].info, find_free_port()
    with start_process(*STRESSDB, "ui", "--port", port, stdout=subprocess.PIPE) as ui, open_browser_page() as page:
        hosts, address = set(), ui.stdout.readline().strip()
        page.on("request", lambda request: hosts.add(urlparse(request.url).hostname))
        page.goto(address)
        page.get_by_role("link", name="in-view").first.click()
        page.get_by_role("link", name="window-right-3").wait_for()
        page.goto(f"{address.split('#')[0]}#/experiments/{child.experiment_id}/runs/{child.run_id}/model-metrics")
        page.locator(".scatterlayer .js-line").first.wait_for()
        assert hosts <= {"127.0.0.1", None}
        assert_no_assistant(port)

        page.goto(f"{address.split('#')[0]}#/experiments/{child.experiment_id}/runs/{child.run_id}/artifacts")
        page.get_by_text("weights.json").first.click()
        page.get_by_text("AlignHeadLeft").first.wait_for()
        page.get_by_role("tab", name="Overview").click()
        page.get_by_role("button", name="Edit description").click()
        editor = page.get_by_test_id("note-view-outer-container").get_by_role("textbox")
        assert editor.input_value() == ""
        editor.fill(LONG_NOTE)
        with page.expect_response("**/runs/set-tag"):
            page.get_by_role("button", name="Save").click()
        page.get_by_test_id("overflow-menu-trigger").click()
        page.get_by_role("menuitem", name="Rename").click()
        page.get_by_role("dialog").get_by_role("textbox").fill("typed in the page")
        with page.expect_response("**/runs/update"):
            page.get_by_role("button", name="Save").click()
        wait_until(lambda: len(read_annotations()) == 2)  # While `ui` is still running.
        create_client().set_tag(child.run_id, "source", "another client")
        ui.send_signal(stop)
        assert ui.wait(60) == code
    wait_until(lambda: not is_listening(port))
    assert read_annotations() == {
        ("window-right-3", "source"): "another client",
        ("window-right-3", NAME): "typed in the page",
        ("window-right-3", DESCRIPTION): LONG_NOTE,
    }


@pytest.mark.slow
def test_shared_postgresql_and_mlflow(postgres, monkeypatch, cli):
    with start_lab_server(postgres) as port:
        assert_no_assistant(port)
        proxied = {"Host": "mlflow.example.edu", "Origin": "https://mlflow.example.edu"}
        assert (
            get_http_status(port, "/ajax-api/2.0/mlflow/runs/search", "POST", '{"experiment_ids": ["0"]}', **proxied)
            == 200
        )
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port}")
        cli("run", *as_options(SMALL_SETTINGS), "--db", postgres.create_database("lab"), "--name", "shared")
        assert len(create_client().list_artifacts(get_entries(create_client())["shared"].info.run_id)) == 8
        link = cli("ui", "--db", postgres.get_url("lab")).out.strip()
        assert link in cli("sync", "--db", postgres.get_url("lab")).err
        assert not Path("stressdb-store").exists()

        with monkeypatch.context() as patch:
            patch.setenv("STRESSDB_DB", postgres.get_url("lab"))
            mlflow, parent = create_client(), get_entries(create_client())["shared"].info.run_id
            mlflow.log_text(parent, "a report that the store lacks", "report/report.tex")
            annotations = edit_annotations(mlflow, "shared")
            assert (stressdb.sync(), read_annotations()) == (1, annotations)
            assert_each_lost_file_is_restored("artifacts")
            assert_annotations_in_mlflow(mlflow, annotations)
            mlflow.update_run(parent, name="shared")

        postgres.execute("CREATE DATABASE lab_copy TEMPLATE lab")
        cli("delete", 1, "--yes", "--db", postgres.get_url("lab_copy"))
        assert "shared" in get_entries(create_client())
        cli("sync", "--adopt", "--db", postgres.get_url("lab_copy"))
        assert "shared" not in get_entries(create_client())

        run_small_study(store="own", name="own", mirror=True)
        shutil.copytree("own", "copy")
        stressdb.load(1, "copy").delete()
        assert "own" in get_entries(create_client())
        shutil.move("own", "moved")
        stressdb.load(1, "moved").delete()
        assert "own" not in get_entries(create_client())
