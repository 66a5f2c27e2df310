"""Divide normalized words into syllables, and find each syllable's weight and stress.

A word is split into runs of vowels and the gaps between them. A list has few distinct runs and gaps, so each is
analysed once.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

from stressdb.simulations.config.word_list_settings import ReadingSettings
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.io.lexicon import symbols
from stressdb.simulations.io.lexicon.notation import normalize_segments, normalize_words
from stressdb.simulations.io.lexicon.symbols import (
    ACCENT_LEVELS,
    ACCENTS,
    GLIDE,
    MARK,
    NONSYLLABIC,
    OFFGLIDE,
    STRESS_LEVELS,
    SYLLABIC,
    TIE_BARS,
    VOWEL,
    VOWELS,
    Shape,
    TranscriptionError,
)

UNDIVIDED_REASON = "whose syllables are not all divided by . or -"
MIN_ONSET_SHARE = 0.001
"""A cluster is an onset if it begins at least this share of the words. That omits the clusters of stray loanwords."""
_RUN = re.compile(f"({VOWEL}(?:{VOWEL}|{OFFGLIDE})*+|[^\\Wˈˌ](?={MARK}*[{SYLLABIC}]){MARK}*+)")
_SEGMENT = re.compile(f"(?:.{MARK}*?[{TIE_BARS}]{MARK}*+)*.{MARK}*+")
"""Matches a letter and its marks, or several that tie bars join."""
_POSSIBLE_NUCLEUS = re.compile(f"[bcdfghkmpstvz]{MARK}*[rlw](?![{SYLLABIC}]){MARK}*(?:[bcdfgkmnpstvz]|$)")
"""Matches spelled consonants that may be a syllable, as in Czech."""


class _Gap(NamedTuple):
    """The consonants and boundaries before, between or after a word's runs of vowels."""

    coda: str
    onset: str
    closes: bool
    """Whether the preceding syllable is closed."""
    level: str
    """The marked stress of the following syllable."""
    is_divided: bool


class _Run(NamedTuple):
    """Adjacent vowels, or one syllabic consonant."""

    nuclei: list[str]
    open_weights: str
    closed_weights: str
    """The syllables' weights if the last one is closed."""
    accents: str
    unstressed_tail: str
    """A 0 for each syllable after the first."""
    hiatuses: list[str]
    """The pairs of vowels that were read as two syllables for lack of any evidence."""


