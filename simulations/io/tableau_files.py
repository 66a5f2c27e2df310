"""Read a tableau file of any supported format into a model."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.names import match_name, unify_names
from stressdb.simulations.core.observations import Factor
from stressdb.simulations.core.tableaux import encode_names, find_first_occurrences
from stressdb.simulations.io import praat
from stressdb.simulations.io.candidate_table import CandidateTable
from stressdb.simulations.io.column_settings import INPUT_HEADING, ColumnSettings
from stressdb.simulations.io.columns import read_columns
from stressdb.simulations.io.headings import find_header
from stressdb.simulations.io.response_tables import add_responses, split_response_sheet
from stressdb.simulations.io.sheets import Sheet, read_sheet, read_worksheet
from stressdb.simulations.io.table_sources import TableSource
from stressdb.simulations.io.workbooks import Workbook, is_workbook


def read_model(
    source: TableSource,
    teacher: TableSource | None = None,
    *,
    sheet: str | None = None,
    tokens: bool | None = None,
    **column_settings: Any,
) -> Model:
    """Read tableaux and their teachers. The other arguments are `tableaux.*`, or else fields of `ColumnSettings`."""
    settings = ColumnSettings(**column_settings)
    if teacher is None or (isinstance(teacher, Path) and praat.is_praat_file(teacher, is_teacher=True)):
        table = _read_table(source, teacher, sheet, settings, find_teacher=True)
    else:
        header, body = split_response_sheet(_normalize_cells(read_sheet(teacher)))
        tableau_settings, response_settings = settings.split_by_headings(header.cells)
        table = _read_table(source, None, sheet, tableau_settings, find_teacher=False)
        table = add_responses(table, header, body, response_settings)
    model = table.to_model(settings.is_test_file, tokens)
    is_text_table = isinstance(source, Path) and not is_workbook(source) and not praat.is_praat_file(source)
    return _add_encoding_loss_note(model) if is_text_table else model


def _read_table(
    source: TableSource, teacher: TableSource | None, sheet: str | None, settings: ColumnSettings, find_teacher: bool
) -> CandidateTable:
    """`teacher` is a Praat file. With `find_teacher`, a Praat grammar's own teacher is the default."""
    workbook = Workbook(source) if isinstance(source, Path) and is_workbook(source) else None
    if sheet is not None and not workbook:
        raise StressdbError(
            f"{source} has no sheets, but tableaux.sheet is {sheet!r}. It applies only to an .xlsx file."
        )
    if isinstance(source, Path) and praat.is_praat_file(source):
        if settings.frequency is not None or (settings.ignore and not settings.is_test_file):
            raise StressdbError(f"{source} has no columns for tableaux.frequency or tableaux.ignore to name.")
        if not find_teacher:
            return praat.read_grammar(source)
        return _add_input_column(_read_praat(source, teacher if isinstance(teacher, Path) else None), settings)
    if teacher:
        raise StressdbError(
            f"tableaux.teacher is the Praat file {teacher}, which is for a Praat grammar. "
            f"For {source}, it must be a table of responses."
        )
    return _read_workbook(workbook, sheet, settings) if workbook else _read_tableaux(read_sheet(source), settings)


def _read_tableaux(sheet: Sheet, settings: ColumnSettings) -> CandidateTable:
    """`read_columns`, with names matched whatever their Unicode normalization."""
    sheet = _normalize_cells(sheet)
    headings = [] if (header_index := find_header(sheet)) is None else sheet.get_row(header_index).cells
    return read_columns(sheet, settings.match_headings(headings))


def _add_input_column(table: CandidateTable, settings: ColumnSettings) -> CandidateTable:
    """Add the only covariate that Praat's files have, if `settings` names it."""
    for name, setting in settings.covariates.items():
        if name == INPUT_HEADING and name not in settings.scales:
            inputs = [table.inputs[row] for rows, counts in table.teachers.values() if counts.any() for row in rows]
            table.other_columns[name] = Factor(*encode_names(inputs))
        elif settings.is_required(name):
            raise StressdbError(f"{setting} names {name!r}, but {table.path} is a Praat file and has no such column.")
    return table


def _normalize_cells(sheet: Sheet) -> Sheet:
    """Within each column, replace a text by the first that is equivalent to it."""
    if (unified_texts := unify_names(sheet.texts)) == sheet.texts:
        return sheet
    index_by_text = {text: index for index, text in enumerate(sheet.texts)}
    keys, cells = np.array([index_by_text[text] for text in unified_texts]), sheet.cells.copy()
    for column in cells.T:
        column[:] = column[find_first_occurrences(keys[column])]
    return replace(sheet, cells=cells)


def _add_encoding_loss_note(model: Model) -> Model:
    """Note any `?` in names. Saving as plain CSV replaces letters outside Windows-1252 by it, which can merge names."""
    tableaux = model.tableaux
    names = "".join([*tableaux.inputs, *tableaux.forms, *tableaux.constraints])
    if "?" not in names or max(names) > "ÿ":
        return model
    note = 'Some names have "?". If that was an IPA letter, saving has lost it: save the sheet as CSV UTF-8 or .xlsx.'
    return replace(model, reading_notes=(*model.reading_notes, note))


def _read_praat(path: Path, teacher: Path | None) -> CandidateTable:
    """`teacher` defaults to the teachers in the same Collection, or else to a sibling file with the same stem."""
    table = praat.read_grammar(path)
    if not teacher and not table.teachers:
        siblings = [file for name in praat.TEACHER_CLASSES if (file := path.with_suffix(f".{name}")).is_file()]
        if len(siblings) > 1:
            raise StressdbError(
                f"Both {siblings[0].name} and {siblings[1].name} could be the teacher. "
                "Choose with --set tableaux.teacher=FILE."
            )
        teacher = next(iter(siblings), None)
    if teacher:
        table.teachers = praat.read_teachers(teacher, table)
    return table


def _read_workbook(workbook: Workbook, name: str | None, settings: ColumnSettings) -> CandidateTable:
    """Read the sheet `name`. By default: the first visible one or, if it has no tableaux, the only one that has."""
    if name is not None:
        return _read_tableaux(read_worksheet(workbook, match_name(name, workbook.visible_sheets)), settings)
    sheets: dict[str, Sheet] = {}
    for title in workbook.visible_sheets:
        if find_header(sheet := read_worksheet(workbook, title)) is not None:
            sheets[title] = sheet
        if workbook.visible_sheets[0] in sheets:
            break
    if len(sheets) > 1:
        raise StressdbError(
            f"{workbook.path} has tableaux on the sheets {', '.join(map(repr, sheets))}. "
            "Choose with --set tableaux.sheet=NAME."
        )
    name, sheet = next(iter(sheets.items()), (title, sheet))
    table = _read_tableaux(sheet, settings)
    if len(workbook.visible_sheets) > 1:
        table.notes.insert(0, f"Only the sheet {name!r} was read; tableaux.sheet chooses another.")
    return table
