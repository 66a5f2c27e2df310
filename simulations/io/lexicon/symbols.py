"""The characters of transcriptions. Text is in NFD, so an accent is the same combining mark in any script."""

import re
import unicodedata
from typing import NamedTuple

STRESS_LEVELS = {"ˈ": "1", "ˌ": "2"}
ACCENT_LEVELS = {"\u0301": "1", "\u0300": "2", "\u0342": "1"}
"""The stress levels of the acute, the grave and the Greek circumflex."""
ACCENTS = "".join(ACCENT_LEVELS)
APOSTROPHES = "'’‘′ʹ´ˊ"
"""The ASCII apostrophe, and the characters that word processors and typists substitute for it."""
MACRON, GREEK_CIRCUMFLEX = "\u0304", "\u0342"
SYLLABIC, NONSYLLABIC, TIE_BARS = "\u0329\u030d", "\u032f\u0311", "\u0361\u035c‿"
TONE_LETTERS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻˥˦˧˨˩ꜛꜜ↑↓↗↘"
VOWELS = "aeiouyæøœıɐɑɒɔəǝɘɚɛɜɝɞɤɨɩɪɯɵɶɷɿʅʉʊʌʏᵻᵿ" + "αεηιουω" + "аеиоуыэюяіәөүұєъ"

# These private-use characters occur only in normalized text.
GLIDE = "\ue000"
"""Follows a vowel letter that spells a consonant, such as the u of qu."""
INNER_CAPITAL, DOUBTFUL_APOSTROPHE, MISPLACED_MARK, LANGUAGE_TAG = "\ue001", "\ue002", "\ue003", "\ue004"

MARK = f"[\u0300-\u036f\u1dc0-\u1dff\u02b0-\u02b8\u02bb-\u02c1ˑː˞\u02e0-\u02e4ⁿ\u1d2c-\u1d6a\u1d9b-\u1dbf‿ь{GLIDE}]"
"""Matches a diacritic, a modifier letter or a length mark, which belong to the letter before them."""
VOWEL = f"[{VOWELS}](?!{MARK}*[{NONSYLLABIC}{GLIDE}]){MARK}*+"
OFFGLIDE = f"[{VOWELS}](?={MARK}*[{NONSYLLABIC}]){MARK}*+"

NO_VOWEL_REASON = "with no vowel"
MISPLACED_MARK_REASON = "with a stress mark that belongs to no one syllable"
_REASONS_BY_CHARACTER = {
    " ": "with a space",
    INNER_CAPITAL: "with a capital letter inside it, which may be SAMPA, DISC or a mark of stress",
    DOUBTFUL_APOSTROPHE: "with an apostrophe, in a list that marks stress with accents (see lexicon.apostrophe)",
    MISPLACED_MARK: MISPLACED_MARK_REASON,
    LANGUAGE_TAG: "that begins with a language's code in parentheses",
}


class Shape(NamedTuple):
    syllables: str
    """The weight of each syllable, such as LHL."""
    stress: str
    """The stress of each syllable as transcribed, such as 010. There may be any number of primary stresses."""


class TranscriptionError(Exception):
    """A word cannot be parsed. The message completes the phrase "a word", as in "with no vowel"."""


def check_characters(text: str) -> None:
    """Raise TranscriptionError unless normalized `text` has only letters, their marks, stress marks and dots."""
    for character in re.sub(f"{MARK}|[.ˈˌ]", "", text):
        category = unicodedata.category(character)
        if category not in ("Ll", "Lo", "Lu") and category[0] != "M":
            reason = f"with {character!r}, which is no letter or known mark"
            raise TranscriptionError(_REASONS_BY_CHARACTER.get(character, reason))


def format_segments(text: str) -> str:
    """Convert normalized text for display."""
    return unicodedata.normalize("NFC", text.replace(GLIDE, ""))
