"""Compare the Gradual Learning Algorithm with reference values, its reference implementation and Praat."""

import subprocess
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np
import pytest
from scipy import stats
from support import reference_gla
from support.requirements import require_program
from support.simulations import compute_max_z, load_and_compile, simulate

from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.io.exports import render_praat
from stressdb.simulations.learners.lessons import Lesson
from stressdb.simulations.learners.registry import create_learner

OT, HG = "stochastic-ot", "noisy-hg"
both_algorithms = pytest.mark.parametrize("algorithm", [OT, HG])
every_parse = pytest.mark.parametrize("parse", ["best", "sample", "expected"])
SHORT = {"learning.initial": 10, "words": 300}


def build_settings(algorithm, parse="sample", **learning):
    return {f"learning.{name}": value for name, value in dict(algorithm=algorithm, parse=parse, **learning).items()}


def write_table(rows, constraints):
    """Each row is an input, an overt form, a candidate, a frequency and violations."""
    lines = [["input", "overt", "candidate", "frequency", *(f"C{index}" for index in range(constraints))], *rows]
    Path("table.csv").write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return "table.csv"


def write_random_table():
    """Write tableaux with hidden structure, variation, negative and fractional violations, and many ties."""
    generator = np.random.default_rng(1)
    rows = [
        [f"i{input_index}", f"f{form}", f"c{form}{parse}", int(form < 2), *generator.choice([-0.5, 0, 1], 3)]
        for input_index in range(4)
        for form in range(3)
        for parse in range(3)
    ]
    return write_table(rows, 3)


def create_lesson(learner, learners, checkpoints):
    model, streams = learner.model, Streams(1, "teacher", range(learners), 1)
    word_probabilities = model.probabilities[-1:] * model.frequencies[-1, model.tableaux.input_of_form]
    start = learner.initial_grammars(streams)
    return Lesson(word_probabilities, np.zeros(learners, int), start, np.array(checkpoints), streams, np.zeros(1, int))


@pytest.mark.parametrize(
    ("settings", "size", "means", "errors"),
    [
        (build_settings(OT, "best"), 2, [1.11, 25.01, 20.94, 10.26], [0.04, 0.08, 0.08, 0.09]),
        (build_settings(OT), 3, [15.70, 19.96, 21.69, 7.58], [0.09, 0.08, 0.08, 0.09]),
        (build_settings(HG, "best"), 3, [1.710, 17.68, 20.35, 1.99], [0.019, 0.10, 0.09, 0.04]),
        (build_settings(HG), 2, [0.0519, 20.70, 16.43, 4.59], [0.002, 0.10, 0.08, 0.06]),
        (build_settings(OT, "expected") | SHORT, 2, [9.71, 12.979, 12.378, 8.991], [0.07, 0.006, 0.006, 0.007]),
        (build_settings(HG, "expected") | SHORT, 2, [2.154, 13.916, 9.756, 6.894], [0.014, 0.006, 0.005, 0.008]),
    ],
    ids=str,
)
def test_matches_independent_programs(settings, size, means, errors):
    """Compare the mean SSE, and the values of AlignHeadRight, WSP and *Lapse."""
    batch = simulate("windows", settings | {"checkpoints": 1}, f"window-right-{size}", 1500)
    actual = np.column_stack([batch.final_sse[0], batch.weights[0][:, [1, 2, 4]]])
    assert np.abs((actual.mean(axis=0) - means) / np.hypot(errors, stats.sem(actual))).max() < 3.5


def compute_z_against_reference(source, settings, reference_count):
    study, model = load_and_compile(source, settings)
    learner, teacher = create_learner(study, model), model.languages[-1].name
    compiled = learner.learn(create_lesson(learner, 2000, [0, study.words]))[-1]
    reference = np.array([reference_gla.learn(study, model, teacher, Random(seed)) for seed in range(reference_count)])
    center = compiled.mean(axis=0)
    return max(compute_max_z(compiled, reference), compute_max_z(np.abs(compiled - center), np.abs(reference - center)))


@both_algorithms
@every_parse
@pytest.mark.parametrize("noise", [0, 1])
def test_matches_reference_on_tableaux_with_ties(algorithm, parse, noise):
    learning = build_settings(algorithm, parse, noise=noise, initial=0.5, floor=0, rate=0.25, rates={"C1": 0.5})
    words = 3 if parse == "expected" else 15  # A skipped word costs the reference 1,000 attempts.
    assert (
        compute_z_against_reference(
            write_random_table(), learning | {"words": words}, 60 if parse == "expected" else 400
        )
        < 3.7
    )


@pytest.mark.slow
@both_algorithms
@every_parse
@pytest.mark.parametrize("floor", ["none", 9])
def test_matches_reference_on_metrical_tableaux(algorithm, parse, floor):
    settings = build_settings(algorithm, parse, initial=10, floor=floor) | {"words": 10 if parse == "expected" else 30}
    settings |= {"lengths.max": 4, "lengths.frequencies": {"2": 1, "3": 1, "4": 1}}
    assert compute_z_against_reference("tesar-smolensky", settings, 200) < 4


