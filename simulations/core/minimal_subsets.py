"""Reduce a set of items that conflict to one in which each item is needed."""

from bisect import bisect_left
from collections.abc import Callable, Sequence


def find_minimal_conflict[Item](items: Sequence[Item], is_conflict: Callable[[list[Item]], bool]) -> list[Item]:
    """Return a conflict from which no item can be removed, in the order of `items`, or [] if none is found.

    `is_conflict` must hold of every superset of a conflict. The last item of the shortest conflicting prefix is needed.
    Each iteration finds it by bisection, adds it to the result, and continues with the items before it.
    """
    conflict, remaining = list[Item](), list(items)

    def is_prefix_conflict(length: int) -> bool:
        return bool(selected := [*remaining[:length], *conflict]) and is_conflict(selected)

    while length := bisect_left(range(len(remaining) + 1), True, key=is_prefix_conflict):
        if length > len(remaining):
            return []
        conflict, remaining = [remaining[length - 1], *conflict], remaining[: length - 1]
    return conflict
