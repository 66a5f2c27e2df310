"""Tableau evaluation in each theory, and agreement with Praat on imported and exported grammars."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.requirements import require_program

import stressdb
from stressdb import StressdbError
from stressdb.simulations.grammars.praat_strategies import STRATEGIES
from stressdb.simulations.io.tableau_files import read_model

GANG_EFFECT_TABLEAU = "\t\t\tA\tB\tC\nword\tx\t1\t3\t0\t0\n\ty\t0\t1\t2\t12\n\tz\t0\t1\t4\t0\n"


def write_praat_grammar(strategy):
    """Write four inputs with random violations, and constraint values on both sides of 0 and of 1."""
    violations = np.random.default_rng(0).integers(0, 3, (4, 4, 4))
    lines = ['"ooTextFile"', '"OTGrammar 2"', f"<{strategy}> 0 4"]
    lines += [f'"C{index}" {value} {value} 1' for index, value in enumerate([-1.5, 0.4, 1.7, 1.2])]
    lines += ["0 4"]
    for input_index, rows in enumerate(violations):
        lines += [
            f'"w{input_index}" 4',
            *(f'"w{input_index}c{n}" {" ".join(map(str, row))}' for n, row in enumerate(rows)),
        ]
    Path("random.OTGrammar").write_text("\n".join(lines) + "\n")
    return "random.OTGrammar"


def sample_praat_outputs(file, noise):
    script = (
        f'Read from file: "{Path(file).resolve()}"\nTo output Distributions: 20000, {noise}\n'
        'Save as text file: "outputs.Distributions"'
    )
    Path("sample.praat").write_text(script)
    subprocess.run([require_program("praat_nogui"), "--run", "sample.praat"], check=True)
    return read_model(Path(file), Path("outputs.Distributions")).probabilities[0]


def test_ot_tableau_shows_ranked_columns_and_fatal_violations(cli):
    Path("gang.txt").write_text(GANG_EFFECT_TABLEAU)
    result = cli("tableau", "gang.txt", "--set", "learning.algorithm=stochastic-ot", "--weights", "C=0,B=50,A=100")
    assert [line.split() for line in result.out.splitlines() if line and "─" not in line] == [
        ["/word/", "A", "B", "C", "p"],
        ["100", "50", "0"],
        ["x", "**!*", "0.0000"],
        ["☞", "y", "*", "**", "12", "1.0000"],
        ["z", "*", "***!*", "0.0000"],
    ]


def test_hg_tableau_shows_gang_effect():
    Path("gang.txt").write_text(GANG_EFFECT_TABLEAU)
    frame = stressdb.tableau("gang.txt", {"A": 100, "B": 60, "C": 10}, settings={"learning.algorithm": "noisy-hg"})
    assert (frame.harmony.tolist(), frame.optimal.tolist()) == ([-300, -340, -340], [True, False, False])


def test_tableau_notes_tied_ranking_values():
    Path("gang.txt").write_text(GANG_EFFECT_TABLEAU)
    for algorithm in ("stochastic-ot", "edl"):
        frame = stressdb.tableau("gang.txt", settings={"learning.algorithm": algorithm})
        assert "equal" in " ".join(frame.attrs["notes"])
        assert frame.probability.tolist() == pytest.approx([1 / 2, 1 / 6, 1 / 3], abs=0.01)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_praat_strategy_is_used_for_tableau_and_export(strategy):
    file = write_praat_grammar(strategy)
    expected = sample_praat_outputs(file, noise=0 if "Entropy" in strategy else 2)
    frame = stressdb.tableau(file)
    assert frame.probability.tolist() == pytest.approx(expected, abs=0.015)
    if "optimal" in frame:
        assert frame.optimal.tolist() == (sample_praat_outputs(file, noise=0) > 0).tolist()
    assert f"<{strategy}>" in stressdb.export_study(file, "out")[0].read_text()


def test_explicit_algorithm_overrides_file_strategy():
    assert "fatal" not in stressdb.tableau(
        write_praat_grammar("OptimalityTheory"), settings={"learning.algorithm": "maxent"}
    )


@pytest.mark.parametrize(("algorithm", "floor"), [("stochastic-ot", 0), ("noisy-hg", 0), ("noisy-hg", "none")])
def test_exported_learner_has_same_distribution_in_praat(algorithm, floor):
    learning = {"algorithm": algorithm, "floor": floor, "initial": 1}
    settings = {"learning": learning, "teachers": "window-right-3", "lengths.max": 4, "learners": 1, "words": 100}
    run = stressdb.run("windows", settings, mirror=False)
    run.export("out", "praat", learner=1)
    actual = stressdb.tableau(run, run.grammar()).groupby(["input", "overt"], sort=False).probability.sum()
    assert actual.tolist() == pytest.approx(sample_praat_outputs("out/windows.OTGrammar", 2), abs=0.015)


def test_export_rejects_grammar_without_praat_strategy():
    with pytest.raises(StressdbError, match="no decision strategy"):
        stressdb.export_study("windows", "out", settings={"learning.algorithm": "noisy-hg", "learning.floor": -3})
    settings = {"learning.algorithm": "edl", "teachers": "fixed-left-1", "lengths.max": 3, "learners": 1, "words": 2}
    run = stressdb.run("windows", settings, mirror=False)
    with pytest.raises(StressdbError, match="no decision strategy"):
        run.export("out", "praat", learner=1)
    assert (
        "<OptimalityTheory>"
        in min(run.export("out", "praat"), key=lambda path: path.suffix != ".OTGrammar").read_text()
    )
