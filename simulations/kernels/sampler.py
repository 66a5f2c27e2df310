"""Win counts and scores over samples of evaluations, for `grammars/sampled.py`."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.random_streams import Keys, mix_bits
from stressdb.simulations.core.scores import TIE_TOLERANCE, Scores
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux
from stressdb.simulations.kernels.arrays import Float32s
from stressdb.simulations.kernels.compilation import compile_kernel
from stressdb.simulations.kernels.evaluation import (
    CandidateSets,
    Evaluation,
    build_candidate_sets,
    create_evaluation,
    find_winners,
    start_evaluation,
)
from stressdb.simulations.kernels.lanes import allocate_aligned, get_item
from stressdb.simulations.kernels.loops import iter_range
from stressdb.simulations.kernels.ot_evaluation import draw_ot_winner
from stressdb.simulations.kernels.random_numbers import NORMAL_BATCH_SIZE, draw_index, draw_nth_bits, fill_normals
from stressdb.simulations.kernels.vectorized_sampling import build_harmony_terms, count_wins_vectorized

RANKING_BATCH_SIZE = 32


class Sampler:
    """Evaluates every input of `tableaux` under values that rank the constraints (`is_ranking`) or weight them."""

    def __init__(self, tableaux: Tableaux, is_ranking: bool, pools_ties: bool) -> None:
        self.tableaux = tableaux
        self.input_sets = build_candidate_sets(tableaux.violations, tableaux.first_row, is_ranking, pools_ties)
        self._terms = build_harmony_terms(tableaux, self.input_sets)
        self._max_candidate_count = int(np.diff(tableaux.first_row).max())

    @cached_property
    def form_sets(self) -> CandidateSets:
        """The parses of each overt form, as candidate sets. Only training needs them."""
        tableaux, input_sets = self.tableaux, self.input_sets
        return build_candidate_sets(
            tableaux.violations, tableaux.first_candidate, input_sets.is_ranking, input_sets.pools_ties
        )

    def create_evaluation(self) -> Evaluation:
        return create_evaluation(len(self.tableaux.constraints), self._max_candidate_count)

    def count_wins(self, values: NDArray[np.floating], keys: Keys) -> Integers:
        """Return grammars × candidates of win counts. `values` is grammars × evaluations × constraints.

        `keys` has one random key for each grammar, which breaks ties.
        """
        wins = np.zeros((len(values), len(self.tableaux.candidates)), np.int64)
        values_float32 = np.ascontiguousarray(values, np.float32)
        if self.input_sets.pools_ties:
            _count_pooled_wins(self.input_sets, values_float32, mix_bits(keys), self.create_evaluation(), wins)
        elif self._terms is None:
            orders = np.empty((RANKING_BATCH_SIZE, len(self.tableaux.constraints)), np.int64)
            _count_ot_wins(self.input_sets, values_float32, mix_bits(keys), self.create_evaluation(), orders, wins)
        else:
            count_wins_vectorized(
                self._terms, self.input_sets.is_ranking, values_float32, mix_bits(keys), self.create_evaluation(), wins
            )
        return wins

    def sum_by_form(self, wins: Integers) -> Integers:
        """Sum grammars × candidates of win counts to grammars × forms."""
        counts = np.zeros((len(wins), len(self.tableaux.forms)), np.int64)
        _sum_by_form(wins, self.tableaux.form_of_candidate, counts)
        return counts

    def score(self, counts: Integers, sample_size: int, targets: Floats) -> Scores:
        """Like `score_probabilities`, from grammars × forms of win counts. SSE excludes the sampling variance."""
        sse, accuracy, min_overlap = np.empty((3, len(counts)))
        scores = Scores(sse, accuracy, min_overlap, np.empty(len(counts), np.bool_))
        _score(self.tableaux.first_form, counts, sample_size, np.ascontiguousarray(targets, np.float64), scores)
        return scores

    def check_winners(self, values: Floats, keys: Keys, targets: Floats) -> NDArray[np.bool_]:
        """For each row of `values`, whether every winner of every input has one of the teacher's most probable forms.

        Row i of `values` is compared with row `i % len(targets)` of `targets`.
        """
        tableaux, results = self.tableaux, np.empty(len(values), np.bool_)
        _check_winners(
            self.input_sets,
            tableaux.first_form,
            tableaux.form_of_candidate,
            np.ascontiguousarray(values, np.float32),
            mix_bits(keys),
            np.ascontiguousarray(targets, np.float64),
            self.create_evaluation(),
            results,
        )
        return results


def sample_noisy_values(grammars: Floats, keys: Keys, sample_size: int, noise: float, floor: float) -> Float32s:
    """Return grammars × `sample_size` × constraints of values plus normal noise, clipped below at `floor`."""
    values = np.empty((len(grammars), sample_size, grammars.shape[1]), np.float32)
    batch_count = sample_size * grammars.shape[1] // NORMAL_BATCH_SIZE + 1
    normals = allocate_aligned(batch_count * NORMAL_BATCH_SIZE, np.float32)
    _add_noise(
        grammars.astype(np.float32, order="C"), keys.copy(), np.float32(noise), np.float32(floor), normals, values
    )
    return values


@compile_kernel
def _add_noise(
    grammars: Float32s, keys: Keys, noise: np.float32, floor: np.float32, normals: Float32s, values: Float32s
) -> None:
    _, sample_size, constraint_count = values.shape
    for grammar in range(len(grammars)):
        fill_normals(normals, keys[grammar], 0, sample_size * constraint_count)
        for index in range(sample_size):
            for constraint in iter_range(0, constraint_count, 1):
                noisy = grammars[grammar, constraint] + noise * get_item(normals, index * constraint_count + constraint)
                values[grammar, index, constraint] = max(noisy, floor)


@compile_kernel
def _count_ot_wins(
    sets: CandidateSets, values: Float32s, keys: Keys, evaluation: Evaluation, orders: Integers, wins: Integers
) -> None:
    """Evaluate each input under a batch of rankings consecutively, while its layout is in the CPU cache."""
    for grammar in range(len(values)):
        for first in range(0, values.shape[1], len(orders)):
            batch_size = min(len(orders), values.shape[1] - first)
            for index in range(batch_size):
                current = Evaluation(evaluation.values, orders[index], evaluation.scratch, evaluation.tied)
                start_evaluation(
                    current, values[grammar, first + index], True, draw_nth_bits(keys[grammar], first + index)
                )
            for set_index in range(len(sets.ot.first_chunk) - 1):
                for index in range(batch_size):
                    bits = draw_nth_bits(draw_nth_bits(keys[grammar], first + index), set_index)
                    wins[grammar, draw_ot_winner(sets.ot, set_index, orders[index], bits)] += 1


@compile_kernel
def _count_pooled_wins(
    sets: CandidateSets, values: Float32s, keys: Keys, evaluation: Evaluation, wins: Integers
) -> None:
    """Ties are pooled only without noise, so all of a grammar's evaluations have the same set of winners."""
    for grammar in range(len(values)):
        start_evaluation(evaluation, values[grammar, 0], True, keys[grammar])
        for set_index in range(len(sets.ot.first_chunk) - 1):
            winner_count = find_winners(sets, set_index, evaluation)
            if winner_count == 1:
                wins[grammar, evaluation.tied[0]] += values.shape[1]
                continue
            for index in range(values.shape[1]):
                bits = draw_nth_bits(draw_nth_bits(keys[grammar], index), set_index)
                wins[grammar, evaluation.tied[draw_index(bits, winner_count)]] += 1


