"""Columns that are not constraints are recognized by their values."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.tableau_files import write_random_counts

import stressdb
from stressdb import StressdbError
from stressdb.simulations.io.tableau_files import read_model

BASE = pd.DataFrame(
    {
        "input": list("wwxxyyzz"),
        "output": list("abababab"),
        "frequency": [30, 10, 4, 17, 9, 2, 21, 40],
        "A": [0, 1, 2, 0, 0, 3, 1, 0],
        "B": [1, 0, 0, 1, 2, 0, 0, 1],
    }
)
TOTAL = BASE.groupby("input").frequency.transform("sum")
OBSERVED = BASE.frequency / TOTAL
HARMONY = 1.37 * BASE.A + 0.82 * BASE.B
SCORE = np.exp(-HARMONY)
PARTITION = SCORE.groupby(BASE.input).transform("sum")
PREDICTED = SCORE / PARTITION
WINNERS = (OBSERVED > 0.5).astype(int)


def read_frame(frame, **settings):
    frame.round(3).to_csv("file.csv", index=False)
    return read_model(Path("file.csv"), **settings)


def insert_column(frame, index, values):
    frame = frame.copy()
    frame.insert(index, "Q", values)
    return frame


def get_suggested_ignore(frame, **settings):
    with pytest.raises(StressdbError, match=r"tableaux\.constraints") as error:
        read_frame(frame, **settings)
    return json.loads(re.search(r"tableaux\.ignore=(\[.*?\])", str(error.value))[1])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("index", [0, 2, 4])
@pytest.mark.parametrize("values", [WINNERS, BASE.frequency, OBSERVED], ids=["winners", "counts", "proportions"])
def test_teacher_with_unknown_heading_is_refused(values, index, sign):
    frame = insert_column(BASE.drop(columns="frequency").assign(A=sign * BASE.A, B=sign * BASE.B), index, values)
    with pytest.raises(StressdbError, match=r"tableaux\.frequency=Q"):
        read_frame(frame)
    model = read_frame(frame, frequency="Q")
    assert (model.tableaux.constraints, model.counts[0].tolist()) == (["A", "B"], values.round(3).tolist())
    assert "Q" in read_frame(frame, constraints=["Q"]).tableaux.constraints


def test_winners_beside_frequencies_are_refused():
    assert get_suggested_ignore(insert_column(BASE.assign(A=-BASE.A, B=-BASE.B), 3, WINNERS)) == ["Q"]
    _, counts = write_random_counts(0, [3, 3, 3], tokens=200)
    winners = np.eye(4, dtype=int)[counts.argmax(axis=1)].ravel()
    assert get_suggested_ignore(pd.read_csv("random.csv").assign(Q=winners)) == ["Q"]


INDICES = {
    "from 1": range(1, 9),
    "from 0": range(8),
    "filtered": [3, 4, 9, 10, 11, 12, 20, 21],
    "shuffled": [5, 6, 2, 1, 8, 7, 3, 4],
    "tableaux": [1, 1, 2, 2, 3, 3, 4, 4],
    "first rows": [1, None, 2, None, 3, None, 4, None],
}


@pytest.mark.parametrize("name", INDICES)
def test_index_is_dropped_before_names_and_refused_among_constraints(name):
    model = read_frame(insert_column(BASE, 0, INDICES[name]))
    assert model.tableaux.violations.tolist() == BASE[["A", "B"]].to_numpy().tolist()
    assert "'Q'" in model.reading_notes[0]
    assert get_suggested_ignore(insert_column(BASE, 5, INDICES[name])) == ["Q"]
    assert read_frame(insert_column(BASE, 0, INDICES[name]), constraints=["Q"]).tableaux.constraints == ["Q", "A", "B"]


def test_numbered_trials_are_summed():
    model = read_frame(insert_column(pd.concat([BASE, BASE]), 0, range(16)))
    assert model.counts[0].tolist() == (2 * BASE.frequency).tolist()


COMPUTED = {
    "copy": BASE.frequency,
    "total": TOTAL,
    "proportion": OBSERVED.round(2),
    "percentage": (100 * OBSERVED).round(),
    "overall proportion": BASE.frequency / BASE.frequency.sum(),
    "logarithm": np.log(BASE.frequency),
    "harmony": -HARMONY,
    "probability": PREDICTED,
    "expected count": (PREDICTED * TOTAL).round(1),
    "residual": OBSERVED - PREDICTED,
    "expected count with rounding errors": (PREDICTED * TOTAL).round(1).add([0.1, 0, 0, 0, 0, -0.1, 0, 0]),
    "rescaled frequency": (BASE.frequency / 3.7).round(1),
    "square root": np.sqrt(BASE.frequency),
    "smoothed frequency": BASE.frequency + 1,
    "complement": TOTAL - BASE.frequency,
    "logit": np.log(OBSERVED / (1 - OBSERVED)),
    "share of the largest": BASE.frequency / BASE.groupby("input").frequency.transform("max"),
    "log probability": np.log(PREDICTED),
    "log likelihood": BASE.frequency * np.log(PREDICTED),
    "score": SCORE,
    "dotted index": [1.1, 1.2, 2.1, 2.2, 3.1, 3.2, 4.1, 4.2],
}


@pytest.mark.parametrize("name", COMPUTED)
def test_computed_column_is_refused(name):
    frame = BASE.assign(Q=COMPUTED[name])
    assert get_suggested_ignore(frame) == ["Q"]
    assert read_frame(frame, ignore=["Q"]).tableaux.constraints == ["A", "B"]
    assert read_frame(frame, constraints=["Q"]).tableaux.constraints == ["A", "B", "Q"]


def test_frequency_rank_is_refused():
    write_random_counts(0, [1, 2, 0.5], inputs=4, candidates=3)
    frame = pd.read_csv("random.csv")
    frame["Q"] = frame.groupby(frame.columns[0])[frame.columns[2]].rank("min", ascending=False)
    assert get_suggested_ignore(frame) == ["Q"]


def test_error_lists_every_computed_column():
    computed = {"S": HARMONY, "T": SCORE, "U": PARTITION, "V": PREDICTED, "W": (OBSERVED - PREDICTED) ** 2}
    frame = BASE.assign(**computed)
    assert get_suggested_ignore(frame) == list(computed)
    assert get_suggested_ignore(frame, ignore=list("STUV")) == list(computed)
    assert read_frame(frame, ignore=list(computed)).tableaux.constraints == ["A", "B"]


@pytest.mark.parametrize(
    "text",
    [
        "input,output,NoCoda,Max|tak,tak,1,0|tak,ta,0,1|pat,pat,1,0|pat,pa,0,1",
        "input,output,NoCoda,Max,Dep|tak,tak,1,0,0|,ta,0,1,0|,taka,0,0,1|pat,pat,1,0,0|,pa,0,1,0|,pata,0,0,1",
        "input,output,n,Max,NoCoda|tak,tak,0,0,1|tak,ta,1,1,0|pakt,pakt,0,0,2|pakt,pak,1,1,1",
        "input,output,n,Align,B|x,a,9,0,1|,b,3,1,0|,c,1,2,0|,d,0,3,0|y,a,9,0,1|,b,3,1,0|,c,1,2,0",
        "input,output,n,Half,B|x,a,5,0.5,1|,b,5,0.5,0|y,a,2,0.5,0|,b,2,0.5,2",
        "input,output,*Q,B|x,a,1,-1|,b,0,0|y,a,0,-2|,b,1,0",
    ],
)
def test_small_real_tableaux_keep_their_constraints(text):
    Path("file.csv").write_text(text.replace("|", "\n"))
    expected = [heading for heading in text.split("|")[0].split(",")[2:] if heading != "n"]
    assert read_model(Path("file.csv")).tableaux.constraints == expected


def test_random_tableaux_keep_their_constraints():
    for seed in range(100):
        write_random_counts(seed, [1, 2, 0.5], inputs=1 + seed % 5, candidates=2 + seed % 3)
        assert read_model(Path("random.csv")).tableaux.constraints == ["C0", "C1", "C2"]


def test_declared_constraint_overrides_its_heading():
    frame = BASE.rename(columns={"A": "Count", "B": "Item"})
    assert read_frame(frame, constraints=["Count", "Item"]).tableaux.constraints == ["Count", "Item"]
    with pytest.raises(StressdbError, match=r"'Item' is in tableaux\.constraints, and in tableaux\.ignore"):
        read_frame(frame, constraints=["Item"], ignore=["Item"])


def test_constraints_setting_is_passed_to_reader():
    BASE.assign(Q=range(8)).to_csv("file.csv", index=False)
    assert "Q" in stressdb.tableau("file.csv", settings={"tableaux.constraints": ["Q"]})


def test_peer_files_with_extra_columns(peer_data):
    with pytest.raises(StressdbError, match=r"tableaux\.frequency=O"):
        read_model(peer_data / "faults/frequency-headed-O.txt")
    assert read_model(peer_data / "faults/id-column.csv").tableaux.constraints == ["Max", "Dep"]
    assert get_suggested_ignore(pd.read_csv(peer_data / "faults/computed-columns.csv")) == [
        "Predicted",
        "Observed",
        "Error",
    ]


def test_unknown_declared_constraint_is_refused():
    BASE.to_csv("file.csv", index=False)
    with pytest.raises(StressdbError, match=r"tableaux\.constraints 'Missing'"):
        stressdb.check("file.csv", {"tableaux.constraints": ["Missing"]})


def test_prediction_file_may_have_ignored_column():
    insert_column(BASE, 5, np.arange(1, len(BASE) + 1)).to_csv("file.csv", index=False)
    run = stressdb.run("file.csv", {"tableaux.ignore": ["Q"]}, mirror=False)
    assert run.predictions(file="file.csv").predicted.tolist() == pytest.approx(run.predictions().predicted.tolist())
