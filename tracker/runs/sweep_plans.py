"""Plan a sweep: a run for each combination of the values of its axes."""

import math
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from stressdb.simulations.config.loading import StudySource
from stressdb.simulations.config.settings import Study, get_declared_key
from stressdb.simulations.config.value_ranges import ValueRange, parse_range
from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.core.snapshots import Snapshot, freeze_table
from stressdb.simulations.engine.compiler import ModelCache
from stressdb.simulations.engine.learner_settings import get_unused_settings, select_keys
from stressdb.simulations.engine.study_loading import load_study
from stressdb.simulations.learners.registry import get_learner_class
from stressdb.tracker.runs.plans import plan_run
from stressdb.tracker.store.writer import NewRun

MAX_SWEEP_RUNS = 10_000


def plan_sweep(source: StudySource, vary: Mapping[str, Iterable[Any]], settings: Mapping[str, Any]) -> list[NewRun]:
    """Plan a run for each combination of the values in `vary`, which may include ranges such as "1..20"."""
    source, settings = freeze_table(source), {key: freeze_table(value) for key, value in settings.items()}
    items_by_key = {key: _parse_items(key, values) for key, values in vary.items()}
    count = math.prod(sum(map(_count_values, items)) for items in items_by_key.values())
    if not 1 <= count <= MAX_SWEEP_RUNS:
        raise StressdbError(f"The sweep has {count:,} combinations; it must have from 1 to {MAX_SWEEP_RUNS:,}.")
    if conflicts := vary.keys() & settings.keys():
        raise StressdbError(f"{min(conflicts)} is both set and varied.")
    vary = {key: _expand_ranges(source, items_by_key, settings, key) for key in vary}
    combinations = [dict(zip(vary, values, strict=True)) for values in product(*vary.values())]
    studies: list[Study] = []
    for axes in combinations:
        progress.report("Reading the settings", len(studies), count)
        studies.append(load_study(source, {**settings, **axes}))
    if "learning.algorithm" in vary:  # A setting is valid if any of the algorithms uses it.
        unused_keys = frozenset.intersection(*map(get_unused_settings, studies))
        studies = [
            study.replace_explicit_keys(select_keys(study.explicit_keys, unused_keys | {"outcome.distance"}))
            for study in studies
        ]
        if any(get_learner_class(study).theory.is_sampled for study in studies):  # Use one distance for all runs.
            studies = [
                study
                if "outcome.distance" in study.explicit_keys
                else study.replace_settings({"outcome.distance": "sse"})
                for study in studies
            ]
    model_cache: ModelCache = {}
    runs: list[NewRun] = []
    for study, axes in zip(studies, combinations, strict=True):
        with progress.report_step("Planning the runs", len(runs), count):
            run = plan_run(study, model_cache=model_cache)
        runs.append(replace(run, axes=_clear_unused_axes(axes, run.study)))
    return runs


def _parse_items(key: str, values: Any) -> list[Any]:
    """Return the values of one axis, with a ValueRange for each range."""
    if isinstance(values, Sized) and not isinstance(values, str | pd.DataFrame) and len(values) > MAX_SWEEP_RUNS:
        raise StressdbError(f"{key} has {len(values):,} values; a sweep may have at most {MAX_SWEEP_RUNS:,} runs.")
    items = [item.item() if isinstance(item, np.generic) else item for item in ensure_list(freeze_table(values))]
    return [parse_range(key, item) or item if isinstance(item, str) else freeze_table(item) for item in items]


def _count_values(item: Any) -> int:
    return item.count_values() if isinstance(item, ValueRange) else 1


def _expand_ranges(
    source: StudySource, vary: Mapping[str, Sequence[Any]], settings: Mapping[str, Any], key: str
) -> list[Any]:
    values = []
    for item in vary[key]:
        if not isinstance(item, ValueRange):
            values.append(item)
            continue
        # The setting's type is that of its validated value, under any of the sweep's algorithms.
        probes = [{"learning.algorithm": algorithm} for algorithm in vary.get("learning.algorithm", ())] or [{}]
        first_values = {
            name: first.get_first_value() if isinstance(first, ValueRange) else first
            for name, first in ({name: items[0] for name, items in vary.items()} | {key: item}).items()
        }
        studies = (load_study(source, {**settings, **first_values, **probe}) for probe in probes)
        values += item.list_values(any(_is_integer_setting(study, key) for study in studies))
    return values


def _is_integer_setting(study: Study, key: str) -> bool:
    if key in study.custom_keys:  # Only the learner's settings model knows its type.
        field = get_learner_class(study).get_settings_model().model_fields.get(key.removeprefix("learning."))
        return field is not None and field.annotation is int
    value: Any = study.model_dump()
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else value
    return not isinstance(value, float)


def _clear_unused_axes(axes: Mapping[str, Any], study: Study) -> dict[str, Any]:
    """Return `axes` with None for each setting that the study's algorithm does not use, and a DataFrame's key."""
    axes = {key: value.key if isinstance(value, Snapshot) else value for key, value in axes.items()}
    return {key: None if get_declared_key(key) in study.unused_keys else value for key, value in axes.items()}
