"""Aggregate a study's word lists into counts by input and overt form, with notes on the excluded words."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from stressdb.simulations.config.language_rules import LanguageRule
from stressdb.simulations.config.settings import Study
from stressdb.simulations.config.word_list_settings import PER_LIST_SETTINGS
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.names import match_name
from stressdb.simulations.io.lexicon.layouts import Entry, EntryList, read_entries
from stressdb.simulations.io.lexicon.symbols import Shape
from stressdb.simulations.io.lexicon.word_lists import ExcludedWord, Word, WordList, parse_entries
from stressdb.simulations.stress.lexicon_checks import (
    UNSTRESSED_REASON,
    check_sample,
    describe_readings,
    summarize_exclusions,
)
from stressdb.simulations.stress.parses import SINGLE_STRESS_KINDS, count_parses

# The default of `lengths.max` is the greatest length within these three limits.
_MAX_CANDIDATES_PER_INPUT = 100_000
_MAX_TOTAL_CANDIDATES = 1_000_000
_MAX_SYLLABLES = 100


@dataclass(frozen=True)
class Lexicon:
    name: str
    rule: LanguageRule
    is_teacher: bool
    """False if the list only supplies the shapes or lengths that other teachers use."""
    forms: dict[str, dict[str, float]]
    """For each input, the type or token count of each overt form."""
    notes: list[str]
    excluded_words: list[ExcludedWord]
    readings: list[tuple[str, str, str]]
    """The subject, finding and detail of each row in which `check` shows how the words were read."""

    @cached_property
    def input_counts(self) -> dict[str, float]:
        return {input_name: sum(counts.values()) for input_name, counts in self.forms.items()}


def get_lexicon_rules(study: Study) -> dict[str, LanguageRule]:
    """The rule of each word list, with defaults from `lexicon.*`. A list in `lexicon.file` is named by its stem."""
    explicit_rules = {name: rule for name, rule in study.languages.items() if rule.rule == "lexicon"}
    file_rules: dict[str, LanguageRule] = {}
    for file in study.lexicon.files:
        if (name := Path(file).stem) in {*file_rules, *study.languages}:
            raise StressdbError(f"{file} would teach as {name!r}, and another language has that name. Rename one.")
        file_rules[name] = LanguageRule(rule="lexicon", file=file)
    defaults = {key: getattr(study.lexicon, key) for key in PER_LIST_SETTINGS}
    return {
        name: rule.model_copy(update={key: value for key, value in defaults.items() if getattr(rule, key) is None})
        for name, rule in (file_rules | explicit_rules).items()
    }


class _Source(NamedTuple):
    """One language's entries."""

    name: str
    label: str
    """Names the source in messages."""
    rule: LanguageRule
    entries: list[Entry]
    notes: list[str]
    is_optional: bool
    """Whether it is one of a CLDF file's languages, which is left out with a note if it cannot be used."""


