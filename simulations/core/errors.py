"""The exception for invalid user input, and suggestions for misspelled names."""

from collections.abc import Iterable
from difflib import get_close_matches

MAX_LISTED_NAMES = 12


class StressdbError(Exception):
    """An error that the user can correct. The message states the cause and the correction."""


def create_unknown_name_error(kind: str, name: object, valid_names: Iterable[str]) -> StressdbError:
    """Return the error for a `name` that is not in `valid_names`. `kind` is a noun such as "constraint"."""
    return StressdbError(f"Unknown {kind} {name!r}. {suggest_name(name, valid_names)}".strip())


def suggest_name(name: object, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest valid name, or lists valid names if none is close."""
    names_by_key = {valid_name.casefold(): valid_name for valid_name in valid_names}
    if close_keys := get_close_matches(str(name).casefold(), names_by_key, n=1):
        return f"Did you mean {names_by_key[close_keys[0]]!r}?"
    listed_names = list(names_by_key.values())[:MAX_LISTED_NAMES]
    if len(names_by_key) > MAX_LISTED_NAMES:
        listed_names.append("…")
    return f"Choose from: {', '.join(listed_names)}." if names_by_key else ""
