"""Find a sheet's header row, and recognize its headings."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

import numpy as np

from stressdb.simulations.core.observations import get_cluster_kind
from stressdb.simulations.io.sheets import Row, Sheet, is_violation, parse_frequencies

NO_FREQUENCIES = "No column is headed as frequencies. If one holds them, name it with tableaux.frequency."

_INPUT = {"input", "inputs", "ur", "underlying", "underlying form", "underlying representation"}
_CANDIDATE = {"output", "outputs", "candidate", "candidates", "cand", "output form"}
_RESPONSE = {"response", "responses", "resp", "answer", "choice", "production"}
_CHOSEN = {"chosen", "selected", "is chosen", "is selected", "picked"} | _RESPONSE
"""Headings of a column that marks the candidate given in each trial."""
_OVERT = {"sr", "surface", "surface form", "overt", "overt form"}
_HIDDEN = {"hidden", "parse", "hr", "hidden structure"}
_TRIAL = r"trials?( ?(id|index|no|nr|num|number))?"
METADATA = re.compile(rf"(remark|note|comment|gloss|lexeme|subject|participant|speaker|item)s?|{_TRIAL}")
_COMPUTED = re.compile(r"[hpz]|(e|exp) ?(h|harmony)|harmony|prob|probability|predicted|observed")

_WINNER = r"opt|optimum|optimal|win|wins|winners?"
_PROPORTION = r"p|%|probs?|probabilit\w+|props?|proportions?|percent\w*"
_COUNT = r"n|f|#|freqs?|fr[eé][qc]u\w+|häufigkeit\w*|counts?|tokens?|obs|observed|observations?|num|number"
FREQUENCY_WORD = re.compile(f"{_WINNER}|{_PROPORTION}|{_COUNT}")
_FREQUENCY_STEM = re.compile(r"fr[eé][qc]|prob|token|percent|häuf|\b(count|num)|^[%#] ")
_QUALIFIERS = {"target", "raw", "of", "type", "corpus", "relative", "rel", "total"}


def find_header(sheet: Sheet) -> int | None:
    """The index of the row of constraint names, which may follow a title."""
    leading_rows = sheet.get_leading_rows()
    preamble = list(takewhile(lambda row: not _is_candidate_row(row), leading_rows))
    # A header whose constraints are all named by numbers resembles a candidate.
    headed_rows = [
        row
        for row in leading_rows[: len(preamble) + 1]
        if find_heading(row, _INPUT) is not None and find_heading(row, _CANDIDATE | _OVERT | _RESPONSE) is not None
    ]
    wide_rows = [row for row in preamble if len(row.cells) > 3 or (len(row.cells) == 3 and not any(row.cells[:2]))]
    standard_rows = [row for row in wide_rows if not any(row.cells[:3]) or normalize_heading(row.cells[0]) in _INPUT]
    # A row of weights may precede the names, so numeric rows sort last.
    standard_rows.sort(key=lambda row: all(is_violation(cell) for cell in row.cells[3:] if cell))
    text_rows = [row for row in wide_rows if not any(map(is_violation, row.cells[2:]))]
    matches = headed_rows or standard_rows or sorted(text_rows, key=lambda row: -len(row.cells))
    return leading_rows.index(matches[0]) if matches else None


def find_response_header(sheet: Sheet) -> int | None:
    """The index of the header of a table of responses."""
    rows = sheet.get_leading_rows()
    return next((index for index, row in enumerate(rows) if None not in find_response_name_columns(row)), None)


def is_count_heading(heading: str) -> bool:
    """Whether integers under this frequency heading are token counts, and not proportions or winner flags."""
    return not any(re.fullmatch(f"{_WINNER}|{_PROPORTION}", word) for word in normalize_heading(heading).split())


def is_response_heading(heading: str) -> bool:
    return normalize_heading(heading) in _RESPONSE


def is_trial_heading(heading: str) -> bool:
    return bool(re.fullmatch(_TRIAL, normalize_heading(heading)))


def is_sample_heading(heading: str) -> bool:
    """Whether a frequency heading says that tokens were counted or chosen. `frequency` may also head winner marks."""
    normalized = normalize_heading(heading)
    return normalized in _CHOSEN or bool(re.search(r"\b(n|counts?|tokens?|obs|observed|observations?)\b", normalized))


def is_computed_heading(heading: str) -> bool:
    """Whether solver sheets use this heading. `Harmony` or `H` may also name a constraint."""
    return bool(_COMPUTED.fullmatch(normalize_heading(heading)))


def is_chosen_column(body: Sheet, column: int, heading: str) -> bool:
    """Whether a column is headed `chosen` or the like, and has marks. `response` may also have the outputs given."""
    return normalize_heading(heading) in _CHOSEN and bool((parse_frequencies(body, column) == 1).any())


def is_response_count(body: Sheet, column: int, heading: str) -> bool:
    return bool(re.fullmatch(r"n|counts?|tokens?|freq|frequency", normalize_heading(heading))) or (
        is_chosen_column(body, column, heading)
    )


def find_response_name_columns(header: Row) -> tuple[int | None, int | None]:
    """The indices of the inputs and the outputs in a table of responses. A sole column of items has the inputs."""
    items = [column for column, heading in enumerate(header.cells) if get_cluster_kind(heading) == "item"]
    input_column, form_column = find_heading(header, _INPUT), find_heading(header, _CANDIDATE | _OVERT)
    return (
        items[0] if input_column is None and len(items) == 1 else input_column,
        find_heading(header, _RESPONSE) if form_column is None else form_column,
    )


def find_name_columns(header: Row, body: Sheet, available: list[int]) -> tuple[int, int, int | None]:
    """The indices of the input, overt form and parse columns, among those `available`."""
    headings = list(map(normalize_heading, header.cells))
    # `Parse` and `SR` may also be constraints, which have violations and follow the first three columns.
    name_columns = [
        column
        for column in available
        if headings[column] in _INPUT | _CANDIDATE
        or (headings[column] in _OVERT | _HIDDEN and (column < 3 or body.has_text(column)))
    ]
    input_column, candidate_column, overt_column, parse_column = (
        find_heading(header, names, name_columns) for names in (_INPUT, _CANDIDATE, _OVERT, _HIDDEN)
    )
    if candidate_column is not None and overt_column is not None and parse_column is None:
        candidate_column, parse_column = overt_column, candidate_column  # GLaPL's candidates are parses.
    form_column = overt_column if candidate_column is None else candidate_column
    if form_column is None and any(header.cells[:2]):
        # If the inputs are first, the candidates may be second under any heading, and `response` may mark them.
        responses = [column for column in available if headings[column] in _RESPONSE]
        is_mark = bool(responses) and responses[0] > 1 and not np.isnan(parse_frequencies(body, responses[0])).any()
        form_column = None if is_mark and input_column == 0 else next(iter(responses), None)
    has_headings = any(header.cells[:3])
    if input_column is not None and form_column is not None and has_headings:
        return input_column, form_column, parse_column
    items = [column for column in available if get_cluster_kind(header.cells[column]) == "item"]
    if input_column is None and form_column is not None and form_column not in available[:2]:
        items = [column for column in items if column < form_column]
        if len(items) == 1:  # As in `speaker, word, output`.
            return items[0], form_column, parse_column
    if len(available) < 2:
        raise header.create_error("there must be a column of inputs and one of candidates")
    first, second = available[:2]
    # Candidates may be digits, as stress patterns are. Then only a following frequency column distinguishes them
    # from violations.
    may_be_violations = (
        headings[second]
        and not body.has_text(second)
        and available[2:3] != find_frequency_columns(header, available, second)[:1]
    )
    lacks_candidates = form_column is None and (
        may_be_violations or headings[second] in _HIDDEN or METADATA.fullmatch(headings[second])
    )
    is_out_of_order = has_headings and (input_column not in (None, first) or form_column not in (None, second))
    if lacks_candidates or is_out_of_order:
        raise header.create_error("head the column of inputs `input`, and that of candidates `output`")
    return first, second, parse_column if parse_column == 2 else None


def find_frequency_columns(header: Row, available: list[int], form_column: int) -> list[int]:
    """The columns headed as frequencies. The default position, just after `form_column`, accepts more headings."""
    default_column = next((column for column in available if column > form_column), None)
    matches = []
    for column in available:
        heading = header.get_cell(column)
        normalized = normalize_heading(heading)
        keywords = [word for word in normalized.split() if FREQUENCY_WORD.fullmatch(word)]
        is_full_match = bool(keywords) and set(normalized.split()) <= set(keywords) | _QUALIFIERS
        if column == default_column:
            # `Obs` and single letters also occur within constraint names.
            is_partial_match = any(len(word) > 3 for word in keywords) or bool(_FREQUENCY_STEM.search(normalized))
            is_frequency = is_full_match or not heading or (is_partial_match and not heading.startswith("*"))
        else:
            is_frequency = is_full_match and len(heading) > 1 and any(header.cells[:3])
        if is_frequency:
            matches.append(column)
    return matches


def normalize_heading(heading: str) -> str:
    """Split a heading into lowercase words: `Obs.Prob`, `obs_prob` and `obsProb` all become `obs prob`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return " ".join(re.split(r"[\s._:/()-]+", spaced.casefold())).strip()


def find_heading(row: Row, names: Collection[str], columns: Sequence[int] | None = None) -> int | None:
    """The first of `columns` (by default, all) whose normalized heading is in `names`."""
    columns = range(len(row.cells)) if columns is None else columns
    return next((column for column in columns if normalize_heading(row.get_cell(column)) in names), None)


def _is_candidate_row(row: Row) -> bool:
    values = [cell for cell in row.cells[2:] if cell]
    return bool(row.get_cell(1) and values) and all(map(is_violation, values))
