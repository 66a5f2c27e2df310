"""User-defined learners, and the source text that a run stores of a user's code."""

import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import ROOT
from support.manual import write_example_learner
from support.servers import STRESSDB

import stressdb
from stressdb import StressdbError

SMALL_SETTINGS = {"teachers": "fixed-left-1", "lengths.max": 3, "learners": 2, "words": 50}
USER_THEORY = """
import numpy as np, stressdb

class Luce(stressdb.Grammar):
    def candidate_probabilities(self, values):
        odds, first = 1 / (1 + self.tableaux.violations @ values), self.tableaux.first_row
        return odds / np.repeat(np.add.reduceat(odds, first[:-1]), np.diff(first))

class Counting(stressdb.WordLearner):
    theory = Luce
    def update(self, values, word, random):
        return values + word.violations[~word.is_parse].sum(axis=0) / 100
"""


def run_learner(learner, **changes):
    return stressdb.run("windows", SMALL_SETTINGS | {"learning.algorithm": learner} | changes, mirror=False)


def run_in_subprocess(*arguments):
    """Run a command in a process that has not loaded the learner."""
    return subprocess.run([*STRESSDB, *arguments], capture_output=True, text=True)


@pytest.mark.slow
def test_run_is_analyzed_without_code_and_extended_only_with_it():
    run = run_learner(write_example_learner())
    assert run.study.learning.algorithm == "python:Perceptron"
    assert run_in_subprocess("report", "--no-mirror", "--output", "report.html").returncode == 0
    assert "half_life = 1000" in Path("report.html").read_text(encoding="utf-8")
    refused = run_in_subprocess("extend", "--learners", "1", "--no-mirror")
    assert "needs the learner Perceptron" in refused.stderr
    assert len(stressdb.runs()) == 1
    assert run_in_subprocess("extend", "--learners", "1", "--no-mirror", "--code", "perceptron.py").returncode == 0
    assert stressdb.load(2).grammar(learner=3) == run_learner("perceptron.py", learners=3).grammar(learner=3)
    assert stressdb.sql("SELECT source FROM sources").source.str.startswith("class Perceptron").tolist() == [True] * 3


def test_edited_learner_is_a_different_learner():
    file = Path(write_example_learner())
    first = run_learner(file.name)
    file.write_text(file.read_text().replace("0.5 **", "0.25 **"))
    assert "needs the learner" in run_in_subprocess("verify", "--code", file.name).stderr
    assert stressdb.compare(first, run_learner(file.name)).code.nunique() == 2


def test_only_probabilities_of_user_theory_need_its_code():
    Path("luce.py").write_text(USER_THEORY)
    settings = {"learning.algorithm": "luce.py", "words": 50, "learners": 2}
    assert len(stressdb.run(ROOT / "examples/deletion.txt", settings, mirror=False).predictions())
    assert "class Luce" in stressdb.sql("SELECT source FROM sources").source[0]
    assert "SSE" in run_in_subprocess("analyze", "summary").stdout
    assert "need that code" in run_in_subprocess("analyze", "predictions").stderr


def test_check_learner_detects_unseeded_and_stateful_learners():
    class Unseeded(stressdb.WordLearner):
        def update(self, values, word, random):
            return values + np.random.default_rng().random()

    class Stateful(stressdb.WordLearner):
        word_count = 0

        def update(self, values, word, random):
            self.word_count += 1
            return values + 1 / self.word_count

    assert not stressdb.check_learner(Unseeded, settings=SMALL_SETTINGS).passed[0]
    assert stressdb.check_learner(Stateful, settings=SMALL_SETTINGS).passed[:2].tolist() == [True, False]


def test_invalid_learner_raises_specific_error():
    class Empty(stressdb.WordLearner):
        pass

    class Overflowing(stressdb.WordLearner):
        def update(self, values, word, random):
            return values * np.nan

    Path("two.py").write_text(USER_THEORY + "\nclass Other(Counting): pass")
    for learner, message in [
        (Empty, "needs `update`"),
        (dict, "must be a subclass"),
        (Overflowing, "not a number"),
        ("missing.py", "no file missing.py"),
        ("two.py", "Name one, as in two.py:Counting"),
        ("two.py:Third", "no such learner"),
    ]:
        with pytest.raises(StressdbError, match=message):
            run_learner(learner)
    assert run_learner("two.py:Other").study.learning.algorithm == "python:Other"


@pytest.mark.slow
def test_non_gradual_learner_that_is_no_fitter_is_a_sample_of_learners():
    class RandomSearch(stressdb.Learner):
        theory, is_gradual = stressdb.MaxEnt, False

        def learn(self, lesson):
            return 10 * lesson.streams.uniforms("search", lesson.start.shape[1])[None]

        def methods(self):
            return "Weights were sampled uniformly."

    for source, teachers in [(ROOT / "examples/deletion.txt", []), ("windows", ["fixed-left-1", "fixed-right-1"])]:
        run = stressdb.run(source, {"learning.algorithm": RandomSearch, "learners": 6, "teachers": teachers})
        assert not run.stored.is_exact
        assert "sse" in set(run.summary().key)
        assert (run.weights().low < run.weights().high).all()
        assert run.success().low.notna().all()
        assert "Weights were sampled uniformly." in stressdb.report(run).read_text(encoding="utf-8")
        assert set(stressdb.extend(run, 1, mirror=False).verify().verdict) == {"identical"}
    assert stressdb.sync() == 4  # Both runs and their extensions, with figures.


def test_study_file_runs_no_code():
    Path("side_effect.py").write_text("open('executed', 'w')")
    Path("study.toml").write_text('extends = "windows"\nlearning.algorithm = "side_effect.py"')
    with pytest.raises(StressdbError, match="cannot run code"):
        stressdb.run("study.toml", mirror=False)
    assert not Path("executed").exists()


def test_stored_source_has_only_referenced_definitions():
    Path("mine.py").write_text(
        "PASSWORD = 'hunter2'\nWEIGHT = 2\n"
        "def light(syllables):\n    return syllables.count('L')\n"
        "def unrelated():\n    pass\n"
        "def lights(candidate):\n    return WEIGHT * light(candidate.syllables)\n"
        "first = dict(password=PASSWORD, rule=lambda word: '1'.ljust(len(word), '0'))['rule']\n"
    )
    names = runpy.run_path("mine.py")
    study = stressdb.study(
        "windows", SMALL_SETTINGS, constraints={"L": names["lights"]}, languages={"first": names["first"]}
    )
    stressdb.run(study, mirror=False)
    assert stressdb.sql("SELECT kind, name, source FROM sources ORDER BY kind").values.tolist() == [
        [
            "constraint",
            "L",
            "WEIGHT = 2\n\ndef light(syllables):\n    return syllables.count('L')\n\n"
            "def lights(candidate):\n    return WEIGHT * light(candidate.syllables)\n",
        ],
        ["language", "first", "lambda word: '1'.ljust(len(word), '0')\n"],
    ]
    Path("mine.py").write_text(Path("mine.py").read_text().replace("WEIGHT * light", "30 * light"))
    stressdb.run(study, mirror=False)
    assert stressdb.sql("SELECT name FROM sources WHERE source IS NULL").name.tolist() == ["L"]