def read_lexicons(study: Study) -> tuple[Study, list[Lexicon]]:
    """Return the word lists, and `study` with the defaults of `lengths.*` and `lexicon.*` that they determine."""
    _check_settings(study)
    specified_keys = study.get_specified_keys()
    entry_lists = {name: read_entries(Path(str(rule.file)), rule) for name, rule in get_lexicon_rules(study).items()}
    if (
        entry_lists
        and "lexicon.heavy" not in specified_keys
        and all(entries.is_arpabet for entries in entry_lists.values())
    ):
        study = study.replace_settings({"lexicon.heavy": "none"})
    rules, failures = get_lexicon_rules(study), list[str]()
    word_lists: list[tuple[_Source, WordList]] = []
    for source in (source for name in rules for source in _iter_sources(study, name, rules[name], entry_lists[name])):
        with _label_errors(source, failures):
            word_lists.append((source, parse_entries(source.entries, source.rule, str(source.rule.heavy))))
    if study.takes_shapes_from_lexicon:
        inputs = {word.shape.syllables for _, word_list in word_lists for word in word_list.words}
        defaults = {"lengths.min": 1, "lengths.max": max(_compute_max_length(inputs, study), study.lengths.min)}
        study = study.replace_settings({key: value for key, value in defaults.items() if key not in specified_keys})
    if len(word_lists) == 1 and study.lexicon.onsets is None and word_lists[0][1].syllabifier.has_inferred_boundaries:
        # The run stores the onsets, so that a wug test's words are divided like the list's.
        study = study.replace_settings({"lexicon.onsets": sorted(word_lists[0][1].syllabifier.onsets)})
    lexicons: dict[str, Lexicon] = {}
    for source, word_list in word_lists:
        if source.name in lexicons or (source.name in study.languages and source.name not in rules):
            raise StressdbError(f"{source.label} would teach as {source.name!r}, and another language has that name.")
        with _label_errors(source, failures):
            lexicons[source.name] = _build_lexicon(source, word_list, study, "lengths.max" in specified_keys)
    if failures and not lexicons:
        raise StressdbError("\n".join(["No language of the list can be used.", *failures[:3]]))
    if failures:
        first = next(iter(lexicons.values()))
        lexicons[first.name] = replace(first, notes=[*(f"Not a teacher: {text}" for text in failures), *first.notes])
    return study, list(lexicons.values())


def _iter_sources(study: Study, name: str, rule: LanguageRule, entry_list: EntryList) -> Iterator[_Source]:
    """Each language of a CLDF file has its own name. A language under `[languages]` selects the one with its name."""
    path, entries_by_language, notes = entry_list
    languages = list(entries_by_language)
    if name in study.languages and len(languages) > 1:
        if (language := match_name(name, languages)) not in languages:
            raise create_unknown_name_error(
                f"Language_ID in {path.name}, which must be the name under [languages],", name, languages
            )
        languages = [language]
    for index, language in enumerate(languages):
        label = f"{path.name}, {language}" if language else path.name
        source_name = name if name in study.languages else language or name
        is_optional = len(languages) > 1 and source_name not in study.teachers
        yield _Source(source_name, label, rule, entries_by_language[language], [] if index else notes, is_optional)


@contextmanager
def _label_errors(source: _Source, failures: list[str]) -> Iterator[None]:
    """Put the source's label before an error's message. If the source is optional, append that to `failures`."""
    try:
        yield
    except StressdbError as error:
        if not source.is_optional:
            raise StressdbError(f"{source.label}: {error}") from None
        failures.append(f"{source.label}: {error}")


def _check_settings(study: Study) -> None:
    if not study.has_lexicon and (changed := study.lexicon.model_dump(exclude_defaults=True, exclude={"file"})):
        raise StressdbError(f"lexicon.{min(changed)} needs a word list in lexicon.file.")
    if study.lexicon.use == "lengths" and any(rule.rule == "lexicon" for rule in study.languages.values()):
        raise StressdbError('A word list that teaches needs its own shapes, so lexicon.use cannot be "lengths".')
    for key in study.get_lexicon_overridden_keys():
        if any(name == key or name.startswith(f"{key}.") for name in study.explicit_keys):
            advice = " To define heavy syllables, set lexicon.heavy." if key.startswith("inputs") else ""
            raise StressdbError(f"{key} does not apply, because the word list determines it. Remove it.{advice}")


def _compute_max_length(inputs: Iterable[str], study: Study) -> int:
    """The greatest length in `inputs` up to which their tableaux are within the size limits, or 0."""
    max_length = candidate_count = 0
    for length, input_count in sorted(Counter(map(len, inputs)).items()):
        if length > _MAX_SYLLABLES:
            break
        parse_count = count_parses(length, study.grammar.candidates)
        candidate_count += input_count * parse_count
        if parse_count > _MAX_CANDIDATES_PER_INPUT or candidate_count > _MAX_TOTAL_CANDIDATES:
            break
        max_length = length
    return max_length


