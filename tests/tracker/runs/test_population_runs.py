"""Runs of populations and of agents are tracked like any other."""

from pathlib import Path

import pandas as pd
import pytest
from distributed import LocalCluster
from support.population_runs import AGENTS, BASE_SETTINGS, POPULATIONS, run_pairs, write_tableau
from support.runs import execute_sql, read_run_contents

import stressdb
from stressdb.simulations.engine.batches import Simulator
from stressdb.tracker.store.writer import Writer

each_transmission = pytest.mark.parametrize("settings", [POPULATIONS, AGENTS], ids=["populations", "agents"])


@each_transmission
def test_resumed_and_extended_run_equals_one_batch(store, monkeypatch, settings):
    expected, add_batch = run_pairs(settings, workers=1), Writer.add_batch

    def interrupt_after_first_batch(*arguments):
        add_batch(*arguments)
        monkeypatch.setattr(Writer, "add_batch", add_batch)
        raise KeyboardInterrupt

    monkeypatch.setattr(Simulator, "choose_batch_size", lambda _: 3)
    monkeypatch.setattr(Writer, "add_batch", interrupt_after_first_batch)
    with pytest.raises(KeyboardInterrupt):
        run_pairs(settings | {"learners": 7}, name="stopped", workers=2)
    stressdb.resume("stopped", mirror=False)
    extended = stressdb.extend(stressdb.load("stopped"), 5, mirror=False)
    assert read_run_contents(extended.id) == read_run_contents(expected.id)
    pd.testing.assert_frame_equal(extended.summary(), expected.summary())
    assert set(extended.verify().verdict) == {"identical"}


@each_transmission
def test_verify_checks_every_member(cli, settings):
    store = run_pairs(settings).stored.store
    assert "matches exactly" in cli("verify").err
    execute_sql(store, "UPDATE batch_learner SET weights = '[7,7]' WHERE learner = 5 AND member = 2")
    assert set(stressdb.load().verify().identical) == {11}
    execute_sql(store, "UPDATE run_provenance SET value = 'another' WHERE key = 'cpu'")
    assert "matches in distribution" in cli("verify").err
    execute_sql(store, "DELETE FROM batch_learner WHERE learner = 9 AND member = 3")
    assert "damaged" in cli("verify", "--learners", 1, code=1).err


def test_verify_checks_weights_of_agents_at_checkpoints():
    store = run_pairs(AGENTS).stored.store
    execute_sql(store, "UPDATE batch_learner SET weight_trajectory = '[0,0,0,0,0,0,0,0]' WHERE learner = 2")
    assert stressdb.load().verify()[["identical", "verdict"]].values.tolist() == [[11, "different"]]


@each_transmission
def test_export_matches_views_and_its_study_reproduces_run(store, settings):
    run = run_pairs(settings, has_frequencies=settings is POPULATIONS)
    views = {path.stem for path in run.export("out")} - {"study", "pairs"}
    assert views == {"outcomes", "weights", "trajectories", *(["agent_weights"] if settings is AGENTS else [])}
    for view in views:
        actual, expected = (
            frame.sort_values(list(frame.filter(regex="^(teacher|learner|member|generation|words|constraint_name)$")))
            .reset_index(drop=True)
            .fillna(-1)
            for frame in (pd.read_csv(f"out/{view}.csv"), stressdb.sql(f"SELECT * FROM {view}"))
        )
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-12)
    assert read_run_contents(stressdb.run("out/study.toml", mirror=False).id) == read_run_contents(run.id)


def test_member_selects_grammar_of_tableau_and_export(cli):
    run_pairs(AGENTS | {"agents.start": "independent", "typology.factorial": "none"}, has_frequencies=False)
    weights = stressdb.sql("SELECT constraint_name, weight FROM weights WHERE learner = 2 AND member = 3").values
    expected = stressdb.tableau(stressdb.load(), dict(weights)).probability.tolist()
    rows = cli("tableau", "--run", 1, "--learner", 2, "--member", 3, "--format", "csv").csv()
    assert [float(row["probability"]) for row in rows] == pytest.approx(expected)
    paths = cli("export", "--format", "praat", "--learner", 2, "--member", 3).out.split()
    assert f"{weights[0, 1]:.10f}"[:6] in "".join(Path(path).read_text() for path in paths)
    assert "from 1 to 3, got 4" in cli("tableau", "--run", 1, "--member", 4, code=2).err
    assert "requires --learner" in cli("export", "--member", 2, code=2).err


def test_sweep_keeps_agreement_apart_from_success(cli):
    settings = BASE_SETTINGS | {"typology.factorial": "none"}
    stressdb.sweep(write_tableau(), {"agents.count": ["none", 2]}, settings, mirror=False)
    run_ids = stressdb.compare(1, 2).groupby("key").run_id.agg(list)
    assert (run_ids.success, run_ids.neighbor_agreement) == ([1], [2])
    assert "agents.count" in cli("show", 2).out


def test_dask_stores_same_contents():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, protocol="tcp", **options) as cluster:
        for settings in (POPULATIONS, AGENTS):
            actual, expected = run_pairs(settings, scheduler=cluster.scheduler_address), run_pairs(settings)
            assert read_run_contents(actual.id) == read_run_contents(expected.id)
