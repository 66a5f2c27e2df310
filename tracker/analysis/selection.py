"""Select a subset of a run's languages or teachers when there are too many to show, and describe the subset."""

from collections.abc import Collection, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.store.stored_run import StoredRun

TRUNCATION_THRESHOLD = 150
"""With more languages than this, figures, the report and MLflow show only MAX_SHOWN_LANGUAGES of them."""
MAX_SHOWN_LANGUAGES = 48
SELECTION_CRITERIA = "the listed and best attested, those of most volume, and those that most learners end with"


def select_largest(names: Sequence[str], sizes: Floats, max_count: int) -> list[str]:
    """Return the `max_count` names with the largest `sizes`, in their original order. NaN counts as 0."""
    return [names[index] for index in sorted(np.argsort(-np.nan_to_num(sizes), kind="stable")[:max_count])]


def select_top_languages(run: StoredRun, names: Collection[str], threshold: int = TRUNCATION_THRESHOLD) -> list[str]:
    """Return `names`, or MAX_SHOWN_LANGUAGES of them if there are more than `threshold`, in their original order.

    Listed languages make up at most two thirds of the selection, ranked by attested count and then by whether they
    have a group. The remainder alternates between the most frequent outcomes and the largest volumes.
    """
    if len(names) <= threshold:
        return list(names)
    eligible_names, outcome_counts = set(names), run.count_outcomes().sum(axis=0)
    by_outcome_count = [run.languages[index] for index in np.argsort(-outcome_counts, kind="stable")]
    by_outcome_count = [language for language in by_outcome_count if language.name in eligible_names]
    by_volume = sorted(by_outcome_count, key=lambda language: -(language.volume or 0))
    listed = sorted(
        (language for language in by_outcome_count if language.listed),
        key=lambda language: (-(language.count or 0), not language.group),
    )
    alternating = chain.from_iterable(zip(by_outcome_count, by_volume, strict=True))
    ranked = [*listed[: 2 * MAX_SHOWN_LANGUAGES // 3], *alternating]
    selected = set(list(dict.fromkeys(language.name for language in ranked))[:MAX_SHOWN_LANGUAGES])
    return [name for name in names if name in selected]


def select_top_teachers(run: StoredRun, threshold: int = TRUNCATION_THRESHOLD) -> list[str]:
    return select_top_languages(run, run.teachers, threshold)


def filter_teacher_rows(run: StoredRun, table: pd.DataFrame, teachers: Collection[str]) -> pd.DataFrame:
    return table if len(teachers) == len(run.teachers) else table[table.teacher.isin(teachers)]


def get_truncation_notes(run: StoredRun, teachers: Collection[str], hint: str) -> list[str]:
    """Return a note if `teachers` is a proper subset of the run's. `hint` says how to get the omitted teachers."""
    if len(teachers) == len(run.teachers):
        return []
    return [f"Of {len(run.teachers):,} teachers, {len(teachers)} are shown: {SELECTION_CRITERIA}. {hint}"]
