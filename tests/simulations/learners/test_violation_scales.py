"""Default rates for tableau files whose violations are very large or very small."""

from pathlib import Path

import pytest
from support.simulations import load_and_compile

import stressdb


def write_tableau(first_scale, second_scale):
    Path("scaled.csv").write_text(
        f"input,output,frequency,Max,Dep\nin,a,75,{first_scale},0\nin,b,25,0,{second_scale}\n"
    )
    return "scaled.csv"


def get_learning_settings(file, **learning):
    return load_and_compile(file, {"learning": learning})[0].learning


@pytest.mark.parametrize("algorithm", ["maxent", "maxent-batch", "noisy-hg", "stochastic-ot"])
@pytest.mark.parametrize("scales", [(300, 300), (0.002, 0.002), (300, 1), (1, 0.01), (100_000, 100_000)])
def test_default_settings_match_frequencies_at_any_scale(algorithm, scales):
    settings = {"learning.algorithm": algorithm, "learners": 32, "words": 5_000 if "batch" in algorithm else 20_000}
    run = stressdb.run(write_tableau(*scales), settings, mirror=False)
    assert run.predictions().predicted.tolist() == pytest.approx([0.75, 0.25], abs=0.05)
    assert stressdb.load().summary().set_index("key").value["sse"] < 0.025


@pytest.mark.parametrize(("algorithm", "expected_rate"), [("maxent", 0.02), ("maxent-batch", 0.8), ("noisy-hg", 0.1)])
def test_ordinary_violation_counts_keep_one_rate(algorithm, expected_rate):
    learning = get_learning_settings(write_tableau(1, 2), algorithm=algorithm)
    assert (learning.rate, learning.rates) == (expected_rate, {})


def test_explicit_rates_override_scaled_defaults():
    file = write_tableau(1, 100)
    assert get_learning_settings(file, algorithm="maxent").get_rates(["Max", "Dep"]) == [0.02, 2e-6]
    assert get_learning_settings(file, algorithm="maxent", rate=0.5).get_rates(["Max", "Dep"]) == [0.5, 0.5]
    assert get_learning_settings(file, algorithm="maxent", rates={"Max": 0.5}).get_rates(["Max", "Dep"]) == [0.5, 2e-6]
    assert get_learning_settings(file, algorithm="maxent", rates={"Dep": 0.5}).get_rates(["Max", "Dep"]) == [0.02, 0.5]


def test_explicit_rates_are_merged_over_per_constraint_defaults():
    Path("three.csv").write_text("input,output,frequency,A,B,C\nin,a,5,1,0,0\nin,b,3,0,100,0\nin,c,2,0,0,0.01\n")
    defaults = get_learning_settings("three.csv", algorithm="maxent").get_rates(["A", "B", "C"])
    merged = get_learning_settings("three.csv", algorithm="maxent", rates={"B": 0.5}).get_rates(["A", "B", "C"])
    assert len(set(defaults)) == 3
    assert merged == [defaults[0], 0.5, defaults[2]]


def test_gradient_counts_are_not_rescaled():
    rows = "".join(f"in,form{count},{int(count == 0)},{count},{int(count == 0)}\n" for count in (0, 1, 8, 12, 14, 19))
    Path("gradient.csv").write_text(f"input,output,frequency,Align,Parse\n{rows}")
    learning = get_learning_settings("gradient.csv", algorithm="noisy-hg")
    assert (learning.rate, learning.rates) == (0.1, {})
