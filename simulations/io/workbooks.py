"""Read an Excel workbook's cells as text. Time and memory depend on the stored cells, not on their coordinates."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

lazy from openpyxl.reader.excel import ExcelReader
lazy from openpyxl.utils import get_column_letter
lazy from openpyxl.worksheet._reader import WorkSheetParser

from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.text_files import MAX_BYTES, read_bytes
from stressdb.simulations.io.error_collector import ErrorCollector


class SparseSheet(NamedTuple):
    texts: dict[int, dict[int, str]]
    """By line number, then by column index from 0. A merged range has its text in its top left cell."""
    merged_ranges: list[tuple[range, slice]]
    """The line numbers and column indices of each merged range."""


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


class Workbook:
    def __init__(self, path: Path) -> None:
        self.path, data = path, read_bytes(path)
        with self._convert_errors():
            if (size := sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())) > 4 * MAX_BYTES:
                raise StressdbError(f"{path} unpacks to {size:,} bytes; the limit is {4 * MAX_BYTES:,}.")
            reader: Any = ExcelReader(io.BytesIO(data), read_only=True)
            reader.read()
            # openpyxl reports `fullCalcOnLoad` as true when the file omits it, so the attribute is read from the XML.
            root = ElementTree.fromstring(reader.archive.read(reader.parser.workbook_part_name))
        self._needs_recalculation = any(
            element.get("fullCalcOnLoad") in ("1", "true") for element in root.iterfind("{*}calcPr")
        )
        self._workbook = reader.wb
        self.visible_sheets: list[str] = [
            sheet.title for sheet in self._workbook.worksheets if sheet.sheet_state == "visible"
        ]
        if not self.visible_sheets:
            raise StressdbError(f"{path} has no visible sheet of cells.")

    def read_cells(self, name: str) -> SparseSheet:
        """Read the sheet `name`. A formula whose stored result is missing or is a placeholder is an error."""
        if name not in (names := [sheet.title for sheet in self._workbook.worksheets]):
            raise create_unknown_name_error("sheet", name, names)
        sheet, errors = SparseSheet({}, []), ErrorCollector(self.path)
        with self._open_parser(name, data_only=False) as parser:
            formulas = {(cell["row"], cell["column"]) for cell in _iterate_cells(parser) if cell["data_type"] == "f"}
        with self._open_parser(name, data_only=True) as parser:
            for cell in _iterate_cells(parser):
                line, column, value = cell["row"], cell["column"], cell["value"]
                has_result = not self._needs_recalculation and (value is not None or cell["data_type"] == "str")
                if (line, column) in formulas and not has_result:
                    errors.add_error(
                        line,
                        f"a formula has no value yet, in cell {get_column_letter(column)}{line} of sheet {name!r}. "
                        "Open the file in a spreadsheet, recalculate it (Ctrl+Shift+F9 in LibreOffice) and save it",
                    )
                elif value is not None:
                    sheet.texts.setdefault(line, {})[column - 1] = str(value)
        errors.raise_errors()
        for merged in parser.merged_cells.mergeCell if parser.merged_cells else ():
            lines = range(merged.min_row, merged.max_row + 1)
            sheet.merged_ranges.append((lines, slice(merged.min_col - 1, merged.max_col)))
        return sheet

    @contextmanager
    def _open_parser(self, name: str, data_only: bool) -> Iterator[Any]:
        """openpyxl's public readers allocate every cell of a merged range, or else pad rows and omit the ranges."""
        workbook, sheet = self._workbook, self._workbook[name]
        with self._convert_errors(), sheet._get_source() as source:
            yield WorkSheetParser(
                source,
                sheet._shared_strings,
                data_only,
                workbook.epoch,
                workbook._date_formats,
                workbook._timedelta_formats,
            )

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except StressdbError:
            raise
        except (zipfile.BadZipFile, KeyError, IndexError, OSError, SyntaxError, TypeError, ValueError) as error:
            raise StressdbError(
                f"{self.path} is not a spreadsheet that can be read ({error}). Save it again as .xlsx."
            ) from None


def _iterate_cells(parser: Any) -> Iterator[dict[str, Any]]:
    return (cell for _, cells in parser.parse() for cell in cells)
