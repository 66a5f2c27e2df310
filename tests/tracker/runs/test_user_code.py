"""A run uses the code that was passed, and continues only with code that is known to be the same."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster
from scipy.stats import norm
from sqlalchemy import select, update
from support.manual import write_example_learner
from support.servers import STRESSDB

import stressdb
from stressdb import StressdbError
from stressdb.simulations.core import progress
from stressdb.simulations.learners.user_defined import load_learner_file
from stressdb.tracker.store.tables import run_source

SETTINGS = {"teachers": "fixed-left-1", "lengths.max": 3, "learners": 2, "words": 10, "learning.initial": 0}
STEPPER = """
import stressdb
CONFIG = {"step": STEP}
class Stepper(stressdb.WordLearner):
    def update(self, values, word, random):
        return values + CONFIG["step"]
"""


def write_stepper(file, step):
    Path(file).write_text(STEPPER.replace("STEP", str(step)))
    return file


def create_learner(config):
    class Generated(stressdb.WordLearner):
        def update(self, values, word, random):
            return values + config["step"]

    return Generated


def run_learner(learner, **options):
    return stressdb.run("windows", SETTINGS | {"learning.algorithm": learner}, mirror=False, **options)


def run_learner_sweep(learners, **options):
    return stressdb.sweep("windows", {"learning.algorithm": learners}, SETTINGS, mirror=False, **options)


def get_step(run, learner=1):
    return run.grammar(learner=learner)["WSP"] / SETTINGS["words"]


def run_command(*arguments):
    return subprocess.run([*STRESSDB, *arguments], capture_output=True, text=True)


def test_sweep_runs_each_file_with_the_same_class_text():
    runs = run_learner_sweep([write_stepper("one.py", 1), write_stepper("two.py", 2)])
    assert list(map(get_step, runs)) == [1, 2]
    assert "code" in set(runs[0].diff(runs[1]).key)
    assert stressdb.compare(*runs).code.nunique() == 2
    assert [get_step(stressdb.extend(stressdb.load(run.id), 1, mirror=False), 3) for run in runs] == [1, 2]


def test_sweep_runs_each_class_of_a_factory():
    runs = run_learner_sweep([create_learner({"step": step}) for step in (1, 2)])
    assert list(map(get_step, runs)) == [1, 2]
    assert [stressdb.load(run.id).verify().verdict[0] for run in runs] == ["identical", "identical"]


def test_file_selects_a_factory_class_by_variable_name():
    Path("factory.py").write_text(
        "import stressdb\ndef create(step):\n    class Made(stressdb.WordLearner):\n"
        "        def update(self, values, word, random):\n            return values + step\n"
        "    return Made\nOne, Two = create(1), create(2)\n"
    )
    assert list(map(get_step, run_learner_sweep(["factory.py:One", "factory.py:Two"]))) == [1, 2]


def test_each_file_imports_its_sibling_module():
    for step in (1, 2):
        Path(str(step)).mkdir()
        Path(f"{step}/step_config.py").write_text(f"VALUE = {step}")
        write_stepper(f"{step}/learner.py", "__import__('step_config').VALUE")
    assert list(map(get_step, run_learner_sweep(["1/learner.py", "2/learner.py"]))) == [1, 2]


def test_mutation_after_the_run_is_refused_until_it_is_reverted():
    config = {"step": 3}
    run = run_learner(create_learner(config))
    config["step"] = 4
    for action in (run.verify, lambda: stressdb.extend(run, 1, mirror=False)):
        with pytest.raises(StressdbError, match="not known to be the same"):
            action()
    assert len(stressdb.runs()) == 1
    config["step"] = 3
    assert get_step(stressdb.extend(run, 1, mirror=False), 3) == 3


def test_resume_refuses_a_mutated_learner():
    def raise_interrupt(stage, done, total):
        if stage.startswith("Loading"):
            raise KeyboardInterrupt

    config = {"step": 5}
    with pytest.raises(KeyboardInterrupt), progress.register_listener(raise_interrupt):
        run_learner(create_learner(config))
    config["step"] = 6
    with pytest.raises(StressdbError, match="not known to be the same"):
        stressdb.resume(mirror=False)
    config["step"] = 5
    assert get_step(stressdb.resume(mirror=False)[0]) == 5


def test_analysis_refuses_a_mutated_theory():
    scale = np.ones(1)

    class Scaled(stressdb.MaxEnt):
        def constraint_values(self, values):
            return scale * values

    class ScaledLearner(create_learner({"step": 1})):
        theory = Scaled

    run = run_learner(ScaledLearner)
    expected = stressdb.tableau(run)
    scale[0] = 2
    with pytest.raises(StressdbError, match="need that code"):
        stressdb.tableau(run)
    scale[0] = 1
    assert stressdb.tableau(run).equals(expected)


@pytest.mark.slow
def test_code_option_accepts_only_the_same_learner():
    run_learner(write_stepper("one.py", 1))
    extend = ("extend", "--learners", "1", "--no-mirror", "--code")
    assert "not known to be the same" in run_command(*extend, write_stepper("two.py", 2)).stderr
    assert run_command(*extend, write_stepper("duplicate.py", 1)).returncode == 0
    assert get_step(stressdb.load(2), 3) == 1


def remove_fingerprints():
    """Rewrite the learners' descriptions as release 0.2.0 stored them."""
    with stressdb.Store().begin_write() as connection:
        for run_id, text in connection.execute(select(run_source.c.run_id, run_source.c.description)).all():
            description = {
                key: value for key, value in json.loads(text).items() if key not in ("fingerprint", "python")
            }
            connection.execute(update(run_source).filter_by(run_id=run_id).values(description=json.dumps(description)))


