"""Grammars whose probabilities have no closed form. Learners are scored from a sample of evaluations."""

import copy
import math
import threading
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.config.learning_settings import Learning
from stressdb.simulations.core.random_streams import Keys, hash_counter, mix_bits
from stressdb.simulations.core.scores import Criterion, Scores
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.grammars.bounding import can_win_in_noisy_hg, can_win_in_ot
from stressdb.simulations.grammars.integration import Integrator, TableauxTooLargeError
from stressdb.simulations.grammars.interface import Grammar
lazy from stressdb.simulations.kernels.sampler import Sampler, sample_noisy_values

CHUNK_ELEMENTS = 250_000
"""The approximate maximum number of elements in a working array."""


class SampledGrammar(Grammar):
    """Each evaluation samples the constraints' values, which determine each input's winner. Ties break uniformly.

    A subclass sets `is_ranking`. The values are the parameters plus normal noise, unless it overrides
    `sample_constraint_values`.
    """

    is_sampled = True
    is_ranking: ClassVar[bool]
    """Whether the values rank the constraints, in descending order. Otherwise they are weights."""
    uses_sample_mode: ClassVar[bool] = False
    """Whether the "likeliest" criterion tests the sample's modal form. Otherwise it tests the winner without noise."""

    def __init__(self, tableaux: Tableaux, learning: Learning | None = None) -> None:
        super().__init__(tableaux, learning)
        self.keys: Keys | None = None
        self._thread_cache = threading.local()
        # Generating the noise costs about as much as evaluating 20 candidates.
        cell_count = tableaux.violations.size + 20 * len(tableaux.constraints)
        self.final_sample_size = 10_000 if cell_count <= 1_000 else 1_000
        """The number of evaluations of each input for a learner's final scores and outcome."""
        self.checkpoint_sample_size = 320 if cell_count <= 1_000 else 32
        """The number of evaluations for its scores at each earlier checkpoint."""
        self.prediction_sample_size = 10_000 if cell_count <= 5_000 else 1_000
        """The number of evaluations for each grammar in `probabilities`, if no keys are bound."""
        self.tableau_sample_size = 100_000 if cell_count <= 200_000 else 10_000 if cell_count <= 2_000_000 else 1_000
        """The number of evaluations in `candidate_probabilities`."""

    @property
    def pools_ties(self) -> bool:
        """Whether the violations of constraints with equal ranking values are summed. If not, their order is random.

        It may be True only if every evaluation has the same values.
        """
        return False

    @property
    def min_value(self) -> float:
        """The lower bound at which noisy values are clipped."""
        return -math.inf if self.is_ranking else self.learning.least_weight

    def sample_constraint_values(self, grammars: Floats, keys: Keys, sample_size: int) -> NDArray[np.floating]:
        """Return grammars × `sample_size` × constraints of values. Each grammar's noise depends only on its key."""
        return sample_noisy_values(round_values(grammars), keys, sample_size, self.learning.noise, self.min_value)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.tableaux, self.is_ranking, self.pools_ties)

    def with_keys(self, keys: Keys) -> Self:
        bound_grammar = copy.copy(self)
        bound_grammar.keys, bound_grammar.sampler = keys, self.sampler
        return bound_grammar

    def create_integrator(self) -> Integrator | None:
        """Return the theory's alternative to sampling, if it has one. This may raise TableauxTooLargeError."""
        return None

    @cached_property
    def integrator(self) -> Integrator | None:
        """The result of `create_integrator`, or None if the tableaux are too large for it."""
        try:
            return self.create_integrator()
        except TableauxTooLargeError:
            return None

    def can_give_form(self, form: int) -> bool:
        tableaux, input_index = self.tableaux, self.tableaux.input_of_form[form]
        rivals = tableaux.violations[slice(*tableaux.first_row[input_index : input_index + 2])]
        parses = tableaux.violations[slice(*tableaux.first_candidate[form : form + 2])]
        return any(
            can_win_in_ot(rivals - parse) if self.is_ranking else can_win_in_noisy_hg(rivals - parse, self.min_value)
            for parse in parses
        )

    def describe_probabilities(self) -> str:
        """Return a sentence on the source of `candidate_probabilities`, which a tableau displays as p."""
        if self.integrator:
            return f"p is {self.integrator.description}, under noise {self.learning.noise:g}."
        return f"p is the share of {self.tableau_sample_size:,} evaluations with noise {self.learning.noise:g}."

    def candidate_probabilities(self, values: Floats) -> Floats:
        if self.integrator:
            return self.integrator.compute_candidate_probabilities(values)
        return np.asarray(
            self._count_wins(values[None], _hash_grammars(values[None]), self.tableau_sample_size)[0]
            / self.tableau_sample_size
        )

    def probabilities(self, grammars: Floats) -> Floats:
        sample_size = self.prediction_sample_size if self.keys is None else self.final_sample_size
        chunks = [counts for _, counts in self._iter_form_counts(grammars, self._get_keys(grammars), sample_size)]
        return np.concatenate(chunks) / sample_size

    def _estimate_probabilities(self, grammars: Floats, keys: Keys) -> Floats:
        return self.sampler.sum_by_form(self._count_wins(grammars, keys, 1)).astype(float)

    def scores(self, history: Floats, targets: Floats) -> Scores:
        """The last checkpoint uses the larger sample. SSE is an unbiased estimate, so it can be slightly negative."""
        scores = self._score(history[-1:], targets, self.final_sample_size)
        if len(history) > 1:
            earlier_scores = self._score(history[:-1], targets, self.checkpoint_sample_size)
            scores = Scores(*(np.concatenate(arrays) for arrays in zip(earlier_scores, scores, strict=True)))
        if self.uses_sample_mode:
            return scores
        return scores._replace(all_likeliest=self._check_noiseless_winners(history, targets))

    def samples_success(self, criterion: Criterion) -> bool:
        return criterion != "likeliest" or self.uses_sample_mode

    def succeeds(self, history: Floats, targets: Floats, criterion: Criterion) -> NDArray[np.bool_]:
        if not self.samples_success(criterion):
            return self._check_noiseless_winners(history, targets)
        return self._score(history, targets, self.final_sample_size).check_success(criterion)

    def _check_noiseless_winners(self, history: Floats, targets: Floats) -> NDArray[np.bool_]:
        values = np.maximum(round_values(np.concatenate(history)), self.min_value)
        keys = np.concatenate([self._get_keys(grammars) for grammars in history])
        return self.sampler.check_winners(values, keys, np.atleast_2d(targets)).reshape(history.shape[:2])

    def _score(self, history: Floats, targets: Floats, sample_size: int) -> Scores:
        grammars, targets = np.concatenate(history), np.atleast_2d(targets)
        keys, target_rows = np.concatenate(list(map(self._get_keys, history))), np.arange(len(grammars)) % len(targets)
        chunks = [
            self.sampler.score(counts, sample_size, targets[target_rows[rows]] if len(targets) > 1 else targets)
            for rows, counts in self._iter_form_counts(grammars, keys, sample_size)
        ]
        return Scores(*(np.concatenate(arrays).reshape(history.shape[:2]) for arrays in zip(*chunks, strict=True)))

    def _iter_form_counts(self, grammars: Floats, keys: Keys, sample_size: int) -> Iterator[tuple[slice, Integers]]:
        """Yield each chunk of `grammars` as a slice of rows, with its rows × forms of win counts."""
        candidate_count, constraint_count = self.tableaux.violations.shape
        # A batch's outcomes use the same sample as its final scores, so each thread caches its most recent counts.
        is_cached = (
            sample_size == self.final_sample_size and len(grammars) * len(self.tableaux.forms) <= 4 * CHUNK_ELEMENTS
        )
        cache_key = (grammars.tobytes(), keys.tobytes())
        if is_cached and getattr(self._thread_cache, "cache_key", None) == cache_key:
            yield from self._thread_cache.chunks
            return
        chunk_size, chunks = max(1, CHUNK_ELEMENTS // max(candidate_count, sample_size * constraint_count)), []
        for first in range(0, len(grammars), chunk_size):
            rows = slice(first, first + chunk_size)
            chunk = rows, self.sampler.sum_by_form(self._count_wins(grammars[rows], keys[rows], sample_size))
            if is_cached:
                chunks.append(chunk)
            yield chunk
        if is_cached:
            self._thread_cache.cache_key, self._thread_cache.chunks = cache_key, chunks

    def _count_wins(self, grammars: Floats, keys: Keys, sample_size: int) -> Integers:
        """Return grammars × candidates of win counts. A large sample is drawn in chunks, each with derived keys."""
        chunk_size = max(1, 4 * CHUNK_ELEMENTS // len(self.tableaux.constraints))
        values = self.sample_constraint_values(grammars, keys, min(chunk_size, sample_size))
        wins = self.sampler.count_wins(values, keys)
        for first in range(chunk_size, sample_size, chunk_size):
            keys = mix_bits(~keys)
            values = self.sample_constraint_values(grammars, keys, min(chunk_size, sample_size - first))
            wins += self.sampler.count_wins(values, keys)
        return wins

    def _get_keys(self, grammars: Floats) -> Keys:
        return _hash_grammars(grammars) if self.keys is None else self.keys


def _hash_grammars(grammars: Floats) -> Keys:
    """Derive a random key from each grammar's values."""
    bits = (np.asarray(grammars, np.float64) + 0.0).view(np.uint64)  # Adding 0 turns −0 into 0.
    keys: Keys = mix_bits(mix_bits(bits ^ hash_counter(np.arange(bits.shape[1], dtype=np.uint64))).sum(axis=1))
    return keys


def round_values(values: Floats) -> Floats:
    """Round to 9 decimals, so that values that differ only by the rounding error of their updates become equal."""
    return np.round(values, 9)
