"""The terms of a mixed-effects model, which the settings `effects` and `scales` specify.

For one response, a constraint's weight is w + Σ slope × the column's number + Σ the offset of the column's level.
A model's parameters are every w, then the slopes, and then the standard deviations of the offsets.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.names import match_names
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.fitting.cells import Cells

MIN_LEVELS = 3
MAX_WORKING_ELEMENTS = 20_000_000
"""The limit on cells × effects², and on all offsets × the offsets outside the largest column."""


class Term(NamedTuple):
    """A slope or a random effect: the column on which the weight of a constraint depends."""

    column: str
    constraint: str


@dataclass(frozen=True)
class MixedDesign:
    slopes: list[Term]
    effects: list[Term]
    """Grouped by column, with the column that has the most offsets first."""
    uncentered_slopes: list[Term] = field(default_factory=list)
    """The slopes whose column's range excludes 0. Their constraint's w is an extrapolation, so it has no floor."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(term.column for term in [*self.slopes, *self.effects]))

    @property
    def slope_names(self) -> list[str]:
        return [f"{term.constraint} × {term.column}" for term in self.slopes]

    def add_slope_columns(self, cells: Cells) -> Tableaux:
        """Return the cells' tableaux with a further constraint for each slope: violations × the column's number."""
        tableaux = cells.tableaux
        products = select_terms(tableaux.violations, tableaux, self.slopes)
        for index, term in enumerate(self.slopes):
            products[:, index] *= get_column_numbers(cells, term.column)[tableaux.input_of_candidate]
        violations = np.hstack([tableaux.violations, products])
        return replace(tableaux, constraints=tableaux.constraints + self.slope_names, violations=violations)


def select_terms(matrix: Floats, tableaux: Tableaux, terms: list[Term]) -> Floats:
    """Return a copy of the column of `matrix` (rows × constraints) for each term's constraint."""
    return matrix.take([tableaux.constraints.index(term.constraint) for term in terms], axis=1)


def get_column_numbers(cells: Cells, heading: str) -> Floats:
    """Return each cell's number in a column of `scales`."""
    levels, codes = cells.columns[heading]
    used_codes, inverse = np.unique(codes, return_inverse=True)
    return np.array([float(levels[code]) for code in used_codes.tolist()])[inverse]


def build_design(
    cells: Cells, effects: Mapping[str, list[str]], scales: Mapping[str, list[str]], excluded: list[str]
) -> MixedDesign:
    """Validate the settings `effects` and `scales` against the data. Terms of `excluded` constraints are omitted."""
    tableaux = cells.tableaux
    has_contrast = np.logical_or.reduceat(tableaux.compute_contrasts() != 0, tableaux.first_row[:-1])
    is_informative = dict(zip(tableaux.constraints, has_contrast.T, strict=True))
    slopes, uncentered_slopes = [], []
    for column, names in scales.items():
        numbers = get_column_numbers(cells, column)
        if names and not np.ptp(numbers):
            raise StressdbError(f"scales.{column} needs a column whose numbers differ, but {column!r} is constant.")
        terms = [Term(column, name) for name in _resolve_names(f"scales.{column}", names, tableaux, excluded)]
        slopes += terms
        uncentered_slopes += [] if numbers.min() <= 0 <= numbers.max() else terms

    effect_terms, offset_counts = [], {}
    for column, names in effects.items():
        levels, codes = cells.columns[column]
        level_counts = {
            name: len(np.unique(codes[is_informative[name]]))
            for name in _resolve_names(f"effects.{column}", names, tableaux, excluded)
        }
        usable = [name for name, count in level_counts.items() if count >= MIN_LEVELS]
        if len(usable) < len(level_counts) and not (usable and names == ["all"]):
            name = next(name for name in level_counts if name not in usable)
            raise StressdbError(
                f"effects.{column} has too few levels to estimate a standard deviation for {name}: its violations "
                f"differ among the candidates of {level_counts[name]} of the levels of {column!r}, and at least "
                f"{MIN_LEVELS} are required."
                + (" Give each level a constraint of its own instead." if level_counts[name] else "")
            )
        if usable and np.bincount(codes, tableaux.sum_by_input(cells.counts)).max() < 2:
            raise StressdbError(
                f"effects.{column} needs several responses for a level, but each level of {column!r} has only one. "
                "Differences between levels then cannot be distinguished from chance."
            )
        effect_terms += [Term(column, name) for name in usable]
        offset_counts[column] = len(levels) * len(usable)
    _check_size(len(tableaux.inputs), len(effect_terms), offset_counts)
    return MixedDesign(slopes, sorted(effect_terms, key=lambda term: -offset_counts[term.column]), uncentered_slopes)


def _resolve_names(key: str, names: list[str], tableaux: Tableaux, excluded: list[str]) -> list[str]:
    constraints = tableaux.constraints
    if names == ["all"] and "all" not in constraints:
        return constraints
    names = match_names(names, [*constraints, *excluded])
    for name in names:
        if name not in constraints and name not in excluded:
            raise create_unknown_name_error(f"constraint in {key}", name, [*constraints, "all"])
    return [name for name in constraints if name in names]


def _check_size(cell_count: int, effect_count: int, offset_counts: dict[str, int]) -> None:
    total = sum(offset_counts.values())
    rest = total - max(offset_counts.values(), default=0)
    for size, description in [
        (cell_count * effect_count**2, f"{cell_count:,} combinations of input and levels × {effect_count:,}² effects"),
        (total * rest, f"{total:,} offsets × the {rest:,} outside the largest column"),
    ]:
        if size > MAX_WORKING_ELEMENTS:
            raise StressdbError(
                f"`effects` is too large: {description} is {size:,}, and the limit is {MAX_WORKING_ELEMENTS:,}. "
                "Name fewer constraints or columns."
            )
