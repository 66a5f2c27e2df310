"""End a search at its deadline."""

import time


def check_deadline(deadline: float) -> None:
    """Raise TimeoutError if `time.monotonic()` is past `deadline`."""
    if time.monotonic() > deadline:
        raise TimeoutError
