"""Enumerate the stress patterns and foot structures of a word length. They do not depend on syllable weight."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

Levels = NDArray[np.int8]
Mask = NDArray[np.bool_]

FOOTED_KINDS = ("one-foot", "feet")
"""The values of `grammar.candidates` whose candidates have feet."""
SINGLE_STRESS_KINDS = ("one-foot", "one-stress")
"""The values of `grammar.candidates` whose candidates have no secondary stress."""
_UNFOOTED = ((0, False, False),)
_FEET = (((2, True, True),), ((2, True, False), (0, False, True)), ((0, True, False), (2, False, True)))
"""A monosyllabic foot, a trochee and an iamb. Each syllable is (stress, opens the foot, closes the foot)."""


@dataclass(frozen=True, eq=False)
class Parses:
    """Each array is parses × syllables."""

    stress: Levels
    """1 for primary, 2 for secondary and 0 for none."""
    opens_foot: Mask
    closes_foot: Mask

    def __len__(self) -> int:
        return len(self.stress)

    @cached_property
    def reflection(self) -> Parses:
        """The same parses, reversed from left to right."""
        return Parses(self.stress[:, ::-1], self.closes_foot[:, ::-1], self.opens_foot[:, ::-1])

    @cached_property
    def is_footed(self) -> Mask:
        return self.opens_foot | self.closes_foot

    @cached_property
    def precedes_primary(self) -> Mask:
        return ~np.logical_or.accumulate(self.stress == 1, axis=1)

    def select_rows(self, rows: NDArray[np.integer]) -> Parses:
        return Parses(self.stress[rows], self.opens_foot[rows], self.closes_foot[rows])


def enumerate_parses(length: int, kind: str) -> Parses:
    """The parses of `length` syllables when `grammar.candidates` is `kind`. Stored runs depend on their order."""
    if kind in FOOTED_KINDS:
        footings = _enumerate_footings(length) if kind == "feet" else _enumerate_single_feet(length)
        footing_indices, head_syllables = np.nonzero(footings[:, :, 0])
        parses = footings[footing_indices]
        parses[np.arange(len(head_syllables)), head_syllables, 0] = 1
        if kind == "one-foot":
            parses = parses[np.argsort(head_syllables, kind="stable")]
        return Parses(parses[:, :, 0], parses[:, :, 1] > 0, parses[:, :, 2] > 0)
    if kind == "free-strings":
        stress = _enumerate_strings((0, 2, 1), length)
    else:
        nonprimary = _enumerate_strings((0, 2) if kind == "strings" else (0,), length - 1)
        by_primary = [np.insert(nonprimary, index, 1, axis=1) for index in range(length)]
        stress = np.stack(by_primary, axis=1).reshape(-1, length)
    return Parses(stress, np.zeros(stress.shape, bool), np.zeros(stress.shape, bool))


def count_parses(length: int, kind: str) -> int:
    """The length of `enumerate_parses(length, kind)`, without enumerating."""
    counts = {
        "one-stress": length,
        "one-foot": 3 * length - 2,
        "strings": length * 2 ** (length - 1),
        "free-strings": 3**length,
    }
    return counts.get(kind) or _count_footings(length)[1]


def _enumerate_strings(levels: tuple[int, ...], length: int) -> Levels:
    """Every string of `length` elements of `levels`, in lexicographic order."""
    indices = np.arange(len(levels) ** length)[:, None]
    return np.array(levels, np.int8)[indices // len(levels) ** np.arange(length)[::-1] % len(levels)]


def _enumerate_footings(length: int) -> Levels:
    """Every division into feet and unfooted syllables, with no head foot: footings × syllables × 3, as in `_FEET`."""
    footings_by_length = [np.zeros((1, 0, 3), np.int8)]
    for size in range(1, length + 1):
        blocks = []
        for prefix in (_UNFOOTED, *_FEET):
            if len(prefix) <= size:
                suffixes = footings_by_length[size - len(prefix)]
                blocks.append(np.hstack([np.tile(np.array(prefix, np.int8), (len(suffixes), 1, 1)), suffixes]))
        footings_by_length.append(np.concatenate(blocks))
    return footings_by_length[-1]


def _enumerate_single_feet(length: int) -> Levels:
    footings = [
        _UNFOOTED * start + foot + _UNFOOTED * (length - start - len(foot))
        for foot in _FEET
        for start in range(length - len(foot) + 1)
    ]
    return np.array(footings, np.int8)


@cache
def _count_footings(length: int) -> tuple[int, int]:
    """Count the footings of `length` syllables, and the feet in all of them. Each foot is the head of one parse."""
    if length < 2:
        return 2**length, length
    # A footing is one of two monosyllabic prefixes or one of two disyllabic feet, followed by a shorter footing.
    (footings_1, feet_1), (footings_2, feet_2) = _count_footings(length - 1), _count_footings(length - 2)
    return 2 * footings_1 + 2 * footings_2, 2 * feet_1 + footings_1 + 2 * (feet_2 + footings_2)
