"""Read a teacher from a table with a row for each response and no violations, as experiment software writes it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from stressdb.simulations.core.errors import StressdbError, suggest_name
from stressdb.simulations.core.names import match_name, normalize_name
from stressdb.simulations.core.observations import Factor
from stressdb.simulations.core.tableaux import Integers, encode_names, find_first_occurrences
from stressdb.simulations.io.candidate_table import CandidateTable, Responses
from stressdb.simulations.io.column_roles import Columns, find_response_columns
from stressdb.simulations.io.column_settings import ColumnSettings
from stressdb.simulations.io.columns import has_token_heading, read_frequencies
from stressdb.simulations.io.error_collector import ErrorCollector
from stressdb.simulations.io.headings import NO_FREQUENCIES, find_response_header
from stressdb.simulations.io.other_columns import check_covariates, read_other_columns
from stressdb.simulations.io.response_rows import MISSING_VALUES, check_response_counts, describe_missing_response
from stressdb.simulations.io.sheets import Row, Sheet


def split_response_sheet(sheet: Sheet) -> tuple[Row, Sheet]:
    """Return the header, and the rows below it."""
    if (header_index := find_response_header(sheet)) is None:
        raise StressdbError(
            f"tableaux.teacher is {sheet.path}, which is neither a Praat file nor a table of responses. "
            "Head its column of inputs `input`, and that of the outputs given `response`."
        )
    return sheet.get_row(header_index), sheet.select_rows(slice(header_index + 1, None))


def add_responses(table: CandidateTable, header: Row, body: Sheet, settings: ColumnSettings) -> CandidateTable:
    """Return `table` with the responses in `body` as its only teacher."""
    if not len(body.lines):
        raise StressdbError(f"{body.path} has no responses below its headings.")
    columns, errors = find_response_columns(header, body, settings, table.other_columns), ErrorCollector(body.path)
    counts = (
        np.ones(len(body.lines))
        if columns.frequency is None
        else read_frequencies(body, columns.frequency, columns, errors)
    )
    if settings.frequency is None:
        check_response_counts(header, columns, find_first_occurrences(body.cells[:, columns.input]), counts)
    is_too_wide = np.count_nonzero(body.cells[:, len(header.cells) :], axis=1) > 0
    body.report_rows(is_too_wide, lambda row: "there are more cells than headings", errors)
    rows = _match_candidates(table, body, columns, errors)
    factors = check_covariates(read_other_columns(header, body, columns.other), body, counts > 0, settings, errors)
    errors.raise_errors()

    notes = [note for note in table.notes if note != NO_FREQUENCIES] + columns.notes
    if any(responses.counts.any() for responses in table.teachers.values()):
        notes.append("The frequencies in tableaux.file were not used: the responses are those in tableaux.teacher.")
    return replace(
        table,
        teachers={body.path.stem: Responses(rows, counts)},
        other_columns=factors | _join_columns(table, rows, settings, factors),
        notes=notes,
        has_tokens=columns.frequency is None or has_token_heading(header, body, columns.frequency),
        token_evidence="explicit",
    )


def _match_candidates(table: CandidateTable, body: Sheet, columns: Columns, errors: ErrorCollector) -> Integers:
    """For each response, the row of `table` that has its input, and its overt form or candidate."""
    rows_by_input: dict[str, dict[str, int]] = {}
    for row, (input_name, form, candidate) in enumerate(zip(table.inputs, table.forms, table.candidates, strict=True)):
        rows_by_name = rows_by_input.setdefault(normalize_name(input_name), {})
        rows_by_name.setdefault(normalize_name(form), row)
        rows_by_name.setdefault(normalize_name(candidate), row)
    ambiguous_inputs = set(map(normalize_name, table.ambiguous_inputs))

    def find_row(input_index: int, form_index: int) -> int:
        input_name, form = normalize_name(body.texts[input_index]), normalize_name(body.texts[form_index])
        return -1 if input_name in ambiguous_inputs else rows_by_input.get(input_name, {}).get(form, -1)

    def describe_error(row: Row) -> str:
        input_name, form = (normalize_name(row.get_cell(column)) for column in (columns.input, columns.form))
        if not input_name:
            return "the response has no input"
        if input_name in ambiguous_inputs:
            return f"{table.path} has two tableaux for {input_name!r}, or two candidates of one name. Rename one"
        if input_name not in rows_by_input:
            suggestion = suggest_name(input_name, list(rows_by_input)[:2_000])
            return f"{table.path} has no input {input_name!r}. {suggestion}".rstrip(". ")
        if form in MISSING_VALUES:
            return describe_missing_response(columns.form, row)
        suggestion = suggest_name(form, list(rows_by_input[input_name])[:2_000])
        return f"{table.path} has no candidate {form!r} for {input_name!r}. {suggestion}".rstrip(". ")

    pairs = find_first_occurrences(body.cells[:, columns.input], body.cells[:, columns.form])
    first_rows, rows = np.flatnonzero(pairs == np.arange(len(pairs))), np.zeros_like(pairs)
    rows[first_rows] = [find_row(*cells) for cells in body.cells[first_rows][:, [columns.input, columns.form]].tolist()]
    body.report_rows(rows[pairs] < 0, describe_error, errors)
    return rows[pairs]


def _join_columns(
    table: CandidateTable, rows: Integers, settings: ColumnSettings, existing: dict[str, Factor]
) -> dict[str, Factor]:
    """The columns of `table` that describe its inputs, such as a word's lemma, with a cell for each of `rows`."""
    inputs, factors = encode_names(table.inputs)[1], {}
    for name, (levels, codes) in table.other_columns.items():
        if match_name(name, existing) in existing:
            continue
        ((table_rows, _),) = table.teachers.values()
        code_of_input = np.zeros(inputs.max() + 1, np.int64)
        code_of_input[inputs[table_rows]] = codes
        if (code_of_input[inputs[table_rows]] == codes).all():
            new_codes, used_codes = pd.factorize(code_of_input[inputs[rows]])
            factors[name] = Factor([levels[code] for code in used_codes.tolist()], new_codes)
    for name, setting in settings.covariates.items():
        if name not in existing and (name not in factors or "" in factors[name].levels):
            raise StressdbError(
                f"{setting} names {name!r}, which must be a column of tableaux.teacher, or have one value for each "
                "input in tableaux.file."
            )
    return factors
