"""Implications agree with brute-force searches and with OTSoft, and their diagram shows exactly them."""

from itertools import permutations
from pathlib import Path

import docx
import numpy as np
import pandas as pd
import pytest
from support import reference_typology
from support.diagrams import assert_legible, read_boxes, read_edges
from support.simulations import build_tableaux_from_rows

import stressdb
from stressdb.simulations.typology import implications


def generate_tableaux(seed):
    """Generate tableaux in which forms have several parses, and some candidates have equal violations."""
    generator = np.random.default_rng(seed)
    inputs = [f"word{row // 5}" for row in range(20)]
    violations = generator.integers(0, 4, (20, 4)).astype(float)
    violations[1::10] = violations[::10]
    forms = [f"form{form}" for form in generator.integers(0, 4, 20)]
    return build_tableaux_from_rows(list("ABCD"), inputs, forms, list(map(str, range(20))), violations)


def get_rows(table):
    return list(table.itertuples(index=False, name=None))


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize(
    ("theory", "find_languages"),
    [("ot", reference_typology.count_rankings), ("hg", reference_typology.search_hg_languages)],
)
def test_implications_match_brute_force(seed, theory, find_languages):
    tableaux = generate_tableaux(seed)
    languages = [
        {(name, form) for name, forms in zip(tableaux.inputs, language, strict=True) for form in forms}
        for language in find_languages(tableaux)
    ]
    expected = sorted(
        (*first, *second)
        for first, second in permutations(set.union(*languages) - set.intersection(*languages), 2)
        if first[0] != second[0] and all(second in language for language in languages if first in language)
    )
    assert sorted(get_rows(implications.build_implication_table(tableaux, theory, 60, []))) == expected
    selected = implications.build_implication_table(tableaux, theory, 60, ["word3", "word0"])
    assert sorted(get_rows(selected)) == [row for row in expected if {row[0], row[2]} == {"word0", "word3"}]


def test_ilokano_matches_otsoft(peer_data):
    table = stressdb.implications(peer_data / "tableaux/otsoft-ilokano.txt")
    assert "OT generates 12 languages, with 15 implications" in table.attrs["notes"][0]
    assert (len(table), ("basa-en", "wa", "masahe-an", "ja") in get_rows(table)) == (15, True)


def test_gang_effect_removes_an_ot_implication(cli):
    """In HG, two violations of B can outweigh one of A. Every language has ⟨ta, ta⟩."""
    Path("gang.txt").write_text(
        "\t\t\tA\tB\none\ta\t1\t1\t0\n\tb\t0\t0\t1\ntwo\ta\t1\t1\t0\n\tb\t0\t0\t2\nta\tta\t1\t0\t0"
    )
    result = cli("typology", "gang.txt", "--implications", "--theory", "hg", "--format", "csv", "--plot", "a.svg")
    assert [tuple(row.values()) for row in result.csv()] == [("one", "a", "two", "a"), ("two", "b", "one", "b")]
    assert "Every language has these (1): ⟨ta, ta⟩" in result.err
    assert "Implications in HG" in Path("a.svg").read_text(encoding="utf-8")
    assert len(stressdb.implications("gang.txt", "ot")) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--implications", "--seconds", "0", "--set", "lengths.max=3"], "`seconds` = 0, 500,000 languages"),
        (["--implications", "--input", "LL"], "at least two inputs"),
        (["--implications", "--input", "LL", "--input", "LLX"], "Unknown input 'LLX'"),
        (["--plot", "a.pdf"], "needs --implications"),
    ],
)
def test_invalid_request_is_an_error(cli, arguments, message):
    assert message in cli("typology", "windows", *arguments, code=2).err


@pytest.mark.parametrize("limit", ["MAX_MAPPINGS", "MAX_IMPLICATIONS"])
def test_size_limits_are_named(monkeypatch, limit):
    monkeypatch.setattr(implications, limit, 3)
    with pytest.raises(stressdb.StressdbError, match=r"than the limit, 3\. Choose fewer inputs"):
        stressdb.implications("windows", settings={"lengths.max": 4})


def build_frame(pairs):
    rows = [(first, "x", second, "x") for first, second in pairs]
    return pd.DataFrame(rows, columns=["input", "form", "implied_input", "implied_form"])


def test_diagram_is_transitive_reduction_with_equivalent_mappings_merged():
    figure = stressdb.figures.implications(build_frame(["ab", "ba", "ac", "bc", "cd", "ad", "bd", "ed"]))
    assert sorted((tail.get_text(), head.get_text()) for tail, head, _ in read_edges(figure)) == [
        ("⟨a, x⟩\n⟨b, x⟩", "⟨c, x⟩"),
        ("⟨c, x⟩", "⟨d, x⟩"),
        ("⟨e, x⟩", "⟨d, x⟩"),
    ]
    assert_legible(figure)


def test_partial_diagram_says_so():
    table = stressdb.implications("windows", settings={"lengths.max": 4}, inputs=["LLL", "LLLL"])
    title = stressdb.figures.implications(table[:2]).axes[0].texts[0].get_text()
    assert title == f"2 of the {len(table)} implications in OT among only the inputs LLL, LLLL"
    ((text, _),) = read_boxes(stressdb.figures.implications(build_frame(permutations(map(str, range(20)), 2))))
    assert text.get_text().splitlines()[11:] == ["and 9 more"]
    assert stressdb.figures.implications(build_frame([])).texts[0].get_text() == "Implications: none."


def test_diagram_with_too_many_boxes_is_refused():
    with pytest.raises(stressdb.StressdbError, match="301 boxes; the limit is 300"):
        stressdb.figures.implications(build_frame((str(index), "last") for index in range(300)))


def test_single_language_has_no_implications():
    Path("single.txt").write_text("\t\t\tA\none\ta\t1\t0\n\tb\t0\t1\ntwo\ta\t1\t0\n\tb\t0\t1")
    table = stressdb.implications("single.txt")
    assert (len(table), table.attrs["notes"][1]) == (0, "Every language has these (2): ⟨one, a⟩, ⟨two, a⟩.")


def test_typology_command_writes_word_tables(cli):
    arguments = ["typology", "windows", "--input", "LLL", "--input", "LHL", "--format", "csv", "--to", "a.docx"]
    for extra_arguments, column in [([], "language"), (["--implications"], "implied_form")]:
        rows = cli(*arguments, *extra_arguments).csv()
        (table,) = docx.Document("a.docx").tables
        columns = [[cell.text for cell in table_column.cells[1:]] for table_column in table.columns]
        assert [row[column] for row in rows] in columns


def test_word_table_keeps_input_names(cli):
    Path("names.txt").write_text("\t\t\tA\tB\npa.ta_n\ta\t1\t0\t1\n\tb\t0\t1\t0")
    cli("typology", "names.txt", "--to", "a.docx")
    assert "/pa.ta_n/" in [cell.text for cell in docx.Document("a.docx").tables[0].rows[0].cells]
