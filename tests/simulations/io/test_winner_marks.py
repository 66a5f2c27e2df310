"""Marks of winners are not samples, and samples of one token are not marks."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from support.tableau_files import read_content, write_random_counts

import stressdb
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.io.candidate_table import WINNER_MARKS_NOTE
from stressdb.simulations.io.tableau_files import read_model

CONSISTENT = "x,a,1,0,1|x,b,,1,0|y,a,1,0,1|y,b,,2,0"
CONTRADICTORY = "x,a,1,0,1|x,b,0,1,0|y,a,0,0,1|y,b,1,1,0"


def read_lines(lines):
    return read_content(lines.replace("|", "\n"))


@pytest.mark.parametrize(
    ("lines", "has_tokens"),
    [
        (f",,,A,B|{CONSISTENT}", False),
        (f",,,A,B|{CONSISTENT}".replace("b,,", "b,0,"), False),
        (f",,,A,B|{CONSISTENT}".replace("x,b,,", "x,b,1,"), False),
        (f",,,A,B|{CONTRADICTORY}", False),
        (f"input,output,frequency,A,B|{CONSISTENT}", False),
        (f",,,A,B|{CONTRADICTORY}|z,a,1,0,1|z,b,0,1,0", True),
        (f",,,A,B|{CONSISTENT}|x,a,0,0,1|x,b,1,1,0", True),
        (f",,,A,B|{CONSISTENT}".replace("x,a,1", "x,a,2"), True),
        (f"input,output,frequency,A,B|{CONTRADICTORY}", True),
        (f"input,output,count,A,B|{CONSISTENT}", True),
        (f"input,output,chosen,A,B|{CONSISTENT}", True),
        ("speaker,input,output,frequency,A,B|s,x,a,1,0,1|s,x,b,0,1,0", True),
    ],
)
def test_marks_and_samples(lines, has_tokens):
    model = read_lines(lines)
    assert (model.has_tokens, WINNER_MARKS_NOTE not in model.reading_notes) == (has_tokens, has_tokens)
    assert Model.from_bytes(model.to_bytes()).has_tokens == has_tokens


def test_experiment_with_one_response_for_each_word_has_tokens():
    write_random_counts(1, [1, 0.5], inputs=20, tokens=1)
    assert read_model(Path("random.csv")).has_tokens


@pytest.mark.parametrize(("weight", "has_tokens"), [(1, False), (7, True)])
def test_praat_teacher(weight, has_tokens):
    Path("grammar.txt").write_text('"ooTextFile" "OTGrammar" 1 "A" 1 1 0 1 "x" 2 "a" 1 "b" 0')
    Path("teacher.txt").write_text(f'"ooTextFile" "PairDistribution" 2 "x" "a" 0 "x" "b" {weight}')
    assert read_model(Path("grammar.txt"), Path("teacher.txt")).has_tokens == has_tokens


def test_setting_overrides_rule():
    read_lines(f",,,A,B|{CONTRADICTORY}")
    marks, sample = (stressdb.run("file.txt", each, mirror=False) for each in ({}, {"tableaux.tokens": True}))
    assert np.isnan(marks.analyze("likelihood").aic[0])
    assert "marks" in " ".join(marks.analyze("likelihood").attrs["notes"])
    assert sample.analyze("likelihood").aic[0] == pytest.approx(4 + 4 * np.log(2))
    read_lines(",,,A|x,a,5,1|x,b,2,0")
    assert not read_model(Path("file.txt"), tokens=False).has_tokens
    read_lines(",,,A|x,a,0.5,1|x,b,2,0")
    with pytest.raises(StressdbError, match=r"tableaux\.tokens is true, .* got 0\.5"):
        read_model(Path("file.txt"), tokens=True)


@pytest.mark.parametrize(("rows", "has_tokens"), [(CONSISTENT, False), (CONTRADICTORY, True)])
def test_model_of_release_0_2_0(rows, has_tokens):
    with np.load(io.BytesIO(read_lines(f",,,A,B|{rows}").to_bytes())) as archive:
        arrays = dict(archive)
    names = json.loads(arrays["names"].tobytes()) | {"has_tokens": True, "reading_notes": []}
    np.savez(buffer := io.BytesIO(), **arrays | {"names": np.frombuffer(json.dumps(names).encode(), np.uint8)})
    assert Model.from_bytes(buffer.getvalue()).has_tokens == has_tokens


@pytest.mark.parametrize(
    ("name", "has_tokens"),
    [
        ("otsoft-ilokano.txt", False),
        ("otsoft-tiny.txt", False),
        ("typed.OTGrammar", False),
        ("otsoft-japanese.txt", True),
        ("maxent-ot-hungarian.txt", True),
        ("maxent-ot-frame.csv", True),
    ],
)
def test_peer_files(peer_data, name, has_tokens):
    assert read_model(peer_data / "tableaux" / name).has_tokens == has_tokens
