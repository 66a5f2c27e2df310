"""A DataFrame in place of a tableau file."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import stressdb
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.engine.compiler import compile_study
from stressdb.tracker.runs.plans import plan_run
from stressdb.tracker.store.writer import open_writer

TEXT = "input,output,frequency,A,B\nx,a,7,1,\nx,b,3,,1\ny,a,4,2,\ny,b,6,,1\n"
ONLINE = {"learners": 3, "words": 50}


def create_frame(text=TEXT, **options):
    return pd.read_csv(io.StringIO(text), **options)


def read_frame(frame, settings=None):
    return compile_study(stressdb.study(frame, settings))[1]


@pytest.mark.parametrize(
    "frame",
    [
        create_frame(),
        create_frame().convert_dtypes(),
        create_frame(dtype_backend="pyarrow"),
        create_frame().astype("category"),
        create_frame().assign(B=[False, True, False, True]),
        create_frame().set_index("input"),
        create_frame().set_index(["input", "output"]),
        create_frame().set_index("input", drop=False),
        create_frame().set_axis([9, 4, 4, 1]),
        create_frame().set_axis(list("pqrs")),
        create_frame(header=None),
        create_frame(TEXT.replace("input,output,frequency", ",,")),
        create_frame(TEXT.replace("input,output,frequency", ",,"), index_col=0),
    ],
)
def test_frame_is_read_like_file(frame):
    tableaux = (model := read_frame(frame)).tableaux
    assert (tableaux.inputs, tableaux.candidates, tableaux.constraints) == (["x", "y"], list("abab"), ["A", "B"])
    assert (tableaux.violations.tolist(), model.counts.tolist()) == ([[1, 0], [0, 1], [2, 0], [0, 1]], [[7, 3, 4, 6]])


def test_integer_headings():
    frame = create_frame().rename(columns={"A": 1, "B": 2})
    assert read_frame(frame).tableaux.constraints == read_frame(frame.drop(columns="frequency")).tableaux.constraints
    assert read_frame(frame).tableaux.constraints == ["1", "2"]
    assert read_frame(frame.set_axis(range(5), axis=1)).tableaux.constraints == ["3", "4"]


def test_values_are_exact():
    values, names = [1 / 3, 1e-120, 1.125, np.pi], ['"a"', "b;c,d", '"a', "NA"]
    model = read_frame(create_frame().assign(A=values, output=names), {"tableaux.constraints": ["A"]})
    assert (model.tableaux.violations[:, 0].tolist(), model.tableaux.candidates) == (values, names)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (create_frame().assign(A=[1, 0, "two", 0]).set_axis([5, 6, 7, 8]), "DataFrame, row 7: the violation of 'A'"),
        (create_frame().assign(A=[1, np.inf, 0, 0]).set_axis([0] * 4), r"DataFrame, row \.iloc\[1\]: .*'inf'"),
        (create_frame().assign(A=[[1]] * 4), "column 'A' has lists"),
        (create_frame().iloc[:0], "is empty"),
        (create_frame(header=[0, 1]), "one level of column headings, got 2"),
        (create_frame().A, "got a Series"),
    ],
)
def test_invalid_frame(frame, message):
    with pytest.raises(StressdbError, match=message):
        read_frame(frame)


def test_functions_accept_frame():
    Path("data.csv").write_text(TEXT)
    for function in (stressdb.check, stressdb.tableau, stressdb.typology):
        pd.testing.assert_frame_equal(function(create_frame()), function("data.csv"))
    files = [stressdb.export_study(source, name)[0] for source, name in [(create_frame(), "p"), ("data.csv", "q")]]
    assert files[0].read_text() == files[1].read_text()


def test_predictions_accept_frame():
    run, new_words = stressdb.run(create_frame(), mirror=False), create_frame().assign(A=[3, 0, 4, 0])
    new_words.to_csv("new.csv", index=False)
    pd.testing.assert_frame_equal(run.predictions(file=new_words), run.predictions(file="new.csv"))
    assert stressdb.figures.predictions(run, file=new_words).axes


def test_mutation_does_not_change_study():
    study = stressdb.study(frame := create_frame())
    frame.loc[0, "frequency"] = 100
    assert stressdb.run(study, mirror=False).stored.model.counts.tolist() == [[7, 3, 4, 6]]


@pytest.mark.slow
def test_interrupted_run_resumes_on_dask():
    expected = stressdb.run(create_frame(), ONLINE, mirror=False)
    with open_writer(expected.stored.store) as writer:
        writer.create_runs([plan_run(create_frame(), ONLINE)], expected.stored.read_attempts()[-1])
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        (resumed,) = stressdb.resume(2, scheduler=cluster.scheduler_address, mirror=False)
    pd.testing.assert_frame_equal(resumed.weights(), expected.weights())


def test_sweep_varies_frames():
    frames = [create_frame(), create_frame().assign(frequency=[1, 2, 3, 4])]
    runs = stressdb.sweep(frames[0], {"tableaux.file": frames}, mirror=False)
    assert [run.stored.model.counts.tolist() for run in runs] == [[[7, 3, 4, 6]], [[1, 2, 3, 4]]]
    assert [run.stored.read_axes()["tableaux.file"] for run in runs] == [run.study.tableaux.file for run in runs]


@pytest.mark.parametrize(
    "settings", [{}, {"tableaux.teacher": pd.DataFrame({"input": list("xxy"), "response": list("abb")})}]
)
def test_stored_run_needs_no_frame(settings):
    stressdb.run(create_frame(), settings | ONLINE | {"grammar.without": ["B"]}, mirror=False)
    run = stressdb.load()
    assert stressdb.extend(run, 2, mirror=False).stored.teachers == {"data": 5}
    assert run.verify().identical.tolist() == [3]
    assert stressdb.report(run).is_file()
    run.export("exported")
    for source in (run.study, "exported/study.toml"):
        pd.testing.assert_frame_equal(stressdb.run(source, mirror=False).weights(), run.weights())
    assert read_frame(run.study, {"grammar.without": []}).tableaux.constraints == ["A", "B"]
    with pytest.raises(StressdbError, match="refers to a DataFrame that this study does not have"):
        stressdb.check("exported/study.toml", {"tableaux.file": run.study.tableaux.file})
