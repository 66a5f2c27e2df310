"""Reading tableau files: variants of one file, invalid files, and Praat's formats."""

import csv
import io
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.simulations import build_study_model
from support.tableau_files import HEADED_ROWS, ROWS, format_rows, read_content

import stressdb
from stressdb import StressdbError
from stressdb.simulations.io import exports, sheets
from stressdb.simulations.io.tableau_files import read_model


def create_workbook_bytes():
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [["Codas"], [], *ROWS]:
        book.active.append([float(cell) if cell[:1].isdigit() else cell or None for cell in row])
    book.save(data)
    return data.getvalue()


VARIANTS = {
    "otsoft": format_rows(ROWS),
    "no short names": format_rows([ROWS[0], *ROWS[2:]]),
    "ot-help": format_rows(ROWS) + "[end of tableaux]\n\n[minimal weight]\t1\n",
    "maxent.ot": format_rows(HEADED_ROWS, ","),
    "custom headings": format_rows([["word", "form", "n", "*Coda", "Max"], *ROWS[2:]], ","),
    "hgR": format_rows(HEADED_ROWS).replace("Input\tOutput\tFrequency", "input\toutput\tprobability"),
    "short rows": "\n".join("\t".join(row).rstrip() for row in ROWS),
    "trailing cells": format_rows([[*row, "", ""] for row in ROWS], ","),
    "empty rows": format_rows(ROWS, ",", "\r\n,,,,\r\n\r\n"),
    "old Mac": format_rows(ROWS, end="\r"),
    "decimal commas": format_rows(ROWS, ";").replace(".", ","),
    "title": "Codas, final, 2nd draft, by speaker\n\n" + format_rows(HEADED_ROWS, ","),
    "margin": format_rows([["", *row] for row in HEADED_ROWS], ";"),
    "quoted": format_rows([[f'"{cell}"' for cell in row] for row in ROWS]),
    "spaces": format_rows(HEADED_ROWS, ", "),
    "stars": format_rows(ROWS).replace("\t1\t", "\t*!\t").replace("\t2\t", "\t**\t"),
    "negative": format_rows(ROWS).replace("\t1", "\t−1").replace("\t2\t", "\t-2\t"),
    "sorted by candidate": format_rows(
        [HEADED_ROWS[0], HEADED_ROWS[1], HEADED_ROWS[3], ["pát", *HEADED_ROWS[2][1:]], ["tak", *HEADED_ROWS[4][1:]]]
    ),
    **{encoding: format_rows(ROWS).encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
    "spreadsheet.xlsx": create_workbook_bytes(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_file_variants_give_same_model(variant):
    model = read_content(VARIANTS[variant], variant if variant.endswith("xlsx") else "file.txt")
    tableaux = model.tableaux
    assert (tableaux.constraints, tableaux.inputs, tableaux.forms) == (
        ["*Coda", "Max"],
        ["pát", "tak"],
        ["pát", "pá", "tak", "ta"],
    )
    assert tableaux.violations.tolist() == [[1, 0], [0, 1], [2, 0], [0, 1.5]]
    assert (model.frequencies.tolist(), model.probabilities.tolist()) == ([[0.25, 0.75]], [[0.25, 0.75, 1, 0]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            format_rows(ROWS).replace("1.5", "one"),
            r"line 6: the violation of 'Max' by candidate 'ta' of 'tak' is 'one'",
        ),
        (format_rows(ROWS).replace("1.5", "nan"), "line 6.*not a number"),
        (format_rows(ROWS).replace("2.5", "many"), "line 3.*frequency of 'pát' is 'many'"),
        (format_rows(ROWS).replace("30", "-3"), "line 5.*negative"),
        (format_rows(ROWS).replace("30", "1,500"), "line 5.*thousands or a fraction"),
        (format_rows(ROWS).replace("1.5", "1\t2"), "line 6.*3 violations for 2 constraints"),
        (format_rows(ROWS).replace("1.5", "1e9"), "the limit is 1,000,000"),
        (format_rows([*ROWS, ["a stray remark"]]), "line 7.*no candidate"),
        (format_rows([*ROWS, ["", "Total", "100"]]), "line 7.*a row of totals"),
        (format_rows(ROWS).replace("Max", "*Coda"), "two constraints named"),
        ("Tableau,Candidate,Frequency,A,B\npat,pat,3O,1,0\npat,pa,10,0,1", "line 2.*frequency of 'pat' is '3O'"),
        ("Input,Output,Freq,Max,H,p\npat,pat,1,0,0,0.73\npat,pa,0,1,1,0.27", "'p' looks like a computed column"),
        (format_rows([*ROWS, ["pát", "at", "1", "1"]]), "line 7.*has a tableau above too"),
        (format_rows([*ROWS, ["pa\u0301t", "at", "1", "1"]]), "line 7.*has a tableau above too"),
        (format_rows(ROWS[2:]), "no row of constraint names"),
        (format_rows(HEADED_ROWS[:1]), "no candidates"),
        (format_rows(HEADED_ROWS, ",").replace("tak,tak", 'tak,"tak'), "line 4.*quotation marks"),
        ("input\toutput\thidden\tprobability\tA\nx\ty\t(y)\t1\t1\nx\ty\ty\t0.5\t0\n", "line 3.*another parse"),
        ("", "no row of constraint names"),
        (b"ooBinaryFile\x0bOTGrammar 2", "binary format"),
        (bytes(range(256)), "not a text file|no row of constraint"),
        (
            '"ooTextFile" "OTGrammar" 1 "A" 1 1 0 1\n"x" 1\n"y" z',
            "line 3: the file ends before the violations of 'A' by candidate 'y' of 'x'",
        ),
        ('"ooTextFile" "OTGrammar" 1 "A" 1 1 0 1 "x" 1 "y" 0\n"z" 1', "line 2: found '\"z\"' after"),
        ('"ooTextFile" "OTGrammar" 99999999999', "cannot be"),
        ('"ooTextFile" "Sound 2"', "not an OTGrammar"),
    ],
)
def test_invalid_file_error_names_line_and_cause(content, message):
    with pytest.raises(StressdbError, match=message):
        read_content(content)


def test_file_over_line_limit_is_rejected():
    with pytest.raises(StressdbError, match="the limit is 4,000,000 candidates"):
        read_content("x\n" * (sheets.MAX_LINES + 1))


def test_negating_violations_logs_warning(cli):
    Path("hg.txt").write_text(VARIANTS["negative"], encoding="utf-8")
    assert "−1 is read as one violation" in cli("tableau", "hg.txt").err


@pytest.mark.parametrize(
    ("header", "values"), [("", "3 3"), ('1" <HarmonicGrammar> !', "3 3"), ('2" <MaximumEntropy> leak = 0 !', "3 3 1")]
)
def test_ot_grammar_versions(header, values):
    opening = f'"OTGrammar {header}"' if header else '"OTGrammar"'
    model = read_content(
        f'File type = "ooTextFile"\n{opening}\n1 constraints\n[1]: '
        f'"A ""b"" !c" {values} ! "A"\n0 fixed\n1\n"x" 2 "y" 1.7 "z" 0'
    )
    assert (model.tableaux.constraints, model.file_weights.tolist()) == (['A "b" !c'], [3])
    assert model.tableaux.violations.tolist() == [[1.7], [0]]


SMALL_MODEL = build_study_model("windows", {"lengths.max": 2})
PRAAT_GRAMMAR = exports.render_praat(SMALL_MODEL, [], "MaximumEntropy", np.ones(7))[".OTGrammar"]


@given(original=st.sampled_from([format_rows(ROWS), format_rows(HEADED_ROWS, ","), PRAAT_GRAMMAR]), data=st.data())
def test_corrupted_file_gives_valid_model_or_stressdb_error(tmp_path_factory, original, data):
    start = data.draw(st.integers(0, len(original)))
    corrupted = (
        original[:start]
        + data.draw(st.text('\t\n,;"!<*-.e019x', max_size=5))
        + original[start + data.draw(st.integers(0, 9)) :]
    )
    with suppress(StressdbError):
        model = read_content(corrupted, tmp_path_factory.mktemp("corrupted") / "file.txt")
        assert np.isfinite(model.tableaux.violations).all()
        assert model.frequencies.sum(axis=1) == pytest.approx(1)


def test_probabilities_match_praat_samples(peer_data):
    frame = stressdb.tableau(peer_data / "praat/oracle.OTGrammar")
    draws = list(csv.DictReader((peer_data / "praat/oracle.500k.csv").read_text().splitlines()))
    assert frame.candidate.tolist() == [row["string2"] for row in draws]
    expected = frame.probability.to_numpy() * 500_000
    assert (np.abs([float(row["weight"]) for row in draws] - expected) < 4.5 * np.sqrt(expected) + 3).all()


def test_praat_teacher_formats(peer_data):
    directory = peer_data / "praat"
    for kind, first in [("Distributions", 154 + 206), ("PairDistribution", 142 + 193)]:
        long, short = (
            read_model(directory / "small.OTGrammar", directory / f"small.{form}.{kind}") for form in ("long", "short")
        )
        assert long.probabilities[0, 0] == first / 1000
        assert (long.probabilities == short.probabilities).all()
    loaded, built = (
        read_model(directory / "oracle.OTGrammar", directory / "windowR3.Distributions"),
        build_study_model(),
    )
    assert (loaded.probabilities[0] == built.probabilities[built.get_language_index("window-right-3")]).all()
    assert loaded.frequencies[0] == pytest.approx(built.frequencies[0])
    with pytest.raises(StressdbError, match="binary format"):
        read_model(directory / "small.binary.OTGrammar")
    with pytest.raises(StressdbError, match=r"tableaux\.teacher=FILE"):
        stressdb.run(directory / "small.OTGrammar")


def test_formula_without_result_is_rejected():
    book = openpyxl.Workbook()
    for row in [HEADED_ROWS[0], ["a", "b", "=30*2", 1]]:
        book.active.append(row)
    book.save("formula.xlsx")
    with pytest.raises(StressdbError, match="line 2: a formula has no value"):
        read_model(Path("formula.xlsx"))


def test_two_sibling_teachers_are_rejected():
    for suffix in ("PairDistribution", "Distributions"):
        Path(f"file.{suffix}").touch()
    with pytest.raises(StressdbError, match=r"Both file.PairDistribution and file.Distributions .*tableaux.teacher"):
        read_content(PRAAT_GRAMMAR, "file.OTGrammar")
