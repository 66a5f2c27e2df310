"""Render tables, tableaux and figures as a Word document.

A table is parsed from WordprocessingML in one call, because python-docx takes quadratic time to address its cells.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from html import escape

import docx
from docx.document import Document
from docx.enum.section import WD_ORIENT
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Mm, Pt, RGBColor
lazy from matplotlib.figure import Figure

from stressdb.tracker.reporting import page_layout
from stressdb.tracker.reporting.display_tables import DisplayTable
from stressdb.tracker.reporting.page_layout import Section, TableauBlock
from stressdb.tracker.reporting.tableau_layout import HAND, Tableau
lazy from stressdb.tracker.reporting import plots

TEXT_FONT, HAND_FONT = "Times New Roman", "MS Gothic"
"""Word has both on Windows and macOS. The first covers IPA, and the second U+261E."""
_TWIPS_PER_POINT = 20
_HEADING_HEIGHT = 60
"""The height that a page reserves for a heading above a figure, in points."""
_BORDER_STYLES = {"solid": "single", "dashed": "dashed", "none": "nil"}
_SHADING = '<w:shd w:val="clear" w:color="auto" w:fill="D9D9D9"/>'
_UNPRINTABLE_PATTERN = re.compile("[\0-\t\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def render_word_document(sections: Sequence[Section], allows_landscape: bool = True) -> bytes:
    """Return the content of a .docx file with A4 pages, in landscape if that is allowed and a table needs the width."""
    text_width = page_layout.choose_text_width(sections) if allows_landscape else page_layout.PORTRAIT_WIDTH
    document = _create_document(is_landscape=text_width == page_layout.LANDSCAPE_WIDTH)
    for section in sections:
        if section.heading:
            document.add_heading(_escape_unprintable(section.heading), level=2)
        for item in section.contents:
            if isinstance(item, Tableau):
                _add_blocks(document, map(_render_tableau, page_layout.fit_tableau(item, text_width)))
            elif isinstance(item, DisplayTable):
                _add_blocks(document, _render_table_blocks(item, text_width))
            else:
                _add_figure(document, item, text_width)
        for note in section.notes:
            document.add_paragraph(_escape_unprintable(note))
    stream = io.BytesIO()
    document.save(stream)
    return stream.getvalue()


def _create_document(is_landscape: bool) -> Document:
    document = docx.Document()
    properties, page = document.core_properties, document.sections[0]
    properties.author = properties.comments = ""  # The template names python-docx in both.
    properties.created = properties.modified = datetime.now(UTC)
    page.orientation = WD_ORIENT.LANDSCAPE if is_landscape else WD_ORIENT.PORTRAIT
    page.page_width, page.page_height = (Mm(297), Mm(210)) if is_landscape else (Mm(210), Mm(297))
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    document.styles.add_style("Table Text", WD_STYLE_TYPE.PARAGRAPH)
    for name, size, spacing in [("Normal", 10, 4), ("Heading 2", 12, 6), ("Table Text", 10, 1)]:
        style = document.styles[name]
        fonts = style.element.get_or_add_rPr().get_or_add_rFonts()
        fonts.attrib.clear()  # A theme font would override TEXT_FONT.
        for script in ("ascii", "hAnsi", "cs"):
            fonts.set(qn(f"w:{script}"), TEXT_FONT)
        style.font.size, style.font.color.rgb = Pt(size), RGBColor(0, 0, 0)
        style.paragraph_format.space_before = style.paragraph_format.space_after = Pt(spacing)
        style.paragraph_format.line_spacing = 1
    document.styles["Table Text"].font.no_proof = True
    return document


def _add_blocks(document: Document, sources: Iterable[str]) -> None:
    """Append each table, and a paragraph after it, without which Word would merge it with the next."""
    for index, source in enumerate(sources):
        if index:
            document.add_paragraph("Continued:").paragraph_format.keep_with_next = True
        separator = document.add_paragraph()
        separator.paragraph_format.space_before = separator.paragraph_format.space_after = Pt(0)
        separator._p.addprevious(parse_xml(source))


def _add_figure(document: Document, figure: Figure, text_width: float) -> None:
    text_height = page_layout.PORTRAIT_WIDTH + page_layout.LANDSCAPE_WIDTH - text_width - _HEADING_HEIGHT
    picture = document.add_picture(io.BytesIO(plots.render_figure(figure, "png")))
    scale = min(1, text_width / picture.width.pt, text_height / picture.height.pt)
    picture.width, picture.height = Pt(scale * picture.width.pt), Pt(scale * picture.height.pt)


def _render_table_blocks(table: DisplayTable, max_width: float) -> Iterator[str]:
    """Yield a table with horizontal rules for each block of columns that fits `max_width`."""
    widths = page_layout.estimate_column_widths(table)
    heading_properties = f'<w:tcBorders>{_render_borders("solid", "bottom")}</w:tcBorders><w:vAlign w:val="bottom"/>'
    for block in page_layout.split_columns(table, widths, max_width):
        rows = [
            "".join(
                _render_cell(
                    row[index],
                    widths[index],
                    "right" if table.is_numeric[index] else "left",
                    "" if row_index else heading_properties,
                    _should_keep_with_next(table, row_index),
                )
                for index in block
            )
            for row_index, row in enumerate([table.headings, *table.rows])
        ]
        borders = _render_borders("solid", "top", "bottom")
        yield _render_table(rows, [widths[index] for index in block], borders, page_layout.TABLE_PADDING)


def _render_tableau(block: TableauBlock) -> str:
    tableau, table, indices = block.tableau, block.tableau.table, list(block.widths)
    left_borders = [tableau.left_borders[index] for index in indices]
    # Word resolves a conflict between adjacent cells in favour of the heavier border, so both cells declare it.
    borders = {
        index: f"<w:tcBorders>{_render_borders(left, 'left')}{_render_borders(right, 'right')}</w:tcBorders>"
        for index, left, right in zip(indices, left_borders, [*left_borders[1:], "solid"], strict=True)
    }
    rotated_columns = tableau.constraint_columns if block.has_rotated_headings else range(0)
    rows = []
    for row_index, (row, shaded_columns) in enumerate(
        zip([table.headings, *table.rows], [range(0), *tableau.shaded_columns], strict=True)
    ):
        cells = []
        for index, width in block.widths.items():
            alignment = (
                "center" if index in tableau.constraint_columns else "right" if table.is_numeric[index] else "left"
            )
            properties = borders[index] + (_SHADING if index in shaded_columns else "")
            if row_index == 0 and index in rotated_columns:
                alignment = "left"
                properties += '<w:tcMar><w:bottom w:w="40" w:type="dxa"/></w:tcMar>'
                properties += '<w:textDirection w:val="btLr"/><w:vAlign w:val="center"/>'
            else:
                properties += f'<w:vAlign w:val="{"center" if row_index else "bottom"}"/>'
            cells.append(
                _render_cell(row[index], width, alignment, properties, _should_keep_with_next(table, row_index))
            )
        rows.append("".join(cells))
    # Word does not enlarge a row to fit rotated text.
    heading_height = max((page_layout.estimate_text_width(table.headings[i]) for i in rotated_columns), default=0)
    return _render_table(
        rows,
        list(block.widths.values()),
        _render_borders("solid", "top", "bottom", "insideH"),
        page_layout.TABLEAU_PADDING,
        1 + tableau.has_weight_row,
        heading_height + page_layout.TABLEAU_PADDING,
    )


def _should_keep_with_next(table: DisplayTable, row_index: int) -> bool:
    """Whether a page break is forbidden after `row_index`, where 0 is the heading row."""
    return row_index < len(table.rows) and (row_index < 2 or len(table.rows) <= page_layout.MAX_UNBROKEN_ROWS)


def _render_table(
    rows: Sequence[str],
    widths: Sequence[float],
    borders: str,
    padding: float,
    header_row_count: int = 1,
    heading_height: float = 0,
) -> str:
    """`rows` has the source of each row's cells. The first `header_row_count` rows repeat on every page."""
    margin = _to_twips(padding / 2 - 1)  # One point on each side allows for error in the estimated widths.
    margins = "".join(f'<w:{side} w:w="{margin}" w:type="dxa"/>' for side in ("left", "right"))
    grid = "".join(f'<w:gridCol w:w="{_to_twips(width)}"/>' for width in widths)
    height = f'<w:trHeight w:val="{_to_twips(heading_height)}" w:hRule="atLeast"/>'
    body = "".join(
        f"<w:tr><w:trPr><w:cantSplit/>{'' if index else height}{'<w:tblHeader/>' * (index < header_row_count)}"
        f"</w:trPr>{cells}</w:tr>"
        for index, cells in enumerate(rows)
    )
    return (
        f'<w:tbl {nsdecls("w")}><w:tblPr><w:tblW w:w="{sum(map(_to_twips, widths))}" w:type="dxa"/>'
        f'<w:tblBorders>{borders}</w:tblBorders><w:tblLayout w:type="fixed"/><w:tblCellMar>{margins}</w:tblCellMar>'
        f"</w:tblPr><w:tblGrid>{grid}</w:tblGrid>{body}</w:tbl>"
    )


