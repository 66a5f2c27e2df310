"""Learning curves."""

import numpy as np
import pytest
from support.runs import run_small_study

import stressdb


def test_repeated_analysis_stores_findings_once(store):
    run = run_small_study()
    run.curves(), run.curves()
    stored = stressdb.sql("SELECT value FROM results WHERE analysis = 'curves' AND key = 'sse.window-right-3'")
    assert stored.value.tolist() == [run.curves(["window-right-3"]).sse.iloc[-1]]


def test_intervals_use_t_distribution():
    run = run_small_study()
    final_sse = stressdb.sql("SELECT final_sse FROM outcomes WHERE teacher = 'window-right-3'").final_sse
    row, half_width = run.curves(["window-right-3"]).iloc[-1], 2.200985 * final_sse.std() / np.sqrt(12)
    assert (row.low, row.high) == pytest.approx(
        (final_sse.mean() - half_width, final_sse.mean() + half_width), rel=1e-5
    )
