"""A compiled study: its tableaux, and the languages that are its teachers and possible outcomes."""

import hashlib
import io
import json
import re
import zipfile
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from scipy import sparse

from stressdb.simulations.core import winner_marks
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.names import match_name
from stressdb.simulations.core.observations import Observations
from stressdb.simulations.core.snapshots import Snapshot
from stressdb.simulations.core.tableaux import MAX_CELLS, Floats, Tableaux

MAX_LANGUAGES = 25_000
FILE_FAMILY = "file"
"""The `Language.family` of a tableau file's teachers, unless the study sets another. They are their model's first."""


@dataclass(frozen=True)
class Language:
    name: str
    family: str | None = None
    side: str | None = None
    size: int | None = None
    group: str | None = None
    """The typological group that the language belongs to."""
    count: int | None = None
    """The number of attested languages with this pattern."""
    flip_of: str | None = None
    same_as: str | None = None
    """The simplest language with the same forms, if that is another language. Outcomes use its name."""
    reflection: str | None = None
    """The language's left-right reflection. Set only if the entire model is left-right symmetric."""
    volume: float | None = None
    """The proportion of grammars that generate it, if a factorial typology does. In HG it is sampled, and may be 0."""
    listed: bool = True
    """False for a language that only the factorial typology supplies."""
    hg_only: bool | None = None
    """In a factorial typology of HG, whether weights generate it and no ranking does."""

    @property
    def outcome_name(self) -> str:
        """The name under which outcomes are recorded. Languages with the same forms share it."""
        return self.same_as or self.name

    def as_dict(self) -> dict[str, Any]:
        """The stored fields. Without a factorial typology they are those of format 0001, so digests do not change."""
        fields = {"mirror" if name == "reflection" else name: value for name, value in asdict(self).items()}
        if self.volume is None:
            del fields["volume"], fields["listed"]
        if self.hg_only is None:
            del fields["hg_only"]
        return fields


def check_language_count(language_count: int, form_count: int) -> None:
    if language_count > MAX_LANGUAGES or language_count * form_count > MAX_CELLS:
        raise StressdbError(
            f"The study has {language_count:,} languages over {form_count:,} overt forms. "
            f"The limits are {MAX_LANGUAGES:,} languages, and {MAX_CELLS:,} for languages × forms."
        )


