"""Assign a role to each column of a sheet, from its heading and the settings."""

from collections.abc import Collection
from dataclasses import dataclass

from stressdb.simulations.core.errors import StressdbError, suggest_name
from stressdb.simulations.core.names import match_name, match_names
from stressdb.simulations.core.observations import get_cluster_kind
from stressdb.simulations.io.cluster_columns import classify_values
from stressdb.simulations.io.column_settings import INPUT_HEADING, ColumnSettings
from stressdb.simulations.io.headings import (
    FREQUENCY_WORD,
    METADATA,
    NO_FREQUENCIES,
    find_frequency_columns,
    find_name_columns,
    find_response_name_columns,
    is_chosen_column,
    is_response_count,
    is_response_heading,
    normalize_heading,
)
from stressdb.simulations.io.sheets import Row, Sheet


@dataclass(frozen=True)
class OtherColumns:
    """The indices of the columns that are not part of the tableaux, such as `speaker` and any in `tableaux.ignore`."""

    indices: list[int]
    clusters: list[int]
    """Those headed as speakers or items."""
    declared: dict[str, int]
    """The index of each heading in `ColumnSettings.covariates`. It may be that of the inputs."""

    @property
    def covariate_indices(self) -> list[int]:
        return [index for index in self.indices if index in self.clusters or index in self.declared.values()]


@dataclass(frozen=True)
class Columns:
    """The indices of a sheet's columns, by role."""

    input: int
    form: int
    parse: int | None
    frequency: int | None
    input_frequency: int | None
    other_frequencies: list[int]
    """Further columns headed as frequencies. Empty if `tableaux.frequency` selects a column."""
    constraints: list[int]
    other: OtherColumns
    notes: list[str]


def find_response_columns(header: Row, body: Sheet, settings: ColumnSettings, joined: Collection[str]) -> Columns:
    """Assign roles in a table of responses. A covariate may be absent if it is among the `joined` headings."""
    _check_settings(header, settings)
    input_column, form_column = find_response_name_columns(header)
    assert input_column is not None and form_column is not None
    frequency_columns = [
        column
        for column, heading in enumerate(header.cells)
        if column != form_column
        and heading not in (*settings.ignore, *match_names(settings.covariates, header.cells))
        and (heading == settings.frequency if settings.frequency else is_response_count(body, column, heading))
    ]
    if len(frequency_columns) > 1:
        raise create_frequency_choice_error(header, frequency_columns)
    frequency_column = next(iter(frequency_columns), None)
    covariates = find_covariate_columns(header, settings, input_column, [form_column], joined)
    other = group_other_columns(header, {input_column, form_column, frequency_column}, covariates)
    notes = [f"The frequencies were read from {format_headings(header, [column])}." for column in frequency_columns]
    notes += _describe_left_out_columns(header, other)
    return Columns(input_column, form_column, None, frequency_column, None, [], [], other, notes)


def find_columns(header: Row, body: Sheet, settings: ColumnSettings) -> Columns:
    """Assign roles by heading. Without headings, the order is input, candidate, frequency, constraints."""
    _check_settings(header, settings)
    headings, frequency = list(map(normalize_heading, header.cells)), settings.frequency
    available = [column for column, heading in enumerate(header.cells) if heading not in settings.ignore]
    input_column, form_column, parse_column = find_name_columns(header, body, available)
    covariates = find_covariate_columns(header, settings, input_column, [form_column, parse_column])
    remaining = [column for column in available if column not in (input_column, form_column, parse_column)]
    # R and pandas write row numbers in the leftmost column, under a blank heading.
    remaining = [column for column in remaining if header.get_cell(column) or column > input_column]
    declared = [
        column for column in remaining if header.get_cell(column) in settings.constraints and not body.has_text(column)
    ]
    undecided = [column for column in remaining if column not in declared and header.cells[column] != frequency]
    candidate_column = form_column if parse_column is None else parse_column
    excluded, notes = _exclude_covariates(header, body, undecided, covariates, input_column, candidate_column)
    remaining = [column for column in remaining if column not in excluded]
    input_frequency_column = next((column for column in remaining if headings[column] == "tab prob"), None)
    remaining = [column for column in remaining if column != input_frequency_column]

    chosen_columns = [column for column in remaining if is_chosen_column(body, column, header.cells[column])]
    frequency_columns = [
        column
        for column in sorted({*find_frequency_columns(header, remaining, form_column), *chosen_columns})
        if column not in declared
    ]
    frequency_column = header.cells.index(frequency) if frequency is not None else next(iter(frequency_columns), None)
    constraints = [column for column in remaining if column not in (frequency_column, *frequency_columns)]
    constraints = [column for column in constraints if header.get_cell(column) or body.cells[:, column].any()]
    for column in constraints:
        if not header.get_cell(column):
            raise header.create_error(f"column {column + 1} has values, but no constraint name")

    if frequency_column is None:
        expects_frequencies = (
            not settings.is_test_file
            and not settings.optional
            and not is_response_heading(header.get_cell(form_column))
        )
        for name, column in covariates.items():
            if expects_frequencies and column != input_column and FREQUENCY_WORD.fullmatch(headings[column]):
                raise _create_role_error(header, settings, name, "frequencies")
        notes.append(NO_FREQUENCIES)
    elif frequency is None and headings[frequency_column] not in ("", "frequency"):
        notes.append(f"The frequencies were read from {format_headings(header, [frequency_column])}.")
    assigned = {input_column, form_column, parse_column, frequency_column, input_frequency_column, *constraints}
    other = group_other_columns(header, assigned, covariates)
    notes += _describe_left_out_columns(header, other)
    return Columns(
        input=input_column,
        form=form_column,
        parse=parse_column,
        frequency=frequency_column,
        input_frequency=input_frequency_column,
        other_frequencies=frequency_columns[1:] if frequency is None else [],
        constraints=constraints,
        other=other,
        notes=notes,
    )


