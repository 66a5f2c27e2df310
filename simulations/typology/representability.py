"""Search for a grammar that represents a language, to distinguish "impossible" from "hard to learn"."""

import time

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.fitting.maxent_likelihood import MaxEntLikelihood
from stressdb.simulations.fitting.optimization import Objective
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.typology.inequalities import solve_inequalities
from stressdb.simulations.typology.rankings import Mask, find_ranking, to_ranking_values
from stressdb.simulations.typology.separation import Verdict, find_separating_weights, round_weights

PROBABILITY_TOLERANCE = 1e-3
"""For a language with variation, the maximum absolute error in any form's probability."""


def find_maxent_grammar(
    tableaux: Tableaux, probabilities: Floats, floor: float, timeout: float, guess: Floats | None = None
) -> Verdict:
    """Search for MaxEnt weights of at least `floor` (−∞ for no floor) that give the forms' `probabilities`.

    `timeout` is in seconds. `guess` has weights to try first, at any scale.
    """
    deadline = time.monotonic() + timeout
    if has_variation(probabilities):
        return _match_probabilities(tableaux, probabilities, floor, deadline, guess)
    return _find_weights(tableaux, probabilities[tableaux.form_of_candidate] > 0, floor, deadline, guess)


def find_noisy_grammar(
    tableaux: Tableaux, probabilities: Floats, floor: float | None, timeout: float, guess: Floats | None = None
) -> Verdict:
    """Search like `find_maxent_grammar`, in Noisy HG or, if `floor` is None, in OT.

    In these theories each evaluation has winners, and variation comes from noise. Each variant must therefore win
    under some grammar whose other winners are also forms of the language.
    """
    deadline = time.monotonic() + timeout

    def search_grammar(is_correct: Mask) -> Verdict:
        if floor is None:
            return _find_ranking_values(tableaux, is_correct, deadline)
        return _find_weights(tableaux, is_correct, floor, deadline, guess)

    is_attested = probabilities[tableaux.form_of_candidate] > 0
    if not has_variation(probabilities):
        return search_grammar(is_attested)
    for form in np.flatnonzero((probabilities > 0) & (probabilities < 1)).tolist():
        input_index = tableaux.input_of_form[form]
        input_rows = slice(*tableaux.first_row[input_index : input_index + 2])
        parses = tableaux.violations[slice(*tableaux.first_candidate[form : form + 2])]
        is_correct = is_attested.copy()
        # For this input, accept only the form's parses and the candidates with identical violations.
        is_correct[input_rows] &= (tableaux.violations[input_rows, None] == parses).all(axis=2).any(axis=1)
        if (finding := search_grammar(is_correct).finding) in ("impossible", "unknown"):
            return Verdict(finding)
    return Verdict("forms possible")


def has_variation(probabilities: Floats) -> bool:
    return bool(((probabilities > 0) & (probabilities < 1)).any())


def _find_ranking_values(tableaux: Tableaux, is_correct: Mask, deadline: float) -> Verdict:
    inputs = tableaux.input_of_candidate
    try:
        ranking = find_ranking(tableaux.violations, inputs, is_correct, deadline)
    except TimeoutError:
        return Verdict("unknown")
    if ranking is None:
        return Verdict("impossible")
    return Verdict("possible", to_ranking_values(ranking, len(tableaux.constraints)))


def _find_weights(tableaux: Tableaux, is_correct: Mask, floor: float, deadline: float, guess: Floats | None) -> Verdict:
    if (weights := _scale_guess(tableaux, is_correct, guess, floor, margin=1)) is not None:
        return Verdict("possible", weights)
    verdict = find_separating_weights(tableaux, is_correct, floor, deadline)
    if verdict.finding != "impossible" or not -np.inf < floor < 0:
        return verdict
    # Any weights can be scaled down to satisfy a negative floor. That preserves the winners, with smaller margins.
    finding, weights = find_separating_weights(tableaux, is_correct, -np.inf, deadline)
    if weights is None:
        return Verdict(finding)
    return Verdict("marginal", np.maximum(weights * floor / min(weights.min(), floor), floor))


