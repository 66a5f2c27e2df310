"""Compare compiled online MaxEnt with its reference implementation, Praat, and double precision."""

import random
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import reference_maxent
from support.simulations import compute_max_z, load_and_compile, simulate

from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.grammars.maxent import MaxEnt

SMALL_SETTINGS = {
    "words": 80,
    "learning.initial": "truncated-normal",
    "learning.mean": 1,
    "learning.sd": 1,
    "checkpoints": 2,
}
VARYING = {"rule": "table", "forms": {"LL": {"10": 1, "01": 2}, "LHL": {"010": 5, "001": 3, "100": 1}, "LLLL": "0100"}}
FEET = {"lengths.min": 4, "lengths.max": 5, "words": 50, "learning.rate": 0.1}


@pytest.mark.parametrize(
    ("source", "teacher", "settings"),
    [
        *(
            ("windows", "window-right-3", settings)
            for settings in [
                {},
                {"learning.mean": 10, "learning.sd": 10},
                {"learning.rate": 0.5},
                {"learning.rates": {"WSP": 0.6, "Iamb": 0.01}},
                {"learning.parse": "best"},
                {"learning.parse": "best", "learning.initial": 1, "learning.rate": 0.125},
                {"learning.update_on": "parse"},
                {"learning.update_on": "parse", "learning.parse": "best"},
                {"learning.initial": "clipped-normal"},
                {"learning.initial": 0, "learning.floor": "none"},
                {"learning.initial": 1, "learning.floor": 0.5},
                {"learning.initial": 500},
                {"lengths.distribution": "uniform"},
                {"lengths.base": 4, "lengths.min": 3, "lengths.max": 6},
                {"grammar.align_head": "syllable", "grammar.lapse": "pair", "grammar.monosyllable": "neither"},
            ]
        ),
        ("windows", "fixed-left-4", {}),
        ("windows", "varying", {"languages.varying": VARYING}),
        ("orientation-alignment", "garawa", FEET),
        ("orientation-alignment", "alawa", FEET | {"learning.parse": "sample", "learning.update_on": "parse"}),
        ("orientation-ngram", "piro", FEET | {"lengths.max": 6, "grammar.ngram_size": 2}),
    ],
    ids=str,
)
def test_weight_distribution_matches_reference(source, teacher, settings):
    assert_agrees(*load_and_compile(source, SMALL_SETTINGS | settings), teacher)


@pytest.mark.parametrize("update_on", ["overt", "parse"])
@pytest.mark.parametrize(("candidates", "constraints", "lanes"), [(12, 2, 8), (14, 6, 16), (200, 9, 32)])
def test_matches_reference_with_duplicate_violation_profiles(candidates, constraints, lanes, update_on):
    generator = np.random.default_rng(0)
    rows = [
        "\t".join(map(str, [input_name, f"c{index}", generator.poisson(0.7), *generator.poisson(0.4, constraints)]))
        for input_name in "abc"
        for index in range(candidates)
    ]
    Path("same.txt").write_text("\n".join(["\t\t\t" + "\t".join("ABCDEFGHI"[:constraints]), *rows]))
    study, model = load_and_compile("same.txt", {"words": 30, "learning": {"rate": 0.1, "update_on": update_on}})
    blocks = Simulator(study, model).learner.blocks
    assert (len(blocks.width), len(blocks.violations) < len(rows)) == (lanes, True)
    assert_agrees(study, model, "same")


def assert_agrees(study, model, teacher):
    generator = random.Random(0)
    reference = np.array([reference_maxent.learn(study, model, teacher, generator) for _ in range(400)])
    compiled = Simulator(study, model).simulate(Job(teacher, range(1, 4001))).weights[0]
    assert compute_max_z(reference, compiled) < 4
    assert compute_max_z((reference - compiled.mean(axis=0)) ** 2, (compiled - compiled.mean(axis=0)) ** 2) < 4.5


@pytest.mark.parametrize("update_on", ["overt", "parse"])
@pytest.mark.parametrize("source", ["windows", "orientation-alignment"])
def test_single_update_has_exact_distribution(source, update_on):
    settings = {"lengths.min": 5, "lengths.max": 5, "inputs.heavy": "none", "words": 1, "checkpoints": 1}
    learning = {"initial": 0.25, "rate": 1, "floor": "none", "parse": "sample", "update_on": update_on}
    teacher = "fixed-left-3" if source == "windows" else "bagandji"
    study, model = load_and_compile(source, settings | {"learning": learning})
    tableaux, expected = model.tableaux, {}
    probabilities = MaxEnt(tableaux).candidate_probabilities(np.full(len(tableaux.constraints), 0.25))
    parses = np.flatnonzero(model.probabilities[model.get_language_index(teacher)][tableaux.form_of_candidate])
    for parse in parses:
        for candidate, probability in enumerate(probabilities):
            change = (tableaux.violations[candidate] - tableaux.violations[parse]) * (
                update_on == "parse" or candidate not in parses
            )
            expected[tuple(change)] = (
                expected.get(tuple(change), 0)
                + 50_000 * probability * probabilities[parse] / probabilities[parses].sum()
            )
    changes, counts = np.unique(
        Simulator(study, model).simulate(Job(teacher, range(1, 50_001))).weights[0] - 0.25, axis=0, return_counts=True
    )
    observed = dict(zip(map(tuple, changes), counts, strict=True))
    assert observed.keys() <= expected.keys()
    common = [change for change, count in expected.items() if count > 5]
    assert (
        stats.chi2.sf(
            sum((observed.get(change, 0) - expected[change]) ** 2 / expected[change] for change in common), len(common)
        )
        > 1e-3
    )


