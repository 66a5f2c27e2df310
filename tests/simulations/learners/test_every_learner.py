"""Invariants of every learning algorithm, including the examples in the docs."""

import html
import sys
from itertools import combinations
from random import Random
from types import ModuleType

import numpy as np
import pytest
from support import reference_edl, reference_gla, reference_maxent
from support.manual import read_contributing_examples, write_example_learner
from support.runs import read_run_contents
from support.simulations import load_and_compile

import stressdb
from stressdb.simulations.config.settings import COVARIATE_KEYS
from stressdb.simulations.core import progress
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.engine.learner_checks import run_learner_checks
from stressdb.simulations.engine.learner_settings import get_unused_settings
from stressdb.simulations.engine.study_loading import load_study
from stressdb.simulations.grammars.sampled import SampledGrammar
from stressdb.simulations.learners.registry import LEARNERS, get_learner_class
from stressdb.tracker.reporting.registry import PRESENTERS

TEACHER, OTHER_TEACHER = "fixed-left-1", "fixed-right-1"
SMALL_SETTINGS = {"teachers": [TEACHER, OTHER_TEACHER], "lengths.max": 3, "learners": 4, "words": 200}
CHAINS = {"chains.generations": 2, "chains.transmit": "distribution"}
SAMPLE_SIZE = 2_000
SLOW = {"edl", "edl-batch", "maxent-batch", "noisy-hg-fit", "stochastic-ot-fit", "guide's example", "user-defined"}
EVERY_LEARNER = [*LEARNERS, "guide's example", "user-defined"]


@pytest.fixture(params=[pytest.param(name, marks=[pytest.mark.slow] if name in SLOW else []) for name in EVERY_LEARNER])
def algorithm(request, monkeypatch):
    if request.param == "user-defined":
        return write_example_learner()
    if request.param not in LEARNERS:
        module = ModuleType("stressdb.simulations.learners.expected")
        exec(read_contributing_examples("python")["simulations/learners/expected.py"], vars(module))
        monkeypatch.setitem(sys.modules, module.__name__, module)
        monkeypatch.setitem(LEARNERS, request.param, "expected:ExpectedMaxEnt")
    return request.param


def load_learner_class(algorithm):
    return get_learner_class(load_study("windows", {"learning.algorithm": algorithm}))


def build_settings(algorithm, changes=None):
    """Return a small study's settings, without those that `algorithm` does not use."""
    settings = SMALL_SETTINGS | {"learning.algorithm": algorithm} | (changes or {})
    if algorithm.startswith("edl"):  # It needs few words, and each is slow.
        settings |= {"words": 10 if algorithm == "edl-batch" else 40, "checkpoints": 4}
    if algorithm in ("noisy-hg-fit", "stochastic-ot-fit"):
        settings |= {"learning.starts": 2}
    unused = set(get_unused_settings(load_study("windows", settings)))
    if not load_learner_class(algorithm).is_gradual and "chains.generations" not in settings:
        unused.add("learners")
    return {key: value for key, value in settings.items() if key not in unused}


def run_algorithm(algorithm, changes=None, **options):
    return stressdb.run("windows", build_settings(algorithm, changes), mirror=False, **options)


def create_simulator(algorithm, changes=None):
    return Simulator(*load_and_compile("windows", build_settings(algorithm, changes)))


def test_stored_settings_are_those_of_settings_model(algorithm):
    learner, run = load_learner_class(algorithm), run_algorithm(algorithm)
    stored_keys = {key for key in run.study.to_parameters() if key.startswith(("learning.", "prior."))}
    engine_keys = {"learning.algorithm", *(["learning.stop_every"] if learner.is_gradual else [])}
    inactive_keys = {*COVARIATE_KEYS, "learning.range"}  # The range is stored only with uniform initial values.
    assert stored_keys == learner.settings - inactive_keys | engine_keys


