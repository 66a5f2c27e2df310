"""The tableau layouts of other programs and of hand-made sheets."""

from pathlib import Path

import numpy as np
import openpyxl
import pytest

from stressdb import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.io.error_collector import MAX_REPORTED_ERRORS
from stressdb.simulations.io.tableau_files import read_model


def read_lines(lines, **settings):
    """Read a file whose `lines` are separated by `|`."""
    Path("file.csv").write_text(lines.replace("|", "\n"), encoding="utf-8")
    return read_model(Path("file.csv"), **settings)


def get_counts(model):
    return {" ".join(key): model.counts[0, index] for key, index in model.tableaux.form_indices.items()}


GRAMMAR = '2 constraints|constraint [1]: "A" 1 1|constraint [2]: "B" 1 1|1 tableaus|"bad" 2|"bad" 1 0|"bat" 0 1|'
EQUIVALENT_LAYOUTS = {
    "any order": ("Notes,Frequency,Output,A,B,Input|x,2,bad,1,0,bad|,6,bat,0,1,bad", True),
    "frequency last": ("input,output,A,B,obs|bad,bad,1,0,2|bad,bat,0,1,6", True),
    "row numbers": ('"",Input,Output,Count,A,B|1,bad,bad,2,1,0|2,bad,bat,6,0,1', True),
    "two headers": (",,Tokens,A,B|,,Tokens,a,b|bad,bad,2,1|,bat,6,,1", True),
    "weights above": (",,,0.5,2|,,,A,B|bad,bad,2,1|,bat,6,,1", True),
    "weights below": ("Input,Output,n,A,B|Weights,,,0.5,2|bad,bad,2,1|,bat,6,,1", True),
    "trials": (",,,A,B|bad,bad,2,1|,bat,0,,1|bad,bat,5,,1|,bad,0,1|bad,bad,0,1|,bat,1,,1", True),
    "sorted trials": (",,,A,B|bad,bad,1,1|bad,bad,1,1|bad,bat,5,,1|bad,bat,1,,1", True),
    "target": ("Input,Output,Hidden,Target_p,A,B|bad,bad,(bad),2,1,0|bad,bat,(bat),6,0,1", False),
    "GLaPL": ("input,lexeme,candidate,obs.prob,tab.prob,A,B|bad,7,bad,0.25,8,1,0|bad,7,bat,0.75,8,0,1", False),
    "GLaPL surface": ("input,candidate,surface,obs.prob,A,B|bad,(bad),bad,2,1,0|bad,(bat),bat,6,0,1", False),
    "Prickett": ("UR,SR,p,HR,A,B|bad|,bad,2|,,,(bad),1,0|,bat,6|,,,(bat),0,1", False),
    "Collection": (
        '"ooTextFile" "Collection" 2|"PairDistribution" "t" 2|"bad" "bad" 4/2|"bad" "bat" 6|"OTGrammar" "g"|' + GRAMMAR,
        True,
    ),
}


@pytest.mark.parametrize("layout", EQUIVALENT_LAYOUTS)
def test_layouts_give_same_tableau(layout):
    lines, has_tokens = EQUIVALENT_LAYOUTS[layout]
    model = read_lines(lines)
    assert (model.tableaux.constraints, model.tableaux.violations.tolist()) == (["A", "B"], [[1, 0], [0, 1]])
    assert (get_counts(model), model.has_tokens) == ({"bad bad": 2, "bad bat": 6}, has_tokens)
    assert Model.from_bytes(model.to_bytes()).reading_notes == model.reading_notes


def test_jarosz_teacher_has_input_in_last_field():
    Path("teacher.txt").write_text('"ooTextFile"\nPairDistribution\n2 pairs\n"-" "bad" 2 1 bad\n"-" "bat" 6 2 bad\n')
    assert get_counts(read_lines(GRAMMAR, teacher=Path("teacher.txt"))) == {"bad bad": 2, "bad bat": 6}


