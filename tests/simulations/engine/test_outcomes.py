"""Classification of a learner's outcome."""

import numpy as np
import pytest
from support.reference_maxent import compute_log_probabilities
from support.runs import run_languages
from support.simulations import build_study_model, simulate


def test_tie_breaking_is_unbiased_between_sides():
    settings = {"learning.initial": 0, "learning.rate": 1e-300, "words": 1, "lengths.max": 2}
    sides = [build_study_model("windows", settings).languages[index].side for index in range(30)]
    learned = simulate("windows", settings, "fixed-left-1", 2000).learned[0]
    assert np.mean([sides[index] == "left" for index in learned]) == pytest.approx(0.5, abs=0.05)


INITIAL, ANTEPENULT = {"rule": "fixed", "side": "left", "size": 1}, {"rule": "fixed", "side": "right", "size": 3}
SHORT_WORDS = {
    "learners": 60,
    "words": 2000,
    "learning.initial": 0,
    "lengths": {"max": 5, "frequencies": {"2": 1, "3": 1, "4": 0, "5": 0}},
    "inputs.heavy": "none",
    "grammar.constraints": "AlignHeadLeft,AlignHeadRight,Iamb,Trochee",
}


@pytest.mark.parametrize("outcome", [{"likelihood": "types"}, {"likelihood": "tokens"}, {"distance": "sse"}])
def test_untaught_inputs_break_ties(outcome):
    run = run_languages({"antepenult": ANTEPENULT, "initial": INITIAL}, SHORT_WORDS | {"outcome": outcome})
    assert run.predictions().query("overt == '10000'").predicted.min() > 0.9
    assert set(run.confusion().learned) == {"initial"}


@pytest.mark.parametrize(("rival", "outcome"), [(INITIAL, "rival"), (ANTEPENULT, "short")])
def test_partial_language_loses_tie_only_to_matching_language(rival, outcome):
    short = {"rule": "table", "forms": {"LL": "10", "LLL": "100"}}
    assert set(run_languages({"short": short, "rival": rival}, SHORT_WORDS).confusion().learned) == {outcome}


@pytest.mark.parametrize("likelihood", ["types", "tokens"])
def test_sse_outcome_minimizes_squared_error(likelihood):
    settings = {"words": 100, "outcome": {"distance": "sse", "likelihood": likelihood}}
    model, batch = build_study_model("windows", settings), simulate("windows", settings, "window-right-5", 50)
    weights = model.frequencies[0, model.tableaux.input_of_form] if likelihood == "tokens" else 1
    probabilities = np.exp([compute_log_probabilities(model.tableaux, grammar) for grammar in batch.weights[0]])
    errors = (weights * (probabilities[:, None] - model.probabilities) ** 2).sum(axis=2)
    assert errors[np.arange(50), batch.learned[0]] == pytest.approx(errors.min(axis=1))
    assert (batch.learned != simulate("windows", {"words": 100}, "window-right-5", 50).learned).any()