def _build_lexicon(source: _Source, word_list: WordList, study: Study, is_max_length_specified: bool) -> Lexicon:
    is_teacher, by_types = source.name in study.languages or study.lexicon.use == "teacher", source.rule.by == "types"
    forms: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    excluded_words, seen_types, adjustments = list(word_list.excluded_words), set(), Counter[str]()
    used_words, lost_words = list[Word](), list(word_list.excluded_words)
    for word in word_list.words:
        if reason := _get_exclusion_reason(word, by_types, is_teacher, study):
            excluded_words.append(ExcludedWord(word.line, word.text, reason, word.frequency))
            length = len(word.shape.syllables)
            # These words are outside the study by the user's choice, so their absence is no bias.
            is_outside = length < study.lengths.min or (length > study.lengths.max and is_max_length_specified)
            lost_words += [] if is_outside or (word.frequency == 0 and not by_types) else excluded_words[-1:]
            continue
        if by_types and word.spelling:
            if (type_key := _get_type_key(word)) in seen_types:
                adjustments["Words that repeat an earlier one, and count once"] += 1
                continue
            seen_types.add(type_key)
        stress = _normalize_stress(word.shape, study, adjustments) if is_teacher else ""
        forms[word.shape.syllables][stress] += 1 if by_types else word.frequency
        used_words.append(word)
    exclusion_notes = summarize_exclusions(excluded_words)
    uses_apostrophes = word_list.syllabifier.notation.has_apostrophe_marks
    if uses_apostrophes and any(word.reason == UNSTRESSED_REASON for word in excluded_words):
        exclusion_notes.append("A spreadsheet drops an apostrophe at the start of a cell. Write ˈ there.")
    check_sample(used_words, lost_words, source.rule.max_excluded, by_types)
    if not forms:
        raise StressdbError(" ".join(["there is no word that can be used.", *exclusion_notes]))
    word_count = len(word_list.words) + len(word_list.excluded_words)
    notes = [
        f"Words used: {len(used_words):,} of {word_count:,}. Shapes: {len(forms):,}.",
        *exclusion_notes,
        *(f"{description}: {count:,}." for description, count in adjustments.items()),
        *source.notes,
        *word_list.notes,
    ]
    if by_types and any(word.frequency != 1 for word in word_list.words):
        notes.append("The frequencies are not used, since words are counted by types.")
    notes, readings = [f"{source.label}: {note}" for note in notes], list(describe_readings(word_list, used_words))
    return Lexicon(source.name, source.rule, is_teacher, forms, notes, sorted(excluded_words), readings)


def _get_type_key(word: Word) -> tuple[str, Shape]:
    """A key that is equal for words that differ only in case, brackets and syllable separators."""
    return re.sub(r"[\s./\[\]-]", "", unicodedata.normalize("NFC", word.spelling.casefold())), word.shape


def _get_exclusion_reason(word: Word, by_types: bool, is_teacher: bool, study: Study) -> str | None:
    """Why `word` cannot be used, or None if it can. Stress is checked only if the list `is_teacher`."""
    length, primary_count = len(word.shape.syllables), word.shape.stress.count("1")
    if is_teacher and primary_count > 1:
        return "with more than one primary stress"
    if is_teacher and primary_count == 0 and length > 1:
        return UNSTRESSED_REASON
    if length > study.lengths.max:
        return f"of over {study.lengths.max} syllables (lengths.max)"
    if length < study.lengths.min:
        return f"of under {study.lengths.min} syllables (lengths.min)"
    if not by_types and not word.frequency > 0:
        return "with no frequency" if math.isnan(word.frequency) else "with a frequency of 0"
    return None


def _normalize_stress(shape: Shape, study: Study, adjustments: Counter[str]) -> str:
    """Convert `shape.stress` to an overt form of the study's candidates, and count any change in `adjustments`."""
    if shape.stress in ("0", "2"):
        adjustments["Words of one syllable with no primary stress, which count as stressed"] += 1
        return "1"
    if "2" in shape.stress and (kind := study.grammar.candidates) in SINGLE_STRESS_KINDS:
        adjustments[f"Words whose secondary stresses are left out, as {kind} candidates have none"] += 1
        return shape.stress.replace("2", "0")
    return shape.stress