def find_covariate_columns(
    header: Row,
    settings: ColumnSettings,
    input_column: int,
    candidate_columns: Collection[int | None],
    optional: Collection[str] = (),
) -> dict[str, int]:
    """The index of each heading in `settings.covariates`."""
    indices = {}
    for name, setting in settings.covariates.items():
        if (heading := match_name(name, header.cells)) in header.cells:
            indices[name] = header.cells.index(heading)
            for role, has_role in [
                ("candidates", indices[name] in candidate_columns),
                ("frequencies", heading == settings.frequency),
                ("a constraint", heading in settings.constraints or heading.startswith("*")),
            ]:
                if has_role:
                    raise _create_role_error(header, settings, name, role)
        elif name in (INPUT_HEADING, *settings.input_aliases):
            indices[name] = input_column
        elif settings.is_required(name) and name not in optional:
            raise _create_heading_error(header, setting, name)
    return indices


def group_other_columns(header: Row, assigned: Collection[int | None], covariates: dict[str, int]) -> OtherColumns:
    indices = [column for column in range(len(header.cells)) if column not in assigned]
    return OtherColumns(indices, [column for column in indices if get_cluster_kind(header.cells[column])], covariates)


def create_frequency_choice_error(header: Row, columns: list[int]) -> StressdbError:
    return header.create_error(
        f"{format_headings(header, columns)} could each hold the frequencies. "
        "Choose with --set tableaux.frequency=HEADING"
    )


def format_headings(header: Row, columns: list[int]) -> str:
    return ", ".join(
        repr(header.get_cell(column)) if header.get_cell(column) else f"column {column + 1}" for column in columns
    )


def _describe_left_out_columns(header: Row, other: OtherColumns) -> list[str]:
    left_out = [column for column in other.indices if column not in other.covariate_indices]
    return [f"Columns left out: {format_headings(header, left_out)}."] if left_out else []


def _check_settings(header: Row, settings: ColumnSettings) -> None:
    for setting, heading in [*(("ignore", heading) for heading in settings.ignore), ("frequency", settings.frequency)]:
        if heading is not None and heading not in header.cells:
            raise _create_heading_error(header, f"tableaux.{setting}", heading)
    if conflicts := [heading for heading in settings.constraints if heading in (*settings.ignore, settings.frequency)]:
        raise header.create_error(
            f"{conflicts[0]!r} is in tableaux.constraints, and in tableaux.ignore or tableaux.frequency"
        )


def _create_heading_error(header: Row, setting: str, heading: str) -> StressdbError:
    suggestion = suggest_name(heading, filter(None, header.cells)).rstrip(".")
    return header.create_error(f"{setting} names {heading!r}, but no column has that heading. {suggestion}")


def _create_role_error(header: Row, settings: ColumnSettings, heading: str, role: str) -> StressdbError:
    return header.create_error(
        f"{settings.covariates[heading]} names {heading!r}, which is the column of {role}. "
        "It must name a column that describes the responses, such as their speakers or inputs"
    )


def _exclude_covariates(
    header: Row, body: Sheet, undecided: list[int], covariates: dict[str, int], input_column: int, candidate_column: int
) -> tuple[list[int], list[str]]:
    """Return those of `undecided` that are covariates or metadata, and a note for each that only has such a heading."""
    excluded, notes = [], []
    for column in undecided:
        heading, is_declared = header.cells[column], column in covariates.values()
        is_metadata = bool(METADATA.fullmatch(normalize_heading(heading)))
        if not is_declared and not get_cluster_kind(heading):
            excluded += [column] * is_metadata
            continue
        kind = classify_values(body, column, input_column, candidate_column)
        if kind == "covariate" or ((is_declared or is_metadata) and kind != "constraint"):
            excluded.append(column)
        elif is_declared:
            raise header.create_error(
                f"{heading!r} is in effects, scales or tableaux.clusters, but it is a constraint: its values differ "
                "between the candidates of a tableau. Name a column that describes the responses"
            )
        elif kind == "ambiguous" or is_metadata:
            raise header.create_error(
                f"{heading!r} is headed as {get_cluster_kind(heading)}s, but its values could be violations. If it is "
                "a constraint, list it in tableaux.constraints; otherwise in "
                f"tableaux.{'ignore' if is_metadata else 'clusters'}"
            )
        else:
            notes.append(f"{heading!r} has violations, so it was read as a constraint and not as speakers or items.")
    return excluded, notes
