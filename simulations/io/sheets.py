"""Read the cells of a worksheet, or of text separated by tabs, semicolons or commas."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched, chain, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.snapshots import Snapshot
from stressdb.simulations.core.tableaux import MAX_CANDIDATES, MAX_CELLS, Floats, Integers
from stressdb.simulations.core.text_files import decode_file
from stressdb.simulations.io.error_collector import ErrorCollector
from stressdb.simulations.io.table_sources import TableSource, format_line_error
from stressdb.simulations.io.workbooks import Workbook, is_workbook

LEADING_ROW_COUNT = 50
"""The number of rows from which a file's layout is inferred."""
MAX_LINES = MAX_CANDIDATES + 100_000
MAX_COLUMNS = 20_000
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2}|[eE]-\d{3})?", re.ASCII)
_BATCH_ROWS, _BATCH_CHARACTERS = 4_000, 500_000
"""Large files are processed in batches that fit in the CPU cache."""
_STARS = re.compile(r"[*!\s]*\*[*!\s]*")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


class _Batch(NamedTuple):
    """Consecutive rows, padded to the same width."""

    cells: pa.StringArray
    """In column-major order."""
    height: int


class Row(NamedTuple):
    """A nonempty row. Its cells are stripped of whitespace, and trailing blank cells are dropped."""

    path: TableSource
    line: int
    cells: list[str]
    separator: str

    def get_cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def create_error(self, message: str) -> StressdbError:
        return StressdbError(format_line_error(self.path, self.line, message))

    def parse_integer(self, column: int, description: str) -> int:
        """Parse a cell as a nonnegative integer, or 0 if it is blank. `description` names it in an error."""
        text = self.get_cell(column)
        if reason := describe_number_error(text, self.separator):
            raise self.create_error(f"{description} {reason}")
        value = parse_number(text) or 0.0
        if not 0 <= value <= 1_000_000 or not value.is_integer():
            raise self.create_error(f"{description} is {text!r}, but must be a whole number from 0 to 1,000,000")
        return int(value)


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file's nonempty rows, dictionary-encoded so that each distinct text is stored and parsed once."""

    path: TableSource
    separator: str
    """Empty for a worksheet."""
    texts: list[str]
    """The distinct texts. Index 0 is the empty string."""
    cells: NDArray[np.int32]
    """Rows × columns: indices into `texts`."""
    lines: Integers
    """The line number of each row, from 1."""
    merged_cells: tuple[tuple[int, int], ...] = ()
    """The line number and column index of each cell whose text is copied from a merged range."""
    is_unicode: bool = True

    def get_row(self, index: int | np.integer[Any]) -> Row:
        cells = [self.texts[text_index] for text_index in np.trim_zeros(self.cells[index], "b").tolist()]
        return Row(self.path, int(self.lines[index]), cells, self.separator)

    def get_leading_rows(self) -> list[Row]:
        """The first `LEADING_ROW_COUNT` rows."""
        return [self.get_row(index) for index in range(min(LEADING_ROW_COUNT, len(self.lines)))]

    def select_rows(self, rows: slice | NDArray[np.bool_]) -> Self:
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def get_column(self, column: int, convert: Callable[[str], str] = str) -> list[str]:
        texts: list[str] = self._map_cells(column, convert, object).tolist()
        return texts

    def match_column(self, column: int, predicate: Callable[[str], bool]) -> NDArray[np.bool_]:
        """Whether each cell of `column` satisfies `predicate`."""
        return self._map_cells(column, predicate, bool)

    def report_rows(
        self, is_invalid: NDArray[np.bool_], describe_error: Callable[[Row], str], errors: ErrorCollector
    ) -> None:
        errors.add_row_errors(
            np.flatnonzero(is_invalid), lambda index: (self.lines[index], describe_error(self.get_row(index)))
        )

    def has_text(self, column: int) -> bool:
        """Whether any cell of `column` is neither blank nor a violation."""
        return bool(self.match_column(column, lambda text: bool(text) and not is_violation(text)).any())

    def parse_numbers(self, columns: list[int], allow_stars: bool = False) -> Floats:
        """Rows × `columns`, with 0 for a blank cell and NaN for an invalid one. With `allow_stars`, `**` is 2."""

        def parse_cell(text: str) -> float:
            if allow_stars and _STARS.fullmatch(text):
                return text.count("*")
            return math.nan if describe_number_error(text, self.separator) else parse_number(text) or 0.0

        return self._map_cells(columns, parse_cell, np.float64)

    def _map_cells(self, columns: int | list[int], function: Callable[[str], object], dtype: type) -> NDArray[Any]:
        """Apply `function` to the cells of `columns`, calling it once for each distinct text."""
        results: NDArray[Any] = np.empty((len(self.lines), *np.shape(columns)), dtype)
        cache: NDArray[Any] = np.zeros(len(self.texts), dtype)
        is_uncached = np.ones(len(self.texts), bool)
        for start in range(0, len(results), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            cells = self.cells[rows, columns].astype(np.intp)
            if misses := list(set(cells[is_uncached.take(cells)].tolist())):
                cache[misses], is_uncached[misses] = [function(self.texts[index]) for index in misses], False
            results[rows] = cache.take(cells)
        return results


def parse_frequencies(sheet: Sheet, column: int) -> Floats:
    """Like `Sheet.parse_numbers` for one column, in which TRUE or yes is 1, and FALSE or no is 0."""
    is_true = sheet.match_column(column, lambda text: text.casefold() in ("true", "yes"))
    is_false = sheet.match_column(column, lambda text: text.casefold() in ("false", "no"))
    return np.where(is_true | is_false, is_true, sheet.parse_numbers([column])[:, 0])


def describe_number_error(text: str, separator: str) -> str | None:
    """Explain why `text` is not a valid number in a file with this `separator`. None if it is valid or blank."""
    # Files with semicolons come from locales that write 1,5 and 1.000. Other locales write 1.5 and 1,000.
    thousands_separator = r"\." if separator == ";" else ","
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}" + thousands_separator + r"\d{3}", text):
        return f"is {text!r}, which may be thousands or a fraction. Drop the separator, or add a 0"
    if text and parse_number(text) is None:
        return f"is {text!r}, which is not a number"
    return None


