"""The findings of `check` are correct for any floor, and for violations of any magnitude."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize
from support import ROOT
from support.simulations import build_study_model, build_tableaux_from_rows

import stressdb
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.grammars.optimality import OptimalityTheory
from stressdb.simulations.typology.redundancy import find_redundant_constraints
from stressdb.simulations.typology.representability import find_maxent_grammar, find_noisy_grammar
from stressdb.simulations.typology.verdicts import find_conflicting_inputs
from stressdb.tracker.runs.plans import resolve_study

NO_FLOOR = -np.inf


def build_tableaux(*inputs):
    """Build tableaux in which each of `inputs` is a list of its candidates' violations."""
    rows = [
        (str(input_index), str(form), violations)
        for input_index, forms in enumerate(inputs)
        for form, violations in enumerate(forms)
    ]
    input_names, forms, violations = zip(*rows, strict=True)
    return build_tableaux_from_rows(
        [f"C{n}" for n in range(len(violations[0]))], input_names, forms, forms, np.array(violations, float)
    )


def check_last_teacher(study, floor, settings=None):
    """Return the last teacher's finding, and its weights as printed."""
    learning = {"learning.floor": floor, "learning.initial": 10}
    row = stressdb.check(study, learning | (settings or {})).iloc[-1]
    return row.finding, {pair.split("=")[0]: float(pair.split("=")[1]) for pair in row.detail.split(",") if "=" in pair}


@pytest.mark.parametrize(
    ("floor", "finding", "weights"),
    [
        ("none", "possible", {"A": -0.5}),
        (-20, "possible", {"A": -0.5}),
        (-0.5, "possible", {"A": -0.5}),
        (-0.1, "marginal", {"A": -0.1}),
        (-1e-9, "marginal", {"A": -1e-9}),
        (0, "impossible", {}),
        (2, "impossible", {}),
    ],
)
def test_finding_depends_on_floor_if_negative_weight_is_required(floor, finding, weights):
    Path("teacher.txt").write_text("\t\t\tA\na\tb\t1\t3\n\tc\t0\t1\n")
    assert check_last_teacher("teacher.txt", floor) == (finding, weights)


@pytest.mark.parametrize("floor", [-20, 0, 3])
def test_printed_weights_satisfy_floor_and_margin(floor):
    finding, weights = check_last_teacher("windows", floor, {"teachers": "fixed-right-2"})
    frame = stressdb.tableau("windows", weights)
    top_harmonies = (
        frame.groupby(["input", "overt"]).harmony.max().groupby("input").nlargest(2).to_numpy().reshape(-1, 2)
    )
    assert (finding, min(frame.attrs["weights"].values()) >= floor) == ("possible", True)
    assert (top_harmonies[:, 0] - top_harmonies[:, 1]).min() > 0.99


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize(
    ("weight", "floor", "finding"),
    [
        (-1, NO_FLOOR, "possible"),
        (-1, -2, "possible"),
        (-1, -0.5, "impossible"),
        (1, 0.5, "possible"),
        (1, 2, "impossible"),
    ],
)
def test_variation_requires_weight_above_floor(weight, floor, finding, unit):
    tableaux = build_tableaux([[unit], [0]])
    verdict = find_maxent_grammar(
        tableaux, MaxEnt(tableaux).probabilities(np.array([weight / unit])[None])[0], floor / unit, 60
    )
    assert verdict.finding == finding
    assert verdict.values is None or verdict.values * unit == pytest.approx([weight], abs=0.01)


def test_variation_is_possible_with_outlying_loser():
    tableaux = build_tableaux([[0, 0], [1, 0], [1e6, 0]], [[0, 0], [0, 1], [0, 1e6]])
    assert find_maxent_grammar(tableaux, np.array([0.75, 0.25, 0, 0.9, 0.1, 0]), 0, 60).finding == "possible"


def test_weights_have_no_upper_limit():
    """Each constraint must outweigh three violations of the next."""
    violations = np.eye(15)
    tableaux = build_tableaux(
        *([3 * violations[n + 1], violations[n]] for n in range(14)), [0 * violations[0], violations[14]]
    )
    verdict = find_maxent_grammar(tableaux, np.tile([1.0, 0], 15), 0, 60)
    assert (verdict.finding, verdict.values[0] > 3**14) == ("possible", True)


