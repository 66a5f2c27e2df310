"""Settings that a user-defined learner declares, as a model or as a set of dotted names."""

import json
import subprocess
from pathlib import Path

import pytest
from distributed import LocalCluster
from sqlalchemy import select
from support.servers import STRESSDB

import stressdb
from stressdb import StressdbError
from stressdb.simulations.core import progress
from stressdb.tracker.store.tables import run_source

SETTINGS = {"teachers": "fixed-left-1", "lengths.max": 3, "learners": 2, "words": 10, "learning.initial": 0}
STEPPER = """
from typing import Literal
import stressdb
from pydantic import Field

class Stepper(stressdb.WordLearner):
    class Settings(stressdb.WordLearner.Settings):
        step: float = Field(2, gt=0)
        rule: Literal["add", "double"] = "add"

    def update(self, values, word, random):
        return values + self.study.learning.step * (2 if self.study.learning.rule == "double" else 1)
"""


@pytest.fixture(autouse=True)
def stepper_file():
    Path("stepper.py").write_text(STEPPER)


def run_learner(settings=None, algorithm="stepper.py", source="windows", **options):
    return stressdb.run(
        source, SETTINGS | {"learning.algorithm": algorithm} | (settings or {}), mirror=False, **options
    )


def get_step(run, learner=1):
    return run.grammar(learner=learner)["WSP"] / SETTINGS["words"]


def read_parameter(key):
    return stressdb.sql(f"SELECT run_id, number FROM parameters WHERE key = '{key}' ORDER BY run_id").values.tolist()


def create_learner(**attributes):
    attributes = {"__module__": __name__, "update": lambda self, values, *_: values} | attributes
    return type("Subject", (stressdb.WordLearner,), attributes)


def test_default_and_explicit_values_reach_learner_and_parameters():
    runs = [run_learner(), run_learner({"learning.step": 3, "learning.rule": "double"})]
    assert list(map(get_step, runs)) == [2, 6]
    assert read_parameter("learning.step") == [[1, 2], [2, 3]]
    assert "step = 3; rule = double" in runs[1].stored.learner.methods()


def test_sweep_varies_custom_setting(cli):
    options = [f"--set={key}={value}" for key, value in (SETTINGS | {"learning.algorithm": "stepper.py"}).items()]
    cli("run", "windows", *options, "--vary", "learning.step=1,4", "--no-mirror")
    runs = stressdb.load_all("sweep-1")
    assert list(map(get_step, runs)) == [1, 4]
    assert "learning.step" in stressdb.compare(*runs)


def test_sweep_over_algorithms_drops_custom_setting_only_if_some_learner_declares_it():
    vary = {"learning.algorithm": ["maxent", "stepper.py"]}
    stressdb.sweep("windows", vary, SETTINGS | {"learning.step": 5}, mirror=False)
    assert read_parameter("learning.step") == [[2, 5]]
    with pytest.raises(StressdbError, match=r"Unknown setting 'learning\.stepp'"):
        stressdb.sweep("windows", vary, SETTINGS | {"learning.stepp": 5}, mirror=False)


def test_changing_algorithm_drops_custom_settings_of_previous_learner():
    run_learner(algorithm="maxent", source=run_learner({"learning.step": 3}).study)
    assert read_parameter("learning.step") == [[1, 3]]


def test_study_file_may_hold_custom_setting_but_not_unknown_one():
    Path("study.toml").write_text('extends = "windows"\nlearning.step = 7')
    assert get_step(run_learner(source="study.toml")) == 7
    for action in (
        lambda: stressdb.study("study.toml"),
        lambda: run_learner(algorithm="noisy-hg", source="study.toml"),
        lambda: run_learner(algorithm="noisy-hg", source=stressdb.Study(learning={"step": 7})),
    ):
        with pytest.raises(StressdbError, match=r"Unknown setting 'learning\.step'"):
            action()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning.stepp": 1}, "Unknown setting 'learning.stepp'. Did you mean 'learning.step'?"),
        ({"learning.step": 0}, "learning.step cannot be 0. It should be: greater than 0."),
        ({"learning.step": "two"}, "learning.step cannot be 'two'. It should be: a valid number."),
        ({"learning.step": object()}, "must be JSON-serializable"),
        ({"learning.rule": "duble"}, "Did you mean 'double'?"),
        ({"learning.noise": 1}, "python:Stepper does not use learning.noise"),
    ],
)
def test_invalid_setting_is_refused(settings, message):
    with pytest.raises(StressdbError) as error:
        run_learner(settings)
    assert message in str(error.value)


