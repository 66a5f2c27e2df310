"""Validate the arrays that users' methods return."""

import reprlib
from typing import Any

import numpy as np

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Floats


def require_array(value: Any, shape: tuple[int, ...], source: str, axes: str) -> Floats:
    """Return `value` as a numeric array of exactly `shape`. `source` and `axes` describe it in the error message."""
    try:
        array = np.asarray(value)
    except ValueError:  # A ragged sequence.
        array = np.asarray(None)
    is_numeric = array.dtype.kind in "biuf"
    if is_numeric and array.shape == shape:
        return array
    actual = f"shape {array.shape}" if is_numeric and array.ndim else reprlib.repr(value)
    raise StressdbError(f"{source} must give an array of numbers with shape {shape} ({axes}), got {actual}.")
