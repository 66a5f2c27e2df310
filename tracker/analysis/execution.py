"""Run an analysis on one run or several, and store its findings."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from stressdb.tracker.analysis.interface import Analysis, Result, merge_run_notes
from stressdb.tracker.store import results
from stressdb.tracker.store.stored_run import StoredRun, deduplicate_runs


def analyze_run(run: StoredRun, analysis: Analysis, **options: Any) -> Result:
    """Compute `analysis` for a finished run, and store its findings."""
    result = analysis.compute(run.require_finished(), **options)
    store_findings(run, analysis.name, result)
    return result


def analyze_runs(runs: Sequence[StoredRun], analysis: Analysis, **options: Any) -> Result:
    """Analyse each of `runs`, and merge the results. If they belong to one sweep, its axes are the last columns."""
    runs = deduplicate_runs(runs)
    run_results = [analyze_run(run, analysis, **options) for run in runs]
    if len(runs) == 1:
        return run_results[0]
    result = (analysis.combine or stack_results)(runs, run_results)
    axes = read_axis_table(runs)
    if analysis.combine:  # Its table may already have a column for each setting that differs.
        axes = axes.drop(columns=axes.columns.intersection(result.table.columns))
    table = result.table.merge(axes, how="left", left_on="run_id", right_index=True, suffixes=("", "_setting"))
    return replace(result, table=table)


def stack_results(runs: Sequence[StoredRun], run_results: Sequence[Result]) -> Result:
    table = pd.concat([result.table for result in run_results], keys=[run.run_id for run in runs], names=["run_id"])
    infinity = next((result.infinity_label for result in run_results if result.infinity_label), None)
    return Result(table.reset_index(level=0), merge_run_notes(runs, run_results), infinity_label=infinity)


def read_axis_table(runs: Sequence[StoredRun]) -> pd.DataFrame:
    """Return a column for each axis, indexed by run id, or no column unless all `runs` belong to one sweep.

    A list or table is written as JSON, so that every cell is a scalar.
    """
    is_same_sweep = len({run.row.sweep for run in runs}) == 1
    rows = [run.read_axes() if is_same_sweep else {} for run in runs]
    for row in rows:
        row |= {key: json.dumps(row[key], ensure_ascii=False) for key in row if isinstance(row[key], list | dict)}
    return pd.DataFrame(rows, index=[run.run_id for run in runs])


def store_findings(run: StoredRun, name: str, result: Result) -> None:
    """Write the findings of `result` to the view `results`, under the analysis `name`."""
    if result.findings:
        values = {key: value for finding in result.findings for key, value in finding.to_keyed_values().items()}
        results.replace_results(run, name, result.options, values)
