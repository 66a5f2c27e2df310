"""Match names that differ only in Unicode normalization, such as "ã" as one code point or as two."""

import unicodedata
from collections.abc import Collection, Iterable


def normalize_name(name: str) -> str:
    """Return the key under which equivalent names are equal. It is for comparison, and is never stored or shown."""
    return unicodedata.normalize("NFC", name)


def normalize_names(names: Iterable[str]) -> list[str]:
    return list(map(normalize_name, names))


def match_name(name: str, known_names: Collection[str]) -> str:
    """Return the member of `known_names` that is equivalent to `name`, or else `name` unchanged."""
    if name in known_names or not isinstance(name, str):
        return name
    key = normalize_name(name)
    return next((known for known in known_names if normalize_name(known) == key), name)


def match_names(names: Iterable[str], known_names: Collection[str]) -> list[str]:
    return [match_name(name, known_names) for name in names]


def unify_names(names: list[str]) -> list[str]:
    """Replace each name by the first in the list that is equivalent to it."""
    if unicodedata.is_normalized("NFC", "\n".join(names)):
        return names
    first_by_key: dict[str, str] = {}
    return [first_by_key.setdefault(normalize_name(name), name) for name in names]
