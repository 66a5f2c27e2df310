"""Convert users' arguments to lists."""

import re
from collections.abc import Iterable
from typing import Any


def split_commas(text: str) -> list[str]:
    """Split a comma-separated list. A comma within parentheses is part of a name, as in Id(a,b)."""
    return [item.strip() for item in re.split(r",(?![^()]*\))", text) if item.strip()]


def ensure_list(value: Any) -> list[Any]:
    """Convert an iterable to a list, None to an empty list, and a string or other scalar to a list of one item."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def flatten_arguments(values: Iterable[Any]) -> list[Any]:
    """Replace each list or tuple in `values` by its items."""
    return [item for value in values for item in (value if isinstance(value, list | tuple) else [value])]
