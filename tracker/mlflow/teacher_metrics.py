"""The metrics of each teacher's entry in MLflow."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from stressdb.tracker.analysis import curves, success
from stressdb.tracker.reporting.options import format_generation_suffix
from stressdb.tracker.store.stored_run import StoredRun

MAX_CURVE_POINTS = 200
CURVE_SECTION = "Learning curves"
METRIC_NAMES_BY_COLUMN = {
    "success": "success",
    "accuracy": "mean_accuracy",
    "words": "words_to_criterion",
    "nearest": "nearest",
}
AGENT_METRIC_NAMES = {"success": "neighbor_agreement", "words": "steps_to_agreement"}


class Metric(NamedTuple):
    name: str
    value: float
    step: int = 0


def build_teacher_metrics(run: StoredRun, teachers: Sequence[str]) -> dict[str, list[Metric]]:
    metrics: dict[str, list[Metric]] = {teacher: [] for teacher in teachers}
    for teacher, metric in chain(_iterate_success_metrics(run, teachers), _iterate_curve_metrics(run, teachers)):
        metrics[teacher].append(metric)
    return metrics


def _iterate_success_metrics(run: StoredRun, teachers: Sequence[str]) -> Iterator[tuple[str, Metric]]:
    table = success.compute(run).table
    table = table[table.teacher.isin(teachers)]
    for column, name in (METRIC_NAMES_BY_COLUMN | (AGENT_METRIC_NAMES if run.study.has_agents else {})).items():
        if column in table:
            values = table[column].to_numpy(float, na_value=np.nan).tolist()
            for teacher, value in zip(table.teacher, values, strict=True):
                if not math.isnan(value):
                    yield teacher, Metric(name, value)


def has_curves(run: StoredRun) -> bool:
    return len(run.study.compute_checkpoint_words()) > 1


def format_sse_name(run: StoredRun) -> str:
    """Return the name of a teacher's SSE metric. MLflow draws it in the section that precedes the slash, if any."""
    suffix = format_generation_suffix(run, 1)
    if not has_curves(run):
        return f"final_sse{suffix}".replace(" ", "_")
    return f"{CURVE_SECTION}{' - a step is a word' if run.unit == 'word' else ''}/SSE{suffix}"


def describe_metrics(run: StoredRun) -> str:
    """Return a noun phrase for a teacher's metrics, with the generation of each."""
    results = f"results{format_generation_suffix(run, run.transmission.generation_count)}"
    return f"learning curve{format_generation_suffix(run, 1)} and {results}" if has_curves(run) else results


def _iterate_curve_metrics(run: StoredRun, teachers: Sequence[str]) -> Iterator[tuple[str, Metric]]:
    name, is_curve = format_sse_name(run), has_curves(run)
    for teacher, curve in curves.compute(run, tuple(teachers)).table.groupby("teacher", sort=False):
        points = list(zip(curve.sse.tolist(), curve.words.tolist(), strict=True))
        stride = math.ceil(len(points) / MAX_CURVE_POINTS)
        for sse, word_count in reversed(points[::-stride]):  # Counting from the end keeps the final checkpoint.
            yield str(teacher), Metric(name, sse, word_count if is_curve else 0)
