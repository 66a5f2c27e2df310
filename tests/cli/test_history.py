"""Finding, labelling, comparing and deleting runs."""

import io

from support.runs import SMALL_SETTINGS, as_options, run_small_study

import stressdb


def test_delete_confirms_removes_rows_and_does_not_reuse_id(store, cli, monkeypatch):
    run_small_study()
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    cli("delete", 1, code=1)
    assert len(stressdb.runs()) == 1
    cli("delete", 1, "--yes")
    assert [
        stressdb.sql(f"SELECT count(*) FROM {table}").iloc[0, 0]
        for table in ("batch_learner", "batch", "model", "results")
    ] == [0] * 4
    assert run_small_study().id == 2


def test_store_option_overrides_database_variable(postgres, cli, monkeypatch):
    run_small_study(store="scratch"), run_small_study(store="scratch")
    monkeypatch.setenv("STRESSDB_DB", postgres.create_database("kept"))
    lab = run_small_study()
    cli("delete", 1, "--yes", "--store", "scratch")
    cli("--store", "scratch", "delete", 2, "--yes")
    assert (len(stressdb.runs(store="scratch")), len(lab.curves())) == (0, 15)


def test_list_label_and_compare_runs(store, cli):
    run_small_study(name="first", tags=["paper"], note="Why it was run")
    cli("run", *as_options(SMALL_SETTINGS), "--vary", "learning.rate=0.2,0.5", "--name", "rates", "--no-mirror")
    cli("label", "rates-2", "--tag", "paper", "--tag", "late", "--name", "fast")

    def list_run_ids(*options):
        return [row["run_id"] for row in cli("runs", "--format", "json", *options).json()]

    assert (list_run_ids(), list_run_ids("--tag", "paper"), list_run_ids("--where", "learning.rate=.20")) == (
        [1, 2, 3],
        [1, 3],
        [2],
    )
    assert list_run_ids("--status", "failed") == list_run_ids("--study", "other") == []
    assert "% succeed" in cli("runs").out
    assert "Why it was run" in cli("show", "first").out
    assert {"section": "settings", "key": "learning.rate", "run 1": "0.1", "run 3": "0.5"} in cli(
        "diff", "first", "fast", "--format", "json"
    ).json()
    compared = stressdb.compare("first", "rates").query("key == 'sse'")
    assert compared["learning.rate"].tolist() == ["0.1", "0.2", "0.5"]
    assert compared.value.is_monotonic_decreasing
    assert "is taken" in cli("run", *as_options(SMALL_SETTINGS), "--name", "first", code=2).err
    assert list_run_ids() == [1, 2, 3]


def test_default_run_belongs_to_current_user(store, cli, monkeypatch):
    run_small_study()
    monkeypatch.setenv("LOGNAME", "colleague")
    assert "another user's, such as 1" in cli("analyze", code=2).err
    run_small_study()
    monkeypatch.delenv("LOGNAME")
    assert "Using run 1" in cli("analyze").err
