"""Escape text for LaTeX, and render a `DisplayTable` as a booktabs table."""

import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from stressdb.tracker.reporting.display_tables import DisplayTable
from stressdb.tracker.reporting.page_layout import split_columns

ARTICLE_WIDTH = 345
"""The text width of LaTeX's article class, in points. It is narrower than that of most journals."""
_CHARACTER_WIDTH, _INTERVAL_CHARACTER_WIDTH, _COLUMN_PADDING = 4.9, 4.1, 8
"""Estimates, in points."""
_MAX_KEY_LINE_LENGTH, _MAX_LINE_LENGTH = 48, 24
"""The number of characters at which a cell wraps, in a key column and in any other column."""
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "*[]"},  # After `\\`, LaTeX would parse these as its arguments.
    **{
        character: f"\\text{name}{{}}"
        for character, name in zip(
            "\\~^<>|", ["backslash", "asciitilde", "asciicircum", "less", "greater", "bar"], strict=True
        )
    },
    **{
        character: f"$\\{name}$"
        for character, name in {
            "×": "times",
            "→": "to",
            "σ": "sigma",
            "χ": "chi",
            "∞": "infty",
            "±": "pm",
            "☞": "Rightarrow",
        }.items()
    },
    "−": "$-$",
    "²": "$^2$",
    "⁻": "$^-$",
    "ⁿ": "$^n$",
    # IPA stress and length marks, which LaTeX's default fonts lack.
    "ˈ": "\\textquotesingle{}",
    "ˌ": "\\raisebox{-1.5ex}{\\textquotesingle}",
    "ː": ":",
    "≫": "$\\gg$",
    '"': "{\\ttfamily\\char34}",
    "`": "{`}",
}


class _Column(NamedTuple):
    cells: list[str]
    """LaTeX source. The first cell is the heading."""
    width: float
    """An estimate, in points."""


def escape_latex(text: str) -> str:
    escaped = "".join(_ESCAPES.get(character, character if character.isprintable() else " ") for character in text)
    return escaped.replace("--", "-{}-").replace("$^-$$^n$", "$^{-n}$")


def find_unicode_letters(source: str) -> list[str]:
    """Return the distinct characters of `source` that pdflatex cannot typeset in its default font encoding."""
    # It supports this punctuation, and Latin Extended-A, which ends at ſ, except for three letters of IPA.
    return sorted(set(re.findall("[^\0-ſ–—…‘’“”]|[ðħŋ]", source)))


def render_latex_table(
    table: DisplayTable, max_width: float | None = ARTICLE_WIDTH, environment: str = "tabular"
) -> str:
    """Render `table` with booktabs rules.

    Long cells wrap, and columns beyond `max_width` points continue in another block below, which repeats the key
    columns. If `max_width` is None, nothing is wrapped or split.
    """
    indices = list(range(len(table.headings)))
    columns = [_render_column(table, index, should_wrap=max_width is not None) for index in indices]
    widths = [column.width for column in columns]
    blocks = []
    for block in [indices] if max_width is None else split_columns(table, widths, max_width):
        alignment = "".join("r" if table.is_numeric[index] else "l" for index in block)
        header, *rows = (
            " & ".join(row) + " \\\\\n" for row in zip(*(columns[index].cells for index in block), strict=True)
        )
        header_end = "\\endhead\n" if environment == "longtable" else ""
        blocks.append(
            f"\\noindent\\begin{{{environment}}}{{{alignment}}}\n\\toprule\n{header}\\midrule\n{header_end}"
            f"{''.join(rows)}\\bottomrule\n\\end{{{environment}}}\n"
        )
    return "{\\small\\setlength{\\tabcolsep}{4pt}\n" + "\\par\\medskip\n".join(blocks) + "\\par}\n"


def _render_column(table: DisplayTable, index: int, should_wrap: bool) -> _Column:
    is_numeric, cells, width = table.is_numeric[index], [], 0.0
    alignment = "r" if is_numeric else "l"
    line_length = _MAX_KEY_LINE_LENGTH if index < table.key_column_count else _MAX_LINE_LENGTH
    for row in table.rows:
        text, _, interval = row[index].partition("\n") if is_numeric else (row[index], "", "")
        lines = (textwrap.wrap(text, line_length) or [""]) if should_wrap else [text]
        width = max(width, _CHARACTER_WIDTH * max(map(len, lines)), _INTERVAL_CHARACTER_WIDTH * len(interval))
        lines = [re.sub("^ +", r"\\quad ", escape_latex(line)) for line in lines]
        if is_numeric:
            lines = [re.sub(r"(?<=\d)e\+?(-?)0*(\d+)", r"${}\\times10^{\1\2}$", line) for line in lines]
        if interval:
            lines.append(f"\\scriptsize {escape_latex(interval)}")
        cells.append(_stack_lines(lines, "t", alignment))
    heading_lines = [table.headings[index]]
    if should_wrap:
        heading_length = max(8, int(width / _CHARACTER_WIDTH))
        heading_lines = textwrap.wrap(table.headings[index], heading_length, break_long_words=False)
    width = max([width, *(_CHARACTER_WIDTH * len(line) for line in heading_lines)])
    heading = _stack_lines(list(map(escape_latex, heading_lines)), "b", alignment)
    return _Column([heading, *cells], width + _COLUMN_PADDING)


def _stack_lines(lines: Sequence[str], vertical_alignment: str, alignment: str) -> str:
    """Return a cell's source. Several lines need a nested tabular."""
    if len(lines) < 2:
        return "".join(lines)
    return f"\\begin{{tabular}}[{vertical_alignment}]{{@{{}}{alignment}@{{}}}}" + "\\\\".join(lines) + "\\end{tabular}"
