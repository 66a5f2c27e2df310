"""Compare Expectation Driven Learning with its reference implementation."""

import random
from collections import Counter
from dataclasses import replace
from itertools import combinations, permutations
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import reference_edl
from support.simulations import build_tableaux_from_rows, compute_max_z, load_and_compile

import stressdb
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.engine.tableau_evaluation import evaluate_tableaux, to_parameter_vector
from stressdb.simulations.grammars.pairwise import PairwiseRanking
from stressdb.simulations.io.exports import render_praat
from stressdb.simulations.learners.lessons import Lesson
from stressdb.simulations.learners.registry import create_learner

both_algorithms = pytest.mark.parametrize("algorithm", ["edl", "edl-batch"])

CYCLIC = [0.8, 0.25, 0.6, 0.9, 0.3, 0.7]
"""The more probable orders of these pairs form a cycle, so the result depends on which pair is sampled first."""
ROWS = [
    ("hidden", "a", [1, 0, 0, 1]),
    ("hidden", "a", [0, 2, 0, 0]),
    ("hidden", "b", [0, 1, 1, 0]),
    ("hidden", "bounded", [1, 2, 1, 1]),
    ("tied", "a", [1, 0, 0, 0]),
    ("tied", "b", [1, 0, 0, 0]),
    ("tied", "c", [0, 0, 1, 1]),
    ("untaught", "a", [0, 1, 0, 0]),
    ("untaught", "b", [0, 0, 1, 0]),
]
WORD_PROBABILITIES = np.array([0.45, 0.15, 0.05, 0.35, 0, 0, 0, 0])


def create_streams(learners):
    return Streams(1, "teacher", range(1, learners + 1), 1)


def to_reference_grammar(probabilities, constraints):
    return dict(zip(combinations(range(constraints), 2), probabilities, strict=True))


def build_identity_tableaux(constraints):
    names = [f"C{index}" for index in range(constraints)]
    return build_tableaux_from_rows(names, ["input"] * constraints, names, names, np.eye(constraints))


def sample_ranking_values(probabilities, constraints, count):
    grammar = PairwiseRanking(build_identity_tableaux(constraints))
    return grammar.sample_constraint_values(np.array([probabilities]), create_streams(1).keys("samples"), count)[0]


def create_small_learner(algorithm, constraints):
    study, model = load_and_compile("windows", {"learning.algorithm": algorithm, "lengths.max": 2})
    inputs, forms, violations = zip(*ROWS, strict=True)
    tableaux = build_tableaux_from_rows(
        "ABCD"[:constraints], inputs, forms, forms, np.array(violations, float)[:, :constraints]
    )
    return create_learner(study.replace_settings({"learning.rate": 0.6}), replace(model, tableaux=tableaux))


def create_lesson(start, learners, checkpoints):
    return Lesson(
        np.array([WORD_PROBABILITIES[::-1], WORD_PROBABILITIES]),
        np.ones(learners, int),
        np.tile(start, (learners, 1)),
        np.array(checkpoints),
        create_streams(learners),
        np.zeros(1, int),
    )


def test_ranking_distribution_matches_reference():
    generator, grammar = random.Random(1), to_reference_grammar(CYCLIC, 4)
    reference = Counter(tuple(reference_edl.draw_ranking(grammar, generator)) for _ in range(20_000))
    compiled = Counter(map(tuple, np.argsort(-sample_ranking_values(CYCLIC, 4, 100_001)).tolist()))
    table = [[counts[order] for order in permutations(range(4))] for counts in (reference, compiled)]
    assert stats.chi2_contingency(table).pvalue > 0.001


@pytest.mark.parametrize("constraints", [2, 16, *(pytest.param(n, marks=pytest.mark.slow) for n in (17, 32, 33, 64))])
def test_rankings_are_valid_for_any_constraint_count(constraints):
    values = np.random.default_rng(1).permutation(constraints)
    certain = [float(first > second) for first, second in combinations(values, 2)]
    assert (sample_ranking_values(certain, constraints, 60) == values).all()
    uniform = sample_ranking_values([0.5] * len(certain), constraints, 2_000)
    assert (np.sort(uniform) == np.arange(constraints)).all()
    assert stats.chisquare(np.bincount(uniform.argmax(axis=1))).pvalue > 0.001


def test_parameter_is_probability_that_first_constraint_outranks_second():
    grammar = PairwiseRanking(build_identity_tableaux(2))
    assert grammar.parameters == ["C0 ≫ C1"]
    assert grammar.candidate_probabilities(np.array([0.8])) == pytest.approx([0.2, 0.8], abs=0.005)
    with pytest.raises(stressdb.StressdbError, match="from 0 to 1"):
        grammar.candidate_probabilities(np.array([2.0]))


