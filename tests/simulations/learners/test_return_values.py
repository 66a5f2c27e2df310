"""An invalid result of a user's function raises an error that names the function and the result."""

import numpy as np
import pytest

import stressdb
from stressdb import StressdbError

SETTINGS = {"teachers": "fixed-left-1", "lengths.max": 3, "learners": 2, "words": 10}


class Identity(stressdb.WordLearner):
    def update(self, values, word, random):
        return values


def run_subclass(**attributes):
    learner = type("Subject", (Identity,), {"__module__": __name__, **attributes})
    return stressdb.run("windows", SETTINGS | {"learning.algorithm": learner}, mirror=False)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (1.5, r"shape \(7,\).*got 1.5"),
        (None, "got None"),
        ([1.0], r"got shape \(1,\)"),
        (np.ones((1, 7)), r"got shape \(1, 7\)"),
        ([[1], [1, 2]], r"got \[\[1\], \[1, 2\]\]"),
        (["1"] * 7, r"got \['1'"),
        (np.ones(7, complex), "got array"),
        ([0, 0, np.nan, 0, 0, 0, 0], "nan for 'WSP' at word 0"),
        ([0, 0, np.inf, 0, 0, 0, 0], "inf for 'WSP' at word 0"),
    ],
)
def test_invalid_update_result_is_refused(result, message):
    with pytest.raises(StressdbError, match=f"Subject.update .*{message}"):
        run_subclass(update=lambda *_: result)


def test_update_may_return_a_list_of_integers():
    assert list(run_subclass(update=lambda *_: list(range(7))).grammar().values()) == list(range(7))


def learn_with_scalar_measure(self, lesson):
    lesson.measures["errors"] = 3
    return Identity.learn(self, lesson)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"learn": lambda *_: None}, "Subject.learn .*got None"),
        ({"learn": learn_with_scalar_measure}, r"measures\['errors'\].*got 3"),
        ({"initial_grammars": lambda *_: np.zeros(7)}, r"Subject.initial_grammars .*\(2, 7\).*got shape \(7,\)"),
        ({"initial_grammars": lambda *_: np.full((2, 7), np.nan)}, "Subject.initial_grammars .*got nan"),
        ({"theory": "maxent"}, "Subject.theory must be a subclass of stressdb.Grammar, got 'maxent'"),
    ],
)
def test_invalid_result_of_another_learner_method_is_refused(attributes, message):
    with pytest.raises(StressdbError, match=message):
        run_subclass(**attributes)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda _: None, "got None"),
        (lambda probabilities: probabilities[:3], r"got shape \(3,\)"),
        (lambda probabilities: probabilities * 2, "the sum is 2 "),
        (lambda probabilities: probabilities * np.nan, "the sum is nan"),
    ],
)
def test_invalid_candidate_probabilities_are_refused(transform, message):
    class Theory(stressdb.MaxEnt):
        def candidate_probabilities(self, values):
            return transform(super().candidate_probabilities(values))

    with pytest.raises(StressdbError, match=f"Theory.candidate_probabilities .*{message}"):
        run_subclass(theory=Theory)


@pytest.mark.parametrize("result", [None, "1", [1, 2], np.ones(2)])
def test_invalid_constraint_result_is_refused(result):
    with pytest.raises(StressdbError, match="The constraint 'Mine' must return a number"):
        stressdb.tableau(stressdb.study("windows", SETTINGS, constraints={"Mine": lambda _: result}))


@pytest.mark.parametrize("frequency", [None, "1", np.nan, -1])
def test_invalid_language_frequency_is_refused(frequency):
    def get_forms(word):
        return {"1".ljust(len(word), "0"): 1, "1".rjust(len(word), "0"): frequency}

    with pytest.raises(StressdbError, match=r"mine gives the form .* the frequency"):
        stressdb.tableau(stressdb.study("windows", SETTINGS, languages={"mine": get_forms}))
