"""Conversion of mirrors from releases 0.1.0 and 0.2.0, which wrote generated text in the description."""

import shutil
from pathlib import Path

import pytest
from support.mlflow_stores import (
    USER_TEXT,
    create_client,
    execute_mlflow_sql,
    get_entries,
    read_annotations,
    read_summary,
)
from support.runs import run_small_study

import stressdb
from stressdb.tracker.mlflow import experiments, tags
from stressdb.tracker.mlflow.conversion import SUMMARY_MARKER
from stressdb.tracker.mlflow.tags import DESCRIPTION

ROW = "<tr><td>Mean final SSE</td><td>12.1</td></tr>"
LINES = ["<hr>", "<h3>Run 1</h3>", "<table>", ROW, "</table>", "</div><!-- End of what stressdb writes. -->"]
BODY = "\n".join(LINES)
SUMMARY = f"{SUMMARY_MARKER}\n{BODY}"
EDITED_ROW = ROW.replace("SSE", "SSE, too high?")


def write_legacy_description(mlflow, entry, description):
    """Give an entry the tags of release 0.2.0."""
    digests = [entry.data.tags[tags.GENERATED], *(tags.compute_digest(DESCRIPTION, line) for line in LINES)]
    for key, value in {DESCRIPTION: description, tags.GENERATED: " ".join(digests), tags.VERSION: "3"}.items():
        mlflow.set_tag(entry.info.run_id, key, value)


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (SUMMARY, ""),
        (f"above\n<hr>\n\n{SUMMARY}\nbelow", "above\n<hr>\n\nbelow"),
        (f"same line{SUMMARY}".replace("\n", "\r\n"), "same line"),
        (SUMMARY.replace(ROW, EDITED_ROW), EDITED_ROW),
        (f"over the hint\n{BODY.removeprefix('<hr>\n')}\n\n{SUMMARY}", "over the hint"),
        ("x" * 7_990, "x" * 7_990),
    ],
    ids=["untouched", "around", "crlf", "edited-row", "doubled", "no-summary"],
)
def test_conversion_of_0_2_0_leaves_only_user_text(mirrored_run, description, expected):
    mlflow = create_client()
    for name in ("windows #1", "fixed-left-3"):
        write_legacy_description(mlflow, get_entries(mlflow)[name], description)
    assert (stressdb.sync(), stressdb.sync()) == (1, 0)
    assert read_annotations() == {(teacher, DESCRIPTION): expected for teacher in ("", "fixed-left-3") if expected}
    for name in ("windows #1", "fixed-left-3"):
        assert get_entries(mlflow)[name].data.tags[DESCRIPTION] == expected


def test_unreadable_database_of_0_2_0_is_converted_on_rebuild(mirrored_run):
    write_legacy_description(create_client(), get_entries(create_client())["windows #1"], f"mine\n\n{SUMMARY}")
    execute_mlflow_sql("stressdb-store", "UPDATE alembic_version SET version_num = 'another'")
    stressdb.sync()
    assert read_annotations() == {("", DESCRIPTION): "mine"}


def test_conversion_of_0_1_0_keeps_user_text_and_attachments(mirrored_run):
    mlflow, second = create_client(), run_small_study(mirror=True, note="a *note*")
    execute_mlflow_sql(
        "stressdb-store", "DELETE FROM tags WHERE key LIKE 'mlflow.stressdb.%' OR key = 'mlflow.runColor'"
    )
    ids = {entry.info.run_name: entry.info.run_id for entry in mlflow.search_runs(["1"])}
    mlflow.set_tag(ids["windows #1"], "verdict", "good")
    mlflow.set_tag(ids["windows #1"], DESCRIPTION, USER_TEXT)
    mlflow.set_tag(ids["windows #2"], DESCRIPTION, r"a \*note\*")
    mlflow.log_text(ids["windows #1"], "an old report", "report/report.html")
    second.label(name="labelled", tags=["paper"])
    assert (stressdb.sync(), stressdb.sync()) == (2, 0)
    assert read_annotations() == {("", "verdict"): "good", ("", DESCRIPTION): USER_TEXT}
    converted = mlflow.get_run(ids["windows #2"])
    assert [converted.data.tags[key] for key in ("stressdb.name", "stressdb.tags", DESCRIPTION)] == [
        "labelled",
        "paper",
        "",
    ]
    assert "a *note*" in read_summary(converted)
    shutil.rmtree("stressdb-store/artifacts")
    stressdb.sync()
    assert [file.read_text() for file in Path("stressdb-store/artifacts").rglob("report.html")] == ["an old report"]


def test_renamed_experiment_without_marker_is_reused(mirrored_run):
    create_client().rename_experiment("1", "thesis")
    execute_mlflow_sql("stressdb-store", "DELETE FROM experiment_tags")
    assert stressdb.sync() == 0
    assert {experiment.name for experiment in create_client().search_experiments()} == {"Default", "thesis"}


def test_note_in_experiment_duplicated_by_0_2_0_is_recovered(mirrored_run):
    mlflow = create_client()
    write_legacy_description(mlflow, get_entries(mlflow)["windows #1"], f"stranded\n\n{SUMMARY}")
    mlflow.rename_experiment("1", "thesis")
    duplicate_id = mlflow.create_experiment("stressdb", Path("stressdb-store/artifacts").resolve().as_uri())
    execute_mlflow_sql("stressdb-store", f"UPDATE experiment_tags SET experiment_id = {duplicate_id}")
    stressdb.sync()
    assert read_annotations() == {}
    execute_mlflow_sql("stressdb-store", f"DELETE FROM experiment_tags WHERE key = '{experiments.MARKER_TAG}'")
    assert (stressdb.sync(), stressdb.sync()) == (1, 0)
    assert read_annotations() == {("", DESCRIPTION): "stranded"}
    assert "stranded" in read_summary(get_entries(mlflow)["windows #1"])