def is_separable_by_brute_force(violations, floor):
    """Try every choice of parses. `violations` is inputs × forms × parses × constraints, and form 0 is correct."""
    for parses in product(range(violations.shape[2]), repeat=len(violations)):
        contrasts = np.vstack(
            [
                input_violations[1] - input_violations[0, parse]
                for input_violations, parse in zip(violations, parses, strict=True)
            ]
        )
        if optimize.linprog(
            np.zeros(contrasts.shape[1]), -contrasts, -np.ones(len(contrasts)), bounds=(floor, None)
        ).success:
            return True
    return False


@pytest.mark.parametrize("floor", [NO_FLOOR, 0])
def test_findings_match_brute_force_in_any_units(floor):
    generator, findings = np.random.default_rng(0), []
    names = [[str(row // size) for row in range(20)] for size in (4, 2, 1)]
    for _ in range(40):
        violations = generator.integers(0, 4, (5, 2, 2, 3)).astype(float)
        findings.append("possible" if is_separable_by_brute_force(violations, floor) else "impossible")
        for units in (1, 10.0 ** generator.uniform(-7, 5, 3)):
            tableaux = build_tableaux_from_rows(list("ABC"), *names, violations.reshape(20, 3) * units)
            assert find_maxent_grammar(tableaux, np.tile([1.0, 0], 5), floor, 60).finding == findings[-1]
    assert set(findings) == {"possible", "impossible"}


def test_outlying_violation_does_not_make_finding_unknown():
    generator = np.random.default_rng(0)
    names = [[str(row // size) for row in range(45)] for size in (9, 3, 1)]
    for _ in range(30):
        violations = generator.integers(0, 4, (45, 7)).astype(float)
        violations[generator.integers(45), 1] = 1e6
        tableaux = build_tableaux_from_rows(list("ABCDEFG"), *names, violations)
        assert find_maxent_grammar(tableaux, np.tile([1.0, 0, 0], 5), 0, 60).finding != "unknown"


def test_large_violations_with_hidden_structure(peer_data):
    assert check_last_teacher(peer_data / "faults/large-violations.txt", 0)[0] == "possible"


@pytest.mark.parametrize("unit", [1e-9, 1, 1e5])
@pytest.mark.parametrize(
    ("violations", "with_no_floor", "at_zero", "at_another_floor"),
    [([1, 1], 1, 1, 0), ([1, -1], 1, 0, 0), ([1, -1, 1], 2, 1, 1), ([1, 0], 1, 1, 1)],
)
def test_redundancy_depends_on_floor_and_not_units(violations, with_no_floor, at_zero, at_another_floor, unit):
    tableaux = build_tableaux([[0] * len(violations), [violations[0] * unit, *violations[1:]]])
    counts = [len(list(find_redundant_constraints(tableaux, floor))) for floor in (NO_FLOOR, 0, -1, 1)]
    assert counts == [with_no_floor, at_zero, at_another_floor, at_another_floor]


def test_check_classifies_teachers_with_valid_witnesses(cli):
    rows = cli("check", "windows", "--format", "json").json()
    impossible = {row["subject"] for row in rows if row["finding"] == "impossible"}
    assert impossible == {f"fixed-{side}-{size}" for side in ("left", "right") for size in range(3, 8)}
    assert {row["subject"] for row in rows if row["finding"] in ("identical", "redundant")} == {
        "fixed-left-8",
        "fixed-right-8",
        "FtBin",
    }
    model, possible = build_study_model(), [row for row in rows if row["finding"] == "possible"]
    assert len(possible) == 20
    for row in possible:
        weights = {name: 20 * float(weight) for name, weight in (pair.split("=") for pair in row["detail"].split(","))}
        probabilities = stressdb.tableau("windows", weights).groupby(["input", "overt"], sort=False).probability.sum()
        assert probabilities.tolist() == pytest.approx(
            model.probabilities[model.get_language_index(row["subject"])].tolist(), abs=1e-6
        )


@pytest.mark.parametrize(
    ("second_frequency", "settings", "finding"),
    [(3, {}, "possible"), (2, {}, "impossible"), (3, {"learning.floor": "none"}, "possible")],
)
def test_check_with_variation(second_frequency, settings, finding):
    Path("teacher.txt").write_text(f"\t\t\tA\tIdle\na\tb\t1\t1\n\tc\t3\nd\te\t1\t1\n\tf\t{second_frequency}\n")
    findings = stressdb.check("teacher.txt", settings).set_index("subject").finding
    assert (findings["teacher"], findings["Idle"]) == (finding, "redundant")


def test_finding_is_unknown_after_timeout():
    assert stressdb.check("windows", {"teachers": "fixed-left-4"}, seconds=0).finding.iloc[-1] == "unknown"


CONFLICT = """Input,Output,Frequency,A,B,C
one,a,1,1,0,0
one,b,0,0,1,0
idle,a,1,0,0,0
idle,b,0,0,0,1
two,a,1,0,1,0
two,b,0,1,0,0
"""


@pytest.mark.parametrize(
    ("theory", "expected_note"), [("ot", "in OT."), ("hg", "in HG, with"), ("maxent", "in MaxEnt, with")]
)
def test_impossible_teacher_lists_conflicting_inputs(theory, expected_note):
    Path("conflict.csv").write_text(CONFLICT)
    table = stressdb.check("conflict.csv", theory=theory)
    assert table.iloc[-1].tolist()[2:] == ["impossible", "no grammar gives all of one → a, two → a"]
    assert expected_note in table.attrs["notes"][-1]


def test_conflict_is_minimal():
    study, model = resolve_study("windows", {"learning.algorithm": "stochastic-ot", "lengths.max": 6})
    conflict, tableaux = find_conflicting_inputs(study, model, "window-right-3", 60, OptimalityTheory), model.tableaux

    def get_finding(input_indices):
        probabilities = model.probabilities[model.get_language_index("window-right-3")] * np.isin(
            tableaux.input_of_form, input_indices
        )
        return find_noisy_grammar(tableaux, probabilities, None, 60).finding

    assert get_finding(conflict) == "impossible"
    assert {get_finding([index for index in conflict if index != removed]) for removed in conflict} == {"possible"}


def test_inexact_counts_suggest_fitting():
    assert "`stressdb run` finds the nearest" in stressdb.check(ROOT / "examples/clusters.csv").detail.iloc[-1]


@pytest.mark.parametrize("theory", ["ot", "hg", "maxent"])
def test_printed_grammar_generates_language(theory):
    grammar = stressdb.check("windows", {"teachers": "window-right-2"}, theory=theory).detail.iloc[-1]
    table = stressdb.tableau("windows", grammar, ["LLHL", "LHLL", "LLLH"])
    winners = table.loc[table.groupby("input").probability.idxmax()]
    forms = build_study_model("windows").get_language_forms("window-right-2")
    assert winners.overt.tolist() == [forms[input_name] for input_name in winners["input"]]
    assert ("fatal" in table) == (theory == "ot")


@pytest.mark.parametrize(("ranking", "probability"), [("A >> B", 0), ("B ≫ the rest", 1), ("{A, B} >> C", 0.5)])
def test_constraints_of_one_stratum_are_in_free_variation(ranking, probability):
    Path("conflict.csv").write_text(CONFLICT)
    assert stressdb.tableau("conflict.csv", ranking, ["one"]).probability[0] == pytest.approx(probability, abs=0.01)


def test_typology_notes_default_single_foot_candidates():
    Path("study.toml").write_text('[lengths]\nmax = 3\n[grammar]\nconstraints = ["Parse", "Iamb", "AlignFtLeft"]\n')
    assert "one foot" in stressdb.typology("study.toml").attrs["notes"][-1]
    assert "one foot" not in str(
        stressdb.typology("study.toml", settings={"grammar.candidates": "feet"}).attrs["notes"]
    )