def _scale_guess(
    tableaux: Tableaux, is_correct: Mask, guess: Floats | None, floor: float, margin: float
) -> Floats | None:
    """Return a multiple of `guess` that satisfies `floor` and makes correct candidates win by `margin`, or None."""
    if guess is None:
        return None
    penalties, starts = tableaux.violations @ guess, tableaux.first_row[:-1]
    correct_penalties, rival_penalties = (
        np.minimum.reduceat(np.where(mask, penalties, np.inf), starts) for mask in (is_correct, ~is_correct)
    )
    min_margin = (rival_penalties[correct_penalties < np.inf] - correct_penalties[correct_penalties < np.inf]).min()
    if min_margin <= 1e-9 * np.abs(penalties).max():
        return None
    weights: Floats = guess * np.ceil(max(margin / min_margin, floor / guess.min() if guess.min() > 0 else 0, 1))
    return weights if weights.min() >= floor else None


def _match_probabilities(
    tableaux: Tableaux, probabilities: Floats, floor: float, deadline: float, guess: Floats | None
) -> Verdict:
    """Match variation by maximum likelihood. A mismatch is no proof of impossibility, since the search may stall."""
    input_totals = tableaux.sum_by_input(probabilities)[tableaux.input_of_form]

    def is_close(weights: Floats) -> bool:
        return bool(
            np.abs(MaxEnt(tableaux).probabilities(weights[None])[0] * input_totals - probabilities).max()
            < PROBABILITY_TOLERANCE
        )

    weights = _scale_guess(tableaux, probabilities[tableaux.form_of_candidate] > 0, guess, floor, margin=20)
    if weights is None or not is_close(weights):
        weights = _fit_weights(tableaux, probabilities, floor, deadline)
    if is_close(weights):
        return Verdict("possible", round_weights(weights, floor, is_close))
    if len(tableaux.forms) < len(tableaux.candidates) or time.monotonic() > deadline:
        return Verdict("unknown")
    solution = solve_inequalities(*_build_odds_inequalities(tableaux, probabilities), floor, deadline)
    if solution.weights is not None and is_close(solution.weights):
        return Verdict("possible", round_weights(solution.weights, floor, is_close))
    return Verdict("unknown" if solution.conflict is None else "impossible")


def _fit_weights(tableaux: Tableaux, probabilities: Floats, floor: float, deadline: float) -> Floats:
    no_prior = np.zeros(len(tableaux.constraints))
    objective = Objective(MaxEntLikelihood(tableaux, probabilities), no_prior + floor, no_prior, no_prior)
    return objective.maximize(0.1 / objective.likelihood.violation_scales, deadline=deadline).weights


def _build_odds_inequalities(tableaux: Tableaux, probabilities: Floats) -> tuple[Floats, Floats]:
    """Require each form's harmony deficit from its input's modal form to equal their log odds.

    Return the matrix and lower bounds. This is valid only without hidden structure.
    """
    inputs, slack = tableaux.input_of_form, PROBABILITY_TOLERANCE / 4
    modal_forms = np.lexsort((-probabilities, inputs))[tableaux.first_form[:-1]][inputs]
    contrasts = tableaux.violations - tableaux.violations[modal_forms]
    is_attested = probabilities > 0
    is_unattested = ~is_attested & is_attested[modal_forms]
    log_odds = np.log(probabilities[modal_forms][is_attested] / probabilities[is_attested])
    min_unattested_log_odds = np.log(np.diff(tableaux.first_form)[inputs][is_unattested] / slack)
    return (
        np.vstack([contrasts[is_attested], -contrasts[is_attested], contrasts[is_unattested]]),
        np.concatenate([log_odds - slack, -log_odds - slack, min_unattested_log_odds]),
    )
