"""Validate the presumed constraint columns by their values: exclude row numbers, and reject ambiguous columns."""

import json
import shlex
from collections.abc import Sequence

import numpy as np

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Integers
from stressdb.simulations.io.column_roles import Columns, create_frequency_choice_error
from stressdb.simulations.io.column_settings import ColumnSettings
from stressdb.simulations.io.computed_columns import find_computed_columns
from stressdb.simulations.io.descriptive_columns import exclude_columns
from stressdb.simulations.io.headings import is_computed_heading
from stressdb.simulations.io.index_columns import describe_index
from stressdb.simulations.io.row_groups import RowGroups, has_fractions
from stressdb.simulations.io.sheets import Row, Sheet, parse_frequencies
from stressdb.simulations.io.teacher_columns import find_teacher_columns

SAMPLE_ROW_COUNT = 2_000
"""The checks use every row of the inputs, or trials, that occur in this many leading rows."""


def check_columns(
    header: Row, body: Sheet, columns: Columns, settings: ColumnSettings, trials: Integers, has_tableaux: bool
) -> Columns:
    """Return `columns` with index columns moved to `other`. The other checks apply only if the sheet `has_tableaux`."""
    ignore, constraints = settings.ignore, settings.constraints
    if not len(body.lines):
        return columns
    sample = body.select_rows(trials < SAMPLE_ROW_COUNT)
    name_columns = (columns.input, columns.form, columns.form if columns.parse is None else columns.parse)
    groups = RowGroups.from_names(*(sample.cells[:, index] for index in name_columns))
    # Ignored columns are evidence too: a residual is still one after the predictions beside it are ignored.
    ignored = [index for index, heading in enumerate(header.cells) if heading in ignore]
    indices = sorted({*columns.constraints, *columns.other_frequencies, *ignored})
    values_by_index = dict(zip(indices, sample.parse_numbers(indices, allow_stars=True).T.copy(), strict=True))
    numeric = {index: values for index, values in values_by_index.items() if not np.isnan(values).any()}
    undecided = [
        index
        for index in indices
        if header.get_cell(index) not in (*ignore, *constraints) and not header.get_cell(index).startswith("*")
    ]

    reasons = {}
    for index in sorted(numeric.keys() & undecided & set(columns.constraints)):
        precedes_names = index < columns.form < columns.constraints[-1]
        if kind := describe_index(numeric[index], groups, precedes_names):
            del numeric[index]
            if precedes_names:
                note = f"The column {header.get_cell(index)!r} has {kind}, and was left out."
                columns = exclude_columns(columns, [index], note)
            else:
                reasons[index] = f"looks like {kind}"

    if not has_tableaux and not columns.other_frequencies:
        return columns

    frequencies = None if columns.frequency is None else np.nan_to_num(parse_frequencies(sample, columns.frequency))
    computed = find_computed_columns(numeric, frequencies, groups)
    headed = [index for index in undecided if is_computed_heading(header.get_cell(index))]
    if any(has_fractions(values_by_index[index]) for index in headed):
        computed |= dict.fromkeys(headed, "looks like a computed column")
    violations = {index: numeric[index] for index in columns.constraints if index in numeric}
    teachers = find_teacher_columns(violations, undecided, columns.form, frequencies, groups)
    reasons = {index: reason for index, reason in sorted((computed | reasons | teachers).items()) if index in undecided}

    if reasons.keys() - columns.other_frequencies:
        frequency = min(teachers) if teachers and frequencies is None else None
        raise _create_error(header, reasons, frequency, ignore, constraints)
    if columns.frequency is not None and columns.other_frequencies:
        raise create_frequency_choice_error(header, [columns.frequency, *columns.other_frequencies])
    return columns


def _create_error(
    header: Row, reasons: dict[int, str], frequency: int | None, ignore: Sequence[str], constraints: Sequence[str]
) -> StressdbError:
    findings = "; ".join(f"{header.get_cell(index)!r} {reason}" for index, reason in reasons.items())
    options = [] if frequency is None else [f"--set {shlex.quote(f'tableaux.frequency={header.get_cell(frequency)}')}"]
    if unused := [header.get_cell(index) for index in reasons if index != frequency]:
        options.append(_format_option("ignore", [*ignore, *unused]))
    declaration = _format_option("constraints", [*constraints, *map(header.get_cell, reasons)])
    return header.create_error(
        f"{findings}.\nAdd {' '.join(options)} to read the file accordingly.\n"
        f"If these are constraints, add {declaration} instead"
    )


def _format_option(setting: str, headings: list[str]) -> str:
    return "--set " + shlex.quote(f"tableaux.{setting}={json.dumps(headings, ensure_ascii=False)}")
