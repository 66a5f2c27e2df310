"""Success, accuracy and words to criterion."""

from pathlib import Path

import numpy as np
import pytest
from support import reference_maxent
from support.runs import run_small_study
from support.simulations import load_and_compile, simulate

from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.grammars.maxent import MaxEnt

VARYING = {"rule": "table", "forms": {"LL": {"10": 1, "01": 1}, "LHL": {"010": 5, "001": 3}, "LLLL": "0010"}}


@pytest.mark.parametrize("criterion", ["likeliest", 0.55])
@pytest.mark.parametrize(
    ("teacher", "settings"),
    [
        ("window-right-3", {"words": 1000}),
        ("window-left-2", {"learning.mean": 3000, "learning.sd": 1000, "learning.rate": 20, "words": 400}),
        ("varying", {"languages.varying": VARYING, "words": 150, "learning.initial": 0, "learning.rate": 0.2}),
    ],
)
def test_success_and_accuracy_match_reference(teacher, settings, criterion):
    study, model = load_and_compile("windows", settings | {"outcome.criterion": criterion})
    batch = Simulator(study, model).simulate(Job(teacher, range(1, 61)))
    targets = model.probabilities[model.get_language_index(teacher)]
    success, accuracy = zip(
        *(reference_maxent.compute_success(study, model.tableaux, targets, weights) for weights in batch.weights[0]),
        strict=True,
    )
    assert 0 < sum(success) < 60
    assert batch.success[0].tolist() == list(success)
    assert batch.accuracy[0] == pytest.approx(accuracy)


def test_chain_success_is_scored_against_previous_generation():
    study, model = load_and_compile("windows", {"words": 900, "chains": {"generations": 2, "transmit": "distribution"}})
    batch = Simulator(study, model).simulate(Job("window-left-3", range(1, 41)))
    expected = [
        reference_maxent.compute_success(
            study, model.tableaux, MaxEnt(model.tableaux).probabilities(teacher[None])[0], learner
        )
        for teacher, learner in zip(*batch.weights, strict=True)
    ]
    assert np.column_stack([batch.success[1], batch.accuracy[1]]) == pytest.approx(np.array(expected))


def test_tie_with_incorrect_form_is_failure():
    Path("tie.txt").write_text("\t\t\tA\tB\na\tright\t1\t1\t0\n\twrong\t0\t1\t0\n\tworse\t0\t1\t1\n")
    batch = simulate("tie.txt", {"words": 2000, "learning.rate": 0.1}, "tie", 5)
    assert not batch.success.any()
    assert batch.accuracy == pytest.approx(0.5, abs=0.01)


def test_words_to_criterion_is_first_successful_checkpoint():
    def simulate_words(words):
        return simulate("windows", {"words": words, "checkpoints": words // 400}, "window-left-4", 100)

    successes = np.array([simulate_words(words).success[0] for words in (400, 800, 1200, 1600)])
    expected = np.where(successes.any(axis=0), 400 * (1 + successes.argmax(axis=0)), -1)
    assert len(set(expected)) > 3
    assert simulate_words(1600).words_to_criterion[0].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("words", "checkpoints", "expected"),
    [(10_000, 4, [0, 10, 100, 1000, 10_000]), (8, 6, [0, 1, 2, 3, 4, 6, 8]), (3, 25, [0, 1, 2, 3]), (7, 1, [0, 7])],
)
def test_checkpoints_can_be_spaced_logarithmically(words, checkpoints, expected):
    settings = {"words": words, "checkpoints": checkpoints, "learners": 2, "teachers": "window-left-3"}
    run, linear_run = run_small_study(settings | {"spacing": "log"}), run_small_study(settings)
    assert run.curves().words.tolist() == expected
    assert run.grammar() == linear_run.grammar()
