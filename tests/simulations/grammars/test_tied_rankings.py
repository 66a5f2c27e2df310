"""Without noise, Optimality Theory sums the violations of constraints with equal ranking values, as Praat does."""

import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support import reference_gla
from support.requirements import require_program
from support.simulations import build_tableaux_from_rows

import stressdb
from stressdb.simulations.config.learning_settings import Learning
from stressdb.simulations.core.model import Model
from stressdb.simulations.grammars.optimality import OptimalityTheory
from stressdb.simulations.io.exports import render_praat

NO_NOISE = {"learning.algorithm": "stochastic-ot", "learning.noise": 0}


def create_tableaux(violations):
    """Build tableaux from inputs × candidates × constraints of violations."""
    input_count, candidate_count, constraint_count = violations.shape
    inputs = [f"i{index // candidate_count}" for index in range(input_count * candidate_count)]
    names = [f"c{index}" for index in range(len(inputs))]
    constraints = [f"C{index}" for index in range(constraint_count)]
    return build_tableaux_from_rows(constraints, inputs, names, names, violations.reshape(-1, constraint_count) * 1.0)


def run_praat(script):
    Path("script.praat").write_text(f"random_initializeWithSeedUnsafelyButPredictably (1)\n{script}")
    output = subprocess.check_output([require_program("praat_nogui"), "--run", "script.praat"], text=True)
    return np.array(output.split(), float)


@pytest.mark.parametrize(("noise", "expected"), [(0, [1, 0]), (2, [0.5, 0.5])])
def test_tableau_of_tied_praat_grammar(noise, expected):
    Path("tie.OTGrammar").write_text('"ooTextFile" "OTGrammar" 2 "P" 5 5 "Q" 5 5 0 1 "in" 2 "one" 1 0 "three" 0 3')
    frame = stressdb.tableau("tie.OTGrammar", settings=NO_NOISE | {"learning.noise": noise})
    assert frame.probability.tolist() == pytest.approx(expected, abs=0.01)
    assert (frame.optimal.tolist(), frame.fatal[1]) == ([True, False], "Q")


def test_winners_agree_with_praat():
    tableaux = create_tableaux(np.random.default_rng(0).integers(3, size=(30, 6, 5)))
    grammar, values = OptimalityTheory(tableaux, Learning(noise=0)), np.array([1.0, 7, 1, 7, 7])
    model = Model(tableaux, [], np.zeros((0, 30)), np.zeros((0, 180)))
    Path("tie.OTGrammar").write_text(render_praat(model, [], grammar.praat_strategy, values)[".OTGrammar"])
    counts = run_praat("""
        Read from file: "tie.OTGrammar"
        To output Distributions: 10000, 0
        for row to 180
            count = Get value: row, 1
            appendInfoLine: count
        endfor
    """)
    columns = grammar.tableau_columns(values)
    assert columns["optimal"].tolist() == (counts > 0).tolist()
    assert columns["probability"] == pytest.approx(counts / 10_000, abs=0.025)
    assert ((counts > 0) & (counts < 10_000)).any()


@pytest.mark.parametrize(("candidate_count", "constraint_count"), [(1, 1), (9, 3), (700, 12), (30, 70)])
def test_winners_agree_with_definition_for_fractional_violations(candidate_count, constraint_count):
    generator = np.random.default_rng(0)
    tableaux = create_tableaux(generator.integers(-2, 6, size=(4, candidate_count, constraint_count)) / 10)
    grammar = OptimalityTheory(tableaux, Learning(noise=0))
    for values in generator.integers(3, size=(4, constraint_count)) * 1.0:
        expected = [
            row
            for bounds in pairwise(tableaux.first_row)
            for row in reference_gla.find_winners(tableaux.violations, range(*bounds), values, is_ranking=True)
        ]
        columns = grammar.tableau_columns(values)
        assert np.flatnonzero(columns["probability"]).tolist() == expected
        assert np.flatnonzero(columns["optimal"]).tolist() == expected


def test_learner_makes_no_update_when_pooled_winner_is_correct():
    Path("tie.csv").write_text("input,output,frequency,P,Q\nin,one,5,1,0\nin,three,0,0,3\n")
    run = stressdb.run("tie.csv", NO_NOISE | {"words": 50, "learners": 8}, mirror=False)
    assert run.weights().weight.tolist() == [100, 100]
    assert run.predictions().predicted.tolist() == [1, 0]
    assert run.success().success.tolist() == [1]


def test_learners_agree_with_praat():
    """The rate is exact in binary, because Praat compares ranking values without rounding."""
    violations = np.random.default_rng(2).integers(4, size=(6, 3, 4))
    rows = [
        f"i{input_index},c{form},{int(form == 0)},{','.join(map(str, violations[input_index, form]))}"
        for input_index, form in np.ndindex(6, 3)
    ]
    Path("tie.csv").write_text("\n".join(["input,output,frequency,C1,C2,C3,C4", *rows]))
    settings = NO_NOISE | {"learning.rate": 1, "words": 6, "learners": 3000, "checkpoints": 1}
    run = stressdb.run("tie.csv", settings, mirror=False)
    run.export("out", "praat")
    expected = run_praat("""
        grammar = Read from file: "out/tie.OTGrammar"
        data = Read from file: "out/tie.PairDistribution"
        for learner to 3000
            selectObject: grammar
            Reset all rankings: 100
            plusObject: data
            Learn: 0, "Symmetric all", 1, 6, 1, 1, 0, "no", 1
            selectObject: grammar
            for constraint to 4
                value = Get ranking value: constraint
                appendInfoLine: value
            endfor
        endfor
    """).reshape(-1, 4)
    standard_errors = expected.std(axis=0) * (2 / 3000) ** 0.5
    assert (np.abs(run.weights().weight - expected.mean(axis=0)) <= 4 * standard_errors).all()


@pytest.mark.parametrize(("noise", "expected_version"), [(0, 2), (2, 1)])
def test_only_runs_without_noise_have_stream_version_2(noise, expected_version):
    Path("tie.csv").write_text("input,output,frequency,P,Q\nin,one,5,1,0\nin,three,0,0,3\n")
    run = stressdb.run("tie.csv", NO_NOISE | {"learning.noise": noise, "words": 5, "learners": 2}, mirror=False)
    assert run.stored.row.stream_version == expected_version
    assert run.verify().verdict.tolist() == ["identical"]