def test_tableau_orders_constraints_by_pairwise_probabilities():
    grammar = PairwiseRanking(build_identity_tableaux(3))
    tableau = evaluate_tableaux(grammar, to_parameter_vector(grammar, {"C0 ≫ C1": 0, "C1 ≫ C2": 1}))
    assert tableau.attrs["weights"] == {"C0": 0.5, "C1": 2, "C2": 0.5}
    assert tableau.fatal[1] == "C1"
    assert tableau.probability.tolist() == pytest.approx([0.5, 0, 0.5], abs=0.01)


def test_praat_export_is_refused():
    learner = create_small_learner("edl", 3)
    with pytest.raises(stressdb.StressdbError, match="Praat has no decision strategy"):
        render_praat(learner.model, [], learner.grammar.praat_strategy, np.full(3, 0.5))


@both_algorithms
@pytest.mark.parametrize(
    ("constraints", "steps", "learners"), [(3, 1, 100), pytest.param(4, 2, 300, marks=pytest.mark.slow)]
)
def test_update_distribution_matches_reference(algorithm, constraints, steps, learners):
    learner, generator = create_small_learner(algorithm, constraints), random.Random(1)
    tableaux, start = learner.model.tableaux, CYCLIC[: len(learner.grammar.parameters)]
    reference = []
    for _ in range(learners):
        grammar = to_reference_grammar(start, constraints)
        for _ in range(steps):
            if learner.is_batch:
                grammar = reference_edl.apply_batch_step(tableaux, grammar, WORD_PROBABILITIES, generator)
            else:
                grammar = reference_edl.apply_online_step(tableaux, grammar, WORD_PROBABILITIES, 0.6, generator)
        reference.append(list(grammar.values()))
    reference, compiled = np.array(reference), learner.learn(create_lesson(start, 2_000, [0, steps]))[-1]
    assert compute_max_z(reference, compiled) < 4
    assert compute_max_z(abs(reference - compiled.mean(axis=0)), abs(compiled - compiled.mean(axis=0))) < 4


@both_algorithms
def test_split_lesson_equals_single_lesson(algorithm):
    learner, full_lesson = create_small_learner(algorithm, 4), create_lesson(CYCLIC, 3, [0, 4, 9])
    history = learner.learn(full_lesson)
    second_half = replace(full_lesson, start=history[1], checkpoints=np.array([4, 5, 9]))
    np.testing.assert_array_equal(learner.learn(second_half)[[0, 2]], history[1:])


@both_algorithms
def test_cancelled_lesson_returns(algorithm):
    lesson = replace(create_lesson(CYCLIC, 2, [0, 10**10]), cancelled=np.ones(1, int))
    assert create_small_learner(algorithm, 4).learn(lesson).shape == (2, 2, 6)


@pytest.mark.parametrize(("algorithm", "words"), [("edl", 300), ("edl-batch", 25)])
def test_learns_metrical_languages(algorithm, words):
    settings = {"learning.algorithm": algorithm, "words": words, "checkpoints": 1}
    simulator = Simulator(*load_and_compile("tesar-smolensky", settings))
    for teacher in ("rightward-trochees", "leftward-trochees"):
        assert simulator.simulate(Job(teacher, range(1, 2))).success.all()


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "words"), [("edl", 1_000), ("edl-batch", 100)])
def test_learns_first_tesar_smolensky_languages(algorithm, words, peer_data):
    table = {"languages": False, "typology.table": peer_data / "typology/tesar-smolensky-124.csv"}
    settings = {"learning.algorithm": algorithm, "words": words, "checkpoints": 1}
    simulator = Simulator(*load_and_compile("tesar-smolensky", table | settings))
    for teacher in ("ts1", "ts2", "ts3"):
        assert simulator.simulate(Job(teacher, range(1, 2))).success.all()


@pytest.mark.slow
@both_algorithms
def test_tableau_file_defaults_match_frequencies(algorithm):
    Path("coda.txt").write_text("\t\t\tNoCoda\tMax\n\t\t\tNoCoda\tMax\npat\tpat\t30\t1\t0\n\tpa\t10\t0\t1\n")
    study, model = load_and_compile("coda.txt", {"learning.algorithm": algorithm})
    assert (study.words, study.learners) == ({"edl": 1_000, "edl-batch": 100}[algorithm], 10)
    learned = Simulator(study, model).simulate(Job(model.languages[0].name, range(1, 201))).weights
    assert learned.mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize(
    ("study", "settings", "message"),
    [
        ("windows", {"grammar.constraints": ["WSP"]}, "has only one"),
        ("orientation-ngram", {}, "210 constraints, and the limit .* is 64"),
        ("windows", {"learning.rate": 1.5}, "at most 1"),
    ],
)
def test_unsupported_study_is_refused_at_compilation(study, settings, message):
    with pytest.raises(stressdb.StressdbError, match=message):
        load_and_compile(study, {"learning.algorithm": "edl"} | settings)
