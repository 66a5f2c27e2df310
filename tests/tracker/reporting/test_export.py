"""Exporting a run's tables as CSV and Parquet."""

import pandas as pd
import pytest
from support.runs import read_run_contents, run_small_study

import stressdb
from stressdb import StressdbError


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_export_matches_views_and_escapes_formulas(store, file_format):
    settings = {
        "grammar.own": {"=cmd()": "S #"},
        "languages": {"@x": {"rule": "unbounded", "side": "left"}},
        "teachers": "@x,fixed-left-1",
    }
    run = run_small_study(settings | {"chains.generations": 2, "words": 600})
    run.export("out", file_format)
    for view in ("outcomes", "weights", "trajectories"):
        actual = pd.read_csv(f"out/{view}.csv") if file_format == "csv" else pd.read_parquet(f"out/{view}.parquet")
        expected = stressdb.sql(f"SELECT * FROM {view}").replace(
            {"@x": "'@x", "=cmd()": "'=cmd()"} if file_format == "csv" else {}
        )
        actual, expected = (
            frame.sort_values(list(frame.columns[:5]), ignore_index=True) for frame in (actual, expected)
        )
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-12)
    assert read_run_contents(stressdb.run("out/study.toml", mirror=False).id) == read_run_contents(1)
    with pytest.raises(StressdbError, match="exists"):
        run.export("out", file_format)
