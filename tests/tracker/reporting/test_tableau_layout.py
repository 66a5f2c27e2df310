"""The format-independent description of tableaux."""

from itertools import permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stressdb
from stressdb.tracker.reporting.tableau_layout import build_publication_tableaux, build_tableaux


def evaluate(violations, weights, settings=None):
    """Evaluate one input whose candidates have the rows of `violations`, for the constraints C0, C1 and so on."""
    names = [f"C{index}" for index in range(len(violations[0]))]
    rows = [["input", "output", "frequency", *names]]
    rows += [["in", f"out{index}", int(index == 0), *row] for index, row in enumerate(violations)]
    Path("tableau.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    return stressdb.tableau("tableau.csv", weights, settings=settings)


def describe(frame):
    """Return each row's hand and violation cells, with `#` for shading, then the constraints' borders and the notes."""
    [tableau], notes = build_publication_tableaux(frame)
    rows = [
        [row[0], *(row[index] + "#" * (index in shaded) for index in tableau.constraint_columns)]
        for row, shaded in zip(tableau.table.rows, tableau.shaded_columns, strict=True)
    ]
    return rows, [tableau.left_borders[index] for index in tableau.constraint_columns], notes


def test_shading_starts_below_the_deciding_stratum():
    frame = evaluate([[0, 1, 0, 2], [1, 0, 0, 0], [0, 3, 1, 0]], "C0 >> C1, C2 >> C3")
    assert describe(frame) == (
        [["☞", "", "*", "", "**#"], ["", "*!", "#", "#", "#"], ["", "", "**!*", "*", "#"]],
        ["solid", "solid", "dashed", "solid"],
        [],
    )


def test_tied_winners_are_unshaded():
    rows, _, notes = describe(evaluate([[0, 1], [0, 1], [1, 0]], "C0 >> C1"))
    assert (rows, notes) == ([["☞", "", "*"], ["☞", "", "*"], ["", "*!", "#"]], [])


def test_fatal_mark_follows_pooled_violations_when_a_stratum_conflicts():
    rows, _, [note] = describe(evaluate([[0, 1], [3, 0]], "C0, C1 >> the rest"))
    assert rows == [["☞", "", "*"], ["", "**!*", ""]]
    assert "conflict in /in/" in note


def test_conflict_is_noted_exactly_if_an_order_within_strata_changes_the_winners():
    random, outcomes = np.random.default_rng(1), set()
    for violations in random.integers(0, 3, (40, 3, 4)):
        frame = evaluate(violations.tolist(), "C0, C1 >> C2, C3")
        is_stable = True
        for upper, lower in product(permutations([0, 1]), permutations([2, 3])):
            profiles = violations[:, [*upper, *lower]].tolist()
            is_stable &= [profile == min(profiles) for profile in profiles] == frame.optimal.tolist()
        assert bool(describe(frame)[2]) != is_stable, violations
        outcomes.add(is_stable)
    assert outcomes == {True, False}


def test_equal_values_of_a_total_order_are_separate_strata():
    _, borders, _ = describe(evaluate([[0, 1], [1, 0]], None, {"learning.algorithm": "edl"}))
    assert borders == ["solid", "solid"]


def test_weighted_tableau_has_weights_and_scores_without_shading_or_dashes():
    frame = evaluate([[0, 1, 0], [2, 0, 1]], {"C0": 1, "C1": 1, "C2": 0})
    assert describe(frame)[:2] == ([["", "1", "1", "0"], ["☞", "", "1", ""], ["", "2", "", "1"]], ["solid"] * 3)
    assert build_tableaux(frame)[0][0].table.headings[-2:] == ["harmony", "p"]


@pytest.mark.parametrize("weights", ["C0 >> C1", "C0=2,C1=1"])
def test_loser_gets_no_hand_if_the_winner_is_filtered_out(weights):
    rows, _, _ = describe(evaluate([[0, 1], [1, 0]], weights).iloc[1:])
    assert not any(row[0] for row in rows)


def test_omitted_constraints_are_noted():
    rows, _, notes = describe(evaluate([[0] * 16 + [1], [1] + [0] * 16], "C0 >> the rest"))
    assert rows == [["☞", "", "*#"], ["", "*!", "#"]]
    assert notes == ["A tableau omits the constraints that none of its candidates violates."]


def test_comparative_tableau_orders_constraints_by_stratum():
    frame = pd.DataFrame({"winner": ["a"], "loser": ["b"], "c.low": ["L"], "b_x": [""], "a": ["W"]})
    frame.attrs["weights"] = {"c.low": 1, "b_x": 2, "a": 2}
    [tableau], _ = build_tableaux(frame)
    assert tableau.table[:2] == (["winner", "loser", "b_x", "a", "c.low"], [["a", "b", "", "W", "L"]])
    assert tableau.left_borders == ["solid", "solid", "solid", "dashed", "solid"]
