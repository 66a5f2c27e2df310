"""Read the columns that are not part of the tableaux, such as speakers, items and speech rates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stressdb.simulations.core.observations import Factor
from stressdb.simulations.core.tableaux import Integers
from stressdb.simulations.io.column_roles import OtherColumns
from stressdb.simulations.io.column_settings import ColumnSettings
from stressdb.simulations.io.duplicate_rows import NameAllocator
from stressdb.simulations.io.error_collector import ErrorCollector
from stressdb.simulations.io.sheets import Row, Sheet, describe_number_error, parse_number


def fill_other_cells(
    section: Sheet, other: OtherColumns, parent_rows: Sequence[Integers], input_rows: Integers
) -> None:
    """Fill blank cells in place from `parent_rows` and, in a covariate, from the row that gives the row's input."""
    for column in other.indices:
        cells = section.cells[:, column]
        for parents in [*parent_rows, input_rows] if column in other.covariate_indices else parent_rows:
            cells[:] = np.where(cells, cells, cells[parents])


def read_other_columns(header: Row, body: Sheet, other: OtherColumns) -> dict[str, Factor]:
    """The text of each column that is declared or has any. A declared column has the name that its setting uses."""
    factors, allocator = dict[str, Factor](), NameAllocator({*header.cells, *other.declared})
    for column in sorted({*other.indices, *other.declared.values()}):
        names = [name for name, index in other.declared.items() if index == column]
        if not names and body.cells[:, column].any():
            name = header.get_cell(column) or f"column {column + 1}"
            names = [allocator.allocate_name(name) if name in factors else name]
        codes, text_indices = pd.factorize(body.cells[:, column])
        factors |= dict.fromkeys(
            names, Factor([body.texts[index] for index in text_indices.tolist()], codes.astype(np.int64))
        )
    return factors


def check_covariates(
    factors: dict[str, Factor],
    body: Sheet,
    has_response: NDArray[np.bool_],
    settings: ColumnSettings,
    errors: ErrorCollector,
) -> dict[str, Factor]:
    """Report missing values, and return `factors` with each level of `settings.scales` as a Python float literal."""
    factors = dict(factors)
    for name, setting in settings.covariates.items():
        if name not in factors or (name not in settings.scales and not settings.is_required(name)):
            continue
        levels, codes = factors[name]
        if name in settings.scales:
            reasons = [describe_number_error(text, body.separator) if text else "is blank" for text in levels]
            indices, numbers = pd.factorize(np.array([(parse_number(text) or 0.0) for text in levels]))
            factors[name] = Factor(list(map(repr, numbers.tolist())), indices.astype(np.int64)[codes])
            is_checked, requirement = np.ones_like(has_response), "a number on every row"
        else:
            reasons = [None if text else "is blank" for text in levels]
            is_checked, requirement = has_response, "a value for every response"
        errors.add_row_errors(
            np.flatnonzero(np.array(list(map(bool, reasons)), bool)[codes] & is_checked),
            lambda row: (body.lines[row], f"{name!r} {reasons[codes[row]]}. `{setting}` requires {requirement}"),  # noqa: B023
        )
    return factors
