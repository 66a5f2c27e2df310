"""How a study's languages spell inputs and overt forms: in stress notation, or as a tableau file does."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

from stressdb.simulations.core.errors import suggest_name
from stressdb.simulations.core.names import match_name, normalize_name
from stressdb.simulations.core.tableaux import Tableaux


def parse_input(text: str) -> str:
    """Normalize an input, which may be in Praat's notation: `|L H|` or `[L H]`."""
    return re.sub(r"[\s|\[\]/]", "", text).upper()


@lru_cache(maxsize=100_000)
def parse_overt_form(text: str) -> str:
    """Normalize an overt form, which may be in Praat's notation: `[L H1]`."""
    stripped = re.sub(r"[\s\[\]/]", "", text)
    if re.fullmatch("([LH][012]?)+", stripped):
        return "".join(stress or "0" for stress in re.findall("[LH]([012]?)", stripped))
    return stripped


@dataclass(frozen=True)
class Notation(ABC):
    """Converts the text that a user gives to the inputs and overt forms of `tableaux`."""

    tableaux: Tableaux

    @abstractmethod
    def parse_input(self, text: str) -> str: ...

    @abstractmethod
    def parse_form(self, text: str, input_name: str) -> str: ...

    @abstractmethod
    def is_input(self, text: str) -> bool: ...

    @abstractmethod
    def is_form_of(self, text: str, input_name: str) -> bool: ...

    @abstractmethod
    def resembles_form(self, text: str) -> bool:
        """Whether `text` is probably intended as an overt form of some input."""

    @abstractmethod
    def describe_inputs(self, text: str) -> str:
        """Return sentences that say which inputs are valid, for an error about `text`."""

    @abstractmethod
    def describe_forms(self, text: str, input_name: str) -> str:
        """Return sentences that say which forms of `input_name` are valid, for an error about `text`."""


class StressNotation(Notation):
    def parse_input(self, text: str) -> str:
        return parse_input(text)

    def parse_form(self, text: str, input_name: str) -> str:
        return parse_overt_form(text)

    def is_input(self, text: str) -> bool:
        return bool(re.fullmatch("[LH]+", parse_input(text)))

    def is_form_of(self, text: str, input_name: str) -> bool:
        form = parse_overt_form(text)
        return len(form) == len(input_name) and not form.strip("012")

    def resembles_form(self, text: str) -> bool:
        return bool(re.fullmatch(r"[LH\W]*+[012][LH012\W]*", text))

    def describe_inputs(self, text: str) -> str:
        return "An input has L or H for each syllable, as in LHL, within the study's [lengths], [inputs] or word lists."

    def describe_forms(self, text: str, input_name: str) -> str:
        return (
            "A form has a 0, 1 or 2 for each syllable (a spreadsheet may drop leading zeros), and several stresses "
            'need grammar.candidates = "feet".'
        )


class FileNotation(Notation):
    """A tableau file's own text, in any Unicode normalization."""

    def parse_input(self, text: str) -> str:
        is_exact = text in self.tableaux.input_indices
        return text if is_exact else self._inputs_by_key.get(normalize_name(text), text)

    def parse_form(self, text: str, input_name: str) -> str:
        return match_name(text, self._get_forms(input_name))

    def is_input(self, text: str) -> bool:
        return normalize_name(text) in self._inputs_by_key

    def is_form_of(self, text: str, input_name: str) -> bool:
        return (input_name, self.parse_form(text, input_name)) in self.tableaux.form_indices

    def resembles_form(self, text: str) -> bool:
        return normalize_name(text) in self._form_keys

    def describe_inputs(self, text: str) -> str:
        return f"Inputs are spelled as in the tableau file. {suggest_name(text, self.tableaux.inputs)}"

    def describe_forms(self, text: str, input_name: str) -> str:
        return suggest_name(text, self._get_forms(input_name))

    def _get_forms(self, input_name: str) -> list[str]:
        index, offsets = self.tableaux.input_indices.get(input_name), self.tableaux.first_form
        return [] if index is None else self.tableaux.forms[offsets[index] : offsets[index + 1]]

    @cached_property
    def _inputs_by_key(self) -> dict[str, str]:
        return {normalize_name(name): name for name in self.tableaux.inputs}

    @cached_property
    def _form_keys(self) -> set[str]:
        return set(map(normalize_name, self.tableaux.forms))
