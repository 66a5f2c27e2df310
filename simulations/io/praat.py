"""Read Praat's OTGrammar and its teachers, a PairDistribution or Distributions, including Jarosz's variants."""

import re
from array import array
from collections import defaultdict
from pathlib import Path

import numpy as np

from stressdb.simulations.core.errors import StressdbError, suggest_name
from stressdb.simulations.core.names import normalize_name, unify_names
from stressdb.simulations.core.tableaux import check_tableaux_size
from stressdb.simulations.core.text_files import read_bytes, read_text
from stressdb.simulations.io.candidate_table import ARROW, CandidateTable, Responses, extract_overt_form
from stressdb.simulations.io.error_collector import ErrorCollector
from stressdb.simulations.io.praat_tokens import Tokenizer

TEACHER_CLASSES = ("PairDistribution", "Distributions")
_HEADERLESS_GRAMMAR = r"\s*\d+\s+constraints:?\s+constraint\s*\["
"""The start of a Jarosz grammar that lacks Praat's header."""
_HEADERLESS_TEACHER = r"\s*\d+\s+pairs\b"
"""The start of a Jarosz teacher that lacks Praat's header."""
_UNQUOTED_TEXT = r'[^\s"!][^\t\n]*+(?=\t)|[^\s"!]\S*+'
"""A field without quotation marks. It may contain spaces if a tab ends it."""
_UNQUOTED_NAME = re.compile(
    rf"(?:\s|constraints:?|tableaus:?)*+(?:constraint|input|candidate)\s*\[\d+\]:?[ \t]+({_UNQUOTED_TEXT})"
    r"(?=[ \t]+[-+.\d])"
)
"""A row of a Jarosz grammar, up to the end of an unquoted name that precedes a number."""
_UNQUOTED_PAIR = re.compile(
    rf"(?:[ \t]+pairs\b.*)?\s*+({_UNQUOTED_TEXT})[ \t]+({_UNQUOTED_TEXT})(?=[ \t]+[\d.]+[ \t]+\d+[ \t]+\S)"
)
"""The two unquoted strings of a row of a Jarosz teacher."""
_ID_AND_INPUT = r"[ \t]+\d+[ \t]+([^\s!][^\n]*)"
"""The fields after the count in a row of a Jarosz teacher. This input replaces the row's first string."""


def is_praat_file(path: Path, is_teacher: bool = False) -> bool:
    prefix = read_bytes(path, 200).replace(b"\0", b"").decode("ascii", "ignore")
    return "ooTextFile" in prefix or bool(re.match(_HEADERLESS_TEACHER if is_teacher else _HEADERLESS_GRAMMAR, prefix))


def read_grammar(path: Path) -> CandidateTable:
    """Read an OTGrammar, or a Collection of one OTGrammar and its teachers."""
    tokens, object_class, version = _open_file(path)
    table = _parse_collection(tokens) if object_class == "Collection" else _parse_grammar(tokens, object_class, version)
    tokens.require_end()
    return table


def read_teachers(path: Path, table: CandidateTable) -> dict[str, Responses]:
    """Read the teacher of a PairDistribution, or one teacher for each column of a Distributions."""
    tokens, object_class, _ = _open_file(path)
    teachers = _parse_teachers(tokens, object_class, path.stem, table)
    tokens.require_end()
    return teachers


def _open_file(path: Path) -> tuple[Tokenizer, str, str]:
    """Return a tokenizer positioned after the file's header, and the object's class and version."""
    tokens = Tokenizer(path, read_text(path))
    if tokens.match_pattern(_HEADERLESS_GRAMMAR):
        return tokens, "OTGrammar", "0"
    if tokens.match_pattern(_HEADERLESS_TEACHER):
        return tokens, "PairDistribution", "0"
    if not tokens.read_string('"ooTextFile"').startswith("ooTextFile"):
        raise tokens.create_error('a Praat text file must begin with "ooTextFile"')
    if unquoted := tokens.read_pattern(r"\s*(PairDistribution|Distributions|OTGrammar)\s"):
        return tokens, unquoted[1], "0"
    object_class, _, version = tokens.read_string("the object class").partition(" ")
    return tokens, object_class, version or "0"


