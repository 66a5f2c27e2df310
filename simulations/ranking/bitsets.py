"""Sets of indices as Python integers, on which union, intersection and hashing take a few machine words."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

type Bitset = int
"""Bit i is set if index i is a member."""


def to_bitsets(masks: NDArray[np.bool_]) -> list[Bitset]:
    """Convert each row of `masks` to the set of its true columns."""
    packed = np.packbits(np.ascontiguousarray(masks), axis=1, bitorder="little")
    return [int.from_bytes(row, "little") for row in map(np.ndarray.tobytes, packed)]


def to_range_bitset(start: int, stop: int) -> Bitset:
    return (1 << stop) - (1 << start)


def iter_members(members: Bitset) -> Iterator[int]:
    """Yield the indices in ascending order."""
    digits, index = f"{members:b}"[::-1], -1
    while (index := digits.find("1", index + 1)) >= 0:
        yield index