def _render_cell(text: str, width: float, alignment: str, properties: str, should_keep_with_next: bool) -> str:
    font = f'<w:rPr><w:rFonts w:ascii="{HAND_FONT}" w:hAnsi="{HAND_FONT}" w:eastAsia="{HAND_FONT}"/></w:rPr>'
    lines = (
        f'<w:t xml:space="preserve">{line}</w:t>' if line != line.strip() else f"<w:t>{line}</w:t>"
        for line in escape(_escape_unprintable(text)).split("\n")
    )
    run = f"<w:r>{font if text == HAND else ''}{'<w:br/>'.join(lines)}</w:r>" if text else ""
    return (
        f'<w:tc><w:tcPr><w:tcW w:w="{_to_twips(width)}" w:type="dxa"/>{properties}</w:tcPr><w:p><w:pPr>'
        f'<w:pStyle w:val="TableText"/>{"<w:keepNext/>" * should_keep_with_next}<w:jc w:val="{alignment}"/></w:pPr>'
        f"{run}</w:p></w:tc>"
    )


def _render_borders(border: str, *sides: str) -> str:
    return "".join(f'<w:{side} w:val="{_BORDER_STYLES[border]}" w:sz="4" w:color="000000"/>' for side in sides)


def _to_twips(points: float) -> int:
    return round(points * _TWIPS_PER_POINT)


def _escape_unprintable(text: str) -> str:
    """Replace control characters other than LF, and the other code points that XML forbids, with escape sequences."""
    return _UNPRINTABLE_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)
