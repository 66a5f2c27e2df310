"""Find the settings that distinguish several runs."""

from collections.abc import Mapping, Sequence
from typing import Any

from stressdb.simulations.config.settings import MODEL_SETTINGS, format_setting
from stressdb.tracker.store.stored_run import StoredRun

MAX_DIFFERING_SETTINGS = 6
"""Runs of different studies that differ in more settings than this are identified by the study's name alone."""


def get_differing_settings(runs: Sequence[StoredRun]) -> list[dict[str, Any]]:
    """Return, for each run, its `run_id`, its `name` if any run has one, and the settings in which `runs` differ."""
    settings = [{"study": run.study.name, **run.read_parameters()} for run in runs]
    differing_keys = get_differing_keys(runs, settings)
    # Equal settings compile to different models if a file or function that they refer to has been edited.
    model_versions = {(run.study.model_dump_json(include=MODEL_SETTINGS), run.digest) for run in runs}
    if _has_duplicate_keys(model_versions):
        differing_keys.append("digest")
    code_digests = [run.get_code_digest() for run in runs]
    code_versions = {(run.study.learning.algorithm, digest) for run, digest in zip(runs, code_digests, strict=True)}
    if _has_duplicate_keys(code_versions):
        differing_keys.append("code")
    if "study" in differing_keys and len(differing_keys) > MAX_DIFFERING_SETTINGS:
        differing_keys = ["study"]
    columns = ["run_id", *(["name"] if any(run.row.name for run in runs) else []), *differing_keys]
    records = [
        {"run_id": run.run_id, "name": run.row.name, "digest": run.digest[:8], "code": code_digest, **run_settings}
        for run, run_settings, code_digest in zip(runs, settings, code_digests, strict=True)
    ]
    return [{column: record.get(column) for column in columns} for record in records]


def get_varying_axes(runs: Sequence[StoredRun]) -> dict[str, list[str | None]]:
    """If `runs` belong to one sweep, return each run's value as text, for each axis that has several values."""
    if len({run.row.sweep for run in runs}) > 1:
        return {}
    axes_by_run = [run.read_axes() for run in runs]
    columns = {
        key: [None if axes.get(key) is None else format_setting(axes[key]) for axes in axes_by_run]
        for key in axes_by_run[0]
    }
    return {key: values for key, values in columns.items() if len(set(values)) > 1}


def _has_duplicate_keys(pairs: set[tuple[str, Any]]) -> bool:
    return len(pairs) > len(dict(pairs))


def get_differing_keys(runs: Sequence[StoredRun], settings: Sequence[Mapping[str, str]]) -> list[str]:
    """Return the keys whose values differ among `settings`, ignoring runs whose algorithm does not use the key."""

    def count_distinct_values(key: str) -> int:
        pairs = zip(runs, settings, strict=True)
        return len({run_settings.get(key, "") for run, run_settings in pairs if key not in run.study.unused_keys})

    keys = dict.fromkeys(key for run_settings in settings for key in run_settings)
    return [key for key in keys if count_distinct_values(key) > 1]
