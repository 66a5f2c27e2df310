"""Infer a word list's conventions from all its words, and rewrite the words in one notation.

In normalized text, `.` is a syllable boundary, and `ˈ` or `ˌ` precedes a stressed syllable or its vowel. The words are
the lines of one string, so that each rule is one regular expression over the whole list.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from stressdb.simulations.config.word_list_settings import ReadingSettings
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.io.lexicon import symbols
from stressdb.simulations.io.lexicon.symbols import ACCENTS, GLIDE, MARK, OFFGLIDE, SYLLABIC, VOWEL, VOWELS

MAX_SAMPLE_SIZE = 20_000
"""Conventions are inferred from about this many words, evenly spaced."""
_EQUIVALENTS = {
    **dict.fromkeys(symbols.APOSTROPHES, "'"),
    **dict.fromkeys(":꞉", "ː"),
    **dict.fromkeys("·‧", "."),
    **dict.fromkeys("\t\xa0", " "),
    "ˋ": "`",
    "\u200d": symbols.TIE_BARS[0],  # espeak ties segments with a zero-width joiner.
    **dict.fromkeys(f"(){symbols.TONE_LETTERS}", ""),
}
_IPA_PATTERN = "[ˈˌːɐ-əɜ-ʯ]"
"""Matches a mark or letter that is rare in spelling."""
_LOWER, _UPPER = "[a-zа-яёα-ω]", "[A-ZА-ЯЁΑ-Ω]"
_INNER_CAPITAL = re.compile(f"(?<={_LOWER})(?:{_UPPER}|[-.](?={_UPPER}{{2}}))|(?<={_UPPER}{{2}})[-.](?={_LOWER})")
_NON_Y_VOWEL = f"[{VOWELS.replace('y', '')}]"
_CONSONANTS = f"[^{VOWELS}{SYLLABIC}.\n]"
_VOWELLESS_SYLLABLE = re.compile(f"(?<![^.\n]){_CONSONANTS}++(?![^.\n])")
_ACCENTED_VOWEL = f"[{VOWELS}]{MARK}*?[{ACCENTS}]"


class Notation(NamedTuple):
    is_ipa: bool
    is_divided: bool
    """Whether most syllable boundaries are marked. Adjacent vowels with no boundary are then one nucleus."""
    marks_divide: bool
    """Whether a stress mark stands at the start of its syllable, rather than next to the vowel."""
    has_apostrophe_marks: bool
    has_tones: bool
    """Whether accents mark something other than stress."""
    length_marks: str
    notes: list[str]


def normalize_words(texts: Sequence[str], settings: ReadingSettings) -> tuple[list[str], Notation]:
    original = "\n".join(text.replace("\n", " ").strip("/[]⟨⟩ ") for text in texts)
    text, notes = _unify_characters(original), list[str]()
    sample = _sample_lines(text)
    has_brackets = any(word.startswith(("/", "[")) for word in texts[:MAX_SAMPLE_SIZE])
    is_ipa = settings.notation == "ipa" if settings.notation else has_brackets or bool(re.search(_IPA_PATTERN, sample))
    has_tones = _has_tones(sample, is_ipa, is_declared_ipa=is_ipa and (has_brackets or bool(settings.notation)))
    is_macron_tonal = is_ipa and (has_tones or "ː" in sample)
    length_marks = "ː" if is_macron_tonal else f"ː{symbols.MACRON}{symbols.GREEK_CIRCUMFLEX}"

    text = _join_spaced_phones(text) if " " in text else text
    text, has_apostrophe_marks = _convert_apostrophes(text, settings)
    if not is_ipa:
        text = _mark_spelled_glides(text, settings)
    elif not settings.notation and _is_y_a_glide(sample):
        text = _mark_y_glides(text, settings)
        notes.append('y beside a vowel was read as a consonant. If it is a vowel, set lexicon.notation = "ipa".')
    is_divided = _is_divided(_sample_lines(text), is_ipa)
    if _are_marks_after_vowels(_sample_lines(text), settings, has_apostrophe_marks):
        text, marks_divide = _move_marks_before_vowels(text, is_divided), False
        notes.append("Stress marks were read as following the stressed vowel.")
    else:
        marks = re.findall("[ˈˌ](.)", _sample_lines(text))
        marks_divide = sum(character not in VOWELS for character in marks) > len(marks) / 20
    meaningful_marks = f"{length_marks}{SYLLABIC}{symbols.NONSYLLABIC}{symbols.TIE_BARS}ь{'' if has_tones else ACCENTS}"
    notes += _describe_ignored_marks(original, text, meaningful_marks)
    if is_ipa and (sonorant_count := len(re.findall("(?m)[pbtdkgɡfvszʃʒθð][lmnŋr]$", text))):
        notes.append(f"Words that end like ˈlɪtl, whose last sound is not marked as a syllable: {sonorant_count:,}.")
    notation = Notation(is_ipa, is_divided, marks_divide, has_apostrophe_marks, has_tones, length_marks, notes)
    return _VOWELLESS_SYLLABLE.sub(_mark_sonorant_nucleus, text).split("\n"), notation


def normalize_segments(names: Sequence[str]) -> set[str]:
    """Normalize the value of `lexicon.diphthongs` or `lexicon.onsets`, in which `none` is the empty list."""
    return {_unify_characters(name).replace(" ", "") for name in names if name != "none"}


def _unify_characters(text: str) -> str:
    text = unicodedata.normalize("NFD", _INNER_CAPITAL.sub(symbols.INNER_CAPITAL, text).lower())
    text = re.sub(r"(?m)^\([a-z]{2,3}(?:-[a-z]+)?\)(?=.*\)$)", symbols.LANGUAGE_TAG, text)
    text = re.sub(f"(?<=[бвмпрф])[{symbols.APOSTROPHES}](?=[яюєі](?:.*[{ACCENTS}])|і\u0308)", "ь", text)  # Ukrainian.
    for character in set(text):
        replacement = _EQUIVALENTS.get(character, {"Cf": "", "Pd": "."}.get(unicodedata.category(character)))
        if replacement is not None:
            text = text.replace(character, replacement)
    return text.replace("и\u0306", "й").replace("у\u0306", "ў")


def _sample_lines(text: str) -> str:
    return "\n".join(text.split("\n")[:: 1 + text.count("\n") // MAX_SAMPLE_SIZE])


def _count_lines(text: str, *patterns: str) -> int:
    """Count the lines that match every one of `patterns`."""
    return len(re.findall("(?m)^" + "".join(f"(?=.*{pattern})" for pattern in patterns), text))


def _has_tones(sample: str, is_ipa: bool, is_declared_ipa: bool) -> bool:
    """Accents are not stress beside stress marks, in declared IPA, or if IPA words often lack exactly one acute."""
    if not (accented_count := _count_lines(sample, _ACCENTED_VOWEL)):
        return False
    irregular_count = len(re.findall("(?m)^(?:.*\u0301.*\u0301|(?!.*\u0301).*\u0300)", sample))
    is_irregular = is_ipa and irregular_count > accented_count / 10
    return is_declared_ipa or is_irregular or _count_lines(sample, "ˈ", _ACCENTED_VOWEL) > 0


def _join_spaced_phones(text: str) -> str:
    """Join each line in which spaces separate single phones. A phone of several letters gets tie bars."""
    letter = f"(?!{MARK})[^\\Wˈˌ]"
    phone = f"[ˈˌ'`]?(?:(?:[{VOWELS}]{MARK}*+)++(?:[jw]{MARK}*+)?|[^{VOWELS} \n]++)['`]?"

    def join_phones(match: re.Match[str]) -> str:
        return re.sub(f"({letter}{MARK}*+)(?={letter})", f"\\1{symbols.TIE_BARS[0]}", match[0]).replace(" ", "")

    return re.sub(r" +(?=\.)|(?<=\.) +", "", re.sub(f"(?m)^{phone}(?: +{phone})+$", join_phones, text))


def _convert_apostrophes(text: str, settings: ReadingSettings) -> tuple[str, bool]:
    """Replace apostrophes and backticks by stress marks or by consonants. Also return whether any marks stress."""
    sample, has_marks = _sample_lines(text), False
    if settings.apostrophe == "letter" or (not settings.apostrophe and _count_lines(sample, "ˈ", "'")):
        text = text.replace("'", "ʼ")
    elif not settings.apostrophe and _count_lines(sample, _ACCENTED_VOWEL) > _count_lines(sample, "'"):
        text = re.sub("['`]", symbols.DOUBTFUL_APOSTROPHE, text)
    elif settings.unmarked and not settings.apostrophe and "'" in text:
        raise StressdbError(
            "with lexicon.unmarked, an apostrophe could mark an exceptional stress or be a consonant. Set "
            'lexicon.apostrophe to "before" (the stressed syllable), "after" (the stressed vowel) or "letter".'
        )
    else:
        text, has_marks = text.replace("'", "ˈ"), "'" in text
    if "ʻ" in text or "ʼ" in text:  # After a consonant it marks an ejective, and elsewhere it is a glottal stop.
        text = re.sub(f"(?m)(^|[.ˈˌ]|[{VOWELS}]{MARK}*?)[ʻʼ]", r"\1ʔ", text)
    return text.replace("`", "ˌ"), has_marks


def _is_y_a_glide(sample: str) -> bool:
    """Americanist transcription writes y for IPA's j. It then begins syllables, and is never the only vowel."""
    is_ever_alone = re.search(f"(?<!{_NON_Y_VOWEL})(?<!{MARK})y{MARK}*+(?![ˈˌ]?{_NON_Y_VOWEL})", sample)
    return not is_ever_alone and bool(re.search(f"(?<![^.ˈˌ\n])y[ˈˌ]?(?![øœ]){_NON_Y_VOWEL}", sample))


