"""Estimates of one generation's success, outcomes, accuracy and words to criterion. The unit is the replicate."""

from collections.abc import Sequence
from typing import Literal, override

import numpy as np

from stressdb.simulations.core.proportions import compute_proportion_interval
from stressdb.simulations.core.tableaux import Floats
from stressdb.tracker.analysis.iterated_learning import twins
from stressdb.tracker.analysis.tallies import Tallies
from stressdb.tracker.statistics import intervals, population_shares
from stressdb.tracker.store.members import read_members
from stressdb.tracker.store.stored_run import StoredRun

type Event = Literal["success", "nearest", "unlisted"]
"""A learner succeeds, its outcome is its teacher's language, or its outcome is an unlisted language."""


class LearnerScores:
    """For replicates with one member. It reads only the stored aggregates. Arrays have an element for each teacher."""

    def __init__(self, run: StoredRun, generation: int) -> None:
        self._run, self._generation, self.tallies = run, generation, Tallies.from_run(run, generation)
        self.replicate_counts = np.array(list(run.teachers.values()), float)
        self.has_nearest = len(run.languages) > 1 and run.transmission.has_teacher
        self._counts: dict[Event, Floats] = {}

    def estimate_shares(self, event: Event) -> tuple[Floats, Floats, Floats]:
        """Return (share, low, high) of each teacher's learners."""
        return compute_proportion_interval(self.count_learners(event), self.replicate_counts)

    def estimate_mean_share(self, event: Event, teacher_indices: Sequence[int]) -> tuple[float, float, float]:
        """Return (mean, low, high) of the teachers' shares, each with equal weight."""
        indices = list(teacher_indices)
        return intervals.compute_mean_of_proportions(
            self.count_learners(event)[indices], self.replicate_counts[indices]
        )

    def estimate_median_words(self) -> tuple[float, float, float]:
        """Return (median, low, high) of the words to criterion of all learners. A censored value is NaN."""
        return self.tallies.compute_median()

    def estimate_teacher_median_words(self) -> Floats:
        """Return the median words to criterion, with shape teachers × (median, low, high)."""
        return self.tallies.compute_teacher_medians()

    def sum_accuracy(self) -> intervals.SampleSums:
        sums, squares = map(self.tallies.sum_by_teacher, (self.tallies.accuracy_sums, self.tallies.accuracy_squares))
        return self.replicate_counts, sums, squares

    def count_learners(self, event: Event) -> Floats:
        """Count each teacher's learners. Each member of a population counts."""
        if event not in self._counts:
            self._counts[event] = self._read_counts(event)
        return self._counts[event]

    def _read_counts(self, event: Event) -> Floats:
        if event == "success":
            return self.tallies.sum_by_teacher(self.tallies.successes)
        outcomes = self._run.count_outcomes(self._generation)
        if event == "unlisted":
            return np.asarray(outcomes @ np.array([not language.listed for language in self._run.languages], float))
        outcome_indices = twins.get_outcome_indices(self._run.languages, self._run.teachers)
        return np.asarray(outcomes[np.arange(len(outcome_indices)), outcome_indices])


class PopulationScores(LearnerScores):
    """For populations, whose members are not independent. It reads every member of the generation."""

    def __init__(self, run: StoredRun, generation: int) -> None:
        super().__init__(run, generation)
        self._members = list(read_members(run, generation).values())

    @override
    def estimate_shares(self, event: Event) -> tuple[Floats, Floats, Floats]:
        samples = self._compute_population_shares(event)
        share, low, high = np.array([population_shares.compute_mean_share([sample]) for sample in samples]).T
        return share, low, high

    @override
    def estimate_mean_share(self, event: Event, teacher_indices: Sequence[int]) -> tuple[float, float, float]:
        samples = self._compute_population_shares(event)
        return population_shares.compute_mean_share([samples[index] for index in teacher_indices])

    @override
    def estimate_median_words(self) -> tuple[float, float, float]:
        return _estimate_median_words(np.concatenate([members.words_to_criterion for members in self._members]))

    @override
    def estimate_teacher_median_words(self) -> Floats:
        return np.array([_estimate_median_words(members.words_to_criterion) for members in self._members])

    @override
    def sum_accuracy(self) -> intervals.SampleSums:
        means = [members.accuracy.mean(axis=1) for members in self._members]
        sums, squares = np.array([(values.sum(), values @ values) for values in means]).T
        return self.replicate_counts, sums, squares

    def _compute_population_shares(self, event: Event) -> list[Floats]:
        """Return, for each teacher, the share of each population's members."""
        if event == "success":
            return [members.success.mean(axis=1) for members in self._members]
        if event == "unlisted":
            is_unlisted = np.array([not language.listed for language in self._run.languages])
            return [is_unlisted[members.outcomes].mean(axis=1) for members in self._members]
        outcome_indices = twins.get_outcome_indices(self._run.languages, self._run.teachers)
        return [
            (members.outcomes == index).mean(axis=1)
            for members, index in zip(self._members, outcome_indices, strict=True)
        ]


def load_scores(run: StoredRun, generation: int) -> LearnerScores:
    return (PopulationScores if run.transmission.member_count > 1 else LearnerScores)(run, generation)


def _estimate_median_words(words: Floats) -> tuple[float, float, float]:
    return population_shares.compute_censored_median(np.where(words >= 0, words, np.inf))
