"""Candidates and their violations."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.requirements import require_program
from support.simulations import build_study_model

import stressdb
from stressdb.simulations.io.tableau_files import read_model
from stressdb.simulations.stress.candidates import Candidates
from stressdb.simulations.stress.parses import count_parses, enumerate_parses


@pytest.mark.parametrize(
    ("kind", "counts"),
    [
        ("one-foot", [4, 7, 10, 13, 16, 19, 22]),
        ("feet", [6, 24, 88, 300, 984, 3136, 9792]),
        ("one-stress", [2, 3, 4, 5, 6, 7, 8]),
        ("strings", [4, 12, 32, 80, 192, 448, 1024]),
        ("free-strings", [9, 27, 81, 243, 729, 2187, 6561]),
    ],
)
def test_candidate_counts(kind, counts):
    assert [len(set(Candidates(["L" * length], enumerate_parses(length, kind)))) for length in range(2, 9)] == counts
    assert [count_parses(length, kind) for length in range(2, 9)] == counts


@pytest.mark.parametrize("kind", ["one-foot", "feet", "one-stress", "strings", "free-strings"])
def test_constraint_function_receives_candidates_in_tableau_order(kind):
    seen = []
    settings = {"grammar.candidates": kind, "grammar.constraints": "WSP", "lengths": {"min": 1, "max": 4}}
    study = stressdb.study(
        "windows", settings, constraints={"Seen": lambda candidate: seen.append(str(candidate)) or len(seen)}
    )
    tableaux = build_study_model(study).tableaux
    assert (seen, tableaux.violations[:, 1].tolist()) == (tableaux.candidates, list(range(1, len(seen) + 1)))


@pytest.mark.parametrize(
    ("form", "violations"),
    [
        ("0021000", [5, 7, 2, 1, 0, 0, 3, 1, 1, 1, 1, 1]),
        ("1020202", [12, 12, 0, 0, 3, 1, 0, 0, 0, 0, 0, 0]),
        ("20000100", [5, 9, 1, 1, 0, 0, 4, 2, 0, 1, 0, 0]),
        ("01", [1, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0]),
    ],
)
def test_gordon_violations(form, violations):
    tableaux = build_study_model("gordon").tableaux
    assert tableaux.violations[tableaux.form_indices["L" * len(form), form]].tolist() == violations


def test_foot_violations_match_praat_metrics_grammar():
    Path("make.praat").write_text(
        'Create metrics grammar: "Equal", "FtNonfinal", "no", "no", "no", "Nonfinal", "yes", "no", "no"\n'
        'Save as text file: "metrics.OTGrammar"\n'
    )
    subprocess.run([require_program("praat_nogui"), "--run", "make.praat"], check=True)
    praat = read_model(Path("metrics.OTGrammar")).tableaux
    reference = {
        name.split("/")[1]: dict(zip(praat.constraints, violations, strict=True))
        for name, violations in zip(praat.candidates, praat.violations, strict=True)
    }
    shared = {
        "AlignFtLeft": "AFL",
        "AlignFtRight": "AFR",
        "AlignHeadLeft": "Main-L",
        "AlignHeadRight": "Main-R",
        "FtBin": "FootBin",
    }
    metrical = {
        "WSP": "WSP",
        "Iamb": "Iambic",
        "FootNonFinal": "FtNonfinal",
        "Parse": "Parse",
        "NonFinality": "Nonfinal",
        "WordFootLeft": "WFL",
        "WordFootRight": "WFR",
    }
    for study, settings, names, rows in [
        ("tesar-smolensky", {}, shared | metrical, 15_344),
        ("orientation-alignment", {"lengths.max": 7}, shared | {"Trochee": "FtNonfinal"}, 4_538),
    ]:
        tableaux = build_study_model(study, settings).tableaux
        assert len(set(tableaux.candidates)) == rows
        expected = [[reference[candidate][name] for name in names.values()] for candidate in tableaux.candidates]
        assert (
            tableaux.violations[:, [tableaux.constraints.index(name) for name in names]] == np.array(expected)
        ).all()
    assert len(reference) == 15_344


def test_windows_tableaux_match_praat_reference(peer_data):
    reference = read_model(peer_data / "praat/oracle.OTGrammar").tableaux
    tableaux = build_study_model(
        "windows-as-printed", {"grammar.lapse": "pair", "grammar.monosyllable": "neither"}
    ).tableaux
    assert [name.split("/")[1] for name in reference.candidates] == tableaux.candidates
    assert (reference.violations == tableaux.violations).all()
