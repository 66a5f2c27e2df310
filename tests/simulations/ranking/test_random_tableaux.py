"""On seeded random tableaux, every table of `ranking` agrees with trying every ranking."""

from itertools import combinations, permutations, product

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from support import reference_rankings as reference

from stressdb.rankings import load_rankings
from stressdb.simulations.ranking.study_rankings import RankingOptions

KINDS = {
    "plain": {},
    "hidden": {"parse_probability": 0.5},
    "variation": {"variant_probability": 0.25},
    "both": {"parse_probability": 0.3, "variant_probability": 0.15},
}
SEED_COUNT = 40


def iter_cases(kind, is_consistent=True, method="rcd", **options):
    """Yield the product's rankings, the tableaux, the attested candidates and the brute-force choices."""
    for seed in range(SEED_COUNT if is_consistent else 4 * SEED_COUNT):
        columns, rows = reference.draw_tableau_rows(seed, **KINDS[kind], is_consistent=is_consistent, **options)
        pd.DataFrame(rows, columns=columns).to_csv("random.csv", index=False)
        settings = {"grammar.faithfulness": "C0,C1,C2"}
        rankings = load_rankings("random.csv", settings, None, RankingOptions(method, None, False, 60))
        tableaux = rankings.model.tableaux
        is_attested = rankings.model.probabilities[0][tableaux.form_of_candidate] > 0
        yield rankings, tableaux, is_attested, reference.group_rankings_by_winners(tableaux, is_attested)


def get_marks(frame, tableaux):
    return frame[tableaux.constraints].to_numpy().tolist()


def find_candidate(tableaux, input_name, name):
    index = tableaux.input_indices[input_name]
    return tableaux.candidates.index(name, *tableaux.first_row[index : index + 2])


@pytest.mark.parametrize("kind", KINDS)
def test_each_basis_is_exact_and_irredundant(kind):
    disjunction_count = multiple_choice_count = 0
    for rankings, tableaux, _, groups in iter_cases(kind):
        table = rankings.build_table("conditions")
        assert table.attrs["choice_count"] == len(groups)
        ranking_sets = []
        for number in range(1, len(groups) + 1):
            conditions = get_marks(table[table.choice == number], tableaux)
            ranking_sets.append(allowed := reference.select_rankings(conditions, 5))
            for index, marks in enumerate(conditions):
                others = conditions[:index] + conditions[index + 1 :]
                disjunction_count += marks.count("W") > 1
                for column in (column for column, mark in enumerate(marks) if mark):
                    weakened = [*marks[:column], "", *marks[column + 1 :]]
                    assert reference.select_rankings([*others, weakened], 5) != allowed
            w_sets = [tuple(mark == "W" for mark in marks) for marks in conditions]
            assert len(set(w_sets)) == len(w_sets)
        assert sorted(map(sorted, ranking_sets)) == sorted(map(sorted, groups.values()))
        every_ranking = set().union(*ranking_sets)
        assert table.shared.tolist() == [
            every_ranking <= reference.select_rankings([marks], 5) for marks in get_marks(table, tableaux)
        ]
        multiple_choice_count += len(groups) > 1
    assert disjunction_count > 5
    assert (multiple_choice_count > 5) == (kind != "plain")


def test_supporting_pairs_have_the_marks_of_their_condition():
    for rankings, tableaux, is_attested, _ in iter_cases("plain"):
        table = rankings.build_table("conditions")
        for row, marks in zip(table.itertuples(), np.array(get_marks(table, tableaux)), strict=True):
            pairs = zip(*(text.split("; ") for text in (row.input, row.winner, row.loser)), strict=True)
            winners, losers = np.array(
                [[find_candidate(tableaux, name, each) for each in pair] for name, *pair in pairs]
            ).T
            margins = tableaux.violations[losers] - tableaux.violations[winners]
            assert is_attested[winners].all()
            assert (margins[:, marks == "W"] > 0).all()
            assert (margins[:, marks == "L"] < 0).any(axis=0).all()


@pytest.mark.parametrize("method", ["rcd", "bcd", "lfcd"])
def test_every_refinement_of_the_strata_gives_the_language(method):
    for rankings, tableaux, _, groups in iter_cases("both", method=method):
        for _, table in rankings.build_table("strata").groupby("choice"):
            strata = [
                [tableaux.constraints.index(name) for name in rows.constraint] for _, rows in table.groupby("stratum")
            ]
            refinements = {sum(parts, ()) for parts in product(*map(permutations, strata))}
            assert any(refinements <= group for group in groups.values())