class Syllabifier:
    """Reads the words of one list. `heavy` is a value of the setting `lexicon.heavy`."""

    def __init__(self, texts: Sequence[str], settings: ReadingSettings, heavy: str) -> None:
        self.words, self.notation = normalize_words(texts, settings)
        self.heavy, self.diphthongs = heavy, normalize_segments(settings.diphthongs or [])
        self._has_diphthong_setting = settings.diphthongs is not None
        for name in self.diphthongs:
            if not re.fullmatch(f"(?:[{VOWELS}]{MARK}*){{2,3}}", name):
                raise StressdbError(f"each of lexicon.diphthongs must be two or three vowels, got {name!r}.")
        self._listed_onsets = settings.onsets
        self.used_onsets: set[str] = set()
        """The clusters that were taken as the onset of a syllable whose boundary is not marked."""
        self.has_inferred_boundaries = False
        self.undivided_vowels: set[str] = set()
        """The sequences of vowels that were taken as one nucleus because no boundary divides them."""
        self.hiatus_counts, self.hiatus_word_count = Counter[str](), 0
        self._read_gap, self._read_run = cache(self._build_gap), cache(self._build_run)
        self._read_initial_gap, self._read_final_gap = cache(_build_initial_gap), cache(self._build_final_gap)

    @cached_property
    def onsets(self) -> set[str]:
        """The clusters that can begin a syllable. In IPA, a doubled consonant closes the preceding one."""
        if self._listed_onsets is not None:
            return normalize_segments(self._listed_onsets)
        clusters = (_SEGMENT.findall(cluster) for cluster in _find_initial_clusters(self.words))
        return {"".join(cluster) for cluster in clusters if len(set(cluster) if self.notation.is_ipa else cluster) > 1}

    def parse_word(self, index: int) -> Shape:
        """Return the shape of the word at `index`, or raise TranscriptionError."""
        gaps, runs = self._split_word(self.words[index])
        weights = levels = accents = ""
        for gap, run, next_gap in zip(gaps, runs, gaps[1:], strict=False):
            weights += run.closed_weights if next_gap.closes else run.open_weights
            levels += gap.level + run.unstressed_tail
            accents += run.accents
        if hiatuses := [pair for run in runs for pair in run.hiatuses]:
            self.hiatus_counts.update(hiatuses)
            self.hiatus_word_count += 1
        return Shape(weights, self._choose_stress(levels, accents))

    def format_syllables(self, index: int) -> list[str]:
        """Return the syllables of a word that `parse_word` accepts, without stress marks."""
        gaps, runs = self._split_word(self.words[index])
        text = gaps[0].onset + "".join(
            f"{'.'.join(run.nuclei)}{gap.coda}.{gap.onset}" for run, gap in zip(runs, gaps[1:], strict=True)
        )
        return symbols.format_segments(text).split(".")[:-1]

    def _choose_stress(self, levels: str, accents: str) -> str:
        """In a word with stress marks, an accent is tonal or orthographic. A lone grave accent is primary."""
        if "1" in levels or "2" in levels:
            is_doubtful = self.notation.has_apostrophe_marks and "1" in accents and "1" in levels
            if is_doubtful and ("1", "1") not in zip(levels, accents, strict=True):
                raise TranscriptionError("whose apostrophe and acute accent mark different syllables")
            return levels
        if self.notation.has_tones:
            if len(levels) > 1 and accents.strip("0"):
                raise TranscriptionError('with accents, which are tones here unless lexicon.notation is "spelling"')
            return levels
        return accents.replace("2", "1") if accents.strip("0") == "2" else accents

    def _split_word(self, word: str) -> tuple[list[_Gap], list[_Run]]:
        """Return the runs, and the gaps before and after each."""
        notation, parts = self.notation, _RUN.split(word)
        if len(parts) == 1:
            return self._split_word_without_vowels(word)
        gaps = list(map(self._read_gap, parts[2:-1:2]))
        is_divided = notation.is_divided
        if is_divided and not all(gap.is_divided for gap in gaps):
            if notation.is_ipa:
                is_divided = False
            elif self.heavy == "none" and "." in word and "ˈ" not in word:
                return _split_at_boundaries(word)  # Spelling may have silent vowels, as in mis-táke.
            else:
                raise TranscriptionError(UNDIVIDED_REASON)
        runs = [self._read_run(text, is_divided and not self._has_diphthong_setting) for text in parts[1::2]]
        if not notation.is_ipa and not is_divided and _POSSIBLE_NUCLEUS.search(word):
            raise TranscriptionError("in which r, l or w may be a syllable (mark it syllabic, or divide the word)")
        return [self._read_initial_gap(parts[0]), *gaps, self._read_final_gap(parts[-1])], runs

    def _split_word_without_vowels(self, word: str) -> tuple[list[_Gap], list[_Run]]:
        symbols.check_characters(word)
        if not re.search("[\u0530-\u1cff\u2c00-\U0010ffff]", word):  # The scripts after Latin, Greek and Cyrillic.
            raise TranscriptionError(symbols.NO_VOWEL_REASON)
        if self.heavy != "none":
            raise TranscriptionError('in a script whose vowels are not known, which needs lexicon.heavy = "none"')
        gaps, runs = _split_at_boundaries(word)
        if len(runs) == 1 and len(_SEGMENT.findall(runs[0].nuclei[0])) > 1:
            raise TranscriptionError(UNDIVIDED_REASON)
        return gaps, runs

    def _build_gap(self, text: str) -> _Gap:
        level = _read_stress_mark(text)
        if "." in text or (level != "0" and self.notation.marks_divide):
            coda, *others, onset = re.split(r"\.+" if "." in text else "[ˈˌ]", text)
            if others:
                raise TranscriptionError("with a syllable that has no vowel")
            onset, is_divided = re.sub("[ˈˌ]", "", onset), True
        else:
            (coda, onset), is_divided = self._divide_cluster(re.sub("[ˈˌ]", "", text)), False
        has_geminate = bool(onset) and "ː" in _SEGMENT.findall(onset)[0]
        return _Gap(coda, onset, bool(coda) or has_geminate, level, is_divided)

    def _divide_cluster(self, cluster: str) -> tuple[str, str]:
        """The onset is the longest known one that ends `cluster`, or else its last consonant."""
        self.has_inferred_boundaries = True
        segments = _SEGMENT.findall(cluster)
        for index in range(len(segments) - 1):
            onset = "".join(segments[index:])
            if (name := onset.replace(GLIDE, "")) in self.onsets or onset == f"qu{GLIDE}":
                self.used_onsets.add(name)
                return "".join(segments[:index]), onset
        return "".join(segments[:-1]), "".join(segments[-1:])

    def _build_final_gap(self, text: str) -> _Gap:
        if _read_stress_mark(text) != "0":
            raise TranscriptionError(symbols.MISPLACED_MARK_REASON)
        if "." in (coda := text.rstrip(".")):
            raise TranscriptionError("with a syllable that has no vowel")
        return _Gap(coda, "", bool(coda), "0", True)

    def _build_run(self, text: str, is_one_syllable: bool) -> _Run:
        nuclei, hiatuses = ([text], []) if is_one_syllable else self._divide_vowels(text)
        if is_one_syllable and len(re.sub(MARK, "", text)) > 1:
            self.undivided_vowels.add(_remove_accents(text))
        counts_length, counts_coda = self.heavy in ("both", "long"), self.heavy in ("both", "closed")
        weights = "".join("H" if counts_length and self._is_long(nucleus) else "L" for nucleus in nuclei)
        closed_weights = weights[:-1] + "H" if counts_coda else weights
        accents = "".join(map(_read_accent, nuclei))
        return _Run(nuclei, weights, closed_weights, accents, "0" * (len(nuclei) - 1), hiatuses)

    def _is_long(self, nucleus: str) -> bool:
        return len(re.sub(MARK, "", nucleus)) > 1 or any(mark in nucleus for mark in self.notation.length_marks)

    def _divide_vowels(self, text: str) -> tuple[list[str], list[str]]:
        """Return the nuclei, and the pairs of vowels that nothing shows to be separate syllables."""
        units = re.findall(f"{_SEGMENT.pattern}(?:{OFFGLIDE})*", text)
        nuclei, hiatuses = list[str](), []
        while units:
            size = next((size for size in (3, 2) if len(units) >= size and self._is_diphthong(units[:size])), 1)
            nuclei.append("".join(units[:size]))
            pair, units = units[size - 1 : size + 1], units[size:]
            if units and not re.search(f"[{NONSYLLABIC}]", pair[0]) and not self._is_broken_by_accent(pair):
                hiatuses.append(_remove_accents("".join(pair)))
        return nuclei, hiatuses

    def _is_diphthong(self, vowels: list[str]) -> bool:
        text = "".join(vowels)
        is_named = _remove_accents(text) in self.diphthongs
        return text in self.diphthongs or (is_named and not self._is_broken_by_accent(vowels))

    def _is_broken_by_accent(self, vowels: list[str]) -> bool:
        """In spelling, an accented i or u beside a, e or o is a syllable of its own, as in Spanish día."""
        has_accent = any(re.fullmatch(f"[iu][{ACCENTS}]", vowel) for vowel in vowels)
        return not self.notation.is_ipa and has_accent and any(vowel[0] in "aeo" for vowel in vowels)


