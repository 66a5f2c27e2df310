"""Studies whose tableaux come from a file."""

from pathlib import Path

import numpy as np
import pytest
from support.runs import run_small_study
from support.simulations import build_study_model, load_and_compile
from support.tableau_files import ROWS, format_rows

import stressdb
from stressdb import StressdbError


def write_gradient_file(short, long):
    Path("ms.txt").write_text(f"\t\t\tDur\tId(a,b)\na\tx\t90\t{short}\n\ty\t10\t0\t1\nb\tx\t10\t{long}\n\ty\t90\t0\t1")
    return "ms.txt"


@pytest.mark.parametrize(("short", "long"), [(400, 500), (0.01, 0.02), (4, 5), (10, 11)])
def test_fit_is_invariant_to_violation_scale(short, long):
    run = stressdb.run(write_gradient_file(short, long), mirror=False)
    assert run.predictions().predicted.tolist() == pytest.approx([0.9, 0.1, 0.1, 0.9], abs=1e-6)
    assert run.weights().weight[0] == pytest.approx(2 * np.log(9) / (long - short), rel=1e-5)


def test_explicit_settings_override_file_defaults():
    def resolve_learning(**settings):
        return load_and_compile(write_gradient_file(400, 500), {"learning": settings})[0].learning

    assert (resolve_learning().initial, resolve_learning(mean=5).initial, resolve_learning(rate=0.1).rate) == (
        0,
        "truncated-normal",
        0.1,
    )
    assert resolve_learning(rates={"Dur": 0.5}).get_rates(["Dur", "Id(a,b)"]) == [0.5, 0.02]
    assert load_and_compile("ms.txt", {"grammar.without": "Id(a,b)"})[1].tableaux.constraints == ["Dur"]
    with pytest.raises(StressdbError, match="Did you mean 'Dur'"):
        resolve_learning(rates={"Durr": 0.5})


def test_sweep_preserves_comma_in_constraint_name(cli):
    cli("run", write_gradient_file(4, 5), "--set", "words=10", "--vary", "grammar.without=Dur,Id(a,b)", "--no-mirror")
    assert [run.stored.constraints for run in stressdb.load_all("sweep-1")] == [["Id(a,b)"], ["Dur"]]


def test_shortfall_and_edited_file_are_reported():
    first, second = (stressdb.run(write_gradient_file(10, long), {"words": 20_000}, mirror=False) for long in (12, 13))
    assert first.summary().set_index("key").value["shortfall"] > 10
    assert stressdb.compare(first, second).digest.nunique() == 2


def test_digest_is_shown_only_if_settings_are_equal():
    first, second = (run_small_study({"grammar.own.Mine": lambda _, count=count: count}) for count in (0, 1))
    assert stressdb.compare(first, second).digest.nunique() == 2
    assert "digest" not in stressdb.compare(run_small_study(), run_small_study({"lengths.max": 7}))


def test_special_names_single_candidate_and_untaught_input(cli):
    forms = ["NA", "null", "010", "=a", "ʃe\u0301", '"pa']
    rows = [
        ["", "", "", "C"],
        *(["a", form, "1", str(n)] for n, form in enumerate(forms)),
        ["b", "b", "3", "1"],
        ["c", "x", "0", "1"],
        ["c", "y"],
    ]
    Path("odd.txt").write_text(format_rows(rows), encoding="utf-8")
    frame = stressdb.run("odd.txt", {"words": 2000}, mirror=False).predictions()
    assert frame.overt.tolist() == [*forms, "b", "x", "y"]
    assert frame.observed.isna().tolist() == [False] * 7 + [True] * 2
    assert frame.predicted[7] + frame.predicted[8] == pytest.approx(1)
    assert [row["overt"] for row in cli("analyze", "predictions", "--format", "csv").csv()][:4] == [
        "NA",
        "null",
        "010",
        "'=a",
    ]
    assert stressdb.sql("SELECT DISTINCT learned FROM outcomes").learned.tolist() == [None]


def test_large_weights_give_finite_probabilities():
    Path("file.txt").write_text(format_rows(ROWS), encoding="utf-8")
    assert stressdb.tableau("file.txt", {"*Coda": 5000, "Max": 5001}).probability.tolist() == pytest.approx(
        [0.7310586, 0.2689414, 0, 1]
    )


@pytest.mark.parametrize(
    ("file", "shape", "error"),
    [
        ("tableaux/hgr-hidden.txt", (2, 4, 8, 3), 0.03),
        ("tableaux/hgr-plain.txt", (2, 4, 4, 3), 0.01),
        ("tableaux/maxent-ot-blank-inputs.csv", (2, 4, 4, 2), 0.03),
        ("tableaux/maxent-ot-demo.csv", (4, 8, 8, 2), 0.27),
        ("tableaux/otsoft-ilokano.txt", (3, 23, 23, 10), 0.01),
        ("tableaux/otsoft-japanese.txt", (3, 7, 7, 3), 0.03),
        ("tableaux/otsoft-tiny.txt", (3, 8, 8, 4), 0.01),
        ("tableaux/typed.OTGrammar", (4, 8, 8, 5), 0.01),
        ("praat/unicode.default.OTGrammar", (2, 4, 4, 2), 0.01),
    ],
)
def test_third_party_files_converge_by_default(peer_data, file, shape, error):
    """The demo's two constraints cannot give its four frequencies, hence its larger error."""
    run = stressdb.run(peer_data / file, mirror=False)
    tableaux, frame = run.stored.model.tableaux, run.predictions()
    assert (len(tableaux.inputs), len(tableaux.forms), *tableaux.violations.shape) == shape
    assert (frame.predicted - frame.observed).abs().max() < error


def test_language_table_in_praat_notation(peer_data):
    model = build_study_model(
        "tesar-smolensky", {"languages": False, "typology.table": peer_data / "typology/tesar-smolensky-124.csv"}
    )
    assert model.probabilities.sum(axis=1).tolist() == [62] * 124
    assert model.frequencies == pytest.approx(np.full((124, 62), 1 / 62))


def test_file_study_supports_dropped_constraints_and_chains():
    Path("file.txt").write_text(format_rows(ROWS), encoding="utf-8")
    settings = {"words": 300, "learners": 5, "chains": {"generations": 3, "transmit": "distribution"}}
    full, reduced = stressdb.sweep("file.txt", {"grammar.without": ["", "Max"]}, settings, mirror=False)
    assert (full.stored.constraints, reduced.stored.constraints) == (["*Coda", "Max"], ["*Coda"])
    stored = stressdb.sql(
        "SELECT avg(weight) FROM weights WHERE run_id = 1 AND generation = 3 AND constraint_name = 'Max'"
    )
    assert full.weights(generation=3).weight[1] == pytest.approx(stored.iloc[0, 0])
    assert full.summary().set_index("key").value["weight.Max"] == pytest.approx(stored.iloc[0, 0])


def test_summary_of_large_fit_omits_intervals(monkeypatch):
    monkeypatch.setattr("stressdb.tracker.analysis.weights.MAX_SUMMARY_INTERVAL_COST", 4)
    run = stressdb.run(write_gradient_file(4, 5), mirror=False)
    assert run.summary().set_index("key").low.isna()["weight.Dur"]
    assert "`stressdb analyze weights` finds them" in " ".join(run.summary().attrs["notes"])
    assert run.weights().low.notna().all()