def _mark_y_glides(text: str, settings: ReadingSettings) -> str:
    """An unaccented y beside a vowel is a consonant, unless `lexicon.diphthongs` has the two."""
    diphthongs = normalize_segments(settings.diphthongs or [])

    def mark_glide(match: re.Match[str]) -> str:
        previous, following = match[1] or "", match[2] or ""
        pairs = {re.sub(f"[{ACCENTS}]", "", pair) for pair in (f"{previous}y", f"y{following}")}
        return match[0] + GLIDE if (previous or following) and not pairs & diphthongs else match[0]

    vowel = f"({_NON_Y_VOWEL}{MARK}*+)"
    return re.sub(f"{vowel}?y(?!{MARK})(?=[ˈˌ]?{vowel}?)", mark_glide, text) if "y" in text else text


def _mark_spelled_glides(text: str, settings: ReadingSettings) -> str:
    """Apply the rules of spelling: y beside a vowel, the u of qu, Russian's ъ and ё, and an accented r or l."""
    text = re.sub(f"qu(?=[ˈˌ]?(?!u){_NON_Y_VOWEL})", f"qu{GLIDE}", _mark_y_glides(text, settings))
    text = re.sub("(?m)ъ(?=\\.?[ˈˌ]?[еюяи])|(?<=\\w\\w)ъ$", "ь", text)
    text = re.sub(f"(?m)^(?!.*[ˈ{ACCENTS}])(.*е\u0308)", "\\1\u0301", text) if "е\u0308" in text else text
    return re.sub(f"([rlрл])(?=[{ACCENTS}])", f"\\1{SYLLABIC[0]}", text)


