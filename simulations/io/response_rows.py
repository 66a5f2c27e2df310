"""Recognize and check a table with a row for each response, in which each output has its violations."""

from functools import partial

import numpy as np

from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.io.column_roles import Columns
from stressdb.simulations.io.error_collector import ErrorCollector
from stressdb.simulations.io.headings import is_response_heading
from stressdb.simulations.io.row_keys import RowKeys, count_distinct, is_balanced
from stressdb.simulations.io.sheets import Row, Sheet
from stressdb.simulations.io.table_sources import describe_line

RESPONSE_ROWS_NOTE = (
    "The rows were read as responses, so an input's candidates are the outputs given for it, and one that nobody gave "
    "is absent. To include those, put complete tableaux in tableaux.file and the responses in tableaux.teacher."
)
MISSING_VALUES = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "null", "NULL"})
"""How R, pandas, spreadsheets and experiment software write a missing response."""
MIN_SHARE = 0.25
"""Fewer repeated or incomplete rows than this share of a file may be mistakes in tableaux."""


def has_response_rows(header: Row, body: Sheet, columns: Columns, keys: RowKeys, frequencies: Floats) -> bool:
    """Whether the rows are responses, and not the candidates of tableaux.

    A tableau lists each of at least two candidates once, so the rows of a trial are never a single candidate, nor
    candidates that recur unequally often. Responses have no frequency of 0.
    """
    has_frequencies = columns.frequency is not None
    if columns.parse is not None or not len(body.lines) or (has_frequencies and not frequencies.all()):
        return False
    is_headed = not has_frequencies and is_response_heading(header.get_cell(columns.form))
    repeat_share = np.mean(keys.candidates != np.arange(len(body.lines)))
    if np.mean(~keys.has_explicit_input) >= MIN_SHARE or (repeat_share < MIN_SHARE and not is_headed):
        return False
    is_single = count_distinct(keys.trials, keys.candidates) < 2
    is_incomplete = is_single | ~is_balanced(keys.trials, keys.candidates)
    if not has_frequencies:
        return bool(is_incomplete.mean() >= MIN_SHARE and (is_headed or columns.other.covariate_indices))
    if (frequencies == 1).all():
        return bool(is_incomplete.mean() >= MIN_SHARE)
    # Counts by speaker, without the rows of 0. Tableaux whose violations differ are not of this kind.
    violations = body.cells[:, columns.constraints]
    return bool(
        columns.other.covariate_indices and is_single.any() and (violations == violations[keys.candidates]).all()
    )


def check_response_rows(
    header: Row, body: Sheet, columns: Columns, keys: RowKeys, violations: Floats, errors: ErrorCollector
) -> None:
    """Report missing inputs and responses, and each column in which the rows of one candidate differ."""
    is_missing = body.match_column(columns.form, MISSING_VALUES.__contains__)
    body.report_rows(is_missing & keys.has_candidate, partial(describe_missing_response, columns.form), errors)
    body.report_rows(~keys.has_explicit_input, lambda row: "the response has no input", errors)
    differs = (np.abs(violations - violations[keys.candidates]) > 0) & ~is_missing[:, None]
    for index in np.flatnonzero(differs.any(axis=0)):
        column, row_index = columns.constraints[index], differs[:, index].argmax()
        row, first_row = body.get_row(row_index), body.get_row(keys.candidates[row_index])
        errors.add_error(
            row.line,
            f"{header.get_cell(column)!r} is {violations[row_index, index]:g} for the response "
            f"{row.get_cell(columns.form)!r} to {row.get_cell(columns.input)!r}, but "
            f"{violations[keys.candidates[row_index], index]:g} on {describe_line(body.path, first_row.line)}. "
            "If it is not a constraint, list it in tableaux.ignore or `scales`. If it is, rename one of the inputs",
        )


def check_response_counts(header: Row, columns: Columns, inputs: Integers, counts: Floats) -> None:
    """Refuse frequencies that describe the inputs, as word frequencies do. `inputs` has each input's first row."""
    has_repeats = np.mean(inputs != np.arange(len(inputs))) >= MIN_SHARE
    if columns.frequency is not None and has_repeats and np.ptp(counts) and (counts == counts[inputs]).all():
        raise header.create_error(
            f"{header.get_cell(columns.frequency)!r} has one value for each input, as a word's frequency does. If it "
            "counts responses, name it in tableaux.frequency; otherwise in tableaux.ignore or `scales`"
        )


def describe_missing_response(column: int, row: Row) -> str:
    value = repr(row.get_cell(column)) if row.get_cell(column) else "blank"
    return f"the response is {value}. Remove the rows of trials without a response"
