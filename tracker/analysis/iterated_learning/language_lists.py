"""Read attested languages from a file with a row for each, such as `language,size,genus,family`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.core.names import match_name, normalize_name
from stressdb.simulations.io.sheets import Row

GROUP_HEADERS = ("group", "size", "window size")
COUNT_HEADERS = ("count", "n", "languages")
TOTAL_LABELS = ("total", "sum")
_LANGUAGE_HEADERS = ("language", "language name", "language id", "lang", "name", "glottocode", "wals code", "iso")
_MISSING_LABELS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—")
_ISOLATE_PATTERN = re.compile(r"\W*(language )?(isolated?s?|unclassified|unknown|\?)( language)?\W*")


@dataclass(frozen=True)
class LanguageList:
    header: Row
    rows: Sequence[Row]
    groups: Sequence[str | None]
    """Each language's group, or None if it is in none."""

    def read_clusters(self, heading: str) -> list[str | None]:
        """Return each language's case-folded value in the column `heading`, or None if it has no known relatives."""
        column = find_column(self.header, [_normalize_heading(heading)])
        if column is None:
            raise create_unknown_name_error(f"column of {self.header.path} for --per", heading, self.header.cells)
        if column == find_column(self.header, GROUP_HEADERS):
            raise StressdbError(f"--per must name a column such as genus or family, got the groups' column {heading}.")
        labels = [normalize_name(" ".join(row.get_cell(column).casefold().split())) for row in self.rows]
        return [None if label in _MISSING_LABELS or _ISOLATE_PATTERN.fullmatch(label) else label for label in labels]


def find_language_list(rows: Sequence[Row], known_groups: Collection[str]) -> LanguageList | None:
    """Return the languages of `rows`, or None unless a header has a language and a group but no count."""
    for index, header in enumerate(rows):
        group_column, name_column = find_column(header, GROUP_HEADERS), find_column(header, _LANGUAGE_HEADERS)
        if group_column is None:
            continue
        if name_column is None or find_column(header, COUNT_HEADERS) is not None:
            return None
        body = [row for row in rows[index + 1 :] if row.cells[0].casefold() not in TOTAL_LABELS]
        _check_rows(header, body)
        return LanguageList(header, body, [_parse_group(row, group_column, known_groups) for row in body])
    return None


def find_column(row: Row, headers: Collection[str]) -> int | None:
    return next((index for index, cell in enumerate(row.cells) if _normalize_heading(cell) in headers), None)


def _normalize_heading(text: str) -> str:
    return text.casefold().replace("_", " ").strip()


def _check_rows(header: Row, rows: Sequence[Row]) -> None:
    """Reject a row that is wider than `header`, or that repeats a language, which would count it twice."""
    columns = [index for index, cell in enumerate(header.cells) if _normalize_heading(cell) in _LANGUAGE_HEADERS]
    lines_by_name: dict[str, int] = {}
    for row in rows:
        if len(row.cells) > len(header.cells):
            raise row.create_error(f"there are more cells than in the header on line {header.line}")
        if not (name := " ".join(map(row.get_cell, columns)).strip()):
            raise row.create_error(f"the column {header.cells[columns[0]]!r} is blank, but must name a language")
        if (line := lines_by_name.setdefault(normalize_name(name.casefold()), row.line)) != row.line:
            raise row.create_error(f"the language {name!r} is also on line {line}, but must have only one row")


def _parse_group(row: Row, column: int, known_groups: Collection[str]) -> str | None:
    if (label := match_name(row.get_cell(column).removesuffix(".0"), known_groups)) in known_groups:
        return label
    if label.casefold() in _MISSING_LABELS:
        return None
    raise row.create_error(
        f"the group is {label!r}, but must be one of {format_truncated_list(list(known_groups), 10)}, "
        "or blank for a language in no group"
    )