def test_constraint_headings_are_not_misclassified():
    model = read_lines("input,output,*VoicedObs,Parse,N,obs|bad,bad,1,0,0,2|bad,bat,0,1,1,6")
    assert (model.tableaux.constraints, model.counts.tolist()) == (["*VoicedObs", "Parse", "N"], [[2, 6]])


@pytest.mark.parametrize("heading", ["Freq1", "NumResponses", "Corpus count (2020)", "Fréquence", "# heard", "N"])
def test_third_column_accepts_partial_frequency_heading(heading):
    assert get_counts(read_lines(f"word,stress,{heading},A|LL,10,2,1|LL,01,6,0")) == {"LL 10": 2, "LL 01": 6}


@pytest.mark.parametrize("lines", ["input,A,B,obs|x,1,0,2|x,0,1,6", "input,lexeme,n,A|x,x,2,1|x,x,6,0"])
def test_missing_candidate_column_is_rejected(lines):
    with pytest.raises(StressdbError, match="that of candidates `output`"):
        read_lines(lines)


def test_single_candidate_input_is_noted():
    assert "the first is 'Bad'" in read_lines(",,,A|Bad,bad,2,1|bad,bat,6,0").reading_notes[-1]


def test_batches_preserve_line_numbers_and_row_width():
    rows = "|".join(f"word{index}\ta\t1|\tb\t2\t1" for index in range(20_000))
    model = read_lines(f"\t\t\tA\tB|{rows}")
    assert (model.counts.sum(), model.tableaux.violations.sum(axis=0).tolist()) == (60_000, [20_000, 0])
    with pytest.raises(StressdbError, match=r"line 40002: .* 3 violations"):
        read_lines(f"\t\t\tA\tB|{rows}|\tc\t1\t1\t1\t1")


def test_file_without_frequencies_has_no_teacher():
    model = read_lines("input,output,NoObsCoda,B|bad,bad,1,0|bad,bat,0,1")
    assert (model.tableaux.constraints, model.languages, model.has_tokens) == (["NoObsCoda", "B"], [], False)
    assert "tableaux.frequency" in model.reading_notes[0]


@pytest.mark.parametrize(("heading", "cell"), [("opt", "1"), ("Probability", "1"), ("n", "100%"), ("n", "0.5")])
def test_winners_and_proportions_are_not_tokens(heading, cell):
    model = read_lines(f"input,output,{heading},A|bad,bad,,1|,bat,{cell},0")
    assert (model.probabilities.tolist(), model.has_tokens) == ([[0, 1]], False)


@pytest.mark.parametrize("continued_input", ["", "x"])
def test_differing_tableaux_are_not_merged(continued_input):
    model = read_lines(
        f",,,A|x,a,1,1|{continued_input},b,2,0|x,a,3,1|{continued_input},b,4,2|x,a,10,1|{continued_input},b,20,0"
    )
    assert get_counts(model) == {"x a": 11, "x b": 22, "x (2) a": 3, "x (2) b": 4}
    assert model.tableaux.violations.tolist() == [[1], [0], [1], [2]]


def test_homonymous_candidates_are_not_merged():
    assert get_counts(read_lines(",,,A|x,a,1,1|,b,2,0|,b,3,2")) == {"x a": 1, "x b": 2, "x b (2)": 3}


def test_form_with_several_parses_is_counted_once():
    model = read_lines("UR,SR,p,HR,A|x|,a,0.6|,,,(a),1|,,,a(),2|,b,0.4|,,,(b),0|y|,a,1|,,,(a),1")
    assert (get_counts(model), len(model.tableaux.candidates)) == ({"x a": 0.6, "x b": 0.4, "y a": 1}, 4)


@pytest.mark.parametrize(
    ("lines", "setting", "value"),
    [
        ("input,output,types,tokens,count,A|x,a,1,9,2,1|x,b,1,9,6,0", "frequency", "count"),
        (",,,A,H,p|,,,1|x,a,2,1,1,0.27|,b,6,0,0,0.73", "ignore", ["H", "p"]),
        ("input,output,n,A,Source|x,a,2,1,diary|x,b,6,0", "ignore", ["Source"]),
    ],
)
def test_ambiguity_error_names_resolving_setting(lines, setting, value):
    with pytest.raises(StressdbError, match=f"tableaux.{setting}"):
        read_lines(lines)
    model = read_lines(lines, **{setting: value})
    assert (model.counts.tolist(), model.tableaux.constraints[-1]) == ([[2, 6]], "A")
    assert "Columns left out" in model.reading_notes[-1]
    with pytest.raises(StressdbError, match="no column has that heading"):
        read_lines(lines, ignore=["Z"])