def is_violation(text: str) -> bool:
    """Whether `text` has the syntax of a violation: a number, or stars."""
    return parse_number(text) is not None or bool(_STARS.fullmatch(text))


def parse_number(text: str) -> float | None:
    """Parse a number, which may have a decimal comma, a Unicode minus or a percent sign. None if it is invalid."""
    normalized = text.replace("−", "-").replace(",", ".").removesuffix("%").strip()
    if len(normalized) > 100 or not _NUMBER.fullmatch(normalized):
        return None
    return float(normalized) / (100 if text.endswith("%") else 1)


def read_sheet(path: TableSource, has_columns: Callable[[str], object] = bool) -> Sheet:
    """Read a text file, or a workbook's first visible sheet.

    `has_columns` receives the leading lines of a text file. If it returns false, only tabs separate cells.
    """
    if isinstance(path, Path) and is_workbook(path):
        workbook = Workbook(path)
        return read_worksheet(workbook, workbook.visible_sheets[0])
    text, is_unicode = (path.content.decode(), True) if isinstance(path, Snapshot) else decode_file(path)
    if (line_count := text.count("\n")) > MAX_LINES:
        raise StressdbError(f"{path} has {line_count:,} lines; the limit is {MAX_CANDIDATES:,} candidates.")
    leading_lines = text.lstrip("\n")[:1_000_000].split("\n", LEADING_ROW_COUNT)[:LEADING_ROW_COUNT]
    separator = _detect_separator(leading_lines) if has_columns("\n".join(leading_lines)) else "\t"
    if separator != "\t" and '"' in text:
        batches = _group_into_batches(path, _parse_quoted_csv(path, text, separator))
    else:
        batches = _parse_unquoted_csv(path, text, separator)
    return _strip_margins(replace(_build_sheet(path, separator, batches), is_unicode=is_unicode))


def read_worksheet(workbook: Workbook, name: str) -> Sheet:
    """Read the sheet `name`, and copy the value of each merged range to the cells that it covers."""
    texts, merged_ranges = workbook.read_cells(name)
    lines, merged_cells = np.array(sorted(texts), np.int64), []
    rows = ([texts[line].get(column, "") for column in range(max(texts[line]) + 1)] for line in lines.tolist())
    sheet = replace(_build_sheet(workbook.path, "", _group_into_batches(workbook.path, rows)), lines=lines)
    for line_range, columns in merged_ranges:
        start, stop = np.searchsorted(lines, [line_range.start, line_range.stop])
        cells = sheet.cells[start:stop, columns]
        text_index = cells[0, 0] if cells.size and line_range.start in texts else 0
        cells[:] = 0  # LibreOffice may keep values in the covered cells, which it does not display.
        if text_index:
            # Text that spans columns is a title, and belongs to the first of them only.
            cells = cells if is_violation(sheet.texts[text_index]) else cells[:, :1]
            cells[:] = text_index
            coordinates = [(int(lines[start + row]), columns.start + column) for row, column in np.ndindex(cells.shape)]
            merged_cells += coordinates[1:]
    return _strip_margins(replace(sheet, merged_cells=tuple(merged_cells)))


def read_rows(path: TableSource) -> Iterator[Row]:
    sheet = read_sheet(path)
    return map(sheet.get_row, range(len(sheet.lines)))


def read_table(path: Path, min_columns: int) -> tuple[list[str], list[Row]]:
    """Return a small table's headings and rows. The header is the first row at least as wide as the next."""
    rows = list(read_rows(path))
    for index, header in enumerate(rows[:LEADING_ROW_COUNT]):
        body = rows[index + 1 :]
        if body and len(header.cells) >= len(body[0].cells) >= min_columns:
            for row in body:
                if len(row.cells) > len(header.cells):
                    raise row.create_error(f"there are more cells than in the header on line {header.line}")
            return header.cells, body
    raise StressdbError(f"{path} has no table of at least {min_columns} columns and two rows.")


