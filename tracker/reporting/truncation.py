"""Select the rows and teachers that fit a summary, table or figure, and describe the selection."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from stressdb.tracker.analysis import published
from stressdb.tracker.analysis.iterated_learning import groups
from stressdb.tracker.analysis.selection import (
    SELECTION_CRITERIA,
    TRUNCATION_THRESHOLD,
    get_truncation_notes,
    select_top_languages,
    select_top_teachers,
)
from stressdb.tracker.reporting.interface import RowPriority
from stressdb.tracker.store.stored_run import StoredRun

MAX_SUMMARY_ROWS = 8
"""The maximum number of rows in a list in the summary. The summary's main list may have twice as many."""
MAX_TABLE_ROWS = 250
"""A report truncates a longer table to about half this many rows."""


def select_evenly_spaced(length: int, max_count: int) -> list[int]:
    """Return at most `max_count` indices, evenly spaced from 0 to `length - 1`."""
    return [round(index) for index in np.linspace(0, length - 1, min(length, max_count)).tolist()]


def truncate_table(run: StoredRun, table: pd.DataFrame, priority: RowPriority | None) -> tuple[pd.DataFrame, str]:
    """Return the rows of `table` that a report shows, and a description of them, which is "" if none is omitted."""
    notes, row_limit = [], MAX_TABLE_ROWS // 2
    if "teacher" in table and table.teacher.nunique() > TRUNCATION_THRESHOLD:
        teachers = select_top_teachers(run)
        table = table[table.teacher.isin(teachers)]
        notes += get_truncation_notes(run, teachers, "")
    if "group" in table and not groups.has_groups(run) and table.group.nunique() > TRUNCATION_THRESHOLD:
        names = groups.build_grouping(run).groups
        languages = select_top_languages(run, names)
        table = table[table.group.astype(str).isin(languages)]
        notes.append(f"Of {len(names):,} languages, {len(languages)} are shown: {SELECTION_CRITERIA}.")
    if len(table) <= MAX_TABLE_ROWS:
        rows = table
    elif priority is None:
        rows = table[:row_limit]
        notes.append(f"These are the first {row_limit} of {len(table):,} rows.")
    elif "teacher" in table and table.teacher.nunique() > 1:
        rows_per_teacher = max(2, row_limit // table.teacher.nunique())
        rows = table[priority.score(table).groupby(table.teacher).rank("first", ascending=False) <= rows_per_teacher]
        notes.append(
            f"These are {len(rows):,} of {len(table):,} rows: each teacher's {rows_per_teacher} {priority.description}."
        )
    else:
        rows = table[priority.score(table).rank(method="first", ascending=False) <= row_limit]
        notes.append(f"These are {len(rows):,} of {len(table):,} rows: the {priority.description}.")
    return rows, " ".join(note.strip() for note in notes)


def select_plotted_teachers(run: StoredRun, teachers: Sequence[str], max_count: int) -> list[str]:
    """Return `teachers` if any are specified, or else all of the run's if there are at most `max_count`.

    Otherwise return the teachers of the published figure or, if the run lacks those, `select_by_difficulty`.
    """
    selected = run.choose_teachers(teachers)
    if teachers or len(selected) <= max_count:
        return selected
    return published.get_figure_teachers(selected) or select_by_difficulty(run, selected)


def select_by_difficulty(run: StoredRun, teachers: Collection[str]) -> list[str]:
    """Return up to four of `teachers`, evenly spaced by rank of mean final SSE, in ascending order.

    If at least two of `teachers` are listed languages, only listed languages are eligible.
    """
    sums, eligible_names = run.read_sums("sse"), set(teachers)
    final_sse = dict(zip(run.teachers, sums.sums[:, -1] / sums.learners[:, 0], strict=True))
    listed = [language.name for language in run.languages if language.listed and language.name in eligible_names]
    ranked = sorted(listed if len(listed) >= 2 else teachers, key=final_sse.__getitem__)
    return [ranked[index] for index in select_evenly_spaced(len(ranked), 4)]


def describe_generation(run: StoredRun, generation: float | None) -> str:
    """Return a caption that names `generation` (by default the last), or "" if the run has only one."""
    generation_count = run.transmission.generation_count
    return f"Generation {generation or generation_count:,.0f} of {generation_count:,}." if generation_count > 1 else ""


def describe_teacher_subset(run: StoredRun, teachers: Sequence[str]) -> str:
    """Return a caption that says how `teachers` were selected, or "" if they are all of the run's."""
    if len(teachers) == len(run.teachers):
        return ""
    criterion = ""
    if list(teachers) == published.get_figure_teachers(run.teachers):
        criterion = ", as in the paper's Figure 1"
    elif list(teachers) == select_by_difficulty(run, run.teachers):
        are_all_listed = all(language.listed for language in run.languages if language.name in teachers)
        qualifier = " listed ones," if groups.has_unlisted(run) and are_all_listed else ""
        criterion = f",{qualifier} from least to most final SSE"
    return f"{len(teachers)} of {len(run.teachers):,} teachers{criterion}; --teacher chooses others."


def describe_truncation(shown_count: int, total_count: int, template: str, noun: str = "") -> str:
    """Return the caption of a figure that omits rows of its table, or "" if it omits none.

    `template` describes the rows shown, with a placeholder for `shown_count`, as in "{} largest".
    """
    if shown_count >= total_count:
        return ""
    total = f"{total_count:,} {noun}".strip()
    return f"The {template.format(f'{shown_count:,}')} of {total}; the command's table has them all."
