"""The settings of word lists, under `[lexicon]` or in a language with the rule `lexicon`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from stressdb.simulations.config.setting_types import CountingUnit, HeavySyllables, Name, Names, Section
from stressdb.simulations.core.lists import ensure_list

STRESS_INDICES = {"initial": 0, "second": 1, "antepenult": -3, "penult": -2, "final": -1}
"""The syllable that each name of a stress position denotes."""
_POSITION_SYNONYMS = {
    "first": "initial",
    "peninitial": "second",
    "antepenultimate": "antepenult",
    "penultimate": "penult",
    **dict.fromkeys(["last", "ult", "ultima", "ultimate"], "final"),
}


def normalize_position(value: object) -> object:
    return _POSITION_SYNONYMS.get(value.lower(), value.lower()) if isinstance(value, str) else value


DefaultStress = Annotated[
    Literal["initial", "second", "antepenult", "penult", "final", "spanish"], BeforeValidator(normalize_position)
]


class ReadingSettings(Section):
    """How to read a list. Where a setting is None, it is inferred from the list."""

    sheet: Name | None = None
    column: Name | None = None
    notation: Literal["ipa", "spelling"] | None = None
    apostrophe: Literal["before", "after", "letter"] | None = None
    diphthongs: Names | None = None
    onsets: Names | None = None
    unmarked: DefaultStress | None = None
    max_excluded: Annotated[float, Field(ge=0, le=1)] | None = None


class WordLists(ReadingSettings):
    file: str | list[str] | None = None
    heavy: HeavySyllables = "both"
    by: CountingUnit = "tokens"
    use: Literal["teacher", "shapes", "lengths"] = "teacher"

    @property
    def files(self) -> list[str]:
        return ensure_list(self.file or None)


PER_LIST_SETTINGS = [*ReadingSettings.model_fields, "heavy", "by"]
"""The settings under `[lexicon]` that a language may override."""
