"""Read tableaux that have a candidate on each row: the layouts of OTSoft, maxent.ot, hgR, GLaPL and OTWorkplace."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.observations import get_cluster_kind
from stressdb.simulations.core.tableaux import Floats, Integers, check_tableaux_size, find_first_occurrences
from stressdb.simulations.io.candidate_table import CandidateTable, Responses, TokenEvidence, extract_overt_form
from stressdb.simulations.io.column_checks import check_columns
from stressdb.simulations.io.column_roles import Columns, find_columns
from stressdb.simulations.io.column_settings import ColumnSettings
from stressdb.simulations.io.descriptive_columns import exclude_trial_columns, exclude_word_columns
from stressdb.simulations.io.duplicate_rows import DuplicateResolver
from stressdb.simulations.io.error_collector import ErrorCollector
from stressdb.simulations.io.headings import (
    NO_FREQUENCIES,
    find_header,
    is_count_heading,
    is_sample_heading,
    is_trial_heading,
)
from stressdb.simulations.io.other_columns import check_covariates, fill_other_cells, read_other_columns
from stressdb.simulations.io.response_rows import (
    RESPONSE_ROWS_NOTE,
    check_response_counts,
    check_response_rows,
    has_response_rows,
)
from stressdb.simulations.io.row_keys import Mask, RowKeys, refine_groups
from stressdb.simulations.io.sheets import Row, Sheet, describe_number_error, is_violation, parse_frequencies

_TOTAL_LABEL = re.compile(r"((?i:(grand )?totals?)|Sum|SUM):?")
_WEIGHTS_LABEL = re.compile(r"weights?:?", re.IGNORECASE)
_END_MARKERS = ("[end of tableaux]", "vt.end")


class _RowStructure(NamedTuple):
    """How the rows below the header are nested."""

    candidate_rows: Mask | slice
    """Selects the rows that are candidates. In Prickett's layout, the others introduce an input or an overt form."""
    has_explicit_input: Mask
    """For each candidate, whether the file gives its input anew, and does not continue the previous candidate's."""
    parent_rows: list[Integers]
    """For inputs and then overt forms: the row that introduces each row's, or else the row itself."""
    input_rows: Integers
    """The row that gives each row's input."""


def read_columns(sheet: Sheet, settings: ColumnSettings) -> CandidateTable:
    if (header_index := find_header(sheet)) is None:
        raise StressdbError(
            f"{sheet.path} has no row of constraint names above its candidates. A tableau file has the columns "
            "input, candidate and frequency, then one for each constraint, separated by tabs, commas or semicolons. "
            "If it is a word list, give it with --set lexicon.file=FILE."
        )
    header, errors = sheet.get_row(header_index), ErrorCollector(sheet.path)
    end_rows = np.flatnonzero(sheet.match_column(0, lambda text: text.casefold() in _END_MARKERS))
    section = sheet.select_rows(slice(header_index + 1, min(end_rows[end_rows > header_index], default=None)))
    section, notes = _skip_subheaders(header, section)
    columns = find_columns(header, section, settings)
    structure = _fill_implicit_cells(section, columns)
    fill_other_cells(section, columns.other, structure.parent_rows, structure.input_rows)
    body = section.select_rows(structure.candidate_rows)
    check_tableaux_size(len(body.lines), len(columns.constraints))
    keys = _compute_row_keys(header, body, columns, structure.has_explicit_input)
    counts = read_frequencies(body, columns.frequency, columns, errors)
    has_responses = has_response_rows(header, body, columns, keys, counts)
    if not has_responses:
        columns = exclude_trial_columns(header, body, columns, settings, keys)
    columns = check_columns(
        header, body, columns, settings, keys.trials, has_tableaux=not has_responses or bool(counts.max() > 1)
    )
    if not has_responses:
        columns = exclude_word_columns(header, body, columns, settings, keys)
    _check_rows(header, body, columns, errors)

    table = CandidateTable(
        sheet.path,
        [header.get_cell(column) for column in columns.constraints],
        body.get_column(columns.input),
        body.get_column(columns.form, extract_overt_form if columns.parse is None else str),
        body.get_column(columns.form if columns.parse is None else columns.parse),
        _read_violations(header, body, columns, errors),
        other_columns=read_other_columns(header, body, columns.other),
        notes=notes + columns.notes,
        has_parse_column=columns.parse is not None,
    )
    if has_responses:
        if settings.frequency is None:
            check_response_counts(header, columns, keys.inputs, counts)
        check_response_rows(header, body, columns, keys, table.violations, errors)
        table.notes = [*(note for note in table.notes if note != NO_FREQUENCIES), RESPONSE_ROWS_NOTE]
        tableau_ids, canonical_rows = keys.inputs, keys.candidates
    else:
        duplicates = DuplicateResolver(table, keys, body.lines, errors)
        duplicates.resolve_rows()
        tableau_ids, canonical_rows = duplicates.tableau_ids, duplicates.canonical_rows
    if columns.frequency is not None:
        counts = _normalize_frequencies(body, columns, counts, tableau_ids, errors)
        table.has_tokens = has_token_heading(header, body, columns.frequency) and columns.input_frequency is None
        if columns.input_frequency is not None:
            table.notes.append(
                f"Each input's frequencies were scaled to its {header.get_cell(columns.input_frequency)!r}."
            )
    elif has_responses:
        counts = np.ones(len(counts))
    has_trials = has_responses or bool((tableau_ids != keys.inputs).any())
    table.token_evidence = "explicit" if has_trials else _get_token_evidence(header, columns)
    table.teachers[sheet.path.stem] = Responses(np.arange(len(counts)), counts)
    table.other_columns = check_covariates(table.other_columns, body, counts > 0, settings, errors)
    errors.raise_errors()
    return table.merge_rows(canonical_rows)


