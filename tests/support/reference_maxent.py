"""Reference implementation of online MaxEnt (windows paper, §2.2). The compiled learner must agree with it."""

import math

import numpy as np


def learn(study, model, teacher, random):
    """Return one learner's final weights."""
    tableaux, learning, teacher_index = model.tableaux, study.learning, model.get_language_index(teacher)
    weights = np.array([sample_initial_weight(learning, random) for _ in tableaux.constraints])
    word_probabilities = model.probabilities[teacher_index] * model.frequencies[teacher_index, tableaux.input_of_form]
    for form in random.choices(range(len(word_probabilities)), word_probabilities, k=study.words):  # Sampling.
        weights = learn_word(learning, tableaux, weights, form, random)
    return weights


def learn_word(learning, tableaux, weights, form, random):
    floor = -math.inf if learning.floor == "none" else learning.floor
    parses = range(tableaux.first_candidate[form], tableaux.first_candidate[form + 1])
    parse = sample_candidate(parses, tableaux, weights, random, take_best=learning.parse == "best")  # Interpretation.
    produced = produce_candidate(learning, tableaux, weights, tableaux.input_of_form[form], random)  # Production.
    if produced != parse if learning.update_on == "parse" else produced not in parses:  # Update.
        rates = np.array([learning.rates.get(name, learning.rate) for name in tableaux.constraints])
        return np.maximum(floor, weights + rates * (tableaux.violations[produced] - tableaux.violations[parse]))
    return weights


def produce_candidate(learning, tableaux, weights, input_index, random):
    candidates = range(tableaux.first_row[input_index], tableaux.first_row[input_index + 1])
    return sample_candidate(candidates, tableaux, weights, random, take_best=False)


def sample_candidate(rows, tableaux, weights, random, take_best):
    harmonies = (-tableaux.violations[rows.start : rows.stop] @ weights).tolist()
    max_harmony = max(harmonies)
    return random.choices(
        rows, [harmony > max_harmony - 1e-9 if take_best else math.exp(harmony - max_harmony) for harmony in harmonies]
    )[0]


def sample_initial_weight(learning, random):
    if not isinstance(learning.initial, str):
        return learning.initial
    if learning.initial == "uniform":
        return random.uniform(*learning.range)
    while (weight := random.gauss(learning.mean, learning.sd)) < 0 and learning.initial == "truncated-normal":
        pass
    return max(weight, 0)


def compute_log_probabilities(tableaux, weights):
    """log P(overt form | input), in double precision."""
    harmony = -tableaux.violations @ weights
    harmony -= np.repeat(np.maximum.reduceat(harmony, tableaux.first_row[:-1]), np.diff(tableaux.first_row))
    forms = np.logaddexp.reduceat(harmony, tableaux.first_candidate[:-1])
    return forms - np.logaddexp.reduceat(forms, tableaux.first_form[:-1])[tableaux.input_of_form]


def compute_sse(model, teacher, weights):
    teacher_index = model.get_language_index(teacher)
    is_taught = model.frequencies[teacher_index, model.tableaux.input_of_form] > 0
    return (
        (model.probabilities[teacher_index] - np.exp(compute_log_probabilities(model.tableaux, weights)))[is_taught]
        ** 2
    ).sum()


def find_outcome(study, model, teacher, weights):
    logs = compute_log_probabilities(model.tableaux, weights)
    if study.outcome.likelihood == "tokens":
        logs *= model.frequencies[model.get_language_index(teacher), model.tableaux.input_of_form]
    likelihoods = dict(zip(model.language_indices, model.probabilities @ logs, strict=True))
    return max((language.name for language in model.languages if not language.same_as), key=likelihoods.get)


def compute_success(study, tableaux, targets, weights):
    """Return whether a grammar succeeds, and its accuracy. `targets` is the teacher's probability of each form."""
    probabilities, is_correct, overlaps = np.exp(compute_log_probabilities(tableaux, weights)), [], []
    for first, stop in zip(tableaux.first_form, tableaux.first_form[1:], strict=False):
        teacher, learner = targets[first:stop], probabilities[first:stop]
        if teacher.any():
            overlaps.append(np.minimum(teacher, learner).sum())
            if study.outcome.criterion == "likeliest":
                is_correct.append((teacher[learner > learner.max() * (1 - 1e-9)] == teacher.max()).all())
            else:
                is_correct.append(overlaps[-1] >= study.outcome.criterion)
    return all(is_correct), np.mean(overlaps)
