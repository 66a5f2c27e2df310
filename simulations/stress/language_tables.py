"""Read `typology.table`: a column of inputs, and a column of overt forms for each language.

Columns are classified by their cells, and not by their positions.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from stressdb.simulations.config.language_rules import LanguageRule
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.io.sheets import Row, parse_number, read_table
from stressdb.simulations.stress.notations import Notation


def read_language_table(path: Path, notation: Notation) -> Iterator[tuple[str, LanguageRule]]:
    """Yield each language's name and rule. A warning lists the columns that hold neither inputs nor forms."""
    header, rows = read_table(path, min_columns=2)
    input_column = _find_input_column(header, rows, notation)
    inputs = [notation.parse_input(row.get_cell(input_column)) for row in rows]
    other_columns = [column for column in range(len(header)) if column != input_column]
    language_columns = [column for column in other_columns if _is_language_column(rows, column, inputs, notation)]
    if not language_columns:
        raise StressdbError(
            f"{path} has no column of overt forms beside its inputs. {notation.describe_forms('', inputs[0])}"
        )
    names = [header[column] for column in language_columns]
    is_header_missing = notation.is_input(header[input_column]) and any(map(notation.resembles_form, names))
    if is_header_missing or len(set(names)) < len(names):
        raise StressdbError(f"{path} needs a first row of headings, with another name for each language.")
    row_counts = Counter(inputs)
    for row, input_name in zip(rows, inputs, strict=True):
        if not input_name and any(map(row.get_cell, language_columns)):
            raise row.create_error(f"the row has a form, but no input in column {input_column + 1}")
        if input_name and row_counts[input_name] > 1:
            raise row.create_error(f"the input {row.get_cell(input_column)!r} has more than one row")
    if ignored_columns := sorted(set(other_columns) - set(language_columns)):
        labels = [repr(header[column]) if header[column] else f"column {column + 1}" for column in ignored_columns]
        logging.getLogger("stressdb").warning(
            "%s: Columns left out, because they do not hold overt forms: %s.", path, ", ".join(labels)
        )
    for column, name in zip(language_columns, names, strict=True):
        if not name:
            raise StressdbError(f"{path}: column {column + 1} has overt forms, but no language's name as its heading.")
        forms = {row.get_cell(input_column): row.get_cell(column) for row in rows if row.get_cell(column)}
        yield name, LanguageRule(rule="table", forms=dict(forms))


def _find_input_column(header: list[str], rows: list[Row], notation: Notation) -> int:
    """The column of inputs that is headed `input`, or else the first of those that have the most distinct inputs."""
    columns = range(len(header))
    input_counts = [sum(map(notation.is_input, {row.get_cell(column) for row in rows})) for column in columns]
    if not any(input_counts):
        raise StressdbError(
            f"{rows[0].path} has no column of inputs. typology.table needs an input on each row. "
            f"{notation.describe_inputs(rows[0].get_cell(0))}"
        )
    return max(
        filter(input_counts.__getitem__, columns),
        key=lambda column: (header[column].lower() == "input", input_counts[column]),
    )


def _is_language_column(rows: list[Row], column: int, inputs: list[str], notation: Notation) -> bool:
    """Whether a column holds overt forms. It is an error if only some of its cells do."""
    cells = [
        (row, row.get_cell(column), input_name)
        for row, input_name in zip(rows, inputs, strict=True)
        if row.get_cell(column) and input_name
    ]
    texts = [text for _, text, _ in cells]
    if all(notation.is_input(text) and not notation.resembles_form(text) for text in texts):
        return False
    invalid_cells = [
        (row, text, input_name) for row, text, input_name in cells if not notation.is_form_of(text, input_name)
    ]
    if not invalid_cells:
        return True
    numbers = [number for text in texts if (number := parse_number(text)) is not None]
    if numbers in ([len(input_name) for input_name in inputs], list(range(len(rows))), list(range(1, len(rows) + 1))):
        return False  # Syllable counts or row numbers.
    # Among numbers, such as frequencies, a few are valid forms by chance.
    has_form_among_text = len(numbers) < len(texts) and len(invalid_cells) < len(cells)
    if 2 * sum(map(notation.resembles_form, texts)) < len(texts) and not has_form_among_text:
        return False
    row, text, input_name = invalid_cells[0]
    if not notation.is_input(input_name):
        raise row.create_error(
            f"unknown input {input_name!r}. {notation.describe_inputs(input_name).removesuffix('.')}"
        )
    raise row.create_error(
        f"{text!r} in column {column + 1} is not an overt form of {input_name}. "
        f"{notation.describe_forms(text, input_name)} Correct the cell, or delete the column if it is not a language"
    )
