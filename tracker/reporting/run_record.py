"""A run's metadata, settings, provenance and results as a table, and the differences between two such tables."""

from typing import Any

import pandas as pd

from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.reporting.table_writers import deduplicate_columns
from stressdb.tracker.store import run_lookup
from stressdb.tracker.store.stored_run import StoredRun

_DIFF_SECTIONS = ("settings", "run", "model", "provenance", "results")
_DIFF_IGNORED_KEYS = {("provenance", "started_at"), ("provenance", "command")}


def build_run_record(run: StoredRun) -> pd.DataFrame:
    """Return everything stored about `run` except its learners, with the columns `section`, `key` and `value`."""
    row = run.refresh().row
    stored_learner_count = sum(len(batch) for batches in run.get_learner_ranges().values() for batch in batches)
    metadata: dict[str, Any] = {
        key: getattr(row, key)
        for key in ("run_id", "name", "study", "status", "error", "sweep", "parent_run_id", "note")
    }
    metadata |= {
        "tags": ",".join(run.read_tags()),
        "learners": f"{stored_learner_count} of {sum(run.teachers.values())}",
        "until": row.until,
    }
    metadata |= {
        key: getattr(row, key) and run_lookup.to_utc(getattr(row, key)).isoformat(timespec="seconds")
        for key in ("created_at", "finished_at")
    }
    metadata |= {"created_by": row.created_by, "uuid": row.uuid}
    sections = {
        "run": metadata,
        "settings": run.read_parameters(),
        "model": {"digest": run.digest, "code": run.get_code_digest(), "stream_version": row.stream_version},
    }
    *earlier_attempts, last_attempt = run.read_attempts()
    sections |= {f"provenance {index}": attempt for index, attempt in enumerate(earlier_attempts, 1)}
    sections |= {
        "provenance": last_attempt,
        "results": {key: f"{value:.6g}" for key, value in run.read_results().items() if value is not None},
    }
    rows = [
        (section, key, str(value))
        for section, values in sections.items()
        for key, value in values.items()
        if value not in (None, "")
    ]
    return pd.DataFrame(rows, columns=["section", "key", "value"])


def diff_runs(first: StoredRun, second: StoredRun) -> pd.DataFrame:
    """Return the settings, versions and results in which two runs differ, with a column for each run."""
    first_values, second_values = (
        {(section, key): value for section, key, value in build_run_record(run).values} for run in (first, second)
    )
    keys = [
        (section, key)
        for diff_section in _DIFF_SECTIONS
        for section, key in first_values | second_values
        if section == diff_section
        and (section, key) not in _DIFF_IGNORED_KEYS
        and (section != "run" or key in ("study", "learners"))
    ]
    rows = [
        (*key, first_values.get(key), second_values.get(key))
        for key in keys
        if first_values.get(key) != second_values.get(key)
    ]
    run_columns = deduplicate_columns([f"run {first.run_id}", f"run {second.run_id}"])
    notes = [] if rows else ["The runs have the same settings, versions and results."]
    return Result(pd.DataFrame(rows, columns=["section", "key", *run_columns]), notes).to_frame()
