"""The response rows of a tableau file and their other columns, as read and as stored."""

import io
from pathlib import Path

import numpy as np
import pytest
from support.simulations import build_study_model
from support.tableau_files import ROWS, format_rows, read_content

import stressdb
from stressdb.simulations.core.model import Model
from stressdb.simulations.io.tableau_files import read_model

TRIALS = """speaker,input,output,frequency,A,B,Rate
007,x,a,1,1,0,1.50
007,x,b,3,0,1,
007,y,c,2,2,0,1.50
007,y,d,0,0,1,fast
Zoë,x,b,5,0,1,2
Zoë,x,a,4,1,0,2
"""
TRIAL_ROWS = [
    ("file", "x", "a", 1, "007", "1.50"),
    ("file", "x", "b", 3, "007", ""),
    ("file", "y", "c", 2, "007", "1.50"),
    ("file", "y", "d", 0, "007", "fast"),
    ("file", "x", "b", 5, "Zoë", "2"),
    ("file", "x", "a", 4, "Zoë", "2"),
]


def read_trials(text=TRIALS):
    Path("file.csv").write_text(text, encoding="utf-8")
    return read_model(Path("file.csv"), ignore=["Rate"])


def list_rows(model):
    """The teacher, input, form, count and other cells of each observation."""
    observations, form_keys = model.observations, list(model.tableaux.form_indices)
    return [
        (
            model.languages[observations.teachers[row]].name,
            *form_keys[observations.forms[row]],
            observations.counts[row],
            *(factor.levels[factor.codes[row]] for factor in observations.columns.values()),
        )
        for row in range(len(observations.counts))
    ]


def test_rows_keep_other_columns_as_text():
    model = read_trials()
    assert list_rows(model) == TRIAL_ROWS
    assert model.observations.columns["speaker"].levels == ["007", "Zoë"]
    assert (list(model.observations.columns), model.counts.tolist()) == (["speaker", "Rate"], [[5, 8, 2, 0]])


def test_run_stores_rows_after_file_is_deleted():
    Path("file.csv").write_text(TRIALS, encoding="utf-8")
    stressdb.run("file.csv", {"tableaux.ignore": ["Rate"], "typology.factorial": "ot"}, mirror=False)
    Path("file.csv").unlink()
    assert list_rows(stressdb.load().stored.model) == TRIAL_ROWS


def test_digest_covers_other_columns_and_survives_serialization():
    model = read_trials()
    assert Model.from_bytes(model.to_bytes()).compute_digest() == model.compute_digest()
    assert read_trials(TRIALS.replace("Zoë", "Ana")).compute_digest() != model.compute_digest()


def test_rows_without_other_columns_are_not_stored():
    model = read_content(format_rows([*ROWS, ["", "tak", "1", "2", ""]]))
    assert [row[2:] for row in list_rows(model)] == [("pát", 2.5), ("pá", 7.5), ("tak", 30), ("ta", 0), ("tak", 1)]
    with np.load(io.BytesIO(model.to_bytes())) as archive:
        assert not [name for name in archive if name.startswith("observation")]
    loaded = Model.from_bytes(model.to_bytes())
    assert [row[2:] for row in list_rows(loaded)] == [("pát", 2.5), ("pá", 7.5), ("tak", 31)]


def test_model_without_other_columns_keeps_released_digest():
    assert (
        read_content(format_rows(ROWS)).compute_digest()
        == "a81c3ab6fe9e1cefc2aae6007278f24654afcf4923e707c7b73be7bae21c089b"
    )


def test_fractions_are_summed_by_candidate_then_by_form():
    rows = [("a → p", 0.1, 1), ("a → q", 0.3, 2), ("a → p", 0.7, 1), ("b", 1, 0)]
    model = read_content(",,,A\nx" + "".join(f",{name},{count},{violations}\n" for name, count, violations in rows))
    assert model.counts[0, 0] == (0.1 + 0.7) + 0.3 != (0.1 + 0.3) + 0.7


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ('"",input,output,n,A,note,note|1,x,a,2,1,p,q|2,x,b,6,0,r,s', ["column 1", "note", "note (2)"]),
        ("id,input,output,n,A,item|1,x,a,2,1,p|2,x,b,6,0,p", ["id", "item"]),
        ("input,output,n,A,notes|x,a,2,1,|x,b,6,0,", []),
    ],
)
def test_column_names(lines, expected):
    assert list(read_content(lines.replace("|", "\n")).observations.columns) == expected


def test_parse_rows_inherit_cells_of_form_and_input_rows():
    lines = "UR,SR,p,HR,A,item,speaker|x,,,,,i1|,a,2,,,,s1|,,,(a),1|,,,a(),2|,b,6|,,,(b),0"
    assert [row[2:] for row in list_rows(read_content(lines.replace("|", "\n")))] == [
        ("a", 2, "i1", "s1"),
        ("a", 0, "i1", "s1"),
        ("b", 6, "i1", ""),
    ]


def test_praat_rows_index_teachers_with_responses():
    Path("grammar.txt").write_text('"ooTextFile" "OTGrammar" 1 "A" 1 1 0 1 "x" 2 "a" 1 "b" 0')
    Path("teacher.txt").write_text('"ooTextFile" "Distributions" 3 "empty" "s" "t" 3 "b" 0 1 2 "a" 0 3 0 "b" 0 4 5')
    model = read_model(Path("grammar.txt"), Path("teacher.txt"))
    assert [(teacher, form, count) for teacher, _, form, count in list_rows(model)] == [
        *[("s", "b", 1), ("s", "a", 3), ("s", "b", 4)],
        *[("t", "b", 2), ("t", "a", 0), ("t", "b", 5)],
    ]
    assert model.counts.tolist() == [[3, 5], [0, 7]]


def test_model_without_file_teacher_has_no_observations():
    for model in (read_content("speaker,input,output,A\ns,x,a,1\ns,x,b,0"), build_study_model()):
        assert (model.observations, Model.from_bytes(model.to_bytes()).observations) == (None, None)


def test_peer_trials_keep_speakers_and_items(peer_data):
    observations = read_model(peer_data / "trials/simulated.csv").observations
    assert {name: len(factor.levels) for name, factor in observations.columns.items()} == {"speaker": 20, "item": 24}
    assert np.bincount(observations.columns["speaker"].codes, observations.counts).tolist() == [24 * 4] * 20
