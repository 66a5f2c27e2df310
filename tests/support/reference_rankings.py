"""Brute-force ranking arguments: try every ranking."""

from itertools import pairwise, permutations

import numpy as np


def find_optimal_candidates(tableaux, ranking):
    """Return the set of optimal candidates of each input."""
    winners = []
    for start, stop in pairwise(tableaux.first_row.tolist()):
        profiles = {row: tableaux.violations[row, list(ranking)].tolist() for row in range(start, stop)}
        best = min(profiles.values())
        winners.append(frozenset(row for row, profile in profiles.items() if profile == best))
    return tuple(winners)


def group_rankings_by_winners(tableaux, is_attested, constraints=None):
    """Map each choice of attested winners to the set of rankings of `constraints` that give it."""
    groups = {}
    for ranking in permutations(range(len(tableaux.constraints)) if constraints is None else constraints):
        winners = find_optimal_candidates(tableaux, ranking)
        if all(is_attested[row] for rows in winners for row in rows):
            groups.setdefault(winners, set()).add(ranking)
    return groups


def select_rankings(conditions, constraint_count):
    """Return the rankings that meet `conditions`, each a sequence of "W", "L" and ""."""
    return {
        ranking
        for ranking in permutations(range(constraint_count))
        if all(next((marks[index] for index in ranking if marks[index]), "") == "W" for marks in conditions)
    }


def draw_tableau_rows(
    seed, parse_probability=0.0, variant_probability=0.0, is_consistent=True, constraint_count=5, mean=0.5
):
    """Return the columns of a random tableau file. If `is_consistent`, one ranking gives every input's winners."""
    random = np.random.default_rng(seed)
    ranking, rows = random.permutation(constraint_count), []
    for input_index in range(random.integers(2, 6)):
        violations = random.poisson(mean, (random.integers(2, 7), constraint_count))
        forms = np.cumsum(random.random(len(violations)) >= parse_probability)
        profiles = violations[:, ranking if is_consistent else random.permutation(constraint_count)].tolist()
        is_winner = np.array([profile == min(profiles) for profile in profiles])
        if not is_consistent and random.random() < 0.1:
            is_winner = np.arange(len(forms)) == random.integers(len(forms))
        is_winner |= random.random(len(forms)) < variant_probability
        rows += [
            (
                f"i{input_index}",
                f"f{form}",
                f"c{index}",
                int(is_winner[forms == form].any()),
                *violations[index].tolist(),
            )
            for index, form in enumerate(forms)
        ]
    return ["input", "output", "hidden", "frequency", *(f"C{index}" for index in range(constraint_count))], rows