def test_matches_praat_learners(peer_data):
    praat = np.loadtxt(peer_data / "praat/oracle.learners.csv", delimiter=",", skiprows=1)
    grammar = {"align_head": "syllable", "lapse": "pair", "monosyllable": "neither"}
    settings = {"words": 400, "grammar": grammar, "learning.initial": 1, "learning.update_on": "parse"}

    def compute_z(**learning):
        return compute_max_z(
            praat, simulate("windows", settings | {"learning": learning}, "window-right-3", 4000).weights[0]
        )

    assert compute_z() < 3
    assert min(compute_z(floor="none"), compute_z(parse="best"), compute_z(update_on="overt")) > 4


@pytest.mark.parametrize(
    ("source", "teacher", "settings"),
    [
        ("windows", "window-right-3", {}),
        ("windows", "fixed-left-1", {"words": 50_000}),
        ("windows", "window-left-5", {"outcome.likelihood": "tokens"}),
        ("windows", "window-left-5", {"learning.mean": 3000, "learning.sd": 1000, "learning.rate": 20}),
        ("windows", "fixed-left-4", {"learning.floor": "none", "learning.rate": 30}),
        (
            "windows",
            "window-left-3",
            {"lengths.frequencies": {"2": 1, "3": 0, "4": 2}, "lengths.max": 4, "outcome.likelihood": "tokens"},
        ),
        ("orientation-alignment", "garawa", {"words": 500, "lengths.max": 6}),
    ],
    ids=str,
)
def test_sse_and_outcomes_match_double_precision(source, teacher, settings):
    study, model = load_and_compile(source, settings)
    batch = Simulator(study, model).simulate(Job(teacher, range(1, 41)))
    exact = [reference_maxent.compute_sse(model, teacher, weights) for weights in batch.weights[0]]
    assert batch.final_sse[0] == pytest.approx(exact, rel=1e-4, abs=1e-25)
    assert (batch.trajectories[:, -1] == batch.final_sse[0]).all()
    outcomes = [reference_maxent.find_outcome(study, model, teacher, weights) for weights in batch.weights[0]]
    assert [model.languages[index].name for index in batch.learned[0]] == outcomes


@pytest.mark.parametrize("chains", [{}, {"generations": 3, "transmit": "distribution"}, {"generations": 3}], ids=str)
def test_learner_depends_only_on_seed_teacher_and_index(chains):
    settings = {"words": 300, "chains": chains, "learning.mean": 25}
    full_batch = simulate("windows", settings, "window-left-5", 150)
    partial_batch = Simulator(*load_and_compile("windows", settings | {"checkpoints": 7})).simulate(
        Job("window-left-5", range(70, 81))
    )
    assert (partial_batch.weights == full_batch.weights[:, 69:80]).all()
    assert (partial_batch.final_sse == full_batch.final_sse[:, 69:80]).all()
    assert (partial_batch.learned == full_batch.learned[:, 69:80]).all()
    assert (
        (simulate("windows", settings | {"seed": 2}, "window-left-5", 150).weights != full_batch.weights)
        .any(axis=2)
        .all()
    )


def test_chain_is_independent_of_batch():
    chains = {"generations": 3, "start": "random", "transmit": "distribution"}
    simulator = Simulator(*load_and_compile("windows", {"words": 200, "lengths.min": 8, "chains": chains}))
    separate = [simulator.simulate(Job("random", range(index, index + 1))).weights for index in range(1, 13)]
    assert (np.hstack(separate) == simulator.simulate(Job("random", range(1, 13))).weights).all()


def test_recovers_weights_on_large_fractional_tableaux():
    violations = np.random.default_rng(0).exponential(1, (12_000, 2)).round(3)
    rows = [f"a\tc{n}\t{np.exp(-row @ [1, 2]):.12f}\t{row[0]}\t{row[1]}" for n, row in enumerate(violations)]
    Path("large.txt").write_text("\n".join(["\t\t\tA\tB", *rows]))
    weights = simulate("large.txt", {"words": 3_000, "learning.rate": 0.01}, "large", 16).weights[0]
    assert weights.mean(axis=0) == pytest.approx([1, 2], abs=0.12)
