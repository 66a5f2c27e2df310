"""Brute-force reference implementations of factorial typologies. A language is a tuple of sets of winning forms."""

from collections import Counter
from itertools import pairwise, permutations

import numpy as np
from scipy import optimize


def _split_by_input(tableaux):
    """Return (violations, overt forms) for the candidates of each input."""
    forms = np.array(tableaux.forms, object)[tableaux.form_of_candidate]
    return [(tableaux.violations[start:stop], forms[start:stop]) for start, stop in pairwise(tableaux.first_row)]


def evaluate_ranking(tableaux, ranking):
    language = []
    for violations, forms in _split_by_input(tableaux):
        for constraint in ranking:
            is_best = violations[:, constraint] == violations[:, constraint].min()
            violations, forms = violations[is_best], forms[is_best]
        language.append(frozenset(forms))
    return tuple(language)


def evaluate_weights(tableaux, weights):
    penalties = [(violations @ weights, forms) for violations, forms in _split_by_input(tableaux)]
    return tuple(
        frozenset(forms[np.isclose(input_penalties, input_penalties.min(), rtol=1e-12, atol=0)])
        for input_penalties, forms in penalties
    )


def count_rankings(tableaux):
    """Count the rankings that generate each language."""
    rankings = permutations(range(len(tableaux.constraints)))
    return Counter(evaluate_ranking(tableaux, ranking) for ranking in rankings)


def search_hg_languages(tableaux):
    """Add one input at a time, and solve a linear program for each branch."""
    constraint_count = len(tableaux.constraints)
    branches = [((), np.empty((0, constraint_count)))]
    for violations, forms in _split_by_input(tableaux):
        profiles = np.unique(violations, axis=0)
        profiles = np.array(
            [profile for profile in profiles if (profiles <= profile).all(axis=1).sum() == 1]
        )  # Drop bounded ones.
        extended_branches = []
        for language, rows in branches:
            for index, winner in enumerate(profiles):
                extended_rows = np.vstack([rows, np.delete(profiles, index, axis=0) - winner])
                if optimize.linprog(
                    np.ones(constraint_count), -extended_rows, -np.ones(len(extended_rows)), bounds=(1, None)
                ).success:
                    extended_branches.append(
                        ((*language, frozenset(forms[(violations == winner).all(axis=1)])), extended_rows)
                    )
        branches = extended_branches
    return {language for language, _ in branches}