def _parse_collection(tokens: Tokenizer) -> CandidateTable:
    grammars: list[CandidateTable] = []
    teacher_objects: list[tuple[int, str, str]] = []
    for _index in range(tokens.read_count("the number of objects")):
        object_class, _, version = tokens.read_string("an object's class").partition(" ")
        name = tokens.read_string("an object's name") or tokens.path.stem
        if object_class in TEACHER_CLASSES:  # A teacher may precede its grammar, so it is parsed in a second pass.
            teacher_objects.append((tokens.offset, object_class, name))
            _parse_teachers(tokens, object_class, name, None)
        else:
            grammars.append(_parse_grammar(tokens, object_class, version or "0"))
    if len(grammars) != 1:
        raise StressdbError(f"{tokens.path} holds {len(grammars)} OTGrammars. Save exactly one, with its teacher.")
    table, end_offset = grammars[0], tokens.offset
    for offset, object_class, name in teacher_objects:
        tokens.offset = offset
        teachers = _parse_teachers(tokens, object_class, name, table)
        if duplicate_names := teachers.keys() & table.teachers.keys():
            raise tokens.create_error(f"two teachers have the same name, {min(duplicate_names)!r}")
        table.teachers |= teachers
    tokens.offset = end_offset
    return table


def _parse_grammar(tokens: Tokenizer, object_class: str, version: str) -> CandidateTable:
    path, is_headerless = tokens.path, tokens.offset == 0
    if object_class != "OTGrammar" or version not in ("0", "1", "2"):
        message = f"{path} holds a Praat {object_class} (version {version}), not an OTGrammar of version 0 to 2."
        if object_class in TEACHER_CLASSES:
            message += f" Give the OTGrammar as the study, with --set tableaux.teacher={path}"
        raise StressdbError(message)
    strategy = "OptimalityTheory" if version == "0" else tokens.read_enum("the decision strategy")
    if version == "2":
        tokens.read_number("the leak")
    table, weights = CandidateTable(path, [], [], [], [], np.empty(0), strategy=strategy), []
    for ordinal in range(1, tokens.read_count("the number of constraints") + 1):
        table.constraints.append(_read_name(tokens, f"the name of constraint {ordinal}"))
        description = f"a value of constraint {table.constraints[-1]!r}"
        weights.append(tokens.read_number(description))
        if is_headerless:  # In a Jarosz grammar, the rest of the line is optional and may be any text.
            tokens.read_pattern(r"[^\n]*")
        else:  # The disharmony and, in version 2, the plasticity.
            for _ in range(2 if version == "2" else 1):
                tokens.read_number(description)
    table.weights = np.array(weights)
    if not tokens.match_pattern(r"\s*\d+\s+tableaus"):  # A Jarosz grammar may omit the fixed rankings.
        fixed_ranking_count = tokens.read_count("the number of fixed rankings")
        for _ in range(2 * fixed_ranking_count):
            tokens.read_number("a fixed ranking")
        if fixed_ranking_count:
            table.warn("The fixed rankings are not used: every weight is free.")
    _parse_tableaux(tokens, table)
    return table


def _parse_tableaux(tokens: Tokenizer, table: CandidateTable) -> None:
    """Append a row to `table` for each candidate."""
    seen_inputs, violations = set(), array("d")
    for ordinal in range(1, tokens.read_count("the number of tableaus") + 1):
        input_name = _read_name(tokens, f"the input of tableau {ordinal}")
        if normalize_name(input_name) in seen_inputs:
            raise tokens.create_error(f"the input {input_name!r} has two tableaux")
        seen_inputs.add(normalize_name(input_name))
        candidate_count = tokens.read_count(f"the number of candidates for {input_name!r}")
        check_tableaux_size(len(table.candidates) + candidate_count, len(table.constraints))
        for _ in range(candidate_count):
            candidate = _read_name(tokens, f"a candidate for {input_name!r}")
            context = f" by candidate {candidate!r} of {input_name!r}"
            violations.extend(tokens.read_number(f"the violations of {name!r}{context}") for name in table.constraints)
            table.inputs.append(input_name)
            table.forms.append(extract_overt_form(candidate))
            table.candidates.append(candidate)
    table.violations = np.frombuffer(violations).reshape(len(table.candidates), len(table.constraints))


