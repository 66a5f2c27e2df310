"""A large sweep is one entry in MLflow, with its heat maps and its table."""

import csv
from pathlib import Path

import pytest
from support.mlflow_stores import create_client, get_entries, read_summary

import stressdb
from stressdb.tracker.mlflow import tags, views

SETTINGS = {"learners": 2, "checkpoints": 1, "lengths.max": 3, "teachers": "window-right-2"}
VARY = {"learning.rate": [0.1, 1], "words": "10..110:11"}


def read_table_run_ids(entry):
    with Path("stressdb-store/artifacts", entry.info.run_id, "artifacts/comparison.csv").open(encoding="utf-8") as file:
        return {int(row["run_id"]) for row in csv.DictReader(file)}


def test_sweep_entry_follows_store_until_deletion(mirrored_run):
    earlier_names = set(get_entries(create_client()))
    runs = stressdb.sweep("windows", VARY, SETTINGS, name="grid")
    entries = get_entries(create_client())
    assert entries.keys() - earlier_names == {"grid"}
    entry = entries["grid"]
    assert (entry.info.status, entry.data.tags["stressdb.run_id"]) == ("FINISHED", "2 to 23")
    assert [entry.data.params[key] for key in ("learning.rate", "words", "learners")] == [
        "0.1, 1",
        "10 … 110 (11)",
        "2",
    ]
    assert read_table_run_ids(entry) == set(range(2, 24))
    assert entry.data.tags[views.RESULT] == "22 runs over learning.rate × words"

    assert (stressdb.sync(), stressdb.sync()) == (1, 0)
    assert read_summary(entry).count("<img") == stressdb.compare("grid").dropna(subset="value").key.nunique()

    stressdb.report(runs[5], "one.tex")
    assert Path("stressdb-store/artifacts", entry.info.run_id, "artifacts/report/run-7/report.tex").exists()
    runs[0].delete()
    assert read_table_run_ids(entry) == set(range(3, 24))
    assert set(get_entries(create_client())) == earlier_names | {"grid"}
    stressdb.delete("grid")
    assert set(get_entries(create_client())) == earlier_names


@pytest.mark.slow
def test_description_of_sweep_survives_loss_of_mirror(store):
    stressdb.sweep("windows", VARY, SETTINGS, name="grid")
    mlflow = create_client(store.folder)
    mlflow.set_tag(get_entries(mlflow)["grid"].info.run_id, tags.DESCRIPTION, "For chapter 3.")
    stressdb.sync()
    (store.folder / "mlflow.sqlite").unlink()
    stressdb.sync()
    (entry,) = get_entries(create_client(store.folder)).values()
    assert entry.data.tags[tags.DESCRIPTION] == "For chapter 3."