def has_token_heading(header: Row, body: Sheet, column: int) -> bool:
    """Whether integers in the frequency `column` can be token counts."""
    has_percentages = body.match_column(column, lambda text: text.endswith("%")).any()
    return is_count_heading(header.get_cell(column)) and not has_percentages


def _get_token_evidence(header: Row, columns: Columns) -> TokenEvidence:
    heading = "" if columns.frequency is None else header.get_cell(columns.frequency)
    other_headings = map(header.get_cell, columns.other.indices)
    if is_sample_heading(heading) or any(
        get_cluster_kind(name) == "speaker" or is_trial_heading(name) for name in other_headings
    ):
        return "explicit"
    return "heading" if heading else "none"


def _normalize_frequencies(
    body: Sheet, columns: Columns, counts: Floats, tableau_ids: Integers, errors: ErrorCollector
) -> Floats:
    """Count a frequency that is repeated on each parse once, and scale each tableau to its input's frequency."""
    assert columns.frequency is not None
    if columns.parse is None:
        _check_merged_frequencies(body, columns.frequency, errors)
    else:
        form_starts = find_first_occurrences(tableau_ids, body.cells[:, columns.form])
        counts = _deduplicate_frequencies(body, columns.frequency, counts, form_starts, "parse", errors)
    if (column := columns.input_frequency) is None:
        return counts
    input_frequencies = read_frequencies(body, column, columns, errors)
    input_frequencies = _deduplicate_frequencies(body, column, input_frequencies, tableau_ids, "candidate", errors)
    totals = np.bincount(tableau_ids, counts)[tableau_ids]
    return counts * np.bincount(tableau_ids, input_frequencies)[tableau_ids] / np.where(totals > 0, totals, 1)


def _skip_subheaders(header: Row, section: Sheet) -> tuple[Sheet, list[str]]:
    """Skip OTSoft's short names, a second row of headings or a solver's weights. Return the rest, and notes."""
    notes, skipped_count = [], 0
    for row in section.get_leading_rows():
        labels = [cell for column, cell in enumerate(row.cells[:3]) if cell and cell != header.get_cell(column)]
        has_names = row.get_cell(0) and row.get_cell(1)
        is_weights_row = len(labels) == 1 and _WEIGHTS_LABEL.fullmatch(labels[0]) and not has_names
        has_numbers = any(map(is_violation, row.cells))
        if not is_weights_row and (labels or (has_numbers and any(row.cells[:2]))):
            break
        if has_numbers:
            notes.append(f"Line {row.line} has numbers but no candidate, as a row of weights does, and was left out.")
        skipped_count += 1
    return section.select_rows(slice(skipped_count, None)), notes


def _fill_implicit_cells(section: Sheet, columns: Columns) -> _RowStructure:
    """Fill in place each input, overt form, parse and frequency that a row of `section` leaves implicit."""
    cells, rows = section.cells, np.arange(len(section.lines))
    input_rows = np.maximum.accumulate(np.where(cells[:, columns.input], rows, 0))
    cells[:, columns.input] = cells[input_rows, columns.input]
    if columns.parse is None:
        return _RowStructure(slice(None), np.diff(input_rows, prepend=-1) > 0, [], input_rows)

    # In Prickett's layout, each input, overt form and parse has a separate row.
    has_form, has_parse = cells[:, columns.form] > 0, cells[:, columns.parse] > 0
    form_rows = np.maximum.accumulate(np.where(has_form | (input_rows == rows), rows, 0))
    continues_form = has_parse & ~has_form
    for column in (columns.form, columns.frequency):
        if column is not None:
            is_implicit = continues_form & (cells[:, column] == 0)
            cells[is_implicit, column] = cells[form_rows[is_implicit], column]
    is_parent = np.where(has_form, np.append(continues_form[1:], False), np.append(input_rows[1:] == rows[:-1], False))
    is_candidate = has_parse | ~is_parent | cells[:, columns.constraints].any(axis=1)
    if columns.frequency is not None:
        is_candidate |= ~has_form & (cells[:, columns.frequency] > 0)
    cells[~has_parse, columns.parse] = cells[~has_parse, columns.form]
    parent_rows = [np.where(is_candidate[parents], rows, parents) for parents in (input_rows, form_rows)]
    return _RowStructure(is_candidate, np.diff(input_rows[is_candidate], prepend=-1) > 0, parent_rows, input_rows)


