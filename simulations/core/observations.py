"""The responses in a tableau file, before they are summed, with columns such as `speaker` and `item`."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux

_NUMERIC_FIELDS = ("teachers", "forms", "candidates", "counts")

ClusterKind = Literal["speaker", "item", "declared"]
_CLUSTER_NOUNS: dict[ClusterKind, str] = {
    "speaker": "speaker|spkr?|subject|subj|participant|ppt|pid|"
    "talker|informant|consultant|listener|worker|child|children",
    "item": "item|word|lexeme|lemma|lemmata|stem|root|stimulus|stimuli|stim|verb|noun|adjective",
}


def get_cluster_kind(heading: str) -> ClusterKind | None:
    """Whether `heading` denotes speakers or items by default, as `Subject`, `worker_id` and `words` do."""
    for kind, nouns in _CLUSTER_NOUNS.items():
        if re.fullmatch(
            rf"({nouns})s?[\s._-]?(((private|public)[\s._-]?)?ids?|no\.?|nr|num|number|code|name)?",
            heading,
            re.IGNORECASE,
        ):
            return kind
    return None


class Factor(NamedTuple):
    """A dictionary-encoded column of text: row i has the text `levels[codes[i]]`."""

    levels: list[str]
    """The distinct texts, in order of first occurrence. A blank cell is the empty string."""
    codes: Integers


@dataclass(frozen=True, eq=False)
class Observations:
    """A table with a row for each response row of a file, in the file's order. Each array has one element per row."""

    teachers: Integers
    """Indices into `Model.languages`."""
    forms: Integers
    """Indices into `Tableaux.forms`. `Tableaux.input_of_form[forms]` gives the inputs."""
    candidates: Integers
    """Indices into `Tableaux.candidates`. With hidden structure, only the candidate's overt form was observed."""
    counts: Floats
    """Frequencies, which may be 0. One that a file repeats on each parse of a form is counted on the first only."""
    columns: dict[str, Factor] = field(default_factory=dict)
    """The file's other columns, by heading. Each level of a column in `scales` is a Python float literal."""

    def find_cluster_columns(self, declared: Collection[str] = ()) -> dict[str, ClusterKind]:
        """The columns headed as speakers or items, and any others in `declared`, in the file's order."""
        return {
            heading: kind or "declared"
            for heading in self.columns
            if (kind := get_cluster_kind(heading)) or heading in declared
        }

    def sum_counts(self, tableaux: Tableaux, teacher_count: int) -> Floats:
        """Total the rows: teachers × forms.

        The sum is by candidate and then by form. Another order would round fractions differently, and so change the
        digests of models.
        """
        shape = (teacher_count, len(tableaux.candidates))
        totals = np.bincount(self.teachers * shape[1] + self.candidates, self.counts, shape[0] * shape[1])
        return np.add.reduceat(totals.reshape(shape), tableaux.first_candidate[:-1], axis=1, dtype=np.float64)

    @classmethod
    def from_counts(cls, tableaux: Tableaux, counts: Floats) -> Self:
        """Create a row for each nonzero element of `counts`, which is teachers × forms."""
        teachers, forms = np.nonzero(counts)
        return cls(teachers, forms, tableaux.first_candidate[forms], counts[teachers, forms])

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The members of a stored model's archive. Text is JSON, so loading needs no pickle."""
        levels = json.dumps({heading: factor.levels for heading, factor in self.columns.items()})
        return {
            **{f"observation_{name}": getattr(self, name) for name in _NUMERIC_FIELDS},
            "observation_levels": np.frombuffer(levels.encode(), np.uint8),
            "observation_codes": np.array([factor.codes for factor in self.columns.values()], np.int64),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self | None:
        """The inverse of `to_arrays`, or None if `arrays` has no observations."""
        if "observation_levels" not in arrays:
            return None
        levels = json.loads(arrays["observation_levels"].tobytes())
        factors = map(Factor, levels.values(), arrays["observation_codes"], strict=True)
        teachers, forms, candidates, counts = (arrays[f"observation_{name}"] for name in _NUMERIC_FIELDS)
        return cls(teachers, forms, candidates, counts, dict(zip(levels, factors, strict=True)))
