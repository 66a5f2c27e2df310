"""Read the entries of a word list: a sheet with or without headings, CMUdict, or CLDF's forms.csv."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stressdb.simulations.config.word_list_settings import ReadingSettings
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.io.error_collector import ErrorCollector
from stressdb.simulations.io.lexicon.arpabet import is_arpabet
from stressdb.simulations.io.lexicon.columns import ROLE_BY_HEADING, Columns, find_columns, find_header
from stressdb.simulations.io.sheets import Sheet, describe_number_error, read_sheet, read_worksheet
from stressdb.simulations.io.workbooks import Workbook, is_workbook

_HEADING_PATTERN = re.compile(rf"(?im)(^|[\t;,])\W*({'|'.join(ROLE_BY_HEADING)})[\"' \xa0]*($|[\t;,])")
_COMMENT_PREFIXES = ("#", ";;;")
_NUMBERED_ALTERNATE = re.compile(r"\S+\(\d+\)(?:\s|$)")
_BRACKETED = re.compile(r"(?<![^\s,;~|])(?:/[^/\s][^/]*/|\[[^\[\]]+\])(?![^\s,;~|])")
_ALTERNATE_SEPARATOR = re.compile(r"\s*[,;]\s+|\s*[~|]\s*|\s+/\s+")


class Entry(NamedTuple):
    """The cells of one line, by role."""

    line: int
    word: str = ""
    pronunciation: str = ""
    syllables: str = ""
    stress: str = ""
    frequency: float = 1.0
    language: str = ""


class EntryList(NamedTuple):
    path: Path
    entries_by_language: dict[str, list[Entry]]
    """A list that is not in CLDF has one language, whose name is empty."""
    notes: list[str]

    @property
    def is_arpabet(self) -> bool:
        return all(
            any(is_arpabet(entry.pronunciation) for entry in entries[:100])
            for entries in self.entries_by_language.values()
        )


def read_entries(path: Path, settings: ReadingSettings) -> EntryList:
    notes: list[str] = []
    sheet = _select_sheet(path, settings, notes)
    has_known_headings = find_header(sheet, settings.column) is not None
    if not has_known_headings and (_has_arpabet_lines(sheet) or not len(sheet.lines)):
        entries = list(_read_lines(sheet))
    else:
        if not has_known_headings:
            sheet = sheet.select_rows(~sheet.match_column(0, lambda text: text.startswith(_COMMENT_PREFIXES)))
        entries = _read_columns(sheet, find_columns(sheet, settings), notes) if len(sheet.lines) else []
    entries_by_language: dict[str, list[Entry]] = defaultdict(list)
    for entry in _select_first_pronunciations(entries, notes):
        entries_by_language[entry.language].append(entry)
    if len(entries_by_language) > 1 and "" in entries_by_language:
        raise StressdbError(f"{path}, line {entries_by_language[''][0].line}: the Language_ID is blank.")
    return EntryList(path, dict(entries_by_language) or {"": []}, notes)


def _select_sheet(path: Path, settings: ReadingSettings, notes: list[str]) -> Sheet:
    """Read a text file, or a workbook's sheet: `settings.sheet`, else the first with headings, else the first."""
    if not is_workbook(path):
        sheet = read_sheet(path, has_columns=_has_columns)
        if not sheet.is_unicode:
            notes.append("It was read as Western European text. If it has other letters, save it as UTF-8.")
        return sheet
    workbook, name = Workbook(path), settings.sheet
    titles = workbook.visible_sheets
    if name is not None and name not in titles:
        raise create_unknown_name_error(f"sheet of {path.name}", name, titles)
    headed_titles = (
        title for title in titles if find_header(read_worksheet(workbook, title), settings.column) is not None
    )
    selected = name or next(headed_titles, titles[0])
    if name is None and (unread := [title for title in titles if title != selected]):
        notes.append(
            f"The sheet {selected} was read, and not {format_truncated_list(unread)}: lexicon.sheet chooses another."
        )
    return read_worksheet(workbook, selected)


def _has_columns(leading_text: str) -> bool:
    """CMUdict's comments contain commas and semicolons, and some of its words begin with a quotation mark."""
    lines = [line for line in leading_text.splitlines() if line.strip() and not line.startswith(_COMMENT_PREFIXES)]
    separated_count = sum(bool(re.search("[;,]", line)) and not is_arpabet(line) for line in lines)
    return bool(_HEADING_PATTERN.search(leading_text)) or separated_count > 0.9 * len(lines)