def test_tableaux_mark_the_winners_and_fatal_violations_of_the_displayed_order():
    for rankings, tableaux, is_attested, _ in iter_cases("hidden"):
        table = rankings.build_table("tableaux")
        order = [tableaux.constraints.index(name) for name in table.attrs["weights"]]
        winners = reference.find_optimal_candidates(tableaux, order)
        assert np.flatnonzero(table.optimal).tolist() == sorted(set().union(*winners))
        assert is_attested[table.optimal].all()
        for candidate in np.flatnonzero(~table.optimal):
            winner = min(winners[tableaux.input_of_candidate[candidate]])
            fatal = next(index for index in order if np.ptp(tableaux.violations[[candidate, winner], index]))
            assert table.fatal[candidate] == tableaux.constraints[fatal]


@pytest.mark.parametrize("kind", KINDS)
def test_necessity_agrees_with_removing_constraints(kind):
    for rankings, tableaux, is_attested, groups in iter_cases(kind):

        def list_forms(groups, tableaux=tableaux):
            return {tableaux.form_of_candidate[row] for winners in groups for rows in winners for row in rows}

        table = rankings.build_table("necessity")
        together = np.flatnonzero(table.removable_together).tolist()
        cases = [([index], not table.necessary[index]) for index in range(5)]
        cases += [([*together, index], index in together) for index in range(5)]
        for removed, expected in cases:
            remaining = [index for index in range(5) if index not in removed]
            reduced = reference.group_rankings_by_winners(tableaux, is_attested, remaining)
            assert (list_forms(groups) <= list_forms(reduced)) == expected


def test_conflict_is_the_smallest():
    sizes = []
    for rankings, tableaux, _, groups in iter_cases("plain", is_consistent=False, constraint_count=4):
        table = rankings.build_table("strata")
        assert (table.attrs["table"] == "conflict") == (not groups)
        if not groups:
            assert not reference.select_rankings(get_marks(table, tableaux), 4)
            all_marks = get_marks(rankings.build_table("comparative"), tableaux)
            assert all(reference.select_rankings(subset, 4) for subset in combinations(all_marks, len(table) - 1))
            sizes.append(len(table))
    assert {1, 2, 3} <= set(sizes)


def test_conflict_under_hidden_structure_excludes_every_choice_and_is_minimal():
    def has_ranking(table, tableaux):
        """Whether some ranking lets one winner of each input meet all of its rows."""
        allowed = set(permutations(range(5)))
        for _, rows in table.groupby("input"):
            by_winner = [reference.select_rankings(get_marks(part, tableaux), 5) for _, part in rows.groupby("winner")]
            allowed &= set().union(*by_winner)
        return bool(allowed)

    multiple_winner_count = 0
    for rankings, tableaux, _, groups in iter_cases("hidden", is_consistent=False):
        table = rankings.build_table("conflict")
        assert has_ranking(table, tableaux) == bool(groups)
        for _, rows in table.groupby(["input", "loser"]):
            assert has_ranking(table.drop(rows.index), tableaux)
            multiple_winner_count += len(rows) > 1
    assert multiple_winner_count > 0


def test_bounded_candidates_are_those_that_never_win():
    kinds = set()
    for rankings, tableaux, _, _ in iter_cases("hidden", constraint_count=3, mean=4):
        groups = reference.group_rankings_by_winners(tableaux, np.ones(len(tableaux.candidates), bool))
        possible_winners = {row for winners in groups for rows in winners for row in rows}
        table = rankings.build_table("bounded")
        bounded = [find_candidate(tableaux, row.input, row.candidate) for row in table.itertuples()]
        assert bounded == sorted(set(range(len(tableaux.candidates))) - possible_winners)
        for candidate, row in zip(bounded, table.itertuples(), strict=True):
            rivals = [find_candidate(tableaux, row.input, name) for name in row.bounded_by.split(", ")]
            margins = tableaux.violations[rivals] - tableaux.violations[candidate]
            marks = np.select([margins > 0, margins < 0], ["W", "L"], "").tolist()
            assert not reference.select_rankings(marks, 3)
            assert all(reference.select_rankings(subset, 3) for subset in combinations(marks, len(marks) - 1))
            kinds.add(row.bounding)
    assert kinds == {"simple", "collective"}


def test_collectively_bounded_candidates_that_win_in_hg():
    random, findings = np.random.default_rng(0), set()
    violations = np.unique(random.integers(0, 12, (400, 3)), axis=0)
    violations = violations[random.permutation(np.flatnonzero(np.abs(violations.sum(axis=1) - 16) < 2))]
    frame = pd.DataFrame(violations, columns=["A", "B", "C"])
    frame.assign(input=frame.index // 8, output=frame.index).to_csv("simplex.csv", index=False)
    table = load_rankings("simplex.csv", None, None, RankingOptions("rcd", None, False, 60), False).build_table(
        "bounded"
    )
    for row in table[table.bounding == "collective"].itertuples():
        index = int(row.candidate)
        margins = np.delete(violations[index // 8 * 8 :][:8], index % 8, axis=0) - violations[index]
        assert (
            row.wins_in_hg == optimize.linprog(np.ones(3), -margins, -np.ones(len(margins)), bounds=(1, None)).success
        )
        findings.add(row.wins_in_hg)
    assert findings == {True, False}