def _build_initial_gap(text: str) -> _Gap:
    level, onset = _read_stress_mark(text), re.sub("[ˈˌ]", "", text.lstrip("."))
    if "." in onset:
        raise TranscriptionError("with a syllable that has no vowel")
    return _Gap("", onset, False, level, True)


def _read_stress_mark(gap: str) -> str:
    """Validate the characters of `gap`, and return the level of its stress mark."""
    symbols.check_characters(gap)
    if re.search("[ˈˌ].*[.ˈˌ]", gap):
        raise TranscriptionError(symbols.MISPLACED_MARK_REASON)
    return next((level for mark, level in STRESS_LEVELS.items() if mark in gap), "0")


def _remove_accents(text: str) -> str:
    """Remove the accents, and Greek breathings."""
    return re.sub(f"[{ACCENTS}\u0313\u0314]", "", text)


def _read_accent(nucleus: str) -> str:
    return min((level for accent, level in ACCENT_LEVELS.items() if accent in nucleus), default="0")


def _find_initial_clusters(words: Sequence[str]) -> set[str]:
    matches = re.findall(f"(?m)^((?:(?!{_RUN.pattern})[^.\n])+)(?={VOWEL})", "\n".join(words))
    counts = Counter[str]()
    for cluster, count in Counter(match[0] for match in matches).items():
        counts[re.sub(f"[ˈˌ{GLIDE}]", "", cluster)] += count
    return {cluster for cluster, count in counts.items() if count >= MIN_ONSET_SHARE * len(words)}


def _split_at_boundaries(word: str) -> tuple[list[_Gap], list[_Run]]:
    """Take each part between dots or stress marks as one light syllable, whatever its letters."""
    symbols.check_characters(word)
    if re.search("[ˈˌ](?![^.ˈˌ])", word):
        raise TranscriptionError(symbols.MISPLACED_MARK_REASON)
    syllables = re.findall("([ˈˌ]?)([^.ˈˌ]+)", word)
    gaps = [_Gap("", "", False, STRESS_LEVELS.get(mark, "0"), True) for mark, _ in [*syllables, ("", "")]]
    return gaps, [_Run([text], "L", "L", _read_accent(text), "", []) for _, text in syllables]
