"""Describe tableaux independently of the output format: cells, fatal violations, shading and strata."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any, Literal, NamedTuple

import pandas as pd

from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.tracker.reporting.display_tables import DisplayTable
from stressdb.tracker.reporting.table_writers import format_input, format_value, iterate_rows

HAND = "☞"
MAX_CONSTRAINT_COLUMNS = 16
"""With more constraints than this, a tableau omits those that none of its candidates violates."""
MAX_ASTERISKS = 10
_RELATIVE_TOLERANCE = 1e-9
_STANDARD_COLUMNS = {"input", "candidate", "overt", "optimal", "fatal", "probability"}

type Border = Literal["solid", "dashed", "none"]
type _Row = Mapping[str, Any]


class Tableau(NamedTuple):
    """A violation tableau of one input, or a comparative tableau."""

    table: DisplayTable
    constraint_columns: range
    left_borders: list[Border]
    """By column. A border is dashed between two constraints of one stratum."""
    shaded_columns: list[range]
    """By row, the constraints of the strata below the one that decides the candidate's outcome."""
    has_weight_row: bool = False
    """Whether the first row has weights or ranking values."""


def is_tableau_frame(frame: pd.DataFrame) -> bool:
    """Whether `frame` has constraint columns, which `attrs["weights"]` names."""
    return any(name in frame for name in frame.attrs.get("weights", ()))


def build_tableaux(frame: pd.DataFrame) -> tuple[list[Tableau], list[str]]:
    """Return a tableau per input and the notes. Without `input` and `candidate`, `frame` is one comparative tableau."""
    depths, notes = _get_stratum_indices(frame), list(frame.attrs.get("notes", []))
    other_columns = [name for name in frame.columns if name not in depths]
    rows = [dict(zip(frame.columns, row, strict=True)) for row in iterate_rows(frame)]
    if not {"input", "candidate"} <= set(other_columns):
        return [_build_comparative_tableau(rows, other_columns, depths)], notes
    has_hidden_structure = "overt" in other_columns and not all(
        row["candidate"].startswith(row["overt"]) for row in rows
    )
    candidates_by_input: dict[str, list[_Row]] = {}
    for row in rows:
        candidates_by_input.setdefault(format_input(str(row["input"])), []).append(row)
    tableaux = [
        _build_violation_tableau(name, candidates, other_columns, depths, frame.attrs["weights"], has_hidden_structure)
        for name, candidates in candidates_by_input.items()
    ]
    if any(len(tableau.constraint_columns) < len(depths) for tableau in tableaux):
        notes.append("A tableau omits the constraints that none of its candidates violates.")
    if {"optimal", "fatal"} <= set(other_columns) and (
        names := [name for name, candidates in candidates_by_input.items() if _has_conflict(candidates, depths)]
    ):
        notes.append(
            f"Constraints of one stratum conflict in {format_truncated_list(names)}. Their violations are added up: "
            "ranking them would change the winners under some orders."
        )
    return tableaux, notes


def build_publication_tableaux(frame: pd.DataFrame) -> tuple[list[Tableau], list[str]]:
    """As `build_tableaux`, but a ranking given as text is shown without the ranking values and noise that encode it."""
    if "noise_notes" in frame.attrs:
        frame = frame.drop(columns="probability", errors="ignore")
        frame.attrs["notes"] = [note for note in frame.attrs.get("notes", []) if note not in frame.attrs["noise_notes"]]
    return build_tableaux(frame)


def _get_stratum_indices(frame: pd.DataFrame) -> dict[str, int]:
    """Map each constraint to its stratum, from the highest. Without `attrs["strata"]`, equal values form a stratum."""
    weights = frame.attrs["weights"]
    strata = frame.attrs.get("strata") or [
        list(names) for _, names in groupby(sorted(weights, key=lambda name: -weights[name]), weights.get)
    ]
    return {name: depth for depth, names in enumerate(strata) for name in names if name in frame}


def _build_borders(constraints: Sequence[str], depths: Mapping[str, int]) -> list[Border]:
    strata = [None, *(depths[name] for name in constraints)]
    return ["dashed" if left == right else "solid" for left, right in pairwise(strata)]


def _build_comparative_tableau(rows: Sequence[_Row], labels: Sequence[str], depths: Mapping[str, int]) -> Tableau:
    headings = [*labels, *depths]
    cells = [[format_value(row[name]) for name in headings] for row in rows]
    borders: list[Border] = ["solid"] * len(labels)
    return Tableau(
        DisplayTable(headings, cells, [False] * len(headings), len(labels)),
        range(len(labels), len(headings)),
        borders + _build_borders(list(depths), depths),
        [range(0)] * len(rows),
    )


