"""Success, accuracy and outcomes, averaged over a set of teachers."""

import math
from collections.abc import Iterable

import numpy as np

from stressdb.tracker.analysis.generation_scores import Event, load_scores
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.statistics import intervals
from stressdb.tracker.store.stored_run import StoredRun


class MeanSuccess:
    """Computes the findings of one generation. Every teacher has equal weight, regardless of its learner count."""

    def __init__(self, run: StoredRun, generation: int) -> None:
        self._run, self._scores = run, load_scores(run, generation)
        self.tallies = self._scores.tallies
        self._teacher_indices = {teacher: index for index, teacher in enumerate(run.teachers)}

    def compute_teacher_rates(self) -> dict[str, float]:
        """Return each teacher's success rate."""
        return dict(zip(self._run.teachers, self._scores.estimate_shares("success")[0], strict=True))

    def compute_success(self, teachers: Iterable[str], suffix: str = "", label: str | None = None) -> Finding:
        """Return the mean success rate of `teachers`, as the finding `success` + `suffix`."""
        return self._compute_mean_share("success", teachers, suffix, label)

    def compute_nearest(self, teachers: Iterable[str], suffix: str = "", label: str | None = None) -> Finding | None:
        """Return the mean share of learners whose outcome is their teacher's language, or None if it is undefined."""
        return self._compute_mean_share("nearest", teachers, suffix, label) if self._scores.has_nearest else None

    def compute_unlisted(self, teachers: Iterable[str]) -> Finding:
        """Return the mean share of learners whose outcome is an unlisted language."""
        return self._compute_mean_share("unlisted", teachers)

    def compute_median_words(self) -> Finding | None:
        """Return the median words to criterion of all learners.

        Return None if it is censored, or if unequal learner counts would give the teachers unequal weights.
        """
        median, low, high = self._scores.estimate_median_words()
        if math.isnan(median) or len(set(self._scores.replicate_counts)) > 1:
            return None
        return Finding("words_to_criterion", median, low, high)

    def compute_accuracy(self) -> Finding:
        moments = intervals.compute_moments(self._scores.sum_accuracy())
        mean, low, high = intervals.compute_mean_of_means(*moments, self._scores.replicate_counts)
        return Finding("mean_accuracy", mean, float(np.maximum(low, 0)), float(np.minimum(high, 1)), unit="share")

    def _compute_mean_share(
        self, event: Event, teachers: Iterable[str], suffix: str = "", label: str | None = None
    ) -> Finding:
        indices = sorted(self._teacher_indices[teacher] for teacher in teachers)
        share, low, high = self._scores.estimate_mean_share(event, indices)
        if not self._run.has_sampling_error:
            low = high = math.nan
        return Finding(event + suffix, share, low, high, label, "share")