@both_algorithms
def test_expected_parsing_skips_word_after_1000_attempts(algorithm):
    gap = 8.7
    table = write_table([["i", "a", "a", 1, 1, 0], ["i", "b", "b", 0, 0, 1]], 2)
    learner = create_learner(
        *load_and_compile(table, build_settings(algorithm, "expected", initial=100, initials={"C0": 100 + gap}))
    )
    before, after = learner.learn(create_lesson(learner, 20_000, [0, 1]))
    correct_probability = stats.norm.cdf(-gap / (2 * 2**0.5))
    assert (before != after).any(axis=1).mean() == pytest.approx(
        (1 - correct_probability) * (1 - (1 - correct_probability) ** 1000), abs=0.012
    )


def run_praat(study, model, values, script):
    """Run a script that has the objects `grammar` and `data`, and return the rows of numbers that it prints."""
    files = render_praat(model, ["window-right-3"], create_learner(study, model).grammar.praat_strategy, values)
    for suffix, text in files.items():
        Path(f"study{suffix}").write_text(text)
    preamble = 'grammar = Read from file: "study.OTGrammar"\ndata = Read from file: "study.Distributions"\n'
    Path("try.praat").write_text(f"random_initializeWithSeedUnsafelyButPredictably (1)\n{preamble}{script}")
    return subprocess.check_output([require_program("praat_nogui"), "--run", "try.praat"], text=True)


@pytest.mark.slow
@both_algorithms
def test_matches_praat_learners(algorithm):
    settings = SHORT | {"lengths.max": 5, "checkpoints": 1}
    study, model = load_and_compile("windows", settings | build_settings(algorithm, "best", floor="none"))
    script = """
        for learner to 600
            selectObject: grammar
            Reset all rankings: 10
            plusObject: data
            Learn from partial outputs: 1, 2, "Symmetric all", 0.1, 300, 1, 1, 0, "no", 1, 0
            selectObject: grammar
            for constraint to 7
                value = Get ranking value: constraint
                appendInfoLine: value
            endfor
        endfor
    """
    praat = np.array(run_praat(study, model, np.zeros(7), script).split(), float).reshape(-1, 7)

    def compute_z(noise):
        actual = simulate(
            "windows", settings | build_settings(algorithm, "best", floor="none", noise=noise), "window-right-3", 1500
        )
        return compute_max_z(praat, actual.weights[0])

    assert compute_z(noise=2) < 3.5 < compute_z(noise=1.5)


@pytest.mark.parametrize(("algorithm", "floor"), [(OT, 0), (HG, 0), (HG, "none")])
def test_probabilities_match_praat_samples(algorithm, floor):
    study, model = load_and_compile("windows", build_settings(algorithm, floor=floor) | {"lengths.max": 4})
    values, draws = np.array([0, 3, 2, 1, 0.5, 1, 0]), 20_000
    script = f"""
        selectObject: grammar
        To output Distributions: {draws}, 2
        rows = Get number of rows
        for row to rows
            count = Get value: row, 1
            appendInfoLine: count
        endfor
    """
    praat = np.array(run_praat(study, model, values, script).split(), float) / draws
    actual = create_learner(study, model).grammar.candidate_probabilities(values)
    assert (np.abs(actual - praat) <= 4 * np.sqrt((actual + praat) / 2 * 1.2 / draws)).all()


@both_algorithms
@every_parse
def test_split_lesson_equals_single_lesson(algorithm, parse):
    learner = create_learner(*load_and_compile("windows", build_settings(algorithm, parse)))
    lesson = create_lesson(learner, 3, [0, 37, 500])
    full_history = learner.learn(lesson)
    second_half = learner.learn(replace(lesson, start=full_history[1], checkpoints=np.array([37, 38, 101, 500])))
    assert (full_history[1] != full_history[2]).any()
    assert (second_half[-1] == full_history[-1]).all()


def test_cancelled_lesson_returns():
    learner = create_learner(*load_and_compile("windows", build_settings(OT)))
    assert learner.learn(replace(create_lesson(learner, 1, [0, 10**15]), cancelled=np.ones(1, int))).shape == (2, 1, 7)


@both_algorithms
def test_tableau_file_defaults_match_frequencies(algorithm):
    rows = [["i", "a", "a", 70, 1, 0, 0], ["i", "b", "b", 30, 0, 1, 0]]
    rows += [["j", "a", "a", 90, 0, 0, 1], ["j", "b", "b", 10, 0, 1, 0]]
    study, model = load_and_compile(write_table(rows, 3), {"learning.algorithm": algorithm})
    simulator = Simulator(study, model)
    batch = simulator.simulate(Job(model.languages[0].name, range(1, 21)))
    assert simulator.grammar.probabilities(batch.weights[0]).mean(axis=0) == pytest.approx(
        [0.7, 0.3, 0.9, 0.1], abs=0.03
    )
    assert batch.accuracy.mean() > 0.94
