"""Text that users enter in MLflow, and files that they attach, are preserved."""

import json
import shutil
from pathlib import Path

import pytest
from support.mlflow_stores import (
    assert_annotations_in_mlflow,
    create_client,
    edit_annotations,
    execute_mlflow_sql,
    get_entries,
    read_annotations,
    read_summary,
)
from support.runs import run_small_study

import stressdb
from stressdb.tracker.mlflow import content, views
from stressdb.tracker.mlflow.tags import DESCRIPTION, NAME


@pytest.mark.slow
def test_annotations_survive_sync_relabeling_and_rebuild(store):
    run = run_small_study(mirror=True, note="first note")
    annotations = edit_annotations(create_client(store.folder))
    assert (stressdb.sync(), stressdb.sync(), read_annotations()) == (1, 0, annotations)
    run.label(name="labelled", note="second note")
    for rebuilt in (False, True):
        if rebuilt:
            (store.folder / "mlflow.sqlite").unlink()
        stressdb.sync()
        mlflow = create_client(store.folder)
        assert_annotations_in_mlflow(mlflow, annotations)
        parent = get_entries(mlflow)["my run"]
        assert parent.data.tags["stressdb.name"] == "labelled"
        assert "second note" in read_summary(parent)
        assert read_annotations() == annotations

    mlflow.set_tag(parent.info.run_id, DESCRIPTION, "")
    mlflow.delete_tag(parent.info.run_id, "to read")
    mlflow.update_run(parent.info.run_id, name="my second name")
    assert (stressdb.sync(), stressdb.sync()) == (1, 0)
    tags = get_entries(mlflow)["my second name"].data.tags
    assert tags[DESCRIPTION] == ""
    assert "to read" not in tags
    assert {key: value for (teacher, key), value in read_annotations().items() if not teacher} == {
        NAME: "my second name"
    }


def test_user_fields_are_never_written_after_creation(mirrored_run, monkeypatch):
    assert not any(DESCRIPTION in entry.data.tags for entry in get_entries(create_client()).values())
    create_client().set_tag(get_entries(create_client())["fixed-left-3"].info.run_id, DESCRIPTION, "x" * 8_000)
    keys = "'mlflow.note.content', 'mlflow.runName', 'mlflow.runColor'"
    execute_mlflow_sql(
        "stressdb-store",
        *(
            f"CREATE TRIGGER reject_{event} BEFORE {event} ON tags WHEN {row}.key IN ({keys}) "
            "BEGIN SELECT RAISE(ABORT, 'wrote a user field'); END"
            for event, row in [("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old")]
        ),
    )
    mirrored_run.label(name="labelled", note="a note", tags=["paper"])
    monkeypatch.setattr(content, "VERSION", content.VERSION + 1)
    assert (stressdb.sync(), stressdb.sync()) == (1, 0)
    assert read_annotations() == {("fixed-left-3", DESCRIPTION): "x" * 8_000}
    assert "Run 1 (labelled)" in read_summary(get_entries(create_client())["windows #1"])
    view = json.loads(create_client().get_experiment("1").tags[views.VIEW_TAG])
    assert view["selectedColumns"][:2] == ["tags.`stressdb.result`", "tags.`stressdb.name`"]
    mirrored_run.delete()
    assert get_entries(create_client()) == {}


def test_text_saved_while_figures_are_drawn_is_kept(mirrored_run, monkeypatch):
    expected = {}
    monkeypatch.setattr(content, "write_figures", lambda *_: expected.update(edit_annotations(create_client())) or {})
    execute_mlflow_sql("stressdb-store", "DELETE FROM tags WHERE key = 'mlflow.stressdb.figures'")
    stressdb.sync()
    assert_annotations_in_mlflow(create_client(), expected)
    stressdb.sync()
    assert read_annotations() == expected


def test_stressdb_tag_edited_by_user_is_not_overwritten(mirrored_run):
    mirrored_run.label(tags=["first"])
    stressdb.sync()
    create_client().set_tag(get_entries(create_client())["windows #1"].info.run_id, "stressdb.tags", "first,mine")
    mirrored_run.label(tags=["second"])
    assert (stressdb.sync(), stressdb.sync()) == (1, 0)
    assert get_entries(create_client())["windows #1"].data.tags["stressdb.tags"] == "first,mine"
    assert read_annotations() == {("", "stressdb.tags"): "first,mine"}


