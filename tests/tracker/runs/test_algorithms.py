"""Learning algorithms in runs: their settings, sweeps over them, and duration estimates."""

import pytest
from support.simulations import load_and_compile

import stressdb
from stressdb import StressdbError
from stressdb.simulations.learners.registry import LEARNERS
from stressdb.tracker.mlflow.sync import sync_store
from stressdb.tracker.runs import duration
from stressdb.tracker.runs.plans import plan_run
from stressdb.tracker.runs.sweep_plans import plan_sweep

TINY_SETTINGS = {"teachers": "fixed-left-1,fixed-right-1", "lengths.max": 3, "learners": 3, "words": 10}


@pytest.mark.slow
def test_sweep_over_all_algorithms_shares_distance_and_drops_unused_settings():
    settings = TINY_SETTINGS | {"learning.noise": 1, "learning.rate": 0.2}
    runs = stressdb.sweep("windows", {"learning.algorithm": list(LEARNERS)}, settings)
    assert {run.study.outcome.distance for run in runs} == {"sse"}
    noisy_run_ids = stressdb.sql("SELECT run_id FROM parameters WHERE key = 'learning.noise'").run_id
    noisy_algorithms = {stressdb.load(run_id).study.learning.algorithm for run_id in noisy_run_ids}
    assert noisy_algorithms == {"stochastic-ot", "noisy-hg", "stochastic-ot-fit", "noisy-hg-fit"}
    assert "least SSE" in " ".join(stressdb.compare(*runs).attrs["notes"])
    assert sync_store(stressdb.Store(), figures=False)[1] == 0
    assert (stressdb.sync(), stressdb.sync()) == (len(LEARNERS), 0)  # The first draws their figures.


def test_sweep_without_sampled_theory_keeps_kl_distance():
    runs = stressdb.sweep("windows", {"learning.algorithm": ["maxent", "maxent-batch"]}, TINY_SETTINGS, mirror=False)
    assert {run.study.outcome.distance for run in runs} == {"kl"}


@pytest.mark.parametrize(
    ("algorithm", "setting", "value", "message"),
    [
        ("maxent", "learning.noise", 1, "does not use learning.noise"),
        ("edl", "learning.parse", "best", "does not use learning.parse"),
        ("edl-batch", "learning.rate", 0.5, "does not use learning.rate"),
        ("maxent-fit", "learning.stop_every", 5, "does not use learning.stop_every"),
        ("noisy-hg", "outcome.distance", "kl", "often infinite"),
        ("noisy-hg", "learning.initials.WSP", -1, "below learning.floor"),
        ("maxent", "learning.initials.WPS", 1, "Did you mean 'WSP'"),
    ],
)
def test_invalid_setting_for_algorithm_is_rejected(algorithm, setting, value, message):
    with pytest.raises(StressdbError, match=message):
        load_and_compile("windows", {"learning.algorithm": algorithm, setting: value})


@pytest.mark.parametrize("algorithm", ["maxent", "maxent-batch", "noisy-hg", "stochastic-ot"])
def test_initial_value_can_be_set_per_constraint(algorithm):
    learning = {"algorithm": algorithm, "rate": 1e-9, "initial": 100, "initials": {"WSP": 3}}
    grammar = stressdb.run("windows", TINY_SETTINGS | {"learning": learning}, mirror=False).grammar("fixed-left-1")
    assert (grammar["WSP"], grammar["Iamb"]) == pytest.approx((3, 100))


def test_edl_has_separate_parameter_names_for_shared_tableaux():
    stressdb.sweep("windows", {"learning.algorithm": ["maxent", "edl"]}, TINY_SETTINGS, mirror=False)
    names = stressdb.sql("SELECT DISTINCT run_id, constraint_name FROM weights").groupby("run_id").constraint_name
    assert names.count().tolist() == [7, 21]
    assert "WSP ≫ FtBin" in set(names.get_group(2))


def test_long_run_logs_duration_estimate(caplog):
    duration.warn_if_long([plan_run("windows")], core_count=2)
    assert not caplog.text
    duration.warn_if_long(
        [plan_run("windows", {"learning.algorithm": "edl", "learners": 2_500, "words": 2_500})], core_count=2
    )
    assert "hours on 2 cores" in caplog.text


def test_sweep_overrides_inherited_distance_but_not_explicit_distance():
    base_study, vary = (
        stressdb.run("windows", TINY_SETTINGS, mirror=False).study,
        {"learning.algorithm": ["maxent", "noisy-hg"]},
    )
    assert plan_run(base_study, {"learning.algorithm": "noisy-hg"}).study.outcome.distance == "sse"
    assert [run.study.outcome.distance for run in plan_sweep(base_study, vary, {})] == ["sse", "sse"]
    with pytest.raises(StressdbError, match="often infinite"):
        plan_sweep("windows", vary, {"outcome.distance": "kl"})


def test_check_uses_rankings_for_stochastic_ot():
    findings = stressdb.check("windows", {"teachers": "window-right-3", "learning.algorithm": "stochastic-ot"})
    assert findings.iloc[-1][["check", "finding"]].tolist() == ["teacher", "impossible"]


@pytest.mark.parametrize(("initial", "has_interval"), [(1, False), ("truncated-normal", True)])
def test_success_has_interval_only_for_random_learners(initial, has_interval):
    run = stressdb.run(
        "windows", TINY_SETTINGS | {"learning": {"algorithm": "maxent-batch", "initial": initial}}, mirror=False
    )
    assert run.success().low.notna().all() == has_interval
    assert run.summary().set_index("key").low.notna()["success"] == has_interval