def _build_violation_tableau(
    input_name: str,
    candidates: Sequence[_Row],
    other_columns: Sequence[str],
    depths: Mapping[str, int],
    weights: Mapping[str, float],
    has_hidden_structure: bool,
) -> Tableau:
    constraints = [
        name for name in depths if len(depths) <= MAX_CONSTRAINT_COLUMNS or any(row[name] for row in candidates)
    ]
    labels = ["candidate", "overt"] if has_hidden_structure else ["candidate"]
    scores = [name for name in other_columns if name not in _STANDARD_COLUMNS]
    is_ranked, has_probability = "fatal" in other_columns, "probability" in other_columns
    winner_flags = _find_winners(candidates, other_columns)
    winner = candidates[winner_flags.index(True)] if any(winner_flags) else None
    columns = range(1 + len(labels), 1 + len(labels) + len(constraints))
    headings = ["", input_name, *labels[1:], *constraints, *scores, *["p"] * has_probability]
    rows, shaded_columns = [], []
    if has_weight_row := has_probability or not is_ranked:
        weight_cells = [format_value(weights[name]) for name in constraints]
        rows.append([""] * columns.start + weight_cells + [""] * (len(headings) - columns.stop))
        shaded_columns.append(range(0))
    deciding_depths = _find_deciding_strata(candidates, winner_flags, depths) if is_ranked else [None] * len(candidates)
    for candidate, is_winner, deciding_depth in zip(candidates, winner_flags, deciding_depths, strict=True):
        cells = [HAND if is_winner else "", *(format_value(candidate[name]) for name in labels)]
        for name in constraints:
            if is_ranked and candidate["fatal"] == name:
                cells.append(_format_fatal_violations(candidate, winner, depths))
            else:
                cells.append(_format_violations(candidate[name]) if is_ranked else format_value(candidate[name] or ""))
        cells += [format_value(candidate[name]) for name in scores]
        rows.append([*cells, f"{candidate['probability']:.4f}"] if has_probability else cells)
        shaded_count = 0 if deciding_depth is None else sum(depths[name] > deciding_depth for name in constraints)
        shaded_columns.append(range(columns.stop - shaded_count, columns.stop))
    borders: list[Border] = ["none" if index == 1 else "solid" for index in range(len(headings))]
    if is_ranked:
        borders[columns.start : columns.stop] = _build_borders(constraints, depths)
    is_numeric = [index >= columns.start for index in range(len(headings))]
    table = DisplayTable(headings, rows, is_numeric, columns.start)
    return Tableau(table, columns, borders, shaded_columns, has_weight_row)


def _find_winners(candidates: Sequence[_Row], other_columns: Sequence[str]) -> list[bool]:
    """Flag the optimal candidates, or else the most probable, unless rows that were filtered out could exceed them."""
    if "optimal" in other_columns:
        return [bool(row["optimal"]) for row in candidates]
    if "probability" not in other_columns:
        return [False] * len(candidates)
    probabilities = [row["probability"] for row in candidates]
    threshold = max(*probabilities, 1 - sum(probabilities)) * (1 - _RELATIVE_TOLERANCE)
    return [probability >= threshold for probability in probabilities]


def _find_deciding_strata(
    candidates: Sequence[_Row], winner_flags: Sequence[bool], depths: Mapping[str, int]
) -> list[int | None]:
    """Return the stratum that eliminates each loser, and a sole winner's last rival. Tied winners have None."""
    fatal_depths = [depths.get(row["fatal"]) for row in candidates]
    loser_depths = [depth for depth, is_winner in zip(fatal_depths, winner_flags, strict=True) if not is_winner]
    is_decided = sum(winner_flags) == 1 and None not in loser_depths
    winner_depth = max((depth or 0 for depth in loser_depths), default=None) if is_decided else None
    return [winner_depth if is_winner else depth for depth, is_winner in zip(fatal_depths, winner_flags, strict=True)]


def _has_conflict(candidates: Sequence[_Row], depths: Mapping[str, int]) -> bool:
    """Whether a constraint prefers another candidate to the first winner, in a stratum that the candidate reaches."""
    winner = next((row for row in candidates if row["optimal"]), None)
    return winner is not None and any(
        row[name] < winner[name]
        for row in candidates
        for name, depth in depths.items()
        if depth <= depths.get(row["fatal"], depth)
    )


def _format_violations(count: float) -> str:
    """Format `count` as asterisks, or as a number if it is fractional, negative or above MAX_ASTERISKS."""
    return "*" * int(count) if count % 1 == 0 and 0 <= count <= MAX_ASTERISKS else f"{count:g}"


def _format_fatal_violations(loser: _Row, winner: _Row | None, depths: Mapping[str, int]) -> str:
    """Insert `!` after the first asterisk that the winner's violations in the same stratum do not cancel."""
    fatal_name = loser["fatal"]
    text = _format_violations(loser[fatal_name])
    if winner is None or "*" not in text:
        return f"{text or 0}!"
    stratum = [name for name, depth in depths.items() if depth == depths[fatal_name]]
    cancelled_count = winner[fatal_name] + sum(max(0, winner[name] - loser[name]) for name in stratum)
    if cancelled_count % 1 or cancelled_count < 0:
        return f"{len(text)}!"
    return f"{text[: int(cancelled_count) + 1]}!{text[int(cancelled_count) + 1 :]}"
