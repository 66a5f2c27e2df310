"""Analyses of chains."""

import numpy as np
import pytest
from support.runs import run_languages, run_small_study

import stressdb
from stressdb import figures


def test_analyses_default_to_last_generation_and_name_it():
    run = run_small_study({"chains.generations": 3, "teachers": "window-left-5", "words": 600})
    last_outcomes = stressdb.sql("SELECT * FROM outcomes WHERE generation = 3")
    assert dict(run.confusion()[["learned", "learners"]].values) == last_outcomes.learned.value_counts().to_dict()
    assert run.success().accuracy[0] == pytest.approx(last_outcomes.accuracy.mean())
    assert run.weights().equals(run.weights(generation=3))
    assert "generation 3" in run.summary().finding[0]
    for name, generation in {"success": 3, "confusion": 3, "weights": 3, "predictions": 3, "curves": 1}.items():
        assert f"generation {generation} of 3" in " ".join(getattr(run, name)().attrs["notes"])
        assert f"Generation {generation} of 3" in getattr(figures, name)(run).get_suptitle()


def test_summary_of_many_groups_shows_largest_shares():
    inputs = ["LLL", "HLL", "LHL", "LLH", "LLLL", "HLLL"]
    tables = [
        {
            shape: "0" * index + "1" + "0" * (len(shape) - index - 1)
            for shape, index in zip(inputs, indices, strict=True)
        }
        for indices in np.ndindex(3, 3, 3, 3, 3, 2)
    ]
    languages = {f"l{index}": {"rule": "table", "forms": forms} for index, forms in enumerate(tables[::-1])}
    settings = {"lengths.max": 4, "learners": 20, "teachers": "l485", "chains.generations": 2}
    run = run_languages(languages, settings)
    assert run.generations([2]).set_index("group").share["l485"] == 1
    summary = run.summary()
    assert summary.set_index("key").value["share.l485"] == 1
    assert "Of 486 groups, the 8 commonest" in " ".join(summary.attrs["notes"])


def test_generations_rejects_start_and_unsimulated_generation():
    run = run_small_study({"chains.generations": 3})
    with pytest.raises(stressdb.StressdbError, match=r"`at` must be from 1 to 3, .* got 4"):
        run.generations([4])
    with pytest.raises(stressdb.StressdbError, match="`start` cannot be set"):
        run.generations([1], ["window-left-5"])
