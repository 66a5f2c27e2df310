"""A `Run`, and the arguments that Python users give."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT
from support.runs import SMALL_SETTINGS, run_small_study
from support.servers import PASSWORD

import stressdb
from stressdb import StressdbError


def test_scalars_and_numpy_values_are_accepted_as_arguments(paper_run):
    assert set(paper_run.confusion(teachers="window-right-4").teacher) == {"window-right-4"}
    assert set(paper_run.generations(at=100, start="window-left-8").generation) == {100}
    assert paper_run.gap("4+").equals(paper_run.gap([4, 5, 6, 7, 8]))
    assert paper_run.fit(pd.Series({2: 102, 3: 29})).equals(paper_run.fit("wals"))
    assert stressdb.contingency(pd.DataFrame([[63, 12], [27, 53]])).equals(stressdb.contingency())
    runs = stressdb.sweep(
        "windows", {"seed": np.arange(2), "learning.parse": "best"}, SMALL_SETTINGS, tags="one", mirror=False
    )
    assert [(run.study.seed, run.stored.read_tags()) for run in runs] == [(0, ["one"]), (1, ["one"])]


def test_deleted_run_raises_error():
    run = run_small_study()
    stressdb.load().delete()
    for method in (run.curves, run.summary, run.show, run.verify, run.confusion, run.fit):
        with pytest.raises(StressdbError, match="has been deleted"):
            method()


def test_run_is_not_confused_with_another_of_same_id():
    old = run_small_study()
    shutil.rmtree("stressdb-store")
    new = run_small_study({"seed": 2})
    assert (new.id, new == old, new == stressdb.load(1)) == (old.id, False, True)
    for method in (old.curves, old.delete, lambda: old.label("mine"), lambda: stressdb.extend(old, 1), old.show):
        with pytest.raises(StressdbError, match="has been deleted"):
            method()
    assert (stressdb.runs().name.isna().tolist(), len(new.curves())) == ([True], 15)


def test_run_pickles_without_password(store):
    run = run_small_study()
    Path("run.pickle").write_bytes(pickled := pickle.dumps(run))
    assert PASSWORD.encode() not in pickled
    assert pickle.loads(pickled).curves().equals(run.curves())
    code = "import pickle; print(len(pickle.load(open('run.pickle', 'rb')).curves()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "15\n"


def test_compare_distinguishes_equal_ids_from_two_stores():
    runs = [run_small_study({"seed": seed}, store=f"store-{seed}") for seed in (1, 2)]
    assert stressdb.compare(*runs).query("key == 'sse'").seed.tolist() == ["1", "2"]


@pytest.mark.parametrize("generation", [0, -1, 3])
def test_out_of_range_generation_is_refused(generation):
    with pytest.raises(StressdbError, match="generations 1 to 2"):
        run_small_study({"chains.generations": 2}).grammar("fixed-left-3", 1, generation)


def test_run_tableau_uses_learned_grammar_or_notes_its_absence():
    fit = stressdb.run(ROOT / "examples/clusters.csv", mirror=False)
    assert stressdb.tableau(fit).probability.tolist() == pytest.approx(fit.predictions().predicted.tolist())
    assert "No weights were given" in stressdb.tableau(run_small_study(), inputs=["LL"]).attrs["notes"][0]


@pytest.mark.parametrize("weights", [[1, 2], {"WSP": "high"}, "WSP", 3])
def test_weights_of_wrong_type_are_refused(weights):
    with pytest.raises(stressdb.StressdbError, match="weight"):
        stressdb.tableau("windows", weights, ["LL"])


def test_list_of_runs_equals_unpacked_runs():
    runs = [run_small_study(), run_small_study()]
    assert stressdb.compare(runs).equals(stressdb.compare(*runs))
    assert [run.stored.run_id for run in stressdb.load_all(None, [1])] == [2, 1]
    assert len(stressdb.figures.curves(runs).axes) == len(stressdb.figures.curves(*runs).axes)


def test_accuracy_under_variation_is_called_overlap():
    settings = {"words": 50, "learners": 2}
    titles = stressdb.run(ROOT / "examples/clusters.csv", settings, mirror=False).summary().finding.tolist()
    assert "Mean overlap with the teacher's probabilities" in titles
    assert "Mean probability of the right forms" in run_small_study().summary().finding.tolist()


@pytest.mark.parametrize("reference", [1, "first", [1], []])
def test_run_reference_in_place_of_run_is_refused(reference):
    for function in (stressdb.report, run_small_study().diff):
        with pytest.raises(StressdbError, match="must be a Run"):
            function(reference)
