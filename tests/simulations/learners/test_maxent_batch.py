"""Compare batch gradient descent with a reference step, and with the step counts of Pater and Prickett's learner."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.simulations import load_and_compile

from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.scores import CENSORED
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.fitting.maxent_likelihood import MaxEntLikelihood
from stressdb.simulations.learners.lessons import Lesson
from stressdb.simulations.learners.maxent_batch import BatchMaxEnt

BATCH = {"learning.algorithm": "maxent-batch"}


def apply_reference_step(tableaux, word_probabilities, weights, rates, floor):
    def compute_expected_violations(first, stop):
        odds = np.exp(-tableaux.violations[first:stop] @ weights)
        return odds @ tableaux.violations[first:stop] / odds.sum()

    change = 0
    for form in np.flatnonzero(word_probabilities):
        input_index = tableaux.input_of_form[form]
        expected = compute_expected_violations(*tableaux.first_row[input_index : input_index + 2])
        change += word_probabilities[form] * (
            expected - compute_expected_violations(*tableaux.first_candidate[form : form + 2])
        )
    return np.maximum(floor, weights + rates * change)


def create_lesson(teachers, teacher_of_learner, start, checkpoints):
    streams = Streams(1, "teacher", range(1, len(start) + 1), 1)
    return Lesson(teachers, np.array(teacher_of_learner), start, np.array(checkpoints), streams, np.zeros(1, int))


@pytest.fixture
def gradient_calls(monkeypatch):
    calls, with_gradient = [], MaxEntLikelihood.evaluate_with_gradient
    monkeypatch.setattr(
        MaxEntLikelihood, "evaluate_with_gradient", lambda *arguments: calls.append(1) or with_gradient(*arguments)
    )
    return calls


@pytest.mark.parametrize("floor", [0.5, "none"])
def test_matches_reference_with_variation_and_untaught_inputs(floor):
    settings = {"lengths.max": 4, "learning.floor": floor, "learning.rate": 0.5, "learning.rates.WSP": 2}
    study, model = load_and_compile("windows", BATCH | settings)
    tableaux, random = model.tableaux, np.random.default_rng(1)
    teachers = random.random((2, len(tableaux.forms))) ** 8 * (tableaux.input_of_form % 3 > 0)
    teachers /= teachers.sum(axis=1, keepdims=True)
    start = np.repeat(random.uniform(0.5, 2, (2, 7)), 2, axis=0)
    lesson = create_lesson(teachers, [1, 0, 1, 1], start, range(5, 26))
    history = BatchMaxEnt(study, model).learn(lesson)
    rates = np.array([2 if name == "WSP" else 0.5 for name in tableaux.constraints])
    for index, weights in enumerate(start):
        word_probabilities = teachers[lesson.teacher_of_learner[index]]
        for actual in history[:, index]:
            assert actual == pytest.approx(weights)
            weights = apply_reference_step(tableaux, word_probabilities, weights, rates, study.learning.least_weight)


def test_identical_learners_share_one_trajectory(gradient_calls):
    simulator = Simulator(*load_and_compile("windows", BATCH | {"learning.initial": 1, "words": 10}))
    batches = [simulator.simulate(Job("fixed-left-1", learners)) for learners in (range(1, 5), range(5, 9))]
    assert len(gradient_calls) == 10
    assert len(np.unique(np.concatenate([batch.weights[0] for batch in batches]), axis=0)) == 1


def test_cancelled_lesson_takes_no_steps_and_is_not_cached(gradient_calls):
    study, model = load_and_compile("windows", BATCH)
    word_probabilities = model.probabilities[:1] * model.frequencies[0, model.tableaux.input_of_form]
    learner, lesson = BatchMaxEnt(study, model), create_lesson(word_probabilities, [0], np.ones((1, 7)), [0, 10])
    learner.learn(replace(lesson, cancelled=np.ones(1, int)))
    assert not gradient_calls
    np.testing.assert_array_equal(learner.learn(lesson), BatchMaxEnt(study, model).learn(lesson))


@pytest.mark.parametrize("violations", [1, 300])
def test_tableau_file_defaults_match_frequencies_at_any_scale(violations):
    Path("coda.txt").write_text(
        f"\t\t\tNoCoda\tMax\n\t\t\tNoCoda\tMax\npat\tpat\t30\t{violations}\t0\n\tpa\t10\t0\t{violations}\n"
    )
    study, model = load_and_compile("coda.txt", BATCH)
    simulator = Simulator(study, model)
    weights = simulator.simulate(Job(model.languages[0].name, range(1, 2))).weights[0]
    assert study.learners == 1
    assert simulator.learner.grammar.probabilities(weights)[0] == pytest.approx([0.75, 0.25])


def count_steps_to_criterion(peer_data, steps, teachers=None):
    settings = {
        "languages": False,
        "typology.table": peer_data / "typology/tesar-smolensky-124.csv",
        "learning.rate": 4,
        "learning.initial": 1,
        "learning.floor": 0,
        "outcome.criterion": 0.9,
        "words": steps,
        "checkpoints": steps,
    }
    simulator = Simulator(*load_and_compile("tesar-smolensky", BATCH | settings))
    jobs = [Job(teacher, range(1, 2)) for teacher in teachers or simulator.model.language_indices]
    return [simulator.simulate(job).words_to_criterion.item() for job in jobs]


def test_step_counts_match_known_values(peer_data):
    assert count_steps_to_criterion(peer_data, 60, ["ts6", "ts9", "ts11", "ts2", "ts4"]) == [1, 26, 27, 29, 48]


@pytest.mark.slow
def test_learns_61_of_124_languages_in_1000_steps(peer_data):
    assert sum(steps != CENSORED for steps in count_steps_to_criterion(peer_data, 1000)) == 61
