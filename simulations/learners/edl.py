"""Expectation Driven Learning (Jarosz 2015).

The grammar has a probability p for each pair of constraints, that the first outranks the second. For each pair, the
learner draws rankings with the pair fixed one way, and as many with it fixed the other. If m and m′ of them give a
word's overt form, then by Bayes's rule the probability of the first way, given that word, is

    q = (m + ε) p / ((m + ε) p + (m′ + ε)(1 − p)).

`tests/support/reference_edl.py` is the reference implementation, and `kernels/edl_kernel.py` the compiled one.
"""

from typing import Any

import numpy as np
from pydantic import field_validator

from stressdb.simulations.config.learning_settings import RateSettings
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.grammars.pairwise import PairwiseRanking, check_constraint_count
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.lessons import Lesson
lazy from stressdb.simulations.kernels import edl_kernel

SAMPLE_COUNT = 50
"""The number of rankings sampled for each order of a pair."""
EPSILON = 0.0001


class ExpectationDriven(Learner):
    """The base class of the online and batch learners."""

    theory = PairwiseRanking
    grammar: PairwiseRanking

    @classmethod
    def defaults(cls, study: Study, model: Model) -> dict[str, Any]:
        check_constraint_count(len(model.tableaux.constraints))
        return {"words": 100 if cls.is_batch else 1_000, "learners": 10}

    def initial_grammars(self, streams: Streams) -> Floats:
        return np.full((len(streams.learners), len(self.grammar.parameters)), 0.5)

    def learn(self, lesson: Lesson) -> Floats:
        rate = 1.0 if self.is_batch else float(self.study.learning.rate)
        return edl_kernel.simulate_learners(
            self.grammar.sampler,
            lesson.to_arrays(),
            is_batch=self.is_batch,
            rate=rate,
            sample_count=SAMPLE_COUNT,
            epsilon=EPSILON,
        )

    def seconds_a_word(self) -> float:
        tableaux, pair_count = self.model.tableaux, len(self.grammar.parameters)
        sampling_seconds = pair_count * max(3.5e-9, len(tableaux.constraints) * 2e-10) + 1e-8
        evaluation_seconds = 2e-8 + np.diff(tableaux.first_row) * 1e-10
        weights = self.model.frequencies > 0 if self.is_batch else self.model.frequencies
        return 2 * SAMPLE_COUNT * pair_count * (sampling_seconds + float((weights @ evaluation_seconds).max(initial=0)))

    def _describe_expectation(self) -> str:
        return (
            "Learners had pairwise ranking grammars, with every probability 0.5 at first, and used Expectation Driven "
            "Learning (Jarosz 2015). The probability of each pairwise ranking given a word was estimated from "
            f"{SAMPLE_COUNT} sampled rankings with the pair fixed each way, with {EPSILON:g} added to each count."
        )


class OnlineEDL(ExpectationDriven):
    """After each word, p moves by rate × (q − p)."""

    class Settings(RateSettings):
        @field_validator("rate")
        @classmethod
        def _check_rate(cls, rate: float) -> float:
            if rate > 1:
                raise ValueError(
                    "it must be at most 1 in Expectation Driven Learning, where it is the fraction of the "
                    f"distance to its estimate that a probability moves, got {rate:g}"
                )
            return rate

    def methods(self) -> str:
        return (
            f"{self._describe_expectation()} After each word, every probability moved toward its estimate "
            f"at a rate of {self.study.learning.rate:g}."
        )


class BatchEDL(ExpectationDriven):
    """At each step, p becomes the mean of q over the teacher's words, which share one sample of rankings."""

    is_batch = True

    def methods(self) -> str:
        return (
            f"{self._describe_expectation()} At each step, every probability became the mean of its estimates over "
            "the teacher's words, weighted by their frequency."
        )
