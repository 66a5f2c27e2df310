"""Read files of counts: attested languages by group, or a 2×2 contingency table."""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.io.sheets import Row, parse_number, read_rows
from stressdb.simulations.io.table_sources import TableSource
from stressdb.tracker.analysis.iterated_learning.language_lists import (
    COUNT_HEADERS,
    GROUP_HEADERS,
    TOTAL_LABELS,
    find_column,
    find_language_list,
)


def read_counts(path: TableSource, groups: Collection[str]) -> dict[str, int]:
    """Read the (group, count) rows below any title and header. Rows of one group, such as one per edge, are summed.

    A file with a row for each language is counted instead.
    """
    rows = list(read_rows(path))
    if languages := find_language_list(rows, groups):
        return Counter(group for group in languages.groups if group)
    for index, row in enumerate(rows):
        group_column, count_column = find_column(row, GROUP_HEADERS), find_column(row, COUNT_HEADERS)
        if group_column is not None and count_column is not None:
            body, column_count = rows[index + 1 :], len(row.cells)
            break
    else:
        data_indices = (index for index, row in enumerate(rows) if row.cells[0] in groups or _has_numbers(row))
        body, group_column, count_column, column_count = rows[next(data_indices, len(rows)) :], 0, 1, 2
    if not body:
        raise StressdbError(f"{path} has no counts. Each row needs a group, such as a window size, and a count.")
    counts: Counter[str] = Counter()
    for row in body:
        if len(row.cells) > column_count or not row.get_cell(count_column):
            raise row.create_error(
                "expected a group and a count. A file with more columns needs the headers `group` and `count`, or "
                "`language` and `group` if it has a row for each language"
            )
        if row.cells[0].casefold() not in TOTAL_LABELS:
            if not (group := row.get_cell(group_column)):
                raise row.create_error(f"the count {row.get_cell(count_column)!r} has no group")
            counts[group.removesuffix(".0")] += row.parse_integer(count_column, f"the count of {group!r}")
    return counts


def read_cells(path: Path) -> list[list[int]]:
    """Read the counts of a 2×2 table, skipping its title, header, row labels and totals."""
    rows = [row for row in read_rows(path) if len(row.cells) > 1 and row.cells[0].casefold() not in TOTAL_LABELS]
    headers, body = rows[:-2], rows[-2:]
    has_total_column = any(row.cells[-1].casefold() in TOTAL_LABELS for row in headers)
    # Row labels can be numeric only under a header whose corner cell is not numeric.
    has_corner_label = (
        bool(headers) and len(headers[-1].cells) - has_total_column == 3 and parse_number(headers[-1].cells[0]) is None
    )
    # The column labels of that header can be numeric too, if they equal the row labels.
    repeats_row_labels = has_corner_label and headers[-1].cells[1:3] == [row.cells[0] for row in body]
    for row in headers[: len(headers) - repeats_row_labels]:
        if _has_numbers(row):
            raise row.create_error("the table has more than two rows of counts")
    cells = []
    for row in body:
        first_column = int(has_corner_label or parse_number(row.cells[0]) is None)
        if "" in row.cells[first_column:]:
            raise row.create_error("a count is blank. Write 0 if there are none")
        columns = range(first_column, len(row.cells) - has_total_column)
        cells.append([row.parse_integer(column, "a count") for column in columns])
    return cells


def _has_numbers(row: Row) -> bool:
    return any(parse_number(cell) is not None for cell in row.cells[1:])
