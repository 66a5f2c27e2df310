"""Tableaux with hidden structure: the representation to which every study compiles."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.errors import StressdbError

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

MAX_CANDIDATES = 4_000_000
MAX_CONSTRAINTS = 5_000
MAX_CELLS = 50_000_000
MAX_VIOLATIONS = 1_000_000


def check_tableaux_size(candidate_count: int, constraint_count: int) -> None:
    """Raise StressdbError if tableaux of this size would exceed a limit. Call it before allocating them."""
    for size, limit, description in [
        (candidate_count, MAX_CANDIDATES, "candidates"),
        (constraint_count, MAX_CONSTRAINTS, "constraints"),
        (
            candidate_count * constraint_count,
            MAX_CELLS,
            f"cells ({candidate_count:,} candidates × {constraint_count:,} constraints)",
        ),
    ]:
        if size > limit:
            raise StressdbError(f"The tableaux would have {size:,} {description}; the limit is {limit:,}.")


def find_first_occurrences(
    primary_keys: NDArray[np.integer], secondary_keys: NDArray[np.integer] | int = 0
) -> Integers:
    """Return, for each row, the index of the first row with the same two keys. Keys are integers in [0, 2³¹)."""
    _, first_rows, group_of_row = np.unique(
        primary_keys.astype(np.int64) << 31 | secondary_keys, return_index=True, return_inverse=True
    )
    return np.asarray(first_rows[group_of_row])


def encode_names(names: Sequence[str]) -> tuple[list[str], Integers]:
    """Return the distinct names in order of first appearance, and each name's index in that list."""
    index_by_name: dict[str, int] = defaultdict(count().__next__)
    indices = np.fromiter(map(index_by_name.__getitem__, names), np.int64, len(names))
    return list(index_by_name), indices


@dataclass(frozen=True, eq=False)
class Tableaux:
    """Inputs, their overt forms, and the forms' candidates (parses), in flat arrays with offsets.

    Input i has the forms `first_form[i]:first_form[i + 1]`, and form f has the candidates
    `first_candidate[f]:first_candidate[f + 1]`. `violations` is candidates × constraints.
    """

    constraints: list[str]
    inputs: list[str]
    forms: list[str]
    candidates: list[str]
    first_form: Integers
    first_candidate: Integers
    violations: Floats

    @classmethod
    def from_rows(
        cls,
        constraints: Sequence[str],
        inputs: Sequence[str],
        forms: Sequence[str],
        candidates: Sequence[str],
        violations: Floats,
    ) -> tuple[Self, Integers]:
        """Build tableaux from one row per candidate, grouping by input and overt form in order of first appearance.

        Also return the original row index of each candidate.
        """
        check_tableaux_size(len(candidates), len(constraints))
        input_names, input_of_row = encode_names(inputs)
        form_of_row = find_first_occurrences(input_of_row, encode_names(forms)[1])
        order = np.lexsort((form_of_row, input_of_row))
        form_starts = np.flatnonzero(np.diff(form_of_row[order], prepend=-1))
        if (np.diff(order) < 0).any():  # Avoid a slow copy if the rows are already grouped, as is typical.
            forms, candidates = ([names[row] for row in order.tolist()] for names in (forms, candidates))
            violations = violations[order]
        tableaux = cls(
            constraints=list(constraints),
            inputs=input_names,
            forms=list(forms) if len(form_starts) == len(order) else [forms[row] for row in form_starts.tolist()],
            candidates=list(candidates),
            first_form=np.searchsorted(input_of_row[order[form_starts]], np.arange(len(input_names) + 1)),
            first_candidate=np.append(form_starts, len(order)),
            violations=np.ascontiguousarray(violations, dtype=np.float64),
        )
        tableaux.check_violations()
        return tableaux, order

    def check_violations(self) -> None:
        violations = self.violations
        if not -MAX_VIOLATIONS <= violations.min(initial=0) <= violations.max(initial=0) <= MAX_VIOLATIONS:
            row, column = np.argwhere(~(np.abs(violations) <= MAX_VIOLATIONS))[0]
            input_name = self.inputs[self.input_of_candidate[row]]
            raise StressdbError(
                f"{self.constraints[column]!r} gives candidate {self.candidates[row]!r} of {input_name!r} "
                f"{violations[row, column]:g} violations. The value must be finite, "
                f"and the limit is {MAX_VIOLATIONS:,} in magnitude."
            )

    @cached_property
    def input_of_form(self) -> Integers:
        return np.repeat(np.arange(len(self.inputs)), np.diff(self.first_form))

    @cached_property
    def form_of_candidate(self) -> Integers:
        return np.repeat(np.arange(len(self.forms)), np.diff(self.first_candidate))

    @property
    def input_of_candidate(self) -> Integers:
        return self.input_of_form[self.form_of_candidate]

    @cached_property
    def first_row(self) -> Integers:
        """Input i has the candidates `first_row[i]:first_row[i + 1]`."""
        return self.first_candidate[self.first_form]

    @cached_property
    def input_indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.inputs)}

    @cached_property
    def form_indices(self) -> dict[tuple[str, str], int]:
        """The form index of each (input, overt form) pair."""
        return {
            (name, self.forms[form]): form
            for name, (first, stop) in zip(self.inputs, pairwise(self.first_form.tolist()), strict=True)
            for form in range(first, stop)
        }

    def compute_contrasts(self) -> Floats:
        """Return each candidate's violations minus those of its input's first. Probabilities depend only on these."""
        contrasts = self.violations[np.repeat(self.first_row[:-1], np.diff(self.first_row))]
        return np.subtract(self.violations, contrasts, out=contrasts)

    def sum_by_input(self, form_values: Floats) -> Floats:
        """Sum `form_values` over each input's forms, along the last axis."""
        return np.add.reduceat(form_values, self.first_form[:-1], axis=-1)

    def broadcast_input_max(self, form_values: Floats) -> Floats:
        """Return, for each form, the maximum of `form_values` over its input's forms, along the last axis."""
        return np.maximum.reduceat(form_values, self.first_form[:-1], axis=-1)[..., self.input_of_form]

    def broadcast_input_min(self, candidate_values: Floats) -> Floats:
        """Return, for each candidate, the minimum of `candidate_values` over its input's candidates."""
        return np.repeat(np.minimum.reduceat(candidate_values, self.first_row[:-1]), np.diff(self.first_row))

    def normalize_by_input(self, form_values: Floats) -> Floats:
        """Divide `form_values` by their sum over each input's forms, along the last axis."""
        return form_values / self.sum_by_input(form_values)[..., self.input_of_form]