def _compute_row_keys(header: Row, body: Sheet, columns: Columns, has_explicit_input: Mask) -> RowKeys:
    inputs = find_first_occurrences(body.cells[:, columns.input])
    name_columns = [column for column in (columns.form, columns.parse) if column is not None]
    trial_columns = [column for column in columns.other.indices if is_trial_heading(header.get_cell(column))]
    return RowKeys(
        inputs,
        refine_groups(inputs, body.cells[:, name_columns]),
        refine_groups(inputs, body.cells[:, [*columns.other.covariate_indices, *trial_columns]]),
        has_explicit_input,
        body.cells[:, columns.form] > 0,
    )


def _check_rows(header: Row, body: Sheet, columns: Columns, errors: ErrorCollector) -> None:
    lacks_input, lacks_form = body.cells[:, columns.input] == 0, body.cells[:, columns.form] == 0
    body.report_rows(lacks_input, lambda row: "the row has no input", errors)
    body.report_rows(lacks_form & ~lacks_input, lambda row: "the row has no candidate", errors)
    is_total = body.match_column(columns.form, lambda text: bool(_TOTAL_LABEL.fullmatch(text)))
    for row in map(body.get_row, np.flatnonzero(is_total)):
        if (form := row.get_cell(columns.form)).casefold() not in row.get_cell(columns.input).casefold():
            errors.add_error(row.line, f"{form!r} looks like a row of totals. Remove it, or rename the candidate")
    constraint_count = len(columns.constraints)
    body.report_rows(
        np.count_nonzero(body.cells[:, len(header.cells) :], axis=1) > 0,
        lambda row: (
            f"candidate {row.get_cell(columns.form)!r} has {constraint_count + len(row.cells) - len(header.cells)} "
            f"violations for {constraint_count} constraints"
        ),
        errors,
    )


def _read_violations(header: Row, body: Sheet, columns: Columns, errors: ErrorCollector) -> Floats:
    violations = body.parse_numbers(columns.constraints, allow_stars=True)
    if not np.isnan(violations.sum()):
        return violations

    def describe_error(column: int, row: Row) -> str:
        return (
            f"the violation of {header.get_cell(column)!r} by candidate {row.get_cell(columns.form)!r} of "
            f"{row.get_cell(columns.input)!r} {describe_number_error(row.get_cell(column), row.separator)}"
        )

    for column, is_invalid in zip(columns.constraints, np.isnan(violations).T, strict=True):
        body.report_rows(is_invalid, partial(describe_error, column), errors)
        if is_invalid.any() and (is_invalid == (body.cells[:, column] > 0)).all():
            errors.add_error(
                header.line,
                f"{header.get_cell(column)!r} has no numbers. If it is not a constraint, list it in tableaux.ignore",
            )
    return violations


def read_frequencies(body: Sheet, column: int | None, columns: Columns, errors: ErrorCollector) -> Floats:
    if column is None:
        return np.zeros(len(body.lines))
    frequencies = parse_frequencies(body, column)

    def describe_error(row: Row) -> str:
        reason = describe_number_error(row.get_cell(column), row.separator) or "is negative"
        return f"the frequency of {row.get_cell(columns.form)!r} {reason}"

    body.report_rows(~(frequencies >= 0), describe_error, errors)
    return np.nan_to_num(frequencies)


def _check_merged_frequencies(body: Sheet, column: int, errors: ErrorCollector) -> None:
    is_merged = np.isin(body.lines, [line for line, merged_column in body.merged_cells if merged_column == column])
    body.report_rows(is_merged, lambda row: "the frequency is merged with another cell. Unmerge the cells", errors)


def _deduplicate_frequencies(
    body: Sheet, column: int, frequencies: Floats, group_starts: Integers, member_noun: str, errors: ErrorCollector
) -> Floats:
    """Keep a frequency that each row of a group repeats on the group's first row only, and set the others to 0.

    `group_starts` is the first row of each row's group. A cell that differs is an error, unless it is blank.
    """
    deduplicated = np.zeros(len(frequencies))
    np.maximum.at(deduplicated, group_starts, frequencies)
    expected = deduplicated[group_starts]
    errors.add_row_errors(
        np.flatnonzero((body.cells[:, column] > 0) & (frequencies != expected)),
        lambda row: (
            body.lines[row],
            f"the frequency is {frequencies[row]:g} here, but {expected[row]:g} on another {member_noun}. "
            "They must be equal",
        ),
    )
    return deduplicated
