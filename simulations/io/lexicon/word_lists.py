"""Convert a word list's entries to the weights and stresses of its words."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from stressdb.simulations.config.word_list_settings import STRESS_INDICES, ReadingSettings, normalize_position
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.formatting import format_truncated_list, pluralize
from stressdb.simulations.io.lexicon.arpabet import convert_arpabet
from stressdb.simulations.io.lexicon.layouts import Entry
from stressdb.simulations.io.lexicon.syllabifier import Syllabifier
from stressdb.simulations.io.lexicon.symbols import VOWELS, Shape, TranscriptionError, format_segments

MAX_HIATUS_SHARE = 0.02
"""A list needs `lexicon.diphthongs` if more of its words than this have adjacent vowels that nothing settles."""
MAX_LISTED_SEQUENCES = 60
_WEIGHTS = re.compile(r"[\sLHlh.\-]+|[1-9]\d?")


class Word(NamedTuple):
    line: int
    text: str
    spelling: str
    """Distinguishes words of the same shape. Empty if the sheet has only syllables and stress."""
    shape: Shape
    frequency: float
    transcription_index: int | None
    """Its index in the syllabifier's words, or None if the sheet gives its weights."""


class ExcludedWord(NamedTuple):
    line: int
    text: str
    reason: str
    """Completes the phrase "a word", as in "with no vowel"."""
    frequency: float


@dataclass
class WordList:
    syllabifier: Syllabifier
    words: list[Word] = field(default_factory=list)
    excluded_words: list[ExcludedWord] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def format_word(self, word: Word) -> str:
        """Return `word` with the syllables and stresses that were read, as in ka.ˈli."""
        if word.transcription_index is None:
            return word.spelling or word.text
        syllables = self.syllabifier.format_syllables(word.transcription_index)
        marks = ({"0": "", "1": "ˈ", "2": "ˌ"}[level] for level in word.shape.stress)
        return ".".join(mark + syllable for mark, syllable in zip(marks, syllables, strict=True))

    def describe_assumptions(self) -> dict[str, str]:
        """Describe the notation, and any onsets and diphthongs by which unmarked syllables were found."""
        syllabifier = self.syllabifier
        descriptions = {"notation": "IPA" if syllabifier.notation.is_ipa else "spelling"}
        if syllabifier.notation.has_apostrophe_marks:
            descriptions["notation"] += ", with apostrophes as stress marks"
        if syllabifier.has_inferred_boundaries:
            onsets = sorted(map(format_segments, syllabifier.used_onsets))
            descriptions["onsets"] = format_truncated_list(onsets, MAX_LISTED_SEQUENCES) or "single consonants only"
            descriptions["diphthongs"] = ", ".join(sorted(map(format_segments, syllabifier.diphthongs))) or "none named"
        if syllabifier.undivided_vowels:
            names = sorted(map(format_segments, syllabifier.undivided_vowels))
            descriptions["one syllable"] = format_truncated_list(names, MAX_LISTED_SEQUENCES)
        if syllabifier.hiatus_counts:
            descriptions["two syllables"] = _format_hiatuses(syllabifier.hiatus_counts)
        return descriptions


def parse_entries(entries: list[Entry], settings: ReadingSettings, heavy: str) -> WordList:
    """`heavy` is a value of the setting `lexicon.heavy`. The message of a StressdbError follows the list's name."""
    transcriptions = [
        ""
        if _WEIGHTS.fullmatch(entry.syllables)
        else convert_arpabet(entry.syllables or entry.pronunciation or entry.word * bool(entry.stress))
        for entry in entries
    ]
    word_list, adjustments = WordList(Syllabifier(transcriptions, settings, heavy)), Counter[str]()
    for index, entry in enumerate(entries):
        text = entry.pronunciation or entry.word or f"{entry.syllables} {entry.stress}"
        try:
            is_transcribed = not (entry.syllables and _WEIGHTS.fullmatch(entry.syllables))
            shape = (
                word_list.syllabifier.parse_word(index) if is_transcribed else _parse_weights(entry.syllables, heavy)
            )
            if entry.stress:
                shape = _apply_stress_column(shape, entry, adjustments)
            elif settings.unmarked and len(shape.stress) > 1 and "1" not in shape.stress:
                shape = _apply_default_stress(shape, text, settings.unmarked)
                adjustments[f"Words with no stress mark, which follow lexicon.unmarked ({settings.unmarked})"] += 1
        except TranscriptionError as error:
            word_list.excluded_words.append(ExcludedWord(entry.line, text, str(error), entry.frequency))
            continue
        spelling = entry.word or entry.pronunciation
        word_list.words.append(
            Word(entry.line, text, spelling, shape, entry.frequency, index if is_transcribed else None)
        )
    word_list.notes += [f"{description}: {count:,}." for description, count in adjustments.items()]
    if word_list.syllabifier.has_inferred_boundaries:
        word_list.notes.append(f"Onsets assumed: {word_list.describe_assumptions()['onsets']}.")
    word_list.notes += [*word_list.syllabifier.notation.notes, *_check_hiatuses(word_list, settings)]
    return word_list


