"""Stores of format 0001, on both databases, upgrade without loss, and their runs can be analysed and continued."""

import subprocess
import sys

import pytest
from sqlalchemy import text
from support import ROOT
from support.released_stores import read_all_views, restore_store, to_row_set
from support.runs import SMALL_SETTINGS, read_run_contents, run_small_study

import stressdb
from stressdb.tracker.store.locks import acquire_lock

RUN_NAMES = ["plain", "extended", "chained", "from-a-file", "tied", "lopsided", "stopped"]


@pytest.fixture
def released_store(store):
    return restore_store("0001", store)


def test_upgrade_preserves_rows_and_runs_verify(released_store, cli):
    before = read_all_views(released_store)
    cli("db", "upgrade")
    after = read_all_views(released_store)
    # Only the results of the run whose teachers were wrongly pooled are recomputed.
    results = before.pop("results").query("run_id != 6").replace({"key": {"^accuracy": "nearest"}}, regex=True)
    merged = results.merge(after["results"], "left", ["run_id", "analysis", "options", "key"], indicator=True)
    assert merged.query("_merge != 'both'").key.tolist() == []
    assert merged.value_y.tolist() == pytest.approx(merged.value_x.tolist(), nan_ok=True)
    for view, rows in before.items():
        old, new = to_row_set(rows, rows.columns), to_row_set(after[view], rows.columns)
        assert old <= new if view == "parameters" else old == new
    assert stressdb.runs().name.tolist() == RUN_NAMES
    assert after["axes"].empty
    assert after["forms"].query("run_id == 1 and language == 'window-right-3' and input == 'LHL'").form.tolist() == [
        "010"
    ]
    for run in stressdb.load_all(*RUN_NAMES[:-1]):
        assert run.summary().key[0] == {"chained": "survival", "from-a-file": "sse"}.get(run.stored.row.name, "success")
        assert "different" not in set(run.verify(8).verdict)
    assert stressdb.sql("SELECT * FROM results WHERE run_id = 6 AND analysis = 'generations'").empty
    assert "not pooled" in stressdb.load("lopsided").generations().attrs["notes"][0]


def test_alembic_upgrade_backfills_success_as_new_runs_store_it(released_store):
    subprocess.run([sys.executable, "-m", "alembic", "upgrade", "head"], cwd=ROOT, check=True)
    chains = stressdb.run("windows-chains", {"learners": 4, "words": 200, "chains.generations": 3}, mirror=False)
    assert (read_run_contents(1), read_run_contents(3)) == (
        read_run_contents(run_small_study().id),
        read_run_contents(chains.id),
    )
    assert "settings" not in set(stressdb.load(3).diff(chains).section)
    measured = stressdb.sql("SELECT count(words_to_criterion), count(censored) FROM outcomes WHERE run_id <= 7")
    assert measured.values.tolist() == [[0, 0]]
    old = stressdb.load("tied").success()
    assert (old.success[0], old.words.isna()[0], "not measured" in " ".join(old.attrs["notes"])) == (1, True, True)


@pytest.mark.slow
def test_upgraded_runs_resume_and_extend_with_their_tie_rule(released_store, cli):
    cli("db", "upgrade")
    assert read_run_contents(stressdb.resume("stopped", mirror=False)[0].id) == read_run_contents(
        run_small_study({"words": 1000}).id
    )
    extended = stressdb.extend(stressdb.load("plain"), 3, mirror=False)
    assert read_run_contents(extended.id) == read_run_contents(
        run_small_study({"learners": SMALL_SETTINGS["learners"] + 3}).id
    )
    assert stressdb.runs(where={"outcome.ties": "random"}).name.tolist() == ["tied"]
    tied = stressdb.extend(stressdb.load("tied"), 40, mirror=False)
    added = stressdb.sql(f"SELECT DISTINCT learned FROM outcomes WHERE run_id = {tied.id} AND learner > 20")
    assert set(added.learned) == {"initial", "antepenult"}
    assert "drawn by lot" in " ".join(tied.summary().attrs["notes"])


@pytest.mark.slow
def test_upgrade_fails_while_a_run_is_running(released_store, cli):
    with released_store.begin_write() as connection:
        connection.exec_driver_sql("UPDATE run SET status = 'running' WHERE run_id = 7")
        uuid = connection.exec_driver_sql("SELECT uuid FROM run WHERE run_id = 7").scalar()
    with released_store.connect() as connection, acquire_lock(released_store, connection, uuid):
        assert "Run 7 is running" in cli("db", "upgrade", code=2).err
    assert "Upgraded" in cli("db", "upgrade").err


@pytest.mark.slow
def test_upgrade_masks_password_remainder_in_command(released_store, cli):
    command = "stressdb run --db 'postgresql://lab@host/db?password=***%s' --name 'a b'"
    with released_store.begin_write() as connection:
        statement = text("UPDATE run_provenance SET value = :value WHERE key = 'command'")
        connection.execute(statement, {"value": command % " sesame&more"})
    cli("db", "upgrade")
    assert set(stressdb.sql("SELECT value FROM provenance WHERE key = 'command'").value) == {command % ""}
