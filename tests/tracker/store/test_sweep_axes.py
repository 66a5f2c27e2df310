"""A sweep stores its typed axes, which are appended to the tables of its runs."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import ROOT
from support.runs import SMALL_SETTINGS, as_options

import stressdb
from stressdb.tracker.store.sweep_axes import build_axis_rows, decode_value


class Constant(stressdb.WordLearner):
    def update(self, values, word, random):
        return values


def count_syllables(candidate):
    return len(candidate.stress)


def run_sweep(vary, **options):
    settings = {key: value for key, value in SMALL_SETTINGS.items() if key not in vary}
    return stressdb.sweep("windows", vary, settings, mirror=False, **options)


@pytest.mark.parametrize(
    ("value", "type_name", "expected", "number"),
    [
        (2**62 + 1, "integer", 2**62 + 1, 2.0**62),
        (np.int64(3), "integer", 3, 3),
        (1.0, "real", 1.0, 1),
        (np.float64(0.1), "real", 0.1, 0.1),
        (False, "boolean", False, None),
        ("1", "text", "1", None),
        (Path("ʃ.csv"), "text", "ʃ.csv", None),
        (("WSP", "ʃ"), "list", ["WSP", "ʃ"], None),
        ({"function": count_syllables}, "table", {"function": "count_syllables"}, None),
        (Constant, "python", "Constant", None),
        (partial(count_syllables), "python", "partial", None),
        (None, "none", None, None),
    ],
)
def test_value_round_trips_with_its_type(value, type_name, expected, number):
    (row,) = build_axis_rows({"key": value})
    decoded = decode_value(row["type"], row["value"])
    assert (row["type"], decoded, type(decoded), row["number"]) == (type_name, expected, type(expected), number)


def test_view_and_run_have_axes_in_specified_order(store, cli):
    vary = ["--vary", "seed=7", "--vary", "learning.floor=none,0.5"]
    cli("run", *as_options(SMALL_SETTINGS), *vary, "--no-mirror")
    assert stressdb.sql("SELECT * FROM axes ORDER BY run_id, position").to_csv(index=False).splitlines() == [
        "run_id,key,position,type,value,number",
        "1,seed,1,integer,7,7.0",
        "1,learning.floor,2,text,none,",
        "2,seed,1,integer,7,7.0",
        "2,learning.floor,2,real,0.5,0.5",
    ]
    assert list(stressdb.load(2).stored.read_axes().items()) == [("seed", 7), ("learning.floor", 0.5)]
    assert [row["learning.floor"] for row in cli("analyze", "success", 1, 2, "--format", "json").json()][::3] == [
        "none",
        0.5,
    ]
    assert stressdb.extend(stressdb.load(2), 1, mirror=False).stored.read_axes() == {}
    stressdb.load(1).delete()
    assert set(stressdb.sql("SELECT run_id FROM axes").run_id) == {2}


def test_axes_are_last_columns_only_for_runs_of_one_sweep(cli):
    runs = run_sweep({"words": [100, 200], "learning.rate": [0.25], "grammar.without": [["Iamb"]]}, name="first")
    run_sweep({"seed": [1]})
    columns = ["run_id", *runs[0].curves().columns]
    rows = cli("analyze", "curves", "first", "--format", "json").json()
    assert list(rows[0]) == [*columns, "words_setting", "learning.rate", "grammar.without"]
    assert {(row["run_id"], *list(row.values())[-3:]) for row in rows} == {
        (1, 100, 0.25, '["Iamb"]'),
        (2, 200, 0.25, '["Iamb"]'),
    }
    assert [row["words"] for row in rows] == [words for run in runs for words in run.curves().words]
    assert list(cli("analyze", "curves", 1, 3, "--format", "json").json()[0]) == columns
    assert list(cli("analyze", "curves", 1, "--format", "json").json()[0]) == columns[1:]


def test_combined_table_does_not_repeat_a_differing_setting():
    study = ROOT / "examples/clusters.csv"
    swept = stressdb.sweep(study, {"prior.sd": [1, 10], "seed": [5]}, mirror=False)
    separate = [stressdb.run(study, {"prior.sd": sd, "seed": 5}, mirror=False) for sd in (1, 10)]
    table = stressdb.likelihood(*swept)
    assert list(table.columns) == [*stressdb.likelihood(*separate).columns, "seed"]
    assert table.seed.tolist() == [5, 5]


def test_axis_is_empty_for_algorithm_that_does_not_use_it(cli):
    vary = {"learning.algorithm": ["maxent", "noisy-hg"], "learning.noise": [1.5, 3.0]}
    stressdb.sweep("windows", vary, {"learners": 2, "words": 10, "teachers": "fixed-left-3"}, name="all", mirror=False)
    rows = cli("analyze", "success", "all", "--format", "json").json()
    assert [row["learning.noise"] for row in rows] == [None, None, 1.5, 3.0]
