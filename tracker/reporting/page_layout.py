"""Fit tables and tableaux to a page, for Word and LaTeX. Widths are estimates, in points."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

lazy from matplotlib.figure import Figure

from stressdb.tracker.reporting.display_tables import INTERVAL_HEADING, DisplayTable, format_minus_signs
from stressdb.tracker.reporting.tableau_layout import HAND, Tableau

PORTRAIT_WIDTH, LANDSCAPE_WIDTH = 480, 725
"""The sides of A4, minus margins of 2 cm."""
TABLEAU_PADDING, TABLE_PADDING = 8, 14
"""The total of a cell's margins. A table has no vertical rules, so its columns need more space between them."""
MAX_UNBROKEN_ROWS = 20
"""A table with at most this many rows stays on one page."""
_MAX_TEXT_WIDTH, _LINE_HEIGHT = 200, 10
_NARROW_CHARACTERS, _WIDE_CHARACTERS = frozenset(" !'(),-./:;I[]fijlrtˈˌː"), frozenset(f"MWmw%—{HAND}")

type _Figure = Figure


class Section(NamedTuple):
    """A part of a document. The notes follow the contents."""

    heading: str
    contents: Sequence[DisplayTable | Tableau | _Figure]
    notes: Sequence[str] = ()


class TableauBlock(NamedTuple):
    """The columns of a tableau that fit side by side."""

    tableau: Tableau
    widths: dict[int, float]
    """By index of each column in the block."""
    has_rotated_headings: bool


def estimate_text_width(text: str) -> float:
    """Estimate the width of `text` in 10-point Times or 9-point Computer Modern."""
    return sum(map(_estimate_character_width, text))


def _estimate_character_width(character: str) -> float:
    if character in _NARROW_CHARACTERS:
        return 3.6
    if character in _WIDE_CHARACTERS or unicodedata.east_asian_width(character) == "W":
        return 10
    return 0 if unicodedata.combining(character) else 7.2 if character.isupper() else 5.1


def estimate_column_widths(table: DisplayTable) -> list[float]:
    """Return the width of each column, with padding. Headings and very long lines are assumed to wrap."""
    return [
        _estimate_max_width([*heading.split(), *(row[index] for row in table.rows)]) + TABLE_PADDING
        for index, heading in enumerate(table.headings)
    ]


def _estimate_max_width(texts: Sequence[str]) -> float:
    widths = (estimate_text_width(line) for text in set(texts) for line in text.split("\n"))
    return min(max(widths, default=0), _MAX_TEXT_WIDTH)


def choose_text_width(sections: Sequence[Section]) -> int:
    """Return LANDSCAPE_WIDTH if any table or tableau of `sections` would be split on a portrait page."""
    is_too_wide = any(
        len(fit_tableau(item, PORTRAIT_WIDTH)) > 1
        if isinstance(item, Tableau)
        else isinstance(item, DisplayTable) and sum(estimate_column_widths(item)) > PORTRAIT_WIDTH
        for section in sections
        for item in section.contents
    )
    return LANDSCAPE_WIDTH if is_too_wide else PORTRAIT_WIDTH


def fit_tableau(tableau: Tableau, max_width: float) -> list[TableauBlock]:
    """Rotate the constraints' names if `tableau` exceeds `max_width`, and split it into blocks if it still does."""
    table = tableau.table
    rows = [
        [format_minus_signs(cell) if is_numeric and "-" in cell else cell for cell, is_numeric in pairs]
        for pairs in (zip(row, table.is_numeric, strict=True) for row in table.rows)
    ]
    tableau = tableau._replace(table=table._replace(rows=rows))
    widths = [_estimate_max_width(cells) + TABLEAU_PADDING for cells in zip(table.headings, *rows, strict=True)]
    if has_rotated_headings := sum(widths) > max_width:
        for index in tableau.constraint_columns:
            widths[index] = max(_estimate_max_width([row[index] for row in rows]), _LINE_HEIGHT) + TABLEAU_PADDING
    key_count = table.key_column_count
    while key_count > 2 and sum(widths[:key_count]) > 0.75 * max_width:
        key_count -= 1
    return [
        TableauBlock(tableau, {index: widths[index] for index in block}, has_rotated_headings)
        for block in _fill_blocks(table.headings, widths, max_width, key_count)
    ]


def split_columns(table: DisplayTable, widths: Sequence[float], max_width: float) -> Iterator[list[int]]:
    """Yield the column indices of each block. Each repeats the key columns or, if they are wide, the first."""
    is_key_narrow = sum(widths[: table.key_column_count]) < max_width / 2
    return _fill_blocks(table.headings, widths, max_width, table.key_column_count if is_key_narrow else 1)


def _fill_blocks(headings: list[str], widths: Sequence[float], max_width: float, key_count: int) -> Iterator[list[int]]:
    """Each block begins with the first `key_count` columns. An interval column stays in the block of its value."""
    block = list(range(key_count))
    for index in range(key_count, len(widths)):
        has_interval = headings[index + 1 : index + 2] == [INTERVAL_HEADING]
        required_width = sum(widths[column] for column in [*block, index, *([index + 1] if has_interval else [])])
        if required_width > max_width and len(block) > key_count and headings[index] != INTERVAL_HEADING:
            yield block
            block = list(range(key_count))
        block.append(index)
    yield block
