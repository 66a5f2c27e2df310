"""Find the roles of a word list's columns, from their headings and their stress marks."""

import re
import unicodedata
from typing import NamedTuple

from stressdb.simulations.config.word_list_settings import ReadingSettings
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.names import normalize_name
from stressdb.simulations.io.lexicon.arpabet import is_arpabet
from stressdb.simulations.io.lexicon.symbols import ACCENTS, APOSTROPHES
from stressdb.simulations.io.sheets import Sheet, parse_number

_HEADINGS_BY_ROLE = {
    "pronunciation": ["pronunciation", "pronunciations", "transcription", "transcriptions", "ipa"],
    "word": ["word", "words"],
    "syllables": ["syllables"],
    "stress": ["stress", "stresses"],
    "frequency": ["frequency", "frequencies", "freq", "count", "counts", "tokens"],
    "language": ["language_id"],
}
ROLE_BY_HEADING = {heading: role for role, headings in _HEADINGS_BY_ROLE.items() for heading in headings}
MAX_SAMPLE_SIZE = 2_000
MIN_MARKED_SHARE = 0.25
"""A column has stress marks if this share of its cells do. Monosyllables, and some languages in CLDF, may have none."""
_UNMARKED, _ACCENTED, _TRANSCRIBED = range(3)
"""Kinds of text, in ascending order of the certainty that it marks stress."""


class Columns(NamedTuple):
    header_index: int | None
    index_by_role: dict[str, int]
    notes: list[str]


def classify_text(text: str) -> int:
    if "ˈ" in text or (is_arpabet(text) and "1" in text):
        return _TRANSCRIBED
    return _ACCENTED if re.search(f"[{ACCENTS}{APOSTROPHES}]", unicodedata.normalize("NFD", text)) else _UNMARKED


def find_header(sheet: Sheet, column_name: str | None = None) -> int | None:
    """Return the index of the first row of known headings. A stressed word ends the search, as `word` may be one."""
    for index, row in enumerate(sheet.get_leading_rows()):
        roles = {ROLE_BY_HEADING.get(cell.casefold()) for cell in row.cells}
        if any(classify_text(cell) == _TRANSCRIBED for cell in row.cells):
            return None
        is_named = column_name and not column_name.isdigit() and _fold(column_name) in map(_fold, row.cells)
        if is_named or roles - {None, "syllables", "stress"} or roles >= {"syllables", "stress"}:
            return index if is_named or roles & {"word", "pronunciation", "syllables"} or len(row.cells) > 1 else None
        if any(classify_text(cell) and " " not in cell for cell in row.cells):
            return None
    return None


def find_columns(sheet: Sheet, settings: ReadingSettings) -> Columns:
    header_index = find_header(sheet, settings.column)
    headings = [] if header_index is None else sheet.get_row(header_index).cells
    body = sheet.select_rows(slice(0 if header_index is None else header_index + 1, None))
    sample = body.select_rows(slice(None, None, 1 + len(body.lines) // MAX_SAMPLE_SIZE))
    roles = [ROLE_BY_HEADING.get(cell.casefold()) for cell in headings]
    for role in _HEADINGS_BY_ROLE.keys() - {"pronunciation"}:
        if header_index is not None and roles.count(role) > 1:
            raise sheet.get_row(header_index).create_error(
                f"more than one column could be the {role}. Rename all but one"
            )
    index_by_role = {role: roles.index(role) for role in _HEADINGS_BY_ROLE if role in roles}
    if "stress" not in index_by_role:
        index_by_role.pop("syllables", None)
    labels = [repr(heading) for heading in headings] or [f"column {index + 1}" for index in range(sheet.cells.shape[1])]
    if settings.column:
        column: int | None = _find_named_column(settings.column, headings, sheet.cells.shape[1])
    elif "syllables" in index_by_role or roles.count("pronunciation") == 1:
        column = index_by_role.get("pronunciation")
    else:
        column = _find_marked_column(
            sample, headings, labels, is_stress_supplied=bool(settings.unmarked) or "stress" in roles
        )
    notes = []
    if column is not None:
        index_by_role["pronunciation"] = column
        if len(labels) > 1 and not settings.column and roles[column:][:1] not in (["pronunciation"], ["word"]):
            notes.append(f"The pronunciations were read from {labels[column]}: lexicon.column chooses another.")
    if header_index is None and column is not None and len(labels) > 1:
        header_index = _check_unheaded_columns(sheet, sample, column, is_column_named=bool(settings.column))
        index_by_role["word"] = 1 if column == 0 else 0
    return Columns(header_index, index_by_role, notes)


def _fold(name: str) -> str:
    return normalize_name(name).casefold()


def _find_named_column(name: str, headings: list[str], column_count: int) -> int:
    if _fold(name) in (folded_headings := list(map(_fold, headings))):
        return folded_headings.index(_fold(name))
    if name.isdigit() and 1 <= int(name) <= column_count:
        return int(name) - 1
    raise create_unknown_name_error("lexicon.column", name, headings or map(str, range(1, column_count + 1)))


def _classify_column(sample: Sheet, column: int) -> int:
    kinds = sorted(classify_text(text) for text in sample.get_column(column) if text)
    return kinds[int((len(kinds) - 1) * (1 - MIN_MARKED_SHARE) + 0.5)] if kinds else _UNMARKED


def _find_marked_column(sample: Sheet, headings: list[str], labels: list[str], is_stress_supplied: bool) -> int:
    """Return the column that most certainly marks stress. A tie goes to `word`, or to CLDF's `Form`."""
    if len(labels) == 1:
        return 0
    folded_headings = list(map(_fold, headings))
    candidates = [index for index, name in enumerate(folded_headings) if ROLE_BY_HEADING.get(name) == "pronunciation"]
    kinds = {index: _classify_column(sample, index) for index in candidates or range(len(labels))}
    if is_stress_supplied or "language_id" in folded_headings:  # A gloss may then have more accents than the words.
        kinds = {index: kind if kind == _TRANSCRIBED else _UNMARKED for index, kind in kinds.items()}
    best = [index for index, kind in kinds.items() if kind == max(kinds.values())]
    preferred = [index for index in best if folded_headings[index:][:1] in (["word"], ["words"], ["form"])]
    if len(preferred or best) > 1:
        reason = "several columns have" if kinds[best[0]] else "no column clearly has"
        raise StressdbError(
            f"{sample.path}: {reason} stress marks, so it is unclear which to read: "
            f"{', '.join(labels[index] for index in best)}. Choose with lexicon.column."
        )
    return (preferred or best)[0]


def _check_unheaded_columns(sheet: Sheet, sample: Sheet, column: int, is_column_named: bool) -> int | None:
    """Return 0 if the first row has headings that are not known, which it shows by lacking the others' stress marks."""
    first, *others = sample.get_column(column)
    is_marked = [bool(classify_text(text) or text.startswith(("/", "["))) for text in [first, *others]]
    has_headings = (
        len(sheet.get_row(0).cells) == sheet.cells.shape[1]
        and bool(others)
        and not is_marked[0]
        and sum(is_marked) >= 0.9 * len(others)
    )
    for index in range(sheet.cells.shape[1]):
        texts = [text for text in sample.get_column(index)[1:] or sample.get_column(index) if text]
        if texts and not is_column_named and all(parse_number(text) is not None for text in texts):
            raise sheet.get_row(0).create_error(
                f"column {index + 1} has numbers, so the list needs a first row of headings: `word` and optionally "
                "`frequency`, or `syllables` and `stress`"
            )
    return 0 if has_headings else None
