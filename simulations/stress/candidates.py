"""Inputs and their candidates.

An input is a string of light and heavy syllables, such as `LHL`. A heavy syllable represents the windows paper's
designated property. An overt form gives each syllable's stress: `1` primary, `2` secondary, `0` none.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.config.settings import Inputs
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.stress.parses import Mask, Parses

Feet = tuple[range, ...]
_PLACEHOLDERS = [code for code in range(1, 128) if chr(code) not in "()12 \n"]
"""One byte for each syllable's weight, in the name templates that all inputs of one length share."""


class Candidate(NamedTuple):
    """The argument of a user-defined constraint function."""

    syllables: str
    """The input, such as `LHL`."""
    stress: str
    """The overt form, such as `010`."""
    feet: Feet
    """The syllable indices of each foot, from 0."""

    @property
    def head(self) -> range:
        """The foot with the primary stress."""
        if not self.feet:
            raise StressdbError('A constraint uses the head foot, which needs grammar.candidates = "feet".')
        primary_index = self.stress.index("1")
        return next(foot for foot in self.feet if primary_index in foot)

    def spelled(self) -> list[str]:
        """Each syllable with its stress and any foot edges: `['L0', '(H1', 'L0)']`."""
        symbols = [weight + stress for weight, stress in zip(self.syllables, self.stress, strict=True)]
        for foot in self.feet:
            symbols[foot[0]] = "(" + symbols[foot[0]]
            symbols[foot[-1]] += ")"
        return symbols

    def __str__(self) -> str:
        return " ".join(self.spelled()).replace("0", "")


@dataclass(frozen=True, eq=False)
class Candidates:
    """The product of `inputs` of equal length and their `parses`. Built-in constraints are vectorized over it."""

    inputs: list[str]
    parses: Parses

    @cached_property
    def is_heavy(self) -> Mask:
        """Inputs × syllables."""
        return np.array([[weight == "H" for weight in syllables] for syllables in self.inputs])

    @cached_property
    def reflection(self) -> Candidates:
        """The same candidates, reversed from left to right."""
        return Candidates([syllables[::-1] for syllables in self.inputs], self.parses.reflection)

    def __iter__(self) -> Iterator[Candidate]:
        return (Candidate(syllables, *parse) for syllables in self.inputs for parse in self._forms_and_feet)

    def format_forms(self, parse_indices: NDArray[np.integer]) -> list[str]:
        """The overt form of each parse in `parse_indices`."""
        digits = self.parses.stress[parse_indices] + ord("0")
        return list(digits.view(f"S{digits.shape[1]}").ravel().astype(str).tolist())

    def format_names(self) -> list[str]:
        """A vectorized equivalent of `[str(candidate) for candidate in self]`."""
        parses, length = self.parses, len(self.inputs[0])
        characters = np.zeros((len(parses), length, 5), np.uint8)  # For each syllable: ( L 1 ) and a separator.
        characters[:, :, 0][parses.opens_foot], characters[:, :, 3][parses.closes_foot] = ord("("), ord(")")
        characters[:, :, 1] = _PLACEHOLDERS[:length]
        characters[:, :, 2] = np.where(parses.stress > 0, parses.stress + ord("0"), 0)
        characters[:, :-1, 4], characters[:, -1, 4] = ord(" "), ord("\n")
        template, names = characters[characters > 0][:-1].tobytes(), []
        for syllables in self.inputs:
            translation = bytes.maketrans(bytes(_PLACEHOLDERS[:length]), syllables.encode())
            names += template.translate(translation).decode().split("\n")
        return names

    @cached_property
    def _forms_and_feet(self) -> list[tuple[str, Feet]]:
        parses = self.parses
        starts, stops = np.nonzero(parses.opens_foot)[1], np.nonzero(parses.closes_foot)[1] + 1
        feet = map(range, starts.tolist(), stops.tolist(), strict=True)
        forms, foot_counts = self.format_forms(np.arange(len(parses))), parses.opens_foot.sum(axis=1).tolist()
        return [(form, tuple(islice(feet, count))) for form, count in zip(forms, foot_counts, strict=True)]


def enumerate_inputs(length: int, settings: Inputs) -> list[str]:
    """The inputs of `length` syllables that the settings `inputs.*` allow."""
    if settings.heavy == "none" or length > settings.heavy_up_to:
        return ["L" * length]
    if settings.heavy == "one":
        return ["L" * length, *("L" * index + "H" + "L" * (length - index - 1) for index in range(length))]
    return ["".join(syllables) for syllables in product("LH", repeat=length)]


def count_inputs(length: int, settings: Inputs) -> int:
    """The length of `enumerate_inputs(length, settings)`, without enumerating."""
    return 1 if length > settings.heavy_up_to else {"none": 1, "one": length + 1, "any": 2**length}[settings.heavy]
