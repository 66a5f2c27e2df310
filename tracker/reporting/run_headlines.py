"""Format each run's main result as one short line, for lists of runs."""

import math
from collections.abc import Mapping
from typing import Any

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.store import run_list
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.sweeps import MAX_SMALL_SWEEP_RUNS
lazy from stressdb.tracker.reporting.summary import summarize_run
lazy from stressdb.tracker.store.stored_run import StoredRun

COLUMNS = [*run_list.COLUMNS, "result"]
_SWEEP_NOTE = (
    f"A sweep of over {MAX_SMALL_SWEEP_RUNS} runs is one row, with its first run's number. "
    "`stressdb runs --sweep NAME` lists its runs."
)
_SECONDARY_FORMATS = {
    "generations": "{:,.0f} generations",
    "log_ratio": "flip log ratio {:.2f}",
    "difference": "flip difference {:.2f}",
}
_VARIATION_KEY = "teachers_with_variation"
"""Every summary has this key, except one stored by release 0.2.0 or earlier."""
_RESULT_KEYS = [
    *(_VARIATION_KEY, "log_likelihood", "subset_log_likelihood"),
    *("survival", "diverged", "neighbor_agreement", "success", "success_without_variation"),
    *("sse", "initial_sse", "sse_with_variation", "initial_sse_with_variation", *_SECONDARY_FORMATS),
]


def list_runs_with_headlines(
    store: Store, run_filter: run_list.RunFilter, limit: int | None = None
) -> tuple[list[tuple[Any, ...]], list[str]]:
    """Return the rows of `run_list.list_runs` with the COLUMNS, and notes. Outdated summaries are recomputed."""
    rows, output_rows, notes = run_list.list_runs(store, run_filter, limit, _RESULT_KEYS), [], []
    for index, (*columns, results) in enumerate(rows):
        if isinstance(results, run_list.SweepSize):
            output_rows.append((*columns, describe_sweep(results)))
            notes = [_SWEEP_NOTE]
            continue
        if results and _VARIATION_KEY not in results:
            progress.report("Summarising the runs again", index, len(rows))
            results = _refresh_results(store, columns[0])
        output_rows.append((*columns, format_headline(results)))
    return output_rows, notes


def describe_sweep(size: run_list.SweepSize) -> str:
    finished = f"{size.finished_count:,} finished of " if size.finished_count < size.run_count else ""
    axes = " × ".join(size.axis_names) if len(size.axis_names) <= 2 else f"{len(size.axis_names)} settings"
    return f"{finished}{size.run_count:,} runs" + (f" over {axes}" if axes else "")


def _refresh_results(store: Store, run_id: int) -> dict[str, float]:
    """Return the new summary's values directly, since a read-only store retains its outdated results."""
    try:
        findings = summarize_run(StoredRun(store, run_id)).findings
    except StressdbError:  # The run is unfinished, or has just been deleted.
        return {}
    return {finding.key: finding.value for finding in findings}


def format_headline(results: Mapping[str, float], survival_suffix: str = "") -> str | None:
    """`results` maps the summary's keys to values, with NaN if undetermined. `survival_suffix` names a generation."""
    if "log_likelihood" in results and "diverged" not in results:  # An exact fit.
        return f"log likelihood {results['log_likelihood']:,.3f}"
    if "subset_log_likelihood" in results:
        return f"log likelihood {results['subset_log_likelihood']:,.3f}, of the possible responses only"
    secondary = [
        "1 generation" if (key, results[key]) == ("generations", 1) else template.format(results[key])
        for key, template in _SECONDARY_FORMATS.items()
        if math.isfinite(results.get(key, math.nan))
    ]
    if (survival := results.get("survival")) is not None:
        text = "survival undetermined" if math.isnan(survival) else f"{survival:.1%} keep their first language"
        parts = [text + survival_suffix]
    elif "neighbor_agreement" in results:
        parts = [f"{results['neighbor_agreement']:.1%} agree with their neighbors"]
    elif "sse_with_variation" in results:
        parts = [
            f"with variation {_format_sse(results, 'sse_with_variation')}",
            f"without it {results['success_without_variation']:.1%} succeed",
        ]
    elif results.get(_VARIATION_KEY):
        parts = [_format_sse(results, "sse"), *secondary[:1]]
    elif "success" in results:
        parts = [f"{results['success']:.1%} succeed", (secondary or [f"SSE {results['sse']:.3g}"])[0]]
    else:
        return None
    return ", ".join(["diverged", *parts] if results.get("diverged") else parts)


def _format_sse(results: Mapping[str, float], key: str) -> str:
    initial_sse = results.get(f"initial_{key}")
    return f"SSE {results[key]:.3g}" + ("" if initial_sse is None else f" from {initial_sse:.3g}")
