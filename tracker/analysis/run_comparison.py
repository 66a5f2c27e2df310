"""Join the findings of several runs with the settings in which the runs differ."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from stressdb.tracker.analysis.differences import get_differing_settings
from stressdb.tracker.analysis.interface import Caveat, Finding
from stressdb.tracker.analysis.run_notes import merge_notes
from stressdb.tracker.store.stored_run import StoredRun

FINDING_COLUMNS = ["key", "value", "low", "high"]
"""The columns of a comparison table that describe the finding. The other columns describe the run."""


def build_comparison_table(
    runs: Sequence[StoredRun], findings_by_run: Sequence[Sequence[Finding]], axes: Mapping[str, Sequence[str | None]]
) -> pd.DataFrame:
    """Return a row for each finding of each run, grouped by `key`, with the run's differing settings.

    An axis that is not among those settings, such as one field of a language's rule, gets a column after them.
    """
    rows_by_key: dict[str, list[dict[str, Any]]] = {}
    for index, (settings, findings) in enumerate(zip(get_differing_settings(runs), findings_by_run, strict=True)):
        settings |= {key: values[index] for key, values in axes.items() if key not in settings}
        for finding in findings:
            row = {"key": finding.key, **settings, "value": finding.value, "low": finding.low, "high": finding.high}
            rows_by_key.setdefault(finding.key, []).append(row)
    return pd.DataFrame([row for rows in rows_by_key.values() for row in rows]).astype({"low": float, "high": float})


def get_determined_keys(table: pd.DataFrame) -> list[str]:
    """Return the keys of a comparison table for which at least one run has a value."""
    return [key for key in dict.fromkeys(table.key) if table.value[table.key == key].notna().any()]


def merge_caveats(runs: Sequence[StoredRun], notes_by_run: Sequence[Sequence[str]]) -> list[str]:
    """Merge each `Caveat` among the notes, as `merge_notes` does."""
    caveats_by_run = ([note for note in notes if isinstance(note, Caveat)] for notes in notes_by_run)
    return merge_notes([run.run_id for run in runs], caveats_by_run)
