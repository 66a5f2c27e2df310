"""Cells of text files and workbooks."""

import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.styles import PatternFill

from stressdb import StressdbError
from stressdb.simulations.core.text_files import decode_file
from stressdb.simulations.io.sheets import MAX_COLUMNS, read_rows
from stressdb.simulations.io.tableau_files import read_model


def create_workbook(frequency=2):
    book = openpyxl.Workbook()
    for row in [["input", "output", "n", "A", "B"], ["x", "a", frequency, 3, 1], ["x", "b", 6, 7, 0]]:
        book.active.append(row)
    return book


def save_workbook(book, replacements=None):
    """Save `book`, with `replacements` of bytes applied to its XML."""
    book.save("original.xlsx")
    with zipfile.ZipFile("original.xlsx") as source, zipfile.ZipFile("book.xlsx", "w") as target:
        # An empty element is serialized differently with and without lxml.
        parts = {
            name: source.read(name).replace(b" />", b"/>").replace(b"<v></v>", b"<v/>") for name in source.namelist()
        }
        for old, new in (replacements or {}).items():
            assert any(old in data for data in parts.values())
            parts = {name: data.replace(old, new) for name, data in parts.items()}
        for name, data in parts.items():
            target.writestr(name, data)
    return Path("book.xlsx")


def test_formula_placeholder_is_refused_with_its_cell():
    path = save_workbook(create_workbook("=10+20"), {b"<v/>": b"<v>0</v>"})
    with pytest.raises(StressdbError, match="cell C2 of sheet 'Sheet'"):
        read_model(path)


@pytest.mark.parametrize("result", [0, 30])
def test_calculated_formula_is_read(result):
    replacements = {b"<v/>": b"<v>%d</v>" % result, b' fullCalcOnLoad="1"': b""}
    assert read_model(save_workbook(create_workbook(f"={result}*1"), replacements)).counts.tolist() == [[result, 6]]


@pytest.mark.parametrize(
    ("reference", "expected"), [(b"G1:XFD1048576", [[3, 1], [7, 0]]), (b"D2:D1048576", [[3, 1], [3, 0]])]
)
def test_merged_range_is_clipped_to_the_data(reference, expected):
    merged = b'</sheetData><mergeCells><mergeCell ref="%s"/></mergeCells>' % reference
    path = save_workbook(create_workbook(), {b"</sheetData>": merged})
    assert read_model(path).tableaux.violations.tolist() == expected


def test_distant_cell_is_ignored_unless_it_has_value():
    book = create_workbook()
    book.active["XFD1048576"].fill = PatternFill("solid", "FFFF00")
    assert read_model(save_workbook(book)).counts.tolist() == [[2, 6]]
    book.active["XFD1048576"] = 1
    with pytest.raises(StressdbError, match="line 1048576"):
        read_model(save_workbook(book))


def test_damaged_worksheet_is_refused():
    with pytest.raises(StressdbError, match="not a spreadsheet that can be read"):
        read_model(save_workbook(create_workbook(), {b"</sheetData>": b""}))


def test_cells_keep_their_text_and_line():
    Path("file.txt").write_text('\n010\tNA\n1.0\t"a\t\n\n1e3\t"b"\tTrue')
    rows = {row.line: row.cells for row in read_rows(Path("file.txt"))}
    assert rows == {2: ["010", "NA"], 3: ["1.0", '"a'], 5: ["1e3", "b", "True"]}


def test_too_many_columns_are_refused():
    Path("file.txt").write_text("a\t" * MAX_COLUMNS)
    with pytest.raises(StressdbError, match="20,001 columns; the limit is 20,000"):
        read_rows(Path("file.txt"))


@pytest.mark.parametrize(
    ("letter", "encoding"),
    [("a", "ascii"), ("ʃ", "utf-8"), ("д", "utf-8"), ("ʃ", "utf-8-sig"), ("ʃ", "utf-16"), ("é", "cp1252")],
)
@pytest.mark.parametrize("row_count", [1, 50_000])
def test_encoding_detection_reads_entire_file(letter, encoding, row_count):
    text = "tak,ta,1,0\n" * row_count + f"ta{letter},ta,1,0\n"
    Path("file.txt").write_bytes(text.encode(encoding))
    assert decode_file(Path("file.txt")) == (text, encoding != "cp1252")
