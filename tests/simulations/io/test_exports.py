"""Exports for Praat and OTSoft."""

import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.requirements import require_program
from support.runs import run_small_study
from support.simulations import build_study_model, build_tableaux_from_rows
from support.tableau_files import ROWS, format_rows, read_content

import stressdb
from stressdb import StressdbError
from stressdb.simulations.core.model import Language, Model
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.io import exports
from stressdb.simulations.io.tableau_files import read_model

NAMES = st.text(st.sampled_from('abσʃ01 ,;"!=<*%\u0301'), min_size=1, max_size=5).map(str.strip).filter(bool)


@st.composite
def generate_model(draw):
    constraints = draw(st.lists(NAMES, min_size=1, max_size=4, unique=True))
    rows = draw(st.lists(st.tuples(NAMES, NAMES, NAMES), min_size=1, max_size=10, unique=True))
    generator = np.random.default_rng(draw(st.integers(0, 99)))
    tableaux = build_tableaux_from_rows(
        constraints, *zip(*rows, strict=True), generator.integers(0, 4, (len(rows), len(constraints))) * 1.0
    )
    counts = generator.random((1, len(tableaux.forms))) + 0.1
    totals = tableaux.sum_by_input(counts)
    return Model(tableaux, [Language("data")], totals / totals.sum(), counts / totals[:, tableaux.input_of_form])


@given(model=generate_model(), program=st.sampled_from(["praat", "otsoft"]))
def test_export_round_trips(tmp_path_factory, model, program):
    directory, weights = tmp_path_factory.mktemp("export"), np.arange(len(model.tableaux.constraints)) / 3
    grammar = MaxEnt(model.tableaux)
    if program == "praat":
        files = exports.render_praat(model, ["data"], grammar.praat_strategy, weights)
    else:
        files = exports.render_otsoft(model, ["data"], grammar.parse_probabilities(weights))
    for suffix, content in files.items():
        (directory / f"data{suffix}").write_bytes(content.encode())
    loaded = read_model(directory / f"data{next(iter(files))}")
    assert (loaded.tableaux.constraints, loaded.tableaux.inputs) == (model.tableaux.constraints, model.tableaux.inputs)
    assert (loaded.tableaux.violations == model.tableaux.violations).all()
    assert loaded.tableaux.first_candidate.tolist() == model.tableaux.first_candidate.tolist()
    assert loaded.probabilities == pytest.approx(model.probabilities)
    assert loaded.frequencies == pytest.approx(model.frequencies)
    assert Model.from_bytes(model.to_bytes()).compute_digest() == model.compute_digest()


def test_praat_samples_match_exported_grammar():
    run = run_small_study({"lengths.max": 4, "learning.mean": 1, "learning.sd": 1, "words": 20})
    run.export("out", "praat", ["window-right-3"], learner=2)
    Path("out/try.praat").write_text("""
        grammar = Read from file: "windows.OTGrammar"
        To output Distributions: 20000, 0
        Save as text file: "sampled.Distributions"
        Read from file: "windows.Distributions"
        plusObject: grammar
        Learn from partial outputs: 1, 0, "Symmetric all", 0.1, 100, 1, 1, 0, "no", 1, 0
    """)
    subprocess.run([require_program("praat_nogui"), "--run", "out/try.praat"], check=True)
    sampled = read_model(Path("out/windows.OTGrammar"), Path("out/sampled.Distributions"))
    expected = MaxEnt(run.stored.model.tableaux).probabilities(
        np.array(list(run.grammar("window-right-3", 2).values()))[None]
    )[0]
    assert sampled.probabilities[0] == pytest.approx(expected, abs=0.02)


def test_praat_round_trips_file_study_with_ipa():
    Path("file.txt").write_text(format_rows(ROWS).replace("1.5", "32767").replace("tak", 'ʃ"k'), encoding="utf-8")
    stressdb.export_study("file.txt", "out")
    Path("out/try.praat").write_text("""
        grammar = Read from file: "file.OTGrammar"
        Save as text file: "resaved.OTGrammar"
        Read from file: "file.PairDistribution"
        Save as text file: "resaved.PairDistribution"
    """)
    subprocess.run([require_program("praat_nogui"), "--run", "out/try.praat"], check=True)
    resaved = read_model(Path("out/resaved.OTGrammar"))
    assert (resaved.tableaux.inputs, resaved.probabilities.tolist()) == (["pát", 'ʃ"k'], [[0.25, 0.75, 1, 0]])
    assert (resaved.tableaux.violations.max(), resaved.counts.tolist()) == (32767, [[2.5, 7.5, 30, 0]])


def test_file_counts_are_stored_and_exported():
    Path("file.txt").write_text(format_rows(ROWS).replace("1.5", "3"), encoding="utf-8")
    run = stressdb.run("file.txt", {"words": 10, "grammar.without": "Max"}, mirror=False)
    assert stressdb.load().stored.model.counts.tolist() == [[2.5, 7.5, 30, 0]]
    (otsoft,) = run.export("otsoft", "otsoft")
    rows = "pát\tpát\t2.5\t1\r\n\tpá\t7.5\t0\r\ntak\ttak\t30\t2\r\n\tta\t0\t0\r\n"
    assert otsoft.read_bytes().decode() == "\t\t\t*Coda\r\n" * 2 + rows
    assert read_model(run.export("praat", "praat")[0]).counts.tolist() == [[2.5, 7.5, 30, 0]]


def test_counts_are_optional_and_change_digest():
    model = read_content(format_rows(ROWS))
    doubled, without = replace(model, counts=2 * model.counts), replace(model, counts=None)
    assert len({model.compute_digest(), doubled.compute_digest(), without.compute_digest()}) == 3
    assert (Model.from_bytes(without.to_bytes()).counts, build_study_model().counts) == (None, None)


@pytest.mark.parametrize(("program", "violations"), [("otsoft", "1.5"), ("praat", "1.5"), ("praat", "32768")])
def test_unsupported_violations_are_rejected(program, violations):
    Path("file.txt").write_text(format_rows(ROWS).replace("1.5", violations), encoding="utf-8")
    with pytest.raises(StressdbError, match=f"'Max' gives candidate 'ta' of 'tak' {violations}"):
        stressdb.export_study("file.txt", "out", program)
    assert not Path("out").exists()
