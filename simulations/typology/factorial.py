"""Compute a factorial typology: every language that some ranking, or some positive weights, generate.

A language is the winning overt form of each input, so grammars that differ only in hidden structure give one language.
"""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core import progress
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.typology import rankings, weightings
from stressdb.simulations.typology.contenders import Contenders, IndexMatrix, find_unique_rows

Theory = Literal["ot", "hg"]

GENERATED_PREFIX = "lang-"
MAX_SAMPLE_SIZE = 200_000
"""The number of random grammars in a sample. It is reduced for large tableaux."""
MAX_TYPOLOGY_LANGUAGES = 500_000
MAX_TYPOLOGY_CELLS = 50_000_000
"""The limit on languages × inputs."""
PROGRESS_DELAY_SECONDS = 2.0
"""After this delay, a search reports progress, and estimates from a sample whether it will exceed the size limit."""


class Grammars(NamedTuple):
    """A set of grammars, one per row."""

    values: Floats
    """Weights or ranking values. The highest value ranks first, and constraints with value 0 may rank in any order."""
    winners: IndexMatrix
    volumes: Floats
    """The proportion of all grammars that each row represents."""

    def select_rows(self, rows: Integers) -> Grammars:
        return Grammars(self.values[rows], self.winners[rows], self.volumes[rows])


@dataclass(frozen=True, eq=False)
class Typology:
    tableaux: Tableaux
    contenders: Contenders
    theory: Theory
    witnesses: Grammars
    """For each language, one grammar that generates it and the language's volume, in descending order of volume."""
    sample_size: int
    """The number of random grammars from which the volumes are estimated, or 0 if they are exact."""
    is_complete: bool
    """False if it has only the languages that a sample found."""

    def __len__(self) -> int:
        return len(self.witnesses.volumes)

    @cached_property
    def outputs(self) -> IndexMatrix:
        """Languages × inputs: indices in `contenders.outputs`."""
        return self.contenders.output_of_contender[self.witnesses.winners]

    @cached_property
    def names(self) -> list[str]:
        """A hash of each language's inputs and forms, independent of the theory, the constraints and their order."""
        tableaux, hashes = self.tableaux, []
        for output in self.contenders.outputs:
            input_name = tableaux.inputs[tableaux.input_of_form[output[0]]]
            text = json.dumps([input_name, *sorted(tableaux.forms[form] for form in output)])
            hashes.append(hashlib.sha256(text.encode()).digest()[:8])
        checksums = np.frombuffer(b"".join(hashes), ">u8").astype(np.uint64)[self.outputs].sum(axis=1)
        names = [f"{GENERATED_PREFIX}{checksum:016x}" for checksum in checksums.tolist()]
        prefix_counts = Counter(name[:15] for name in names)
        return [name[:15] if prefix_counts[name[:15]] == 1 else name for name in names]

    def compute_probabilities(self, languages: Integers) -> Floats:
        """Return `languages` × forms: P(overt form | input). Forms in free variation are equiprobable."""
        probabilities = np.zeros((len(languages), len(self.tableaux.forms)))
        outputs = self.outputs[languages]
        for output_index, forms in enumerate(self.contenders.outputs):
            rows = np.flatnonzero(outputs[:, self.tableaux.input_of_form[forms[0]]] == output_index)
            probabilities[rows[:, None], forms] = 1 / len(forms)
        return probabilities

    def find_matching_languages(self, probabilities: Floats) -> Integers:
        """Return the indices of the languages that match `probabilities` on every input for which it has a form."""
        forms = np.flatnonzero(probabilities)
        inputs, starts, sizes = np.unique(self.tableaux.input_of_form[forms], return_index=True, return_counts=True)
        if not np.allclose(probabilities[forms], np.repeat(1 / sizes, sizes)):
            return np.empty(0, np.int64)
        form_list = forms.tolist()
        target_outputs = [
            self._output_indices.get(tuple(form_list[start : start + size]), -1)
            for start, size in zip(starts, sizes, strict=True)
        ]
        if len(inputs) < len(self.tableaux.inputs):
            return np.flatnonzero((self.outputs[:, inputs] == target_outputs).all(axis=1))
        index = self._language_indices.get(np.array(target_outputs, np.int32).tobytes())
        return np.array([] if index is None else [index], np.int64)

    def merge_grammars(self, values: Floats) -> Typology:
        """Return a copy that includes the language of each row of `values`, with volume 0 if the sample missed it."""
        grammars = _evaluate_grammars(self.contenders, self.theory, values, volume=0)
        return replace(self, witnesses=_group_by_language(self.contenders, self.witnesses, grammars))

    @cached_property
    def integer_weights(self) -> Floats:
        """Languages × constraints: small positive weights that generate each. Weights can emulate any ranking."""
        weights, winners = self.witnesses.values, self.witnesses.winners
        if self.theory == "ot":
            # The search stops once the overt forms are determined, so its parses may not be able to win together.
            winners = rankings.find_winners(self.contenders, weights)
            solver = weightings.WeightSolver(self.contenders)
            weights = np.array([solver.solve(row).weights for row in winners.tolist()])
        return weightings.round_to_integers(self.contenders, weightings.WeightedWinners(winners, weights))

    def estimate_unsampled(self) -> tuple[float, float]:
        """Estimate the unsampled languages' total volume (Good 1953), and a lower bound on their number (Chao 1984)."""
        counts = np.round(self.witnesses.volumes * self.sample_size)
        singletons, doubletons = int((counts == 1).sum()), int((counts == 2).sum())
        return singletons / self.sample_size, singletons * (singletons - 1) / (2 * (doubletons + 1))

    @cached_property
    def _output_indices(self) -> dict[tuple[int, ...], int]:
        return {forms: index for index, forms in enumerate(self.contenders.outputs)}

    @cached_property
    def _language_indices(self) -> dict[bytes, int]:
        return {row.tobytes(): index for index, row in enumerate(self.outputs)}


