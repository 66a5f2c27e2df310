"""The saved view of the runs table, and links to it."""

import json
from collections.abc import Mapping, Sequence
from urllib.parse import urlencode

from stressdb.tracker.mlflow.client import Client

VIEW_KEY = "stressdb"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW_KEY}"
PARENT_FILTER = "tags.`stressdb.run_id` != ''"
"""Selects parent entries. Children count toward the table's page size, and would displace runs."""
UNDETERMINED, HEADLINES = "stressdb.undetermined", "mlflow.stressdb.headlines"
RESULT = "stressdb.result"
"""The run's main result as text. It is the first column, because different studies share few metrics."""
LABEL_NAME = "stressdb.name"
"""The run's name in the store. It gets a column if an entry's name differs from it."""
PAGE_SIZE = 100
MAX_SETTING_COLUMNS = 6


def build_runs_url(address: str, experiment_id: str) -> str:
    """Return the URL of the runs table in the saved view. MLflow's front page opens on a view that hides the runs."""
    return f"{address.rstrip('/')}/{_build_fragment(experiment_id, viewStateShareKey=VIEW_KEY)}"


def build_teachers_url(experiment_id: str, parent_id: str) -> str:
    """Return a relative URL of the charts of one run's children, which is valid at any server address."""
    child_filter = f"tags.`mlflow.parentRunId` = '{parent_id}'"
    # If sorted by time, children are collapsed under their parent.
    order = {"orderByKey": "metrics.`success`", "orderByAsc": "false"}
    return _build_fragment(experiment_id, searchFilter=child_filter, compareRunsMode="CHART", **order)


def _build_fragment(experiment_id: str, **query: str) -> str:
    return f"#/experiments/{experiment_id}/runs?{urlencode({'workflowType': 'machine_learning', **query})}"


def save_runs_view(client: Client, experiment_id: str) -> None:
    """Save a view with columns for the latest PAGE_SIZE runs, from whichever store."""
    runs = client.search([experiment_id], PARENT_FILTER, PAGE_SIZE)
    settings = ["study", *_find_differing_keys([run.parameters for run in runs])[:MAX_SETTING_COLUMNS]]
    headlines = dict.fromkeys(name for run in runs for name in json.loads(run.tags.get(HEADLINES, "[]")))
    columns = {f"params.`{name}`": name for name in settings} | {f"metrics.`{name}`": name for name in headlines}
    for tag in (UNDETERMINED, "stressdb.tags"):
        if any(run.tags.get(tag) for run in runs):
            columns[f"tags.`{tag}`"] = tag
    if any(run.tags.get(LABEL_NAME) not in (None, run.tags.get("mlflow.runName")) for run in runs):
        columns = {f"tags.`{LABEL_NAME}`": LABEL_NAME} | columns
    widths = {column: _estimate_column_width(name) for column, name in columns.items()}
    for name in settings:
        longest = max((run.parameters.get(name, "") for run in runs), key=len, default="")
        widths[f"params.`{name}`"] = max(_estimate_column_width(name), _estimate_column_width(longest[:20]))
    longest_result = max((len(run.tags.get(RESULT, "")) for run in runs), default=0)
    widths = {f"tags.`{RESULT}`": _estimate_text_width(max(longest_result, len(RESULT)))} | widths
    view = {
        "searchFilter": PARENT_FILTER,
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
        "runsHiddenMode": "SHOW_ALL",
    }
    client.mlflow.set_experiment_tag(experiment_id, VIEW_TAG, json.dumps(view))


def _estimate_column_width(heading: str) -> int:
    """Return the width in pixels of `heading` wrapped on two lines."""
    words = heading.split(" ")
    longest = min(max(len(" ".join(words[:index])), len(" ".join(words[index:]))) for index in range(len(words)))
    return _estimate_text_width(longest)


def _estimate_text_width(character_count: int) -> int:
    return max(96, 34 + round(6.6 * character_count))


def _find_differing_keys(runs: Sequence[Mapping[str, str]]) -> list[str]:
    """Return `learning.algorithm` if it differs, and the keys that differ among runs of one study and algorithm.

    Keys that distinguish the latest runs come first.
    """
    keys = ["learning.algorithm"] if len({run.get("learning.algorithm") for run in runs}) > 1 else []
    latest_by_study: dict[tuple[str | None, str | None], Mapping[str, str]] = {}
    for run in runs:
        latest_run = latest_by_study.setdefault((run.get("study"), run.get("learning.algorithm")), run)
        keys += sorted(key for key in run.keys() | latest_run.keys() if run.get(key) != latest_run.get(key))
    return list(dict.fromkeys(keys))