def _parse_weights(text: str, heavy: str) -> Shape:
    """Parse the column `syllables`: LHL, or a number of light syllables."""
    weights = "L" * int(text) if text.isdigit() else re.sub(r"[\s.\-]", "", text).upper()
    if not weights:
        raise TranscriptionError("with no syllables")
    return Shape("L" * len(weights) if heavy == "none" else weights, "0" * len(weights))


def _build_stress_pattern(length: int, index: int) -> str:
    """Stress the syllable at `index`, or the nearest one in a shorter word."""
    index = min(index, length - 1) if index >= 0 else max(length + index, 0)
    return "1".rjust(index + 1, "0").ljust(length, "0")


def _apply_stress_column(shape: Shape, entry: Entry, adjustments: Counter[str]) -> Shape:
    """The column has a digit for each syllable, or a position such as `penult`. It must agree with any marks."""
    levels, length = re.sub(r"[\s\-']", "", entry.stress), len(shape.syllables)
    if (position := normalize_position(levels)) in STRESS_INDICES:
        levels = _build_stress_pattern(length, STRESS_INDICES[str(position)])
    is_pattern = bool(re.fullmatch("[012]+", levels))
    if "1" in shape.stress:
        marked = shape.stress.replace("2", "0") if position in STRESS_INDICES else shape.stress
        if is_pattern and len(levels) == length and levels != marked:
            raise TranscriptionError("whose marks disagree with the column of stress")
        return shape
    if not is_pattern:
        if length == 1:
            return shape
        raise TranscriptionError("whose stress is not written with 0, 1 and 2, or as a position such as penult")
    if len(levels) > length or (len(levels) < length and (not entry.syllables or re.match("0.", levels))):
        raise TranscriptionError("whose stress does not have a digit for each syllable")
    if len(levels) < length:
        adjustments["Where a spreadsheet had dropped them, zeros were put first in the stress"] += 1
    return Shape(shape.syllables, levels.zfill(length))


def _apply_default_stress(shape: Shape, text: str, position: str) -> Shape:
    """Spanish spelling leaves the penult unmarked after a vowel, or a vowel and n or s, and otherwise the final."""
    letters = unicodedata.normalize("NFD", text.lower())
    if re.search(f"[{VOWELS}][\u0302\u0303]", letters):
        raise TranscriptionError("with a circumflex or a tilde, which may mark its stress")
    if position == "spanish":
        position = "penult" if re.search(r"(?:[aeiou]\W*[ns]?|[^aeiou]y)\W*$", letters) else "final"
    primary = _build_stress_pattern(len(shape.syllables), STRESS_INDICES[position])
    return Shape(
        shape.syllables,
        "".join(level if default == "0" else default for level, default in zip(shape.stress, primary, strict=True)),
    )


def _format_hiatuses(counts: Counter[str]) -> str:
    return format_truncated_list([f"{format_segments(pair)} ({count:,})" for pair, count in counts.most_common()], 15)


def _check_hiatuses(word_list: WordList, settings: ReadingSettings) -> list[str]:
    """Return a note on adjacent vowels that were read as two syllables, or raise if they are many and unsettled."""
    counts, word_count = word_list.syllabifier.hiatus_counts, word_list.syllabifier.hiatus_word_count
    description = f"adjacent vowels that may be one syllable or two, in {pluralize(word_count, 'word')}"
    if settings.diphthongs is None and word_count > MAX_HIATUS_SHARE * len(word_list.words):
        raise StressdbError(
            f"there are {description} of {len(word_list.words):,}: {_format_hiatuses(counts)}. List those that are one "
            'syllable in lexicon.diphthongs, or set it to "none".'
        )
    return [f"There are {description}, and they were read as two: {_format_hiatuses(counts)}."] if counts else []