def test_run_without_fingerprint_continues_only_if_its_source_is_complete():
    run_learner_sweep([write_example_learner(), write_stepper("one.py", 1)])
    remove_fingerprints()
    assert stressdb.extend(stressdb.load(1), 1, mirror=False).verify().verdict[0] == "identical"
    assert get_step(stressdb.load(2)) == 1
    with pytest.raises(StressdbError, match="values that the text omits"):
        stressdb.load(2).verify()


def test_run_without_fingerprint_compares_numeric_globals():
    Path("numeric.py").write_text(STEPPER.replace('{"step": STEP}', "7").replace('["step"]', ""))
    namespace = load_learner_file("numeric.py")
    run_learner(namespace["Stepper"])
    remove_fingerprints()
    assert stressdb.load(1).verify().verdict[0] == "identical"
    namespace["Stepper"].update.__globals__["CONFIG"] = 8
    with pytest.raises(StressdbError, match="not known to be the same"):
        stressdb.load(1).verify()


@contextmanager
def start_cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        yield cluster.scheduler_address


@pytest.mark.slow
def test_cluster_runs_the_objects_of_this_process(monkeypatch):
    write_stepper("importable_stepper.py", 1)
    Path("importable_config.py").write_text("STEP = 1")
    monkeypatch.syspath_prepend(Path.cwd())
    module, config = import_module("importable_stepper"), import_module("importable_config")
    module.CONFIG["step"] = config.STEP = 9

    class ModuleReader(stressdb.WordLearner):
        def update(self, values, word, random):
            return values + config.STEP

    @dataclass
    class Options:
        step: int

    options = Options(8)

    class LibraryUser(stressdb.WordLearner):
        def update(self, values, word, random):
            return values + options.step * norm.cdf(0)

    class LocalImporter(stressdb.WordLearner):
        def update(self, values, word, random):
            import importable_config

            return values + importable_config.STEP

    learners = [module.Stepper, ModuleReader, write_stepper("two.py", 2), create_learner({"step": 3}), LibraryUser]
    with start_cluster() as address:
        assert list(map(get_step, run_learner_sweep(learners, scheduler=address))) == [9, 9, 2, 3, 4]
        with pytest.raises(StressdbError, match="A worker imports other code or data"):
            run_learner(LocalImporter, scheduler=address)
    del sys.modules["importable_stepper"], sys.modules["importable_config"]


def test_sweep_compiles_each_constraint_with_the_same_repr():
    @dataclass
    class Constant:
        count: int = field(repr=False)

        def __call__(self, candidate):
            return self.count

    runs = stressdb.sweep("windows", {"grammar.own.Mine": [Constant(1), Constant(2)]}, SETTINGS, mirror=False)
    assert [set(stressdb.tableau(run)["Mine"]) for run in runs] == [{1}, {2}]


def test_sweep_compiles_each_language_with_the_same_repr():
    class Edge:
        def __init__(self, pad):
            self.pad = pad

        def __repr__(self):
            return "Edge"

        def __call__(self, word):
            return self.pad("1", len(word), "0")

    rules = [{"rule": "function", "function": Edge(pad)} for pad in (str.ljust, str.rjust)]
    runs = stressdb.sweep("windows", {"languages.edge": rules}, SETTINGS, mirror=False)
    assert runs[0].stored.digest != runs[1].stored.digest
