"""Early stopping at the first success."""

import numpy as np
import pytest
from support.simulations import load_and_compile

import stressdb
from stressdb.simulations.core.scores import CENSORED
from stressdb.simulations.engine.batches import Job, Simulator

JOB = Job("window-right-3", range(1, 41))
STUDY = {"lengths.max": 5, "words": 1_000}


def simulate_batch(overrides):
    return Simulator(*load_and_compile("windows", STUDY | overrides)).simulate(JOB)


@pytest.mark.parametrize("criterion", ["likeliest", 0.6])
@pytest.mark.parametrize("checkpoints", [1, 7, 100])
def test_learner_is_frozen_at_first_success_for_any_checkpoints(criterion, checkpoints):
    settings = {"outcome.criterion": criterion, "learning.initial": 5}
    unstopped = simulate_batch(settings | {"checkpoints": 100})
    stopped = simulate_batch(settings | {"checkpoints": checkpoints, "learning.stop_every": 10})
    words = stopped.words_to_criterion[0]
    assert len(set(words)) > 10
    np.testing.assert_array_equal(words, unstopped.words_to_criterion[0])
    np.testing.assert_array_equal(stopped.success[0], words != CENSORED)
    stop_indices = np.where(words == CENSORED, 100, words // 10)
    np.testing.assert_array_equal(stopped.final_sse[0], unstopped.trajectories[np.arange(40), stop_indices])
    if checkpoints == 100:
        frozen = np.take_along_axis(unstopped.trajectories, np.minimum(np.arange(101), stop_indices[:, None]), axis=1)
        np.testing.assert_array_equal(stopped.trajectories, frozen)


def test_success_is_tested_after_last_word():
    stopped, unstopped = simulate_batch({"learning.stop_every": 5_000}), simulate_batch({})
    np.testing.assert_array_equal(stopped.weights, unstopped.weights)
    assert set(stopped.words_to_criterion[0]) == {1_000, CENSORED}


def test_report_methods_mention_early_stopping():
    run = stressdb.run("windows", STUDY | {"learners": 2, "learning.stop_every": 100}, mirror=False)
    assert "up to 1,000 words, stopping at success" in stressdb.report(run, mirror=False).read_text(encoding="utf-8")
