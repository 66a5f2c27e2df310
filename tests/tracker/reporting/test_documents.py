"""Word and LaTeX documents of tables, tableaux and figures."""

import re
import subprocess
import zipfile
from pathlib import Path

import docx
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support.requirements import require_program
from support.runs import run_small_study

import stressdb
from stressdb import StressdbError

RANKING = "Max, Dep >> *Coda"


@pytest.fixture
def tableau_file():
    Path("coda.csv").write_text(
        "input,output,frequency,Max,Dep,*Coda\nʔaŋ,ʔaŋ,1,0,0,1\nʔaŋ,ʔa,0,1,0,0\nʔaŋ,ʔaŋə,0,0,1,0\n", encoding="utf-8"
    )
    return "coda.csv"


def read_tables(file):
    return [[[cell.text for cell in row.cells] for row in table.rows] for table in docx.Document(file).tables]


def read_paragraphs(file):
    return [paragraph.text for paragraph in docx.Document(file).paragraphs if paragraph.text]


def create_comparative_frame(constraint_count, row_count):
    names = [f"*Constraint_{index}" for index in range(constraint_count)]
    frame = pd.DataFrame({"winner": "[a]&b", "loser": "50%", **dict.fromkeys(names, ["W"] * row_count)})
    frame.attrs["weights"] = {name: -(index // 3) for index, name in enumerate(names)}
    return frame


def create_figure():
    figure = Figure(figsize=(20, 10), dpi=20)
    figure.add_subplot().plot([1, 2])
    return figure


def test_word_tableau_has_hand_fatal_marks_shading_and_dashes(tableau_file, cli):
    assert "Wrote a.docx" in cli("tableau", tableau_file, "--weights", RANKING, "--to", "a.docx").err
    assert read_tables("a.docx") == [
        [
            ["", "/ʔaŋ/", "Max", "Dep", "*Coda"],
            ["☞", "ʔaŋ", "", "", "*"],
            ["", "ʔa", "*!", "", ""],
            ["", "ʔaŋə", "", "*!", ""],
        ]
    ]
    assert read_paragraphs("a.docx") == []
    for row in docx.Document("a.docx").tables[0].rows[1:]:
        assert row._tr.xpath(".//w:left/@w:val") == ["single", "nil", "single", "dashed", "single"]
        assert row._tr.xpath(".//w:right/@w:val") == ["nil", "single", "dashed", "single", "single"]
        assert [bool(cell._tc.xpath(".//w:shd")) for cell in row.cells] == [False] * 4 + [True]


@pytest.mark.parametrize(
    ("constraint_count", "is_landscape", "block_count"), [(12, False, 1), (30, True, 1), (70, True, 2)]
)
def test_wide_word_tableau_fits_the_page_and_repeats_headings(constraint_count, is_landscape, block_count):
    frame = create_comparative_frame(constraint_count, 2)
    document = docx.Document(stressdb.save_tables(frame, "a.docx"))
    page = document.sections[0]
    assert (page.page_width > page.page_height, len(document.tables)) == (is_landscape, block_count)
    for table in document.tables:
        assert sum(column.width for column in table.columns) <= page.page_width - page.left_margin - page.right_margin
        assert [bool(row._tr.xpath(".//w:tblHeader")) for row in table.rows] == [True, False, False]
    headings = [table[0] for table in read_tables("a.docx")]
    assert all(row[:2] == ["winner", "loser"] for row in headings)
    assert [name for row in headings for name in row[2:]] == list(frame.attrs["weights"])


def test_word_keeps_text_and_escapes_what_xml_forbids():
    frame = pd.DataFrame({"name": pd.Series(["</w:t>&amp; ˈtʰã", "a\x00\x0b\ufffe\ud800"], dtype=object)})
    frame.attrs["notes"] = ["note\x01"]
    stressdb.save_tables({"heading\x02": frame}, "a.docx")
    assert read_tables("a.docx") == [[["Name"], ["</w:t>&amp; ˈtʰã"], [r"a\x00\x0b\ufffe\ud800"]]]
    assert read_paragraphs("a.docx") == [r"heading\x02", r"note\x01"]


def test_typology_keeps_input_names_and_figure_fits_the_page(tableau_file):
    stressdb.save_tables({"Typology": stressdb.typology(tableau_file), "Figure": create_figure()}, "a.docx")
    assert read_tables("a.docx")[0][0][-1] == "/ʔaŋ/"
    [picture] = docx.Document("a.docx").inline_shapes
    assert (picture.width.pt, picture.height.pt) == pytest.approx((480, 240), abs=1)


def test_edited_word_file_is_replaced_only_with_force():
    first, second = pd.DataFrame({"a": [1]}), pd.DataFrame({"a": [2]})
    stressdb.save_tables(second, "a.docx")
    stressdb.save_tables(first, "a.docx")
    with zipfile.ZipFile("a.docx") as archive:
        assert archive.testzip() is None
        assert Path("a.docx").read_bytes().endswith(archive.comment)
    document = docx.Document("a.docx")
    document.add_paragraph("An edit")
    document.save("a.docx")
    with pytest.raises(StressdbError, match="--force"):
        stressdb.save_tables(second, "a.docx")
    assert read_paragraphs("a.docx") == ["An edit"]
    stressdb.save_tables(second, "a.docx", force=True)
    assert read_tables("a.docx") == [[["A"], ["2"]]]


def test_foreign_latex_file_prevents_writing_its_figures():
    Path("a.tex").write_text("mine")
    with pytest.raises(StressdbError, match="--force"):
        stressdb.save_tables({"Figure": create_figure()}, "a.tex")
    assert (Path("a.tex").read_text(), list(Path().glob("*.pdf"))) == ("mine", [])


@pytest.mark.parametrize(
    ("tables", "file", "message"),
    [
        (pd.DataFrame({"a": range(200_001)}), "a.docx", "at most 200,000 cells, got 200,001"),
        (pd.DataFrame({"a": [1]}), "a.pdf", "extension .docx or .tex, got a.pdf"),
        (pd.DataFrame({"a": [1]}), "missing/a.docx", "Cannot write"),
        ({"a": 1}, "a.docx", "`tables` must be a DataFrame"),
        ({}, "a.docx", "`tables` must be a DataFrame"),
    ],
)
def test_invalid_arguments_write_nothing(tables, file, message):
    with pytest.raises(StressdbError, match=message):
        stressdb.save_tables(tables, file)
    assert not Path(file).exists()


def test_options_point_to_the_document_formats(cli):
    assert "--to FILE.docx" in cli("tableau", "--format", "docx", code=2).err
    assert ".docx or .tex, got 'a.doc'" in cli("tableau", "--to", "a.doc", code=2).err
    assert "Put --to after `weights`" in cli("analyze", "--to", "a.docx", "weights", code=2).err


def test_analyses_and_report_write_word(cli):
    run = run_small_study()
    for arguments, heading in [
        ([], "Finding"),
        (["1"], "Finding"),
        (["weights"], "Constraint"),
        (["compare", "1"], "Run"),
        (["contingency"], "Test"),
    ]:
        cli("analyze", *arguments, "-o", "a.docx")
        assert heading in read_tables("a.docx")[0][0]
    stressdb.report(run, "report.docx", mirror=False)
    assert {"Findings", "Figure 1", "Methods", "Provenance"} <= set(read_paragraphs("report.docx"))
    assert docx.Document("report.docx").inline_shapes


def test_latex_tableau_has_hand_fatal_marks_shading_and_dashes(tableau_file, cli):
    result = cli("tableau", tableau_file, "--weights", RANKING, "--format", "latex", "--to", "a.tex")
    assert r"\usepackage{colortbl,graphicx,longtable}" in result.err
    for source in (result.out, Path("a.tex").read_text(encoding="utf-8")):
        assert r"{|ll|c!{\tableaudash}c|c|}" in source
        assert r"\tableauhand & ʔaŋ &  &  & \cellcolor[gray]{.85}{*} \\" in source
        assert r" & ʔa & {*}! &  & \cellcolor[gray]{.85} \\" in source
    assert r"\DeclareUnicodeCharacter{0294}{\textipa{P}}" in source


def test_latex_document_compiles_within_margins():
    tables = {
        "OT & more": stressdb.tableau("windows", "WSP >> Iamb, FtBin", ["LLHL"]),
        "MaxEnt": stressdb.tableau("windows", "WSP=1.5", ["LH"]),
        "Wide": create_comparative_frame(50, 40),
        "Plain": stressdb.contingency(),
        "Figure": create_figure(),
    }
    stressdb.save_tables(tables, "my paper.tex")
    command = [require_program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "my paper.tex"]
    assert re.findall(rb"Overfull.*", subprocess.run(command, capture_output=True, check=True).stdout) == []
    command = [require_program("pdftotext"), "my paper.pdf", "-"]
    text = subprocess.run(command, capture_output=True, check=True).stdout.decode()
    assert all(part in text for part in ("OT & more", "*!", "harmony", "[a]&b", "50%", "Continued", "odds ratio"))