def test_invalid_settings_model_is_refused():
    class Required(stressdb.WordLearner.Settings):
        size: int

    class Nullable(stressdb.WordLearner.Settings):
        size: int | None = None

    class Widened(stressdb.WordLearner.Settings):
        starts: int = 0

    for model, message in [
        (Required, "learning.size is missing"),
        (Nullable, "learning.size cannot be None"),
        (Widened, "learning.starts cannot be 0"),
        (dict, "Subject.Settings must be a subclass"),
    ]:
        with pytest.raises(StressdbError, match=message):
            run_learner(algorithm=create_learner(Settings=model))


def test_model_may_override_default_of_shared_setting():
    class Settings(stressdb.WordLearner.Settings):
        noise: float = 5.0

    run_learner(algorithm=create_learner(Settings=Settings))
    assert read_parameter("learning.noise") == [[1, 5]]


def test_dotted_names_are_converted_and_stored_unchanged():
    keys = stressdb.WordLearner.settings - {"learning.rate"} | {"learning.noise", "prior.sd", "learning.unread"}
    learner = create_learner(settings=keys)
    run = run_learner({"learning.noise": 3, "prior.sd": 4}, learner)
    assert {key for key in run.study.to_parameters() if key.startswith(("learning.", "prior."))} == (
        keys - {"learning.unread", "learning.range"} | {"learning.algorithm", "learning.stop_every"}
    )
    assert (stressdb.load().study.learning.noise, stressdb.load().study.prior.sd) == (3, 4)
    with stressdb.Store().begin_write() as connection:
        assert json.loads(connection.scalar(select(run_source.c.description)))["settings"] == sorted(keys)
    with pytest.raises(StressdbError, match=r"does not use learning\.rate"):
        run_learner({"learning.rate": 1}, learner)


def test_resumed_run_uses_stored_value():
    def raise_interrupt(stage, done, total):
        if stage.startswith("Loading"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.register_listener(raise_interrupt):
        run_learner({"learning.step": 3})
    assert get_step(stressdb.resume(mirror=False)[0]) == 3


@pytest.mark.slow
def test_other_process_analyzes_without_code_and_continues_with_it():
    def run_command(*arguments):
        return subprocess.check_output([*STRESSDB, *arguments], text=True)

    run_learner({"learning.step": 3})
    assert "SSE" in run_command("analyze", "summary")
    run_command("export", "1", "--to", "exported")
    assert "step = 3" in Path("exported/study.toml").read_text(encoding="utf-8")
    run_command("extend", "--learners", "1", "--no-mirror", "--code", "stepper.py")
    assert get_step(stressdb.load(2), learner=3) == 3
    assert "identical" in run_command("verify", "2", "--code", "stepper.py")


@pytest.mark.slow
def test_cluster_receives_custom_setting():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        assert get_step(run_learner({"learning.step": 3}, scheduler=cluster.scheduler_address)) == 3


@pytest.mark.parametrize("key", ["effects.speaker", "scales.rate"])
def test_covariate_table_is_rejected_unless_an_algorithm_uses_it(key):
    message = f"stochastic-ot does not use {key}. Remove it, or set learning.algorithm to maxent-fit."
    with pytest.raises(stressdb.StressdbError, match=message):
        stressdb.run("windows", {"learning.algorithm": "stochastic-ot", key: ["WSP"]})
    with pytest.raises(stressdb.StressdbError, match=message):
        stressdb.sweep("windows", {"learning.algorithm": ["stochastic-ot", "maxent"]}, {key: ["WSP"]})