@compile_kernel
def _sum_by_form(wins: Integers, form_of_candidate: Integers, counts: Integers) -> None:
    for grammar in range(len(wins)):
        for candidate in range(wins.shape[1]):
            if wins[grammar, candidate]:
                counts[grammar, form_of_candidate[candidate]] += wins[grammar, candidate]


@compile_kernel
def _score(first_form: Integers, counts: Integers, sample_size: int, targets: Floats, scores: Scores) -> None:
    for grammar in range(len(counts)):
        target_row, wins = targets[grammar % len(targets)], counts[grammar]
        sse, overlap_sum, min_overlap, input_count, all_likeliest = 0.0, 0.0, 1.0, 0, True
        for input_index in range(len(first_form) - 1):
            max_target = 0.0
            for form in iter_range(first_form[input_index], first_form[input_index + 1], 1):
                max_target = max(max_target, get_item(target_row, form))
            if max_target == 0:
                continue
            overlap, max_correct_count, max_incorrect_count = 0.0, 0, 0
            for form in iter_range(first_form[input_index], first_form[input_index + 1], 1):
                target, count = get_item(target_row, form), get_item(wins, form)
                if target == 0 and count == 0:
                    continue
                proportion = count / sample_size
                sse += (target - proportion) ** 2 - proportion * (1 - proportion) / (sample_size - 1)
                overlap += min(target, proportion)
                if target >= max_target * (1 - TIE_TOLERANCE):
                    max_correct_count = max(max_correct_count, count)
                else:
                    max_incorrect_count = max(max_incorrect_count, count)
            overlap_sum, min_overlap, input_count = overlap_sum + overlap, min(min_overlap, overlap), input_count + 1
            all_likeliest &= max_correct_count > max_incorrect_count
        scores.sse[grammar], scores.accuracy[grammar] = sse, overlap_sum / input_count
        scores.min_overlap[grammar], scores.all_likeliest[grammar] = min_overlap, all_likeliest


@compile_kernel
def _check_winners(
    sets: CandidateSets,
    first_form: Integers,
    form_of_candidate: Integers,
    values: Float32s,
    keys: Keys,
    targets: Floats,
    evaluation: Evaluation,
    results: NDArray[np.bool_],
) -> None:
    for grammar in range(len(values)):
        start_evaluation(evaluation, values[grammar], sets.is_ranking, keys[grammar])
        target_row, set_index, is_correct = targets[grammar % len(targets)], 0, True
        while is_correct and set_index < len(first_form) - 1:
            for index in range(find_winners(sets, set_index, evaluation)):
                probability = target_row[form_of_candidate[evaluation.tied[index]]]
                if probability < 0.5:  # Otherwise no form can be more probable.
                    for form in range(first_form[set_index], first_form[set_index + 1]):
                        is_correct &= probability >= target_row[form] * (1 - TIE_TOLERANCE)
            set_index += 1
        results[grammar] = is_correct