def _has_arpabet_lines(sheet: Sheet) -> bool:
    rows = sheet.select_rows(slice(None, None, 1 + len(sheet.lines) // 40)).get_leading_rows()
    return sum(is_arpabet("\t".join(row.cells)) and "1" in row.cells[-1] for row in rows) > len(rows) / 4


def _read_lines(sheet: Sheet) -> Iterator[Entry]:
    """Read a list in which each line is ARPAbet, perhaps after a spelling."""
    columns = [sheet.get_column(column) for column in range(sheet.cells.shape[1])]
    for line, *cells in zip(sheet.lines.tolist(), *columns, strict=True):
        text = "\t".join(cell for cell in cells if cell)
        if not text.startswith(_COMMENT_PREFIXES) or (is_arpabet(text) and re.match(r"#\S", text)):
            yield Entry(line, pronunciation=text)


def _select_first_pronunciations(entries: list[Entry], notes: list[str]) -> Iterator[Entry]:
    alternate_count = 0
    for entry in entries:
        text = entry.pronunciation
        if ")" in entry.word + text and (_NUMBERED_ALTERNATE.match(text) or _NUMBERED_ALTERNATE.match(entry.word)):
            alternate_count += 1
        elif re.search(r"[\s,;~|]", text) and not is_arpabet(text):
            # Any text outside the brackets is a spelling or a label, as in `pata /ˈpata/ (UK)`.
            first, *others = _BRACKETED.findall(text) or _ALTERNATE_SEPARATOR.split(text)
            alternate_count += len(others)
            yield entry._replace(pronunciation=first)
        else:
            yield entry
    if alternate_count:
        notes.append(f"Only each word's first pronunciation is used. Further ones: {alternate_count:,}.")


def _read_columns(sheet: Sheet, columns: Columns, notes: list[str]) -> list[Entry]:
    """Read the columns that have a role, and append to `notes` what is not used."""
    header_index, column_by_role, column_notes = columns
    notes += column_notes
    body = sheet if header_index is None else _remove_headings(sheet, header_index, set(column_by_role.values()), notes)
    values: dict[str, list[Any]] = {
        role: _read_frequencies(body, column) if role == "frequency" else body.get_column(column)
        for role, column in column_by_role.items()
    }
    if "syllables" in values and len(body.lines) > 1 and all(re.fullmatch("-?[1-9]", c) for c in values["stress"]):
        raise sheet.get_row(header_index or 0).create_error(
            "the stress looks like a syllable's number. Write a digit for each syllable, as in 010"
        )
    fields = (values.get(role, repeat(default)) for role, default in Entry._field_defaults.items())
    entries = list(map(Entry, body.lines.tolist(), *fields, strict=False))
    has_total = entries and re.match(r"(?i)(grand )?(totals?|sum)\b", entries[-1].word or entries[-1].syllables)
    if has_total and "frequency" in values and np.isclose(2 * entries[-1].frequency, np.nansum(values["frequency"])):
        notes.append(f"The row of totals, on line {entries.pop().line}, is not used.")
    return entries


def _remove_headings(sheet: Sheet, header_index: int, used_columns: set[int], notes: list[str]) -> Sheet:
    header, body = sheet.get_row(header_index), sheet.select_rows(slice(header_index + 1, None))
    for column in range(len(header.cells), body.cells.shape[1]):
        if len(rows := np.flatnonzero(body.cells[:, column])):
            raise body.get_row(rows[0]).create_error(f"there are more cells than headings on line {header.line}")
    unused_headings = [
        cell or "one with no heading" for column, cell in enumerate(header.cells) if column not in used_columns
    ]
    if unused_headings:
        notes.append(f"Columns that are not used: {format_truncated_list(unused_headings, 10)}.")
    if header_index:
        notes.append(f"The lines above the headings, on line {header.line}, are not used.")
    # Concatenated lists repeat the header row.
    return body.select_rows(np.asarray((body.cells != sheet.cells[header_index]).any(axis=1)))


def _read_frequencies(body: Sheet, column: int) -> list[float]:
    """Parse a frequency column. A blank cell is NaN."""
    values, errors = body.parse_numbers([column])[:, 0], ErrorCollector(body.path)

    # Counts are often in the thousands, so 25.000 is a fraction only if another cell has an unambiguous decimal point.
    may_be_thousands = body.match_column(column, lambda text: bool(describe_number_error(text, ";")))
    if body.separator == "" or (body.match_column(column, lambda text: "." in text) & ~may_be_thousands).any():
        may_be_thousands[:] = False

    def describe_error(index: int) -> tuple[int, str]:
        row = body.get_row(index)
        text = row.get_cell(column)
        reason = describe_number_error(text, body.separator) or describe_number_error(text, ";")
        return row.line, f"the frequency {reason or f'is {text}, but cannot be negative'}"

    errors.add_row_errors(np.flatnonzero(~(values >= 0) | may_be_thousands).tolist(), describe_error)
    errors.raise_errors()
    return list(np.where(body.match_column(column, bool), values, np.nan).tolist())