def test_errors_are_reported_together():
    with pytest.raises(StressdbError, match=r"(?s)line 2: the frequency.*line 3: the violation.*line 5.*row of totals"):
        read_lines(",,,A|x,a,some,1|,b,1,l|,c,1,2|,Total,1,2")
    with pytest.raises(StressdbError, match="there are more") as error:
        read_lines(",,,A|" + "|".join(f"x,c{index},-1,1" for index in range(99)))
    assert str(error.value).count("is negative") == MAX_REPORTED_ERRORS


def write_workbook(*titles, merged=()):
    """Each sheet has one input, named as the sheet. The sheet `about` has no tableau, and `old` is hidden."""
    workbook = openpyxl.Workbook()
    for title in titles:
        sheet = workbook.create_sheet(title)
        rows = [["input", "output", "n", "A", "B"], [title, "a", 2, 3, 1], [None, "b", 6]]
        for row in [["Read me"]] if title == "about" else rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
        sheet.sheet_state = "hidden" if title == "old" else "visible"
    del workbook["Sheet"]
    workbook.active = len(titles) - 1
    workbook.save("workbook.xlsx")
    return Path("workbook.xlsx")


def test_visible_sheet_with_tableaux_is_selected():
    assert read_model(write_workbook("old", "new")).tableaux.inputs == ["new"]
    assert read_model(write_workbook("about", "new")).tableaux.inputs == ["new"]
    with pytest.raises(StressdbError, match=r"tableaux\.sheet"):
        read_model(write_workbook("about", "one", "two"))
    assert read_model(Path("workbook.xlsx"), sheet="two").tableaux.inputs == ["two"]


def test_merged_violation_is_copied_to_each_row():
    assert read_model(write_workbook("x", merged=["A2:A3", "D2:D3"])).tableaux.violations.tolist() == [[3, 1], [3, 0]]
    with pytest.raises(StressdbError, match="line 3: the frequency is merged"):
        read_model(write_workbook("x", merged=["C2:C3"]))


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "columns-in-any-order.csv": [1, 3],
        "freq-in-both-headers.txt": [1, 3],
        "frequency-last.csv": [80, 50, 20],
        "glapl.txt": [9, 81, 9, 1],
        "glapl-lexeme.txt": [1, 3],
        "glapl-surface.txt": [3, 1],
        "jarosz-grammar.txt": [1, 3],
        "jarosz-grammar-headless.txt": [1, 3],
        "one-tableau-per-trial.txt": [1, 2, 0, 1],
        "otworkplace.csv": [0, 1],
        "praat.Collection": [1, 3],
        "prickett.csv": [0.75, 0.25],
        "same-name-other-violations.txt": [1, 3, 0],
        "solver-sheet.csv": [1, 3],
        "target-p.csv": [1, 0],
    }.items(),
)
def test_peer_layouts(peer_data, name, expected):
    teacher = peer_data / "layouts/jarosz-teacher.txt" if name.startswith("jarosz") else None
    ignore = ["Harmony", "eHarmony", "Z", "prob"] if name.startswith("solver") else []
    model = read_model(peer_data / "layouts" / name, teacher, ignore=ignore)
    assert model.counts == pytest.approx(np.array([expected]))
    assert len(model.tableaux.constraints) == (3 if name.startswith("same-name") else 2)


def test_hungarian_trial_counts(peer_data):
    model = read_model(peer_data / "tableaux/maxent-ot-hungarian.txt")
    assert (len(model.tableaux.inputs), model.counts.sum(), model.has_tokens) == (1642, 1703, True)