def test_learns_teacher_language(algorithm):
    predictions = run_algorithm(algorithm).predictions()
    correct_probabilities = predictions[predictions.observed == 1].groupby("teacher").predicted.mean()
    assert (correct_probabilities > 0.5).to_dict() == {TEACHER: True, OTHER_TEACHER: True}


@pytest.mark.parametrize("changes", [{}, CHAINS, {"learning.stop_every": 7}], ids=["single", "chains", "stopping"])
def test_passes_learner_checks(algorithm, changes):
    results = dict(run_learner_checks(*load_and_compile("windows", build_settings(algorithm, changes)), TEACHER))
    assert len(results) >= 2
    assert [invariant for invariant, passed in results.items() if not passed] == []


def test_results_are_independent_of_worker_count(algorithm):
    assert read_run_contents(run_algorithm(algorithm, workers=1).id) == read_run_contents(
        run_algorithm(algorithm, workers=2).id
    )


def test_resumed_run_equals_uninterrupted_run(algorithm):
    def raise_after_batch(stage, done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.register_listener(raise_after_batch):
        run_algorithm(algorithm)
    assert stressdb.sql("SELECT DISTINCT teacher FROM outcomes").size == 1
    (resumed,) = stressdb.resume(mirror=False)
    assert read_run_contents(resumed.id) == read_run_contents(run_algorithm(algorithm).id)


def test_extended_run_equals_larger_run(algorithm):
    run = run_algorithm(algorithm)
    if not load_learner_class(algorithm).is_gradual:
        with pytest.raises(stressdb.StressdbError, match="the same grammar"):
            stressdb.extend(run, 2)
        return
    extended = stressdb.extend(run, 2, mirror=False)
    assert read_run_contents(extended.id) == read_run_contents(
        run_algorithm(algorithm, {"learners": run.study.learners + 2}).id
    )


def test_stored_run_equals_simulation_and_verifies(algorithm):
    run_algorithm(algorithm)
    run, simulator = stressdb.load(), create_simulator(algorithm)
    weights = simulator.simulate(Job(TEACHER, range(1, 2))).weights[0, 0]
    assert run.grammar(TEACHER) == dict(zip(simulator.grammar.parameters, weights, strict=True))
    assert set(run.verify().verdict) == {"identical"}


def test_first_generation_equals_single_learners_and_chains_verify(algorithm):
    single, chains = run_algorithm(algorithm), run_algorithm(algorithm, CHAINS)
    assert chains.grammar(TEACHER, generation=1) == single.grammar(TEACHER)
    generations = stressdb.sql(f"SELECT generation FROM outcomes WHERE run_id = {chains.id}").generation
    assert generations.value_counts().to_dict() == dict.fromkeys([1, 2], 2 * chains.study.learners)
    assert set(chains.verify().verdict) == {"identical"}


def test_analyses_apply_and_report_includes_methods(algorithm):
    run = run_algorithm(algorithm)
    tables = {
        analysis.name: run.analyze(analysis.name) for analysis in PRESENTERS if analysis.is_applicable(run.stored)
    }
    assert [name for name, table in tables.items() if table.empty] == []
    stored = stressdb.sql("SELECT teacher, avg(accuracy) FROM outcomes GROUP BY teacher")
    assert dict(tables["success"][["teacher", "accuracy"]].values) == pytest.approx(dict(stored.values))
    methods = run.stored.learner.methods()
    assert methods.endswith(".")
    assert methods in html.unescape(stressdb.report(run, mirror=False).read_text(encoding="utf-8"))


def sample_reference_forms(study, tableaux, values, random):
    """Return the index of each input's winning form in one evaluation by the reference implementation."""
    input_indices = range(len(tableaux.inputs))
    if study.learning.algorithm.startswith("edl"):
        grammar = dict(zip(combinations(range(len(tableaux.constraints)), 2), values.tolist(), strict=True))
        ranking = reference_edl.draw_ranking(grammar, random)
        return [reference_edl.sample_form(tableaux, index, ranking, random) for index in input_indices]
    is_ranking = study.learning.algorithm.startswith("stochastic-ot")
    noisy_values = reference_gla.add_noise(values, study.learning, is_ranking, random)
    row_ranges = (range(*tableaux.first_row[index : index + 2]) for index in input_indices)
    winners = (reference_gla.find_winners(tableaux.violations, rows, noisy_values, is_ranking) for rows in row_ranges)
    return [tableaux.form_of_candidate[random.choice(rows)] for rows in winners]


def compute_reference_probabilities(learner, values):
    """Return P(overt form | input): exact for MaxEnt, and estimated from SAMPLE_SIZE evaluations otherwise."""
    tableaux, random = learner.model.tableaux, Random(1)
    if not isinstance(learner.grammar, SampledGrammar):
        return np.exp(reference_maxent.compute_log_probabilities(tableaux, values))
    forms = [sample_reference_forms(learner.study, tableaux, values, random) for _ in range(SAMPLE_SIZE)]
    return np.bincount(np.ravel(forms), minlength=len(tableaux.forms)) / SAMPLE_SIZE


@pytest.mark.parametrize("teacher_count", [1, 3], ids=["shared teacher", "teacher per learner"])
def test_batch_grammar_matches_reference(algorithm, teacher_count):
    learner = create_simulator(algorithm).learner
    grammar, tableaux = learner.batch_grammar, learner.model.tableaux
    is_sampled = isinstance(grammar, SampledGrammar)  # The reference is sampled, even if the grammar integrates.
    max_value = 1 if algorithm.startswith("edl") else 6
    # A sampled grammar uses its large sample only at the last checkpoint.
    history = np.random.default_rng(1).uniform(0, max_value, (1 if is_sampled else 2, 3, len(grammar.parameters)))
    targets = learner.model.probabilities[:teacher_count]
    expected = np.array([[compute_reference_probabilities(learner, values) for values in row] for row in history])

    log_odds = grammar.log_odds(history[-1])[grammar.row_of_form]
    log_totals = np.logaddexp.reduceat(log_odds, tableaux.first_form[:-1])[tableaux.input_of_form]
    actual = np.exp(log_odds - log_totals).T
    if is_sampled:
        pooled = (actual + expected[-1]) / 2
        variances = pooled * (1 - pooled) * (1 / SAMPLE_SIZE + 1 / grammar.prediction_sample_size)
        assert (np.abs(actual - expected[-1]) <= 4 * np.sqrt(variances) + 1e-12).all()
    else:
        assert actual == pytest.approx(expected[-1], rel=1e-8)

    scores = grammar.scores(history, targets)
    overlaps = np.add.reduceat(np.minimum(targets, expected), tableaux.first_form[:-1], axis=2)
    tolerance = {"abs": 0.04, "rel": 0.08} if is_sampled else {"abs": 1e-9, "rel": 1e-4}
    assert scores.sse == pytest.approx(((targets - expected) ** 2).sum(axis=2), **tolerance)
    assert scores.accuracy == pytest.approx(overlaps.mean(axis=2), **tolerance)
    assert scores.min_overlap == pytest.approx(overlaps.min(axis=2), **tolerance)


@pytest.mark.parametrize("teacher_count", [1, 5], ids=["shared teacher", "teacher per learner"])
def test_compiled_maxent_success_matches_reference(teacher_count):
    simulator = create_simulator("maxent", {"words": 2_500})
    study, tableaux, grammar = simulator.study, simulator.model.tableaux, simulator.learner.batch_grammar
    teachers = SMALL_SETTINGS["teachers"]
    history = np.concatenate([simulator.simulate(Job(name, range(1, 6))).weights for name in teachers])
    indices = [simulator.model.get_language_index(teachers[index % 2]) for index in range(teacher_count)]
    targets = simulator.model.probabilities[indices]
    expected = [
        [
            reference_maxent.compute_success(study, tableaux, targets[index % teacher_count], weights)[0]
            for index, weights in enumerate(row)
        ]
        for row in history
    ]
    assert grammar.scores(history, targets).all_likeliest.tolist() == expected
    assert set(np.ravel(expected)) == {True, False}
