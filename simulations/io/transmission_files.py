"""Read `agents.network` and `channel.file` as the entries of sparse matrices, with a row (i, j, value) for each."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stressdb.simulations.core.errors import StressdbError, suggest_name
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.core.names import normalize_name
from stressdb.simulations.core.tableaux import Floats, Tableaux
from stressdb.simulations.io.sheets import Row, describe_number_error, parse_number, read_table

SUM_TOLERANCE = 0.005
"""A form's probabilities may miss 1 by this much, as rounded values do."""
MAX_CONFUSIONS = 5_000_000


def read_network(path: Path, agent_count: int) -> Floats:
    """Return (listener, speaker, weight) for each directed edge, with agents indexed from 0."""
    header, rows = read_table(path, min_columns=2)
    layouts = [["agent", "neighbor"], ["listener", "speaker"]]
    columns = _find_columns(path, [name.lower().replace("neighbour", "neighbor") for name in header], layouts, "weight")
    is_directed, weights = "speaker" in columns, dict[tuple[int, int], float]()
    for row in rows:
        first, second = (_parse_agent(row, columns[name], agent_count) for name in layouts[is_directed])
        if first == second:
            raise row.create_error(f"agent {first + 1} cannot be its own neighbor")
        weight = _parse_nonnegative(row, columns["weight"], "weight") if "weight" in columns else 1.0
        for edge in [(first, second)] if is_directed else [(first, second), (second, first)]:
            if weights.setdefault(edge, weight) != weight:
                raise row.create_error(f"agents {first + 1} and {second + 1} already have the weight {weights[edge]:g}")
    listeners = {listener for (listener, _), weight in weights.items() if weight}
    if isolated := [str(agent + 1) for agent in range(agent_count) if agent not in listeners]:
        raise StressdbError(
            f"{path} gives these agents no one to hear: {format_truncated_list(isolated)}. "
            f"agents.count is {agent_count:,}, and each agent needs a neighbor."
        )
    return np.array(sorted((*edge, weight) for edge, weight in weights.items() if weight))


def read_confusions(path: Path, tableaux: Tableaux) -> Floats:
    """Return (spoken form, heard form, probability). A form is heard as itself with any remaining probability."""
    header, rows = read_table(path, min_columns=3)
    columns = _find_columns(path, [name.lower() for name in header], [["form", "heard", "probability"]], "input")
    input_indices = {normalize_name(name): index for index, name in enumerate(tableaux.inputs)}
    forms_by_name: dict[str, dict[int, int]] = defaultdict(dict)
    for form, (name, input_index) in enumerate(zip(tableaux.forms, tableaux.input_of_form.tolist(), strict=True)):
        forms_by_name[normalize_name(name)][input_index] = form
    probabilities: dict[int, dict[int, float]] = defaultdict(dict)
    last_rows, confusion_count = dict[int, Row](), 0
    for row in rows:
        spoken, heard = (_match_cell(row, columns[name], forms_by_name, "overt form") for name in ("form", "heard"))
        inputs = spoken.keys() & heard.keys()
        if has_input := "input" in columns and row.get_cell(columns["input"]):
            inputs &= {_match_cell(row, columns["input"], input_indices, "input")}
        if not inputs:
            names = " and ".join(repr(row.get_cell(columns[name])) for name in ("form", "heard"))
            raise row.create_error(f"{names} are not both overt forms of {'that' if has_input else 'any one'} input")
        if (confusion_count := confusion_count + len(inputs)) > MAX_CONFUSIONS:
            raise row.create_error(f"there are more confusions than the limit of {MAX_CONFUSIONS:,}")
        probability = _parse_nonnegative(row, columns["probability"], "probability")
        for input_index in inputs:
            if heard[input_index] in probabilities[spoken[input_index]]:
                raise row.create_error(f"an earlier row has this confusion for {tableaux.inputs[input_index]!r}")
            probabilities[spoken[input_index]][heard[input_index]], last_rows[spoken[input_index]] = probability, row
    for form, distribution in probabilities.items():
        distribution.setdefault(form, max(0, 1 - sum(distribution.values())))
        if abs((total := sum(distribution.values())) - 1) > SUM_TOLERANCE:
            raise last_rows[form].create_error(
                f"the probabilities of {tableaux.forms[form]!r} add up to {total:g}. They must add up to 1, or to less "
                "if no row has the form heard as itself"
            )
        probabilities[form] = {heard_form: value / total for heard_form, value in distribution.items() if value}
    return np.array(sorted((form, *entry) for form, entries in probabilities.items() for entry in entries.items()))


def _find_columns(path: Path, header: list[str], layouts: Sequence[list[str]], optional_name: str) -> dict[str, int]:
    """Return the index of each heading. The headings must be one of `layouts`, with or without `optional_name`."""
    if len(set(header)) < len(header) or set(header) - {optional_name} not in map(set, layouts):
        expected = " or ".join(f"`{', '.join(layout)}`" for layout in layouts)
        raise StressdbError(
            f"{path} must have the headings {expected}, and may also have `{optional_name}`. "
            f"Its first row is `{format_truncated_list(header)}`."
        )
    return {name: index for index, name in enumerate(header)}


def _parse_agent(row: Row, column: int, agent_count: int) -> int:
    number = parse_number(text := row.get_cell(column))
    if number is None or not number.is_integer() or not 1 <= number <= agent_count:
        raise row.create_error(f"{text!r} is no agent. Agents are numbered from 1 to agents.count ({agent_count:,})")
    return int(number) - 1


def _parse_nonnegative(row: Row, column: int, description: str) -> float:
    if reason := describe_number_error(text := row.get_cell(column), row.separator):
        raise row.create_error(f"the {description} {reason}")
    if not text or (number := parse_number(text)) is None or number < 0:
        raise row.create_error(f"the {description} must be a number of 0 or more, got {text!r}")
    return number


def _match_cell[Value](row: Row, column: int, values_by_name: dict[str, Value], kind: str) -> Value:
    if (name := normalize_name(row.get_cell(column))) not in values_by_name:
        raise row.create_error(f"unknown {kind} {name!r}. {suggest_name(name, values_by_name).removesuffix('.')}")
    return values_by_name[name]