def test_renamed_experiment_keeps_runs_and_notes_after_store_moves(mirrored_run):
    mlflow = create_client()
    expected = edit_annotations(mlflow)
    mlflow.rename_experiment("1", "thesis")
    mlflow.set_experiment_tag("1", DESCRIPTION, "chapter 3")
    shutil.move("stressdb-store", "moved")
    run_small_study(mirror=True, store="moved")
    stressdb.sync("moved")
    mlflow = create_client("moved")
    assert {experiment.name for experiment in mlflow.search_experiments()} == {"Default", "thesis"}
    assert mlflow.get_experiment("1").tags[DESCRIPTION] == "chapter 3"
    parents = mlflow.search_runs(["1"], views.PARENT_FILTER)
    assert [parent.info.run_name for parent in parents] == ["windows #2", "my run"]
    assert all("Mean final SSE" in read_summary(parent) for parent in parents)
    assert read_annotations("moved") == expected


@pytest.mark.slow
def test_annotations_of_two_mirrors_are_merged(mirrored_run, monkeypatch, tmp_path):
    for uri, text in [("", "at home"), (f"sqlite:///{tmp_path}/other.sqlite", "at work")]:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        stressdb.sync()
        create_client().set_tag(get_entries(create_client())["windows #1"].info.run_id, DESCRIPTION, text)
    for uri in ["", f"sqlite:///{tmp_path}/other.sqlite"] * 2:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        stressdb.sync()
    assert sorted(read_annotations().values()) == ["at home", "at work"]
    assert read_annotations()["", DESCRIPTION] == "at work"
    parent = get_entries(create_client())["windows #1"]
    assert (parent.data.tags[DESCRIPTION], "at home" in read_summary(parent)) == ("at work", True)


def test_restored_store_reimports_annotations(mirrored_run):
    shutil.copy("stressdb-store/stressdb.sqlite", "backup")
    annotations = edit_annotations(create_client())
    stressdb.sync()
    shutil.copy("backup", "stressdb-store/stressdb.sqlite")
    assert read_annotations() == {}
    stressdb.sync()
    assert read_annotations() == annotations


@pytest.mark.slow
@pytest.mark.parametrize(
    "corruption", ["UPDATE alembic_version SET version_num = 'another'", "DROP TABLE alembic_version"]
)
def test_incompatible_mirror_is_rebuilt_with_annotations(mirrored_run, corruption, cli):
    annotations = edit_annotations(create_client())
    execute_mlflow_sql("stressdb-store", corruption)
    assert "`stressdb sync` completes it" in cli("report", "--format", "latex").err
    assert "It is kept as" in cli("sync").err
    assert len(list(Path("stressdb-store").glob("mlflow.*-*.sqlite"))) == 1
    assert_annotations_in_mlflow(create_client(), annotations)
    assert read_annotations() == annotations
    report = create_client().download_artifacts(get_entries(create_client())["my run"].info.run_id, "report/report.tex")
    assert Path("run-1.tex").read_bytes().startswith(Path(report).read_bytes())  # The file has a checksum too.


@pytest.mark.slow
def test_report_in_lost_mirror_is_recovered(mirrored_run):
    create_client().log_text(
        get_entries(create_client())["windows #1"].info.run_id, "an old report", "report/report.html"
    )
    Path("stressdb-store/mlflow.sqlite").unlink()
    stressdb.sync()
    report = create_client().download_artifacts(
        get_entries(create_client())["windows #1"].info.run_id, "report/report.html"
    )
    assert Path(report).read_text() == "an old report"


def test_restored_run_loses_deleted_tag(mirrored_run):
    before = get_entries(create_client())["windows #1"].data.tags
    shutil.copy("stressdb-store/stressdb.sqlite", "backup")
    mirrored_run.delete()
    shutil.copy("backup", "stressdb-store/stressdb.sqlite")
    assert (stressdb.sync(), read_annotations()) == (1, {})
    assert get_entries(create_client())["windows #1"].data.tags == before
