"""Ranges of values in sweeps."""

import re

import numpy as np
import pytest
from support.runs import SMALL_SETTINGS, as_options

import stressdb
from stressdb.simulations.config.value_ranges import parse_range
from stressdb.tracker.runs.sweep_plans import plan_sweep


@pytest.mark.parametrize(
    ("key", "values", "expected"),
    [
        ("learning.rate", "0.01..1:9:log", [0.01, 0.0178, 0.0316, 0.0562, 0.1, 0.178, 0.316, 0.562, 1.0]),
        ("words", "500..2500:5", [500, 1000, 1500, 2000, 2500]),
        ("words", "1e2..1e4:5:log", [100, 316, 1000, 3160, 10_000]),
        ("words", "1..11:4", [1, 4, 8, 11]),
        ("seed", ["1..3", 7], [1, 2, 3, 7]),
        ("learning.mean", "1..2:4", [1.0, 1.33, 1.67, 2.0]),
        ("learning.mean", "1000..1001:4", [1000.0, 1000.3, 1000.7, 1001.0]),
        ("learning.floor", ["none", "-0.3..0.3:3"], ["none", -0.3, 0.0, 0.3]),
        ("learning.rates.WSP", "1..2:3", [1.0, 1.5, 2.0]),
        ("typology.counts.2", "10..13:3", [10, 12, 13]),
        ("seed", range(2, 7, 2), [2, 4, 6]),
        ("learning.rate", np.linspace(0.5, 1, 2), [0.5, 1.0]),
    ],
)
def test_range_gives_typed_values(key, values, expected):
    actual = [run.axes[key] for run in plan_sweep("windows", {key: values}, {})]
    assert (actual, list(map(type, actual))) == (expected, list(map(type, expected)))


@pytest.mark.parametrize(
    ("key", "values", "message"),
    [
        ("words", "1..3:5", "words=1..3:5 repeats 2 after rounding to integers"),
        ("learning.rate", "1..1.0000001:5", "after rounding to 6 significant digits"),
        ("words", "1..2.5:2", "HIGH must be one, got 2.5"),
        ("words", "5..1", "LOW must be less than HIGH"),
        ("words", "1..5:1", "COUNT must be at least 2"),
        ("learning.rate", "0..1:5:log", "LOW must be greater than 0"),
        ("learning.rate", "0.1..1", "as in 0.1..1:5"),
        ("learning.rate", "1..1e999:3", "finite"),
        *(("words", text, "A range must be") for text in ("1..", "1...5", "1..5:3:lin", "1..5:log", "1..5:2.5")),
        ("wrds", "1..5:2", "Did you mean 'words'?"),
        ("seed", "0..10000", "10,001 combinations; it must have from 1 to 10,000"),
        ("seed", "1..1e18", "1,000,000,000,000,000,000 combinations"),
        ("seed", range(10**12), "at most 10,000 runs"),
    ],
)
def test_invalid_range_is_rejected(key, values, message):
    with pytest.raises(stressdb.StressdbError, match=re.escape(message)):
        plan_sweep("windows", {key: values}, {})


@pytest.mark.parametrize("text", ["../data.csv", "..", "1..2.csv", "2/../3", "a..b", "0.5"])
def test_other_text_is_not_a_range(text):
    assert parse_range("tableaux.file", text) is None


def test_rounded_value_matches_in_sql(cli):
    cli("run", *as_options(SMALL_SETTINGS), "--vary", "learning.rate=0.1..1:3:log,2", "--no-mirror")
    assert stressdb.sql("SELECT run_id FROM axes WHERE number IN (0.316, 2)").run_id.tolist() == [2, 4]
