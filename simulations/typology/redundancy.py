"""Find constraints whose removal does not change what a grammar can express."""

from collections.abc import Iterator

import numpy as np
import scipy

from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.typology.inequalities import compute_max_scales

MAX_CONSTRAINTS_FOR_COMBINATIONS = 400
"""Above this count, only duplicate constraints and those with no contrasts are detected."""


def find_redundant_constraints(tableaux: Tableaux, floor: float, is_ranking: bool = False) -> Iterator[tuple[str, str]]:
    """Yield (name, reason) for each redundant constraint. All of them can be removed together.

    With `floor` −∞, any linear combination of the others can replace a constraint. With `floor` 0, its coefficients
    must be non-negative. Any other floor is additive: two identical constraints at −1 equal one at −2, which the floor
    forbids. The others must then also be able to cancel the constraint. If `is_ranking`, combinations do not apply.
    """
    names, is_floor_additive = tableaux.constraints, not is_ranking and floor not in (0, -np.inf)
    columns = tableaux.compute_contrasts()
    columns /= compute_max_scales(columns)
    remaining: list[int] = []
    first_duplicates: dict[bytes, int] = {}
    for index, column in enumerate(columns.T):
        first_index = first_duplicates.setdefault(column.tobytes(), index)
        if not column.any():
            yield names[index], "never tells two candidates apart"
        elif first_index != index and not is_floor_additive:
            yield names[index], f"makes the same distinctions as {names[first_index]}"
        else:
            remaining.append(index)
    if is_ranking or len(remaining) > MAX_CONSTRAINTS_FOR_COMBINATIONS:
        return
    # Scale the rows too. Otherwise one candidate's large violations would put the others' below the tolerance.
    r_factor = np.asarray(np.linalg.qr(columns / compute_max_scales(columns.T)[:, None], mode="r"))
    for index in remaining[::-1]:
        others = [other for other in remaining if other != index]
        if not others:
            return
        basis, column = r_factor[:, others], r_factor[:, index]
        coefficients = _solve_combination(basis, column, allow_negative=floor == -np.inf)
        if coefficients is None or (
            is_floor_additive and _solve_combination(basis, -column, allow_negative=False) is None
        ):
            continue
        remaining.remove(index)
        term_names = [
            names[other] for other, coefficient in zip(others, coefficients, strict=True) if abs(coefficient) > 1e-8
        ]
        yield names[index], f"is a weighted sum of {format_truncated_list(term_names, 6)}"


def _solve_combination(basis: Floats, column: Floats, allow_negative: bool) -> Floats | None:
    """Return coefficients with `basis @ coefficients == column`, or None if there are none."""
    if allow_negative:
        coefficients = np.linalg.lstsq(basis, column)[0]
    else:
        coefficients = scipy.optimize.nnls(basis, column, maxiter=100 * basis.shape[1])[0]
    residual_norm = np.linalg.norm(basis @ coefficients - column)
    return np.asarray(coefficients) if residual_norm < 1e-8 * np.linalg.norm(column) else None
