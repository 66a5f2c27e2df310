"""The intermediate table that every tableau reader produces, with a row for each candidate."""

import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Literal, NamedTuple, Self

import numpy as np

from stressdb.simulations.core import winner_marks
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import FILE_FAMILY, Language, Model, check_language_count
from stressdb.simulations.core.names import unify_names
from stressdb.simulations.core.observations import Factor, Observations
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.io.table_sources import TableSource

ARROW = r" \-> "
"""Praat's separator between the overt form and the parse in the name of a candidate with hidden structure."""
_ARROW_PATTERN = re.compile(r"\s(?:\\->|→)\s")
WINNER_MARKS_NOTE = (
    "The frequencies of 1 were read as marks of the winners, and not as a sample. If each is one observed response, "
    "add --set tableaux.tokens=true."
)
TokenEvidence = Literal["explicit", "heading", "none"]
"""What a file says of its frequencies: that they come from speakers or trials, only that they are frequencies, or
nothing, as in the formats of OTSoft and Praat."""


def extract_overt_form(candidate: str) -> str:
    return _ARROW_PATTERN.split(candidate, maxsplit=1)[0].strip() or candidate


class Responses(NamedTuple):
    """A teacher's response rows, in the file's order."""

    rows: Integers
    """The index of each response's candidate in the `CandidateTable`."""
    counts: Floats


@dataclass
class CandidateTable:
    path: TableSource
    constraints: list[str]
    inputs: list[str]
    forms: list[str]
    candidates: list[str]
    violations: Floats
    teachers: dict[str, Responses] = field(default_factory=dict)
    other_columns: dict[str, Factor] = field(default_factory=dict)
    """Columns with a cell for each response row of the teachers that have any counts, by heading."""
    weights: Floats | None = None
    strategy: str | None = None
    notes: list[str] = field(default_factory=list)
    has_tokens: bool = True
    """False if the file marks its frequencies as something other than token counts, even if they are integers."""
    token_evidence: TokenEvidence = "none"
    ambiguous_inputs: set[str] = field(default_factory=set)
    """The inputs that have had a tableau or a candidate renamed."""
    has_parse_column: bool = False
    """Whether the file has a column of parses. If so, it repeats an overt form's frequency on each parse."""

    def merge_rows(self, canonical_rows: Integers) -> Self:
        """Drop each row i for which `canonical_rows[i]` is another row, and move its responses to that row."""
        if (is_canonical := canonical_rows == np.arange(len(canonical_rows))).all():
            return self
        merged_rows = (is_canonical.cumsum() - 1)[canonical_rows]
        return replace(
            self,
            inputs=list(compress(self.inputs, is_canonical)),
            forms=list(compress(self.forms, is_canonical)),
            candidates=list(compress(self.candidates, is_canonical)),
            violations=self.violations[is_canonical],
            teachers={name: Responses(merged_rows[rows], counts) for name, (rows, counts) in self.teachers.items()},
        )

    def warn(self, note: str) -> None:
        """Add a note and log it, so that every command shows it, and not only a run's summary."""
        self.notes.append(note)
        logging.getLogger("stressdb").warning("%s: %s", self.path, note)

    def to_model(self, keep_rows: bool = False, tokens: bool | None = None) -> Model:
        """Build the model. `tokens` is `tableaux.tokens`.

        With `keep_rows`, the model has observations even if all their counts are 0, so that it has no teacher.
        """
        tableaux, source_rows = self._build_tableaux()
        teachers = {name: responses for name, responses in self.teachers.items() if responses.counts.any()}
        check_language_count(len(teachers), len(tableaux.forms))
        observations, counts = None, np.zeros((0, len(tableaux.forms)))
        if teachers:
            observations = self._build_observations(list(teachers.values()), tableaux, source_rows)
            counts = observations.sum_counts(tableaux, len(teachers))
            self.notes += _describe_blank_clusters(observations)
        elif keep_rows and len(self.teachers) == 1:
            observations = self._build_observations(list(self.teachers.values()), tableaux, source_rows)
        totals = tableaux.sum_by_input(counts)
        has_tokens = bool(teachers) and self._has_token_counts(tableaux, counts, tokens)
        return Model(
            tableaux,
            [Language(name, FILE_FAMILY) for name in teachers],
            totals / totals.sum(axis=1, keepdims=True),
            np.divide(counts, totals[:, tableaux.input_of_form], out=np.zeros_like(counts), where=counts > 0),
            file_weights=self.weights,
            counts=counts,
            has_tokens=has_tokens,
            reading_notes=tuple(self.notes),
            file_strategy=self.strategy,
            observations=observations,
        )

    def _has_token_counts(self, tableaux: Tableaux, counts: Floats, tokens: bool | None) -> bool:
        fractions = counts[counts % 1 > 0]
        if tokens and len(fractions):
            raise StressdbError(f"tableaux.tokens is true, so frequencies must be integers, got {fractions[0]:g}.")
        if tokens is not None:
            return tokens
        if len(fractions) or not self.has_tokens:
            return False
        if self.token_evidence == "explicit" or not winner_marks.has_only_marks(counts):
            return True
        if self.token_evidence == "heading":
            is_sample = not winner_marks.is_categorical(tableaux, counts)
        else:
            is_sample = winner_marks.has_varying_replicates(tableaux, counts)
        if not is_sample:
            self.notes.append(WINNER_MARKS_NOTE)
        return is_sample

    def _build_tableaux(self) -> tuple[Tableaux, Integers]:
        """Return the tableaux, and the table row of each of their candidates."""
        if not self.candidates or not self.constraints:
            raise StressdbError(f"{self.path} has no {'candidates' if self.constraints else 'constraints'}.")
        for name, count in Counter(unify_names(self.constraints)).items():
            if count > 1:
                raise StressdbError(f"{self.path} has two constraints named {name!r}. Rename one.")
        violations = self.violations
        has_negative = violations.min() < 0
        if has_negative and violations.max() <= 0:
            self.warn("No violation is positive, so −1 is read as one violation, as Harmonic Grammar prints it.")
            violations = np.abs(violations)
        elif has_negative:
            self.warn("There are violations of both signs. Negative ones count as rewards.")
        forms = unify_names(self.forms)
        tableaux, source_rows = Tableaux.from_rows(self.constraints, self.inputs, forms, self.candidates, violations)
        if len(singletons := np.flatnonzero(np.diff(tableaux.first_row) == 1)):  # Often a misspelled input.
            self.notes.append(
                f"Inputs with only one candidate say nothing of the weights. The file has {len(singletons):,}; "
                f"the first is {tableaux.inputs[singletons[0]]!r}."
            )
        return tableaux, source_rows

    def _build_observations(self, teachers: list[Responses], tableaux: Tableaux, source_rows: Integers) -> Observations:
        candidate_of_row = np.empty_like(source_rows)
        candidate_of_row[source_rows] = np.arange(len(source_rows))
        candidates = candidate_of_row[np.concatenate([responses.rows for responses in teachers])]
        return Observations(
            teachers=np.repeat(np.arange(len(teachers)), [len(responses.rows) for responses in teachers]),
            forms=tableaux.form_of_candidate[candidates],
            candidates=candidates,
            counts=np.concatenate([responses.counts for responses in teachers]),
            columns=self.other_columns,
        )


def _describe_blank_clusters(observations: Observations) -> Iterator[str]:
    for heading in observations.find_cluster_columns():
        levels, codes = observations.columns[heading]
        if "" in levels and (count := np.count_nonzero(observations.counts[codes == levels.index("")])):
            yield f"{heading!r} is blank on {count:,} of the rows with responses, and these count as one level."
