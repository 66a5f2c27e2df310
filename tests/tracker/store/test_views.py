"""The contents of the views, on SQLite and PostgreSQL."""

import os
import subprocess

import pytest
from support.requirements import require_program
from support.runs import SMALL_SETTINGS, read_run_contents, run_small_study
from support.simulations import simulate

import stressdb


def test_views_match_simulated_batch(store):
    settings = SMALL_SETTINGS | {"chains.generations": 2}
    run, batch = run_small_study(settings), simulate("windows", settings, "window-right-3", 12)

    def read_view(view, order):
        return stressdb.sql(f"SELECT * FROM {view} WHERE teacher = 'window-right-3' ORDER BY {order}")

    weights = read_view("weights", "generation, learner").pivot_table(
        "weight", ["generation", "learner"], "constraint_name"
    )
    assert weights[run.stored.constraints].to_numpy() == pytest.approx(batch.weights.reshape(24, 7), rel=1e-15)
    assert run.grammar("window-right-3", 5, 1) == dict(zip(run.stored.constraints, batch.weights[0, 4], strict=True))
    trajectories = read_view("trajectories", "learner, words")
    assert trajectories.words.tolist() == [0, 50, 100, 150, 200] * 12
    assert trajectories.sse.tolist() == pytest.approx(
        [float(f"{sse:.6g}") for sse in batch.trajectories.ravel()], rel=1e-12
    )
    assert read_view("curves", "words").mean_sse.tolist() == pytest.approx(
        trajectories.groupby("words").sse.mean().tolist()
    )
    outcomes = read_view("outcomes", "generation, learner")
    assert outcomes.learned.tolist() == [run.stored.languages[index].name for index in batch.learned.ravel()]
    shares = outcomes[outcomes.generation == 1].learned.value_counts(normalize=True).to_dict()
    assert read_view("confusion", "learned").set_index("learned").probability.to_dict() == pytest.approx(shares)
    assert stressdb.sql("SELECT value, number FROM parameters WHERE key = 'learning.rate'").values.tolist() == [
        ["0.1", 0.1]
    ]


def test_sqlite_and_postgresql_store_same_contents(postgres):
    url = postgres.create_database("same")
    run_small_study(store="directory"), run_small_study(store=url)
    assert read_run_contents(1, "directory") == read_run_contents(1, url)


def test_views_work_in_sqlite3_and_psql(store):
    run_small_study({"learning.initial": 1})
    shell = (
        [require_program("sqlite3"), store.file]
        if store.is_sqlite
        else [require_program("psql"), "-At", "-d", os.environ["STRESSDB_DB"], "-c"]
    )
    counts = " UNION ALL ".join(
        f"SELECT count(*) FROM {view}" for view in ("outcomes", "weights", "trajectories", "curves")
    )
    assert subprocess.run([*shell, counts], capture_output=True, text=True, check=True).stdout.split() == [
        "36",
        "252",
        "180",
        "15",
    ]
