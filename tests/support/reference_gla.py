"""Reference implementation of the Gradual Learning Algorithm. The compiled learner must agree with it."""

import numpy as np

from support.reference_maxent import sample_initial_weight


def learn(study, model, teacher, random):
    """Return one learner's final values."""
    tableaux, learning, teacher_index = model.tableaux, study.learning, model.get_language_index(teacher)
    values = np.array([sample_initial_weight(learning, random) for _ in tableaux.constraints], dtype=float)
    word_probabilities = model.probabilities[teacher_index] * model.frequencies[teacher_index, tableaux.input_of_form]
    for form in random.choices(range(len(word_probabilities)), word_probabilities, k=study.words):
        values = learn_word(learning, tableaux, values, form, random)
    return values


def learn_word(learning, tableaux, values, form, random):
    is_ranking, input_index = learning.algorithm == "stochastic-ot", tableaux.input_of_form[form]

    def sample_winner(rows, evaluation_values):
        return random.choice(find_winners(tableaux.violations, rows, evaluation_values, is_ranking))

    candidates = range(tableaux.first_row[input_index], tableaux.first_row[input_index + 1])
    parses = range(tableaux.first_candidate[form], tableaux.first_candidate[form + 1])
    produced = sample_winner(candidates, first_noise := add_noise(values, learning, is_ranking, random))
    if produced in parses:
        return values
    if learning.parse == "expected":
        attempts = (produce_candidate(learning, tableaux, values, input_index, random) for _ in range(1000))
        if (parse := next((winner for winner in attempts if winner in parses), None)) is None:
            return values
    else:
        parse = sample_winner(
            parses, first_noise if learning.parse == "best" else add_noise(values, learning, is_ranking, random)
        )
    difference = tableaux.violations[produced] - tableaux.violations[parse]
    rates = np.array(learning.get_rates(tableaux.constraints))
    return np.maximum(learning.least_weight, values + rates * (np.sign(difference) if is_ranking else difference))


def produce_candidate(learning, tableaux, values, input_index, random):
    is_ranking = learning.algorithm == "stochastic-ot"
    candidates = range(tableaux.first_row[input_index], tableaux.first_row[input_index + 1])
    noisy_values = add_noise(values, learning, is_ranking, random)
    return random.choice(find_winners(tableaux.violations, candidates, noisy_values, is_ranking))


def add_noise(values, learning, is_ranking, random):
    noisy = [value + random.gauss(0, learning.noise) for value in values.tolist()]
    if is_ranking:
        return [round(value, 9) for value in noisy]
    return [max(value, learning.least_weight) for value in noisy]


def find_winners(violations, rows, values, is_ranking):
    row_violations = violations[rows.start : rows.stop]
    if is_ranking:  # The violations of constraints with equal values are summed.
        strata = np.equal.outer(values, sorted(set(values), reverse=True))
        costs = (row_violations @ strata).round(9).tolist()
    else:
        costs = (row_violations @ values).round(9).tolist()
    min_cost = min(costs)
    return [row for row, cost in zip(rows, costs, strict=True) if cost == min_cost]