def _detect_separator(lines: list[str]) -> str:
    """The separator that occurs on the most `lines`. Commas and semicolons weigh less, as cells may contain them."""
    weights = {"\t": 2, ";": 1.5, ",": 1}
    return max(weights, key=lambda separator: weights[separator] * sum(separator in line for line in lines))


def _parse_unquoted_csv(path: TableSource, text: str, separator: str) -> Iterator[_Batch]:
    """Parse a row from each line of `text`, in which every `separator` ends a cell."""
    delimiter, start = separator.encode(), 0
    other_bytes = bytes(set(range(256)) - set(delimiter + b"\n"))
    while start < len(text):
        stop = text.find("\n", start + _BATCH_CHARACTERS) + 1 or len(text)
        data = text[start:stop].removesuffix("\n").encode() + b"\n"
        line_ends = np.flatnonzero(np.frombuffer(data.translate(None, other_bytes), np.uint8) == ord("\n"))
        widths = np.diff(line_ends, prepend=-1)
        width = int(widths.max())
        _check_shape(path, len(widths), width)
        if widths.min() < width:  # Arrow rejects short rows.
            lines = zip(data.split(b"\n")[:-1], (width - widths).tolist(), strict=True)
            data = b"".join([line + delimiter * padding + b"\n" for line, padding in lines])
        names = list(map(str, range(width)))
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        yield _Batch(pa.concat_arrays([chunk for column in table.columns for chunk in column.chunks]), len(table))
        start = stop


def _parse_quoted_csv(path: TableSource, text: str, separator: str) -> Iterator[list[str]]:
    """Parse a row from each line. To preserve line numbers, an empty row follows for each line break in a cell."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield cells
            while (line := line + 1) <= reader.line_num:
                yield []
    except csv.Error as error:
        raise StressdbError(f"{path}, line {line}: {error}. Check its quotation marks.") from None


def _group_into_batches(path: TableSource, rows: Iterable[list[str]]) -> Iterator[_Batch]:
    # With many Python lists alive at once, garbage collection would take longer than parsing.
    for batch in batched(rows, 500, strict=False):
        _check_shape(path, len(batch), max(map(len, batch)))
        cells = list(chain.from_iterable(zip_longest(*batch, fillvalue="")))
        yield _Batch(pa.array(cells, pa.string()), len(batch))


def _check_shape(path: TableSource, height: int, width: int) -> None:
    if width > MAX_COLUMNS:
        raise StressdbError(f"{path} has {width:,} columns; the limit is {MAX_COLUMNS:,}.")
    if height * width > 2 * MAX_CELLS:
        raise StressdbError(f"{path} has too many rows and columns; the limit is {MAX_CELLS:,} cells.")


def _build_sheet(path: TableSource, separator: str, batches: Iterable[_Batch]) -> Sheet:
    """Build a sheet from every row of `batches`, with line numbers from 1."""
    index_by_text = {"": 0}
    blocks: list[NDArray[np.int32]] = []
    height, width = 0, 1
    for batch in batches:
        encoded = batch.cells.dictionary_encode()
        texts = encoded.dictionary.to_pylist()
        if separator == "\t":
            # A quotation mark is a stress mark in X-SAMPA, so only a cell quoted from end to end is unquoted.
            texts = [match[1].replace('""', '"') if (match := _QUOTED.fullmatch(text)) else text for text in texts]
        indices = np.array([index_by_text.setdefault(text.strip(), len(index_by_text)) for text in texts], np.int32)
        blocks.append(indices.take(encoded.indices.to_numpy()).reshape(-1, batch.height).T)
        height, width = height + batch.height, max(width, blocks[-1].shape[1])
        _check_shape(path, height, width)
    blocks = [
        np.pad(block, [(0, 0), (0, width - block.shape[1])]) if block.shape[1] < width else block for block in blocks
    ]
    cells = np.concatenate(blocks or [np.zeros((0, width), np.int32)])
    return Sheet(path, separator, list(index_by_text), cells, np.arange(1, height + 1))


def _strip_margins(sheet: Sheet) -> Sheet:
    """Remove empty rows, and blank columns on the left."""
    if not (is_nonempty := np.any(sheet.cells, axis=1)).all():
        sheet = sheet.select_rows(np.asarray(is_nonempty))
    wide_rows = [row for row in sheet.cells[:LEADING_ROW_COUNT] if np.count_nonzero(row) > 1]
    margin = min((int(np.flatnonzero(row)[0]) for row in wide_rows), default=0)
    if margin:
        is_indented = ~sheet.cells[:, :margin].any(axis=1)
        sheet.cells[is_indented] = np.roll(sheet.cells[is_indented], -margin, axis=1)
    return replace(sheet, merged_cells=tuple((line, column - margin) for line, column in sheet.merged_cells))