def _is_divided(sample: str, is_ipa: bool) -> bool:
    """IPA must mark nearly all boundaries. Spelling must mark half, since it may have silent vowels."""
    gaps = re.findall(f"(?:{VOWEL}|{OFFGLIDE})([^{VOWELS}\n]++)(?={VOWEL})", sample)
    divided_count = sum("." in gap for gap in gaps)
    undivided_count = sum(not re.search("[.ˈˌ]", gap) for gap in gaps)
    return divided_count > 0 and divided_count >= undivided_count * (20 if is_ipa else 1)


def _are_marks_after_vowels(sample: str, settings: ReadingSettings, has_apostrophe_marks: bool) -> bool:
    """Compare the marks that no vowel follows in their syllable with those that do not follow a vowel."""
    if settings.apostrophe in ("before", "after"):
        return settings.apostrophe == "after"
    following_count = len(re.findall(f"[{VOWELS}]{MARK}*+ˈ", sample))
    after_count = len(re.findall(f"(?m)[{VOWELS}]{MARK}*+ˈ{_CONSONANTS}*+(?:\\.|$)", sample))
    before_count = sample.count("ˈ") - following_count
    if has_apostrophe_marks and following_count and not after_count and not before_count:
        raise StressdbError(
            "every apostrophe stands between a vowel and another syllable, so it could mark either. Set "
            'lexicon.apostrophe to "before" (the stressed syllable) or "after" (the stressed vowel).'
        )
    return after_count > before_count


def _move_marks_before_vowels(text: str, is_divided: bool) -> str:
    def move_mark(match: re.Match[str]) -> str:
        return match[2] + match[1] if match[1] else symbols.MISPLACED_MARK

    return re.sub(f"((?:{VOWEL}(?:{OFFGLIDE})?){'*' if is_divided else '?'})([ˈˌ])", move_mark, text)


def _mark_sonorant_nucleus(match: re.Match[str]) -> str:
    """In a syllable with no vowel, the last sonorant is syllabic."""
    return re.sub("(.*[lrmnŋwɹɫɻлрмн])", f"\\1{SYLLABIC[0]}", match[0], count=1)


def _describe_ignored_marks(original: str, text: str, meaningful_marks: str) -> list[str]:
    marks = {mark for mark in set(text) if re.fullmatch(MARK, mark)} - {*meaningful_marks, GLIDE}
    marks |= {mark for mark in symbols.TONE_LETTERS if mark in original}
    labels = " ".join(f"◌{mark}" if unicodedata.combining(mark) else mark for mark in sorted(marks))
    notes = [f"These marks were read as neither stress nor length: {labels}"] if marks else []
    if optional_count := original.count("("):
        notes.append(f"Sounds in parentheses were read as pronounced: {optional_count:,}.")
    return notes