@dataclass(frozen=True, eq=False)
class Model:
    tableaux: Tableaux
    languages: list[Language]
    frequencies: Floats
    """Languages × inputs: P(input). Each row sums to 1."""
    probabilities: Floats
    """Languages × forms: P(overt form | input), or 0 for every form of an input that the language lacks."""
    file_weights: Floats | None = None
    """The ranking values of a Praat grammar. Learners do not use them, and they are not stored."""
    counts: Floats | None = None
    """Languages × forms: unnormalized frequencies. None for languages defined by rule, and in older stored models."""
    has_tokens: bool = False
    """Whether `counts` are token counts, and not proportions or winner marks. Intervals require token counts."""
    reading_notes: tuple[str, ...] = ()
    """Notes on how the file was read, such as the columns left out. Their text is part of the digest."""
    file_strategy: str | None = None
    """The Praat decision strategy for `file_weights`."""
    excluded_words: tuple[tuple[str, int, str, str], ...] = ()
    """The list name, line, text and reason of each word excluded from a word list. They are not stored."""
    word_readings: tuple[tuple[str, str, str, str], ...] = ()
    """The list name, subject, finding and detail of rows that show how a word list was read. They are not stored."""
    observations: Observations | None = None
    """The rows whose sums are the `counts` of a tableau file's teachers. None if no tableau file supplies a teacher.

    The rows are stored only if they have other columns. Otherwise a loaded model has a row for each nonzero count.
    """
    snapshots: tuple[Snapshot, ...] = ()
    """The DataFrames that the model was read from. They are stored, since there is no file to read again."""
    files: tuple[tuple[str, bytes], ...] = ()
    """The path and content of each file that the model was read from. A run stores them apart from its model."""
    confusions: Floats | None = None
    """The content of `channel.file`: rows of (spoken form, heard form, probability)."""
    network: Floats | None = None
    """The content of a file in `agents.network`: rows of (listener, speaker, weight)."""

    @cached_property
    def language_indices(self) -> dict[str, int]:
        return {language.name: index for index, language in enumerate(self.languages)}

    @property
    def file_teacher_count(self) -> int:
        """The number of languages that a tableau file supplies. They are the first."""
        return int(self.observations.teachers.max(initial=-1)) + 1 if self.observations and self.languages else 0

    @cached_property
    def sparse_probabilities(self) -> sparse.coo_array:
        """`probabilities` as a sparse array. Nearly all of its elements are 0."""
        return sparse.coo_array(self.probabilities)

    def get_language_forms(self, language: str) -> dict[str, str]:
        """Map each of a language's inputs to its overt form, or to its variants, as in `10 ~ 01`."""
        tableaux, forms_by_input = self.tableaux, defaultdict[str, list[str]](list)
        for form in np.flatnonzero(self.probabilities[self.get_language_index(language)]).tolist():
            forms_by_input[tableaux.inputs[tableaux.input_of_form[form]]].append(tableaux.forms[form])
        return {input_name: " ~ ".join(forms) for input_name, forms in forms_by_input.items()}

    def get_language_index(self, name: str) -> int:
        if (name := match_name(name, self.language_indices)) not in self.language_indices:
            raise create_unknown_name_error("teacher", name, self.language_indices)
        return self.language_indices[name]

    def compute_word_probabilities(self, language: int) -> Floats:
        """The joint probability P(input, overt form) of each form, for the language at index `language`."""
        return np.asarray(self.probabilities[language] * self.frequencies[language, self.tableaux.input_of_form])

    def mark_duplicate_languages(self) -> Self:
        """Set `same_as` for each language that has the forms of a simpler one: of smaller `size`, or else earlier."""
        simplest_by_digest: dict[bytes, str] = {}
        languages = list(self.languages)
        for index, language in sorted(enumerate(languages), key=lambda pair: pair[1].size or np.inf):
            digest = hashlib.sha256(self.probabilities[index].round(12).tobytes()).digest()
            simplest = simplest_by_digest.setdefault(digest, language.name)
            languages[index] = replace(language, same_as=None if simplest == language.name else simplest)
        return replace(self, languages=languages)

    def compute_digest(self) -> str:
        """The SHA-256 of the stored content without `hg_only`, and then a suffix if the model has that field.

        The tableaux determine `hg_only`, so comparisons of runs ignore the suffix. It keeps the store from reusing a
        model that release 0.2.0 stored without the field.
        """
        if any(language.hg_only is not None for language in self.languages):
            languages = [replace(language, hg_only=None) for language in self.languages]
            return f"{replace(self, languages=languages).compute_digest()}-hg"
        digest = hashlib.sha256()
        for array in self._to_arrays().values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def to_bytes(self) -> bytes:
        """Serialize as a NumPy .npz archive, with text as JSON."""
        buffer = io.BytesIO()
        # np.savez_compressed has no compression level, and its default is several times slower.
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, array in self._to_arrays().items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data)) as archive:
            arrays = dict(archive)
        names = json.loads(arrays["names"].tobytes())
        tableaux = Tableaux(
            **{key: names[key] for key in ("constraints", "inputs", "forms", "candidates")},
            **{key: arrays[key] for key in ("first_form", "first_candidate", "violations")},
        )
        languages = [Language(reflection=fields.pop("mirror"), **fields) for fields in names["languages"]]
        counts, observations = arrays.get("counts"), Observations.from_arrays(arrays)
        teacher_count = names.get("teacher_count", sum(language.family == FILE_FAMILY for language in languages))
        if observations is None and counts is not None and teacher_count:
            observations = Observations.from_counts(tableaux, counts[:teacher_count])
        has_tokens, notes = names.get("has_tokens", False), tuple(names.get("reading_notes", ()))
        if has_tokens and teacher_count and counts is not None and "is_sample" not in names:
            has_tokens = not _has_unchecked_marks(tableaux, counts[:teacher_count], notes)
        return cls(
            tableaux,
            languages,
            arrays["frequencies"],
            arrays["probabilities"],
            counts=counts,
            has_tokens=has_tokens,
            reading_notes=notes,
            observations=observations,
            snapshots=tuple(Snapshot(arrays[name].tobytes()) for name in arrays if name.startswith("snapshot_")),
            confusions=arrays.get("confusions"),
            network=arrays.get("network"),
        )

    def _to_arrays(self) -> dict[str, Any]:
        """The archive's members. Optional ones are omitted where possible, so older models keep their digests."""
        tableaux = self.tableaux
        names = {key: getattr(tableaux, key) for key in ("constraints", "inputs", "forms", "candidates")}
        names["languages"] = [language.as_dict() for language in self.languages]
        if self.counts is not None or self.reading_notes:
            names |= {"has_tokens": self.has_tokens, "reading_notes": self.reading_notes}
        teacher_count = self.file_teacher_count
        if teacher_count != sum(language.family == FILE_FAMILY for language in self.languages):
            names["teacher_count"] = teacher_count
        if self.has_tokens and self.counts is not None and winner_marks.has_only_marks(self.counts[:teacher_count]):
            names["is_sample"] = True
        arrays: dict[str, Any] = {
            "names": np.frombuffer(json.dumps(names).encode(), dtype=np.uint8),
            "first_form": tableaux.first_form,
            "first_candidate": tableaux.first_candidate,
            "violations": tableaux.violations,
            "frequencies": self.frequencies,
            "probabilities": self.probabilities,
        }
        optional_arrays = {"counts": self.counts, "confusions": self.confusions, "network": self.network}
        arrays |= {name: array for name, array in optional_arrays.items() if array is not None}
        if self.observations is not None and self.observations.columns:
            arrays |= self.observations.to_arrays()
        for index, snapshot in enumerate(self.snapshots):
            arrays[f"snapshot_{index}"] = np.frombuffer(snapshot.content, np.uint8)
        return arrays


def _has_unchecked_marks(tableaux: Tableaux, counts: Floats, reading_notes: tuple[str, ...]) -> bool:
    """Whether a model that release 0.2.0 stored with token counts has winner marks. Its file's format is unknown."""
    has_trials = any(
        re.match(r"Tableaux of one input|Columns left out: .*'(speaker|subject|participant|trial)", note, re.IGNORECASE)
        for note in reading_notes
    )
    return winner_marks.has_only_marks(counts) and not has_trials and winner_marks.is_categorical(tableaux, counts)