def _read_name(tokens: Tokenizer, description: str) -> str:
    unquoted = tokens.read_pattern(_UNQUOTED_NAME)
    return unquoted[1].strip() if unquoted else tokens.read_string(description)


def _parse_teachers(
    tokens: Tokenizer, object_class: str, object_name: str, table: CandidateTable | None
) -> dict[str, Responses]:
    """Return each teacher's responses, omitting rows whose weights are all 0. If `table` is None, only skip them."""
    if object_class not in TEACHER_CLASSES:
        raise StressdbError(
            f"{tokens.path} holds a Praat {object_class}, but a teacher is a PairDistribution or Distributions."
        )
    has_pairs = object_class == "PairDistribution"
    names = [object_name] if has_pairs else _parse_teacher_names(tokens, object_name)
    rows_by_label = _map_labels_to_rows(table, has_pairs) if table else {}
    rows, counts, errors = list[int](), array("d"), ErrorCollector(tokens.path)
    for _ in range(tokens.read_count("the number of rows")):
        label, weights = _parse_teacher_row(tokens, has_pairs, len(names))
        if not table or not any(weights) or errors.is_full:
            continue
        if min(weights) < 0:
            errors.add_error(tokens.line, f"the weight of {label!r} is negative")
        elif (key := normalize_name(label)) not in rows_by_label:
            suggestion = suggest_name(label, list(rows_by_label)[:2_000])
            errors.add_error(
                tokens.line, f"{Path(str(table.path)).name} has no form {label!r}. {suggestion}".rstrip(". ")
            )
        elif len(rows_by_label[key]) > 1:
            errors.add_error(
                tokens.line, f"several inputs have the form {label!r}. Use a PairDistribution, which names the input"
            )
        else:
            rows.extend(rows_by_label[key].values())
            counts.extend(weights)
    errors.raise_errors()
    row_indices, counts_by_teacher = np.array(rows, np.int64), np.array(counts).reshape(len(rows), len(names)).T
    return {name: Responses(row_indices, column) for name, column in zip(names, counts_by_teacher, strict=True)}


def _parse_teacher_names(tokens: Tokenizer, object_name: str) -> list[str]:
    """Read the column labels of a Distributions. An unlabeled column is named after the object."""
    labels = [tokens.read_string("a column's label") for _ in range(tokens.read_count("the number of columns"))]
    names = [
        label or (object_name if len(labels) == 1 else f"{object_name}-{ordinal}")
        for ordinal, label in enumerate(labels, 1)
    ]
    if len(set(unify_names(names))) < len(names):
        raise tokens.create_error("two columns have the same label")
    return names


def _parse_teacher_row(tokens: Tokenizer, has_pairs: bool, teacher_count: int) -> tuple[str, list[float]]:
    """Return a row's label, which for a pair is the input and form joined by `ARROW`, and each teacher's weight."""
    if has_pairs and (unquoted := tokens.read_pattern(_UNQUOTED_PAIR)):
        label, form = unquoted[1].strip(), unquoted[2].strip()
    else:
        label, form = tokens.read_string("a form"), tokens.read_string("a form") if has_pairs else ""
    weights = [tokens.read_number(f"the weight of {form or label!r}") for _ in range(teacher_count)]
    if has_pairs:
        jarosz_fields = tokens.read_pattern(_ID_AND_INPUT)
        label = (jarosz_fields[1].strip().strip('"') if jarosz_fields else label) + ARROW + form
    return label, weights


def _map_labels_to_rows(table: CandidateTable, has_pairs: bool) -> dict[str, dict[tuple[str, str], int]]:
    """Map each normalized label to every (input, overt form) that it can denote, and each of those to a table row."""
    rows_by_label: dict[str, dict[tuple[str, str], int]] = defaultdict(dict)
    for row, (input_name, form, candidate) in enumerate(zip(table.inputs, table.forms, table.candidates, strict=True)):
        # A label may be a candidate or an overt form, with or without its input.
        bare_labels = [] if has_pairs else [form, candidate]
        for label in (input_name + ARROW + form, input_name + ARROW + candidate, *bare_labels):
            rows_by_label[normalize_name(label)][input_name, normalize_name(form)] = row
    return rows_by_label
