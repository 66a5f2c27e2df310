"""Titles and labels for the groups of a typology."""

from stressdb.tracker.analysis.iterated_learning.groups import has_groups
from stressdb.tracker.store.stored_run import StoredRun


def get_group_title(run: StoredRun) -> str:
    """Return the title of an axis or legend whose entries are groups."""
    if not has_groups(run):
        return "Language"
    return "Window size" if _is_grouped_by_window_size(run) else "Group"


def describe_members(run: StoredRun, group: str) -> str:
    """Return a plural noun phrase for the members of `group`, such as "windows of size 4"."""
    if not has_groups(run):
        return f"speakers of {group}"
    return f"windows of size {group}" if _is_grouped_by_window_size(run) else f"languages of group {group}"


def describe_other_groups(run: StoredRun, shown: list[str], omitted: list[str]) -> str:
    """Return a noun phrase for the members of the `omitted` groups, whose sum is a row below the `shown` groups."""
    if len(omitted) == 1:
        return describe_members(run, omitted[0])
    if not has_groups(run):
        return f"speakers of the other {len(omitted):,} languages"
    if _is_grouped_by_window_size(run) and (min_size := min(map(int, omitted))) > max(map(int, shown), default=0):
        return describe_members(run, f"{min_size} or more")
    return f"languages of the other {len(omitted):,} groups"


def _is_grouped_by_window_size(run: StoredRun) -> bool:
    return all(
        language.family == "window" and language.size and language.group == str(language.size)
        for language in run.languages
        if language.group
    )