def compute_language_limit(tableaux: Tableaux, max_languages: int = MAX_TYPOLOGY_LANGUAGES) -> int:
    """Return `max_languages`, reduced so that languages × inputs is at most MAX_TYPOLOGY_CELLS."""
    return min(max_languages, MAX_TYPOLOGY_CELLS // len(tableaux.inputs))


def compute_typology(
    tableaux: Tableaux, theory: Theory, timeout: float, max_languages: int = MAX_TYPOLOGY_LANGUAGES
) -> Typology:
    """Return the complete typology, or a sample of it if the search fails.

    It fails after `timeout` seconds, if it is estimated to exceed `max_languages`, or for lack of memory or precision.
    """
    max_languages = compute_language_limit(tableaux, max_languages)
    search = _Search(_hash_tableaux(tableaux), theory, tableaux, timeout, max_languages)
    with suppress(_SearchLimitError, ArithmeticError, MemoryError):
        return enumerate_languages(search)
    return search.sample


class _SearchLimitError(Exception):
    """The search exceeded its `timeout`, or is estimated to exceed its `max_languages`."""


@dataclass(frozen=True)
class _Search:
    """A search for a typology. It is a cache key, and compares only the fields that determine a complete result."""

    tableaux_digest: str
    theory: Theory
    tableaux: Tableaux = field(compare=False)
    timeout: float = field(compare=False)
    max_languages: int = field(compare=False)

    @cached_property
    def contenders(self) -> Contenders:
        return Contenders.from_tableaux(self.tableaux)

    @cached_property
    def sample(self) -> Typology:
        """The languages of random rankings, or of weights drawn uniformly from the simplex, with a fixed seed."""
        contenders, generator = self.contenders, np.random.default_rng(0)
        contender_count, constraint_count = contenders.violations.shape
        cost = contender_count * (100 if self.theory == "ot" else 1 + constraint_count / 20)
        affordable_size = min(2e9 / cost, MAX_TYPOLOGY_CELLS / len(contenders.input_ranges), 2e7 / constraint_count)
        sample_size = int(np.clip(affordable_size, 100, MAX_SAMPLE_SIZE))
        chunk_size = max(1, 500_000 // int(np.diff(contenders.offsets).max()))
        chunks = []
        for start in range(0, sample_size, chunk_size):
            # Independent exponentials, normalised, are uniform on the simplex. Their order is a uniform random ranking.
            values = generator.exponential(size=(min(chunk_size, sample_size - start), constraint_count))
            chunks.append(_group_by_language(contenders, _evaluate_grammars(contenders, self.theory, values, volume=1)))
        totals = _group_by_language(contenders, *chunks)
        witnesses = totals._replace(volumes=totals.volumes / sample_size)
        return Typology(self.tableaux, contenders, self.theory, witnesses, sample_size, is_complete=False)

    def run_within_limits[Result](self, steps: Generator[tuple[int, int], None, Result]) -> Result:
        """Exhaust `steps`, which yields (completed, total), and return its result or raise _SearchLimitError."""
        started_at = reported_at = time.monotonic()
        try:
            while True:
                completed, total = next(steps)
                if (now := time.monotonic()) >= started_at + self.timeout:
                    raise _SearchLimitError
                if now > max(started_at + PROGRESS_DELAY_SECONDS, reported_at + 0.2):
                    if self._is_too_large:
                        raise _SearchLimitError
                    progress.report(f"Searching the {self.theory.upper()} typology", completed, total)
                    reported_at = now
        except StopIteration as stop:
            result: Result = stop.value
            return result

    @cached_property
    def _is_too_large(self) -> bool:
        # The unsampled count is halved, since it is only an estimate.
        return len(self.sample) + self.sample.estimate_unsampled()[1] / 2 > self.max_languages


@lru_cache(maxsize=2)
def enumerate_languages(search: _Search) -> Typology:
    """Return the complete typology. One of each theory is cached, since each run of a sweep requests the same."""
    contenders = search.contenders
    if search.theory == "hg":
        winners, weights = search.run_within_limits(weightings.enumerate_winners(contenders))
        grammars = Grammars(weights, winners, np.zeros(len(weights)))
        witnesses = _group_by_language(contenders, grammars, search.sample.witnesses)
        return replace(search.sample, witnesses=witnesses, is_complete=True)
    classes = search.run_within_limits(rankings.partition_rankings(contenders))
    winner_rows, prefixes, volumes = zip(*classes, strict=True)
    values = np.array([rankings.to_ranking_values(prefix, contenders.violations.shape[1]) for prefix in prefixes])
    grammars = Grammars(values, np.array(winner_rows), np.array(volumes))
    shortest_first = np.argsort(np.count_nonzero(values, axis=1), kind="stable")
    witnesses = _group_by_language(contenders, grammars.select_rows(shortest_first))
    return Typology(search.tableaux, contenders, "ot", witnesses, sample_size=0, is_complete=True)


def _evaluate_grammars(contenders: Contenders, theory: Theory, values: Floats, volume: float) -> Grammars:
    find_winners = rankings.find_winners if theory == "ot" else weightings.find_winners
    return Grammars(values, find_winners(contenders, values), np.full(len(values), float(volume)))


def _group_by_language(contenders: Contenders, *chunks: Grammars) -> Grammars:
    """Return the first grammar of each language with the language's total volume, in descending order of volume."""
    grammars = Grammars(*map(np.concatenate, zip(*chunks, strict=True)))
    first_rows, language_of_row = find_unique_rows(contenders.output_of_contender[grammars.winners])
    volumes = np.bincount(language_of_row, grammars.volumes).astype(float)
    order = np.argsort(-volumes.astype(np.float32), kind="stable")  # Equal volumes may differ by rounding error.
    return grammars.select_rows(first_rows[order])._replace(volumes=volumes[order])


def _hash_tableaux(tableaux: Tableaux) -> str:
    digest = hashlib.sha256(json.dumps([tableaux.constraints, tableaux.inputs, tableaux.forms]).encode())
    arrays: tuple[NDArray[np.number], ...] = (tableaux.first_form, tableaux.first_candidate, tableaux.violations)
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
