"""Simulate a batch: a range of one teacher's replicates, through all their generations.

A batch is a pure function of the study, the teacher and the range. It is therefore the unit of parallel work, of a
transaction and of resuming.
"""

from collections import defaultdict
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.scores import UNMEASURED, Scores, find_words_to_criterion
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.engine.early_stopping import learn_until_success
from stressdb.simulations.engine.outcomes import NO_OUTCOME, OutcomeClassifier, compute_input_weights
from stressdb.simulations.engine.transmission import (
    AgentTransmission,
    ChainTransmission,
    Teachers,
    convert_to_probabilities,
    create_transmission,
)
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.learners.lessons import AgentLesson, Lesson
from stressdb.simulations.learners.registry import create_learner

MAX_ARRAY_SIZE = 4_000_000
"""The approximate limit on the number of elements in one of a batch's arrays."""


class Job(NamedTuple):
    """The specification of one batch."""

    teacher: str
    learners: range
    """The IDs of the replicates, which start at 1."""


@dataclass(frozen=True, eq=False)
class Batch:
    """The results of a `Job`. Each generation is scored against the distribution that it was taught.

    The axis "learners" has the members of each replicate consecutively.
    """

    job: Job
    trajectories: Floats
    """Learners × checkpoints: the SSE of the first generation."""
    final_sse: Floats
    """Generations × learners."""
    learned: Integers
    """Generations × learners: the outcome's index in `model.languages`, or NO_OUTCOME."""
    weights: Floats
    """Generations × learners × parameters."""
    success: NDArray[np.bool_]
    """Generations × learners."""
    accuracy: Floats
    """Generations × learners."""
    words_to_criterion: Integers
    """Generations × learners: a word count, CENSORED or UNMEASURED."""
    measures: dict[str, Floats]
    """The algorithm's additional measures by name, each generations × learners."""
    weight_trajectories: Floats | None = None
    """For agents only, learners × checkpoints × parameters."""

    @property
    def member_count(self) -> int:
        return len(self.trajectories) // len(self.job.learners)


class Simulator:
    """Simulates the batches of one study. Several threads may call `simulate` concurrently."""

    def __init__(self, study: Study, model: Model) -> None:
        self.study, self.model, self.learner = study, model, create_learner(study, model)
        self.grammar = self.learner.batch_grammar
        self.transmission = create_transmission(study)
        self._chain = ChainTransmission(study)
        self.channel = self.transmission.create_channel(model)
        self._classifiers: dict[bytes, OutcomeClassifier] = {}
        self._cancelled = np.zeros(1, dtype=np.int64)

    def cancel(self) -> None:
        """Make every running `simulate` call, on any thread, raise CancelledError."""
        self._cancelled[0] = 1

    def choose_batch_size(self) -> int:
        """Return the replicates per batch, trading throughput against memory, progress updates and parallelism."""
        study, generation_count = self.study, self.transmission.generation_count
        member_count = self.transmission.member_count
        # Only one agent of a population learns at a time.
        group_size = max(1, self.learner.side_by_side // (1 if study.has_agents else member_count))
        replicate_seconds = self.learner.seconds_a_word() * study.words * generation_count * member_count
        size = group_size * int(np.clip(0.1 / replicate_seconds // group_size, 1, 20))
        if replicate_seconds > 0.02:  # Distribute slow replicates over the cores, even if there are few.
            size = min(size, max(8, -(-study.learners // 4)))
        if replicate_seconds > 2 and study.learning.stop_every == "never":  # Limit the work lost on interruption.
            size = min(size, max(1, int(16 / replicate_seconds)))
        replicate_elements = (study.checkpoints + generation_count) * len(self.grammar.parameters)
        if len(self.model.languages) > 1 or self.transmission.is_iterated:
            replicate_elements += max(4 * len(self.model.tableaux.forms), len(self.model.languages))
        return max(1, min(size, MAX_ARRAY_SIZE // (replicate_elements * member_count)))

    def simulate(self, job: Job) -> Batch:
        if isinstance(self.transmission, AgentTransmission):
            return self._simulate_agents(job, self.transmission)
        checkpoints = np.array(self.study.compute_checkpoint_words())
        generation_count = self.transmission.generation_count
        frequencies = self._get_input_frequencies(job)[self.model.tableaux.input_of_form]
        teachers = self._chain.create_first_teachers(self.model, job.teacher, job.learners)
        results, learner_count = [], len(teachers.teacher_of_learner)
        measures = defaultdict[str, Floats](lambda: np.full((generation_count, learner_count), np.nan))
        for generation in range(1, generation_count + 1):
            word_probabilities = self.channel.compute_heard_probabilities(teachers.probabilities) * frequencies
            streams = self._create_streams(job, generation)
            start = self.learner.create_initial_grammars(streams)
            lesson = Lesson(
                word_probabilities, teachers.teacher_of_learner, start, checkpoints, streams, self._cancelled
            )
            history, stopped_at = self._teach_lesson(job, lesson, teachers)
            for name, values in lesson.measures.items():
                measures[name][generation - 1] = values
            if self._cancelled[0]:
                raise CancelledError
            scores = self._compute_scores(job, generation, history, teachers)
            if generation == 1:
                trajectories = scores.sse.T
            success, words = self._measure_success(job, generation, history, teachers, scores, stopped_at)
            learned, teachers = self._finish_generation(job, generation, history[-1], teachers)
            result = (scores.sse[-1], learned, history[-1], success, scores.accuracy[-1], words)
            results.append([array.copy() for array in result])  # A view would keep every checkpoint in memory.
        sse, learned, weights, success, accuracy, words = map(np.array, zip(*results, strict=True))
        return Batch(job, trajectories, sse, learned, weights, success, accuracy, words, dict(measures))

    def _simulate_agents(self, job: Job, transmission: AgentTransmission) -> Batch:
        """An agent's teacher, in all of its scores, is the mixture of its neighbors' final distributions."""
        streams, network = self._create_streams(job, 1), transmission.create_network(self.model)
        start = self.learner.create_initial_grammars(streams)
        if self.study.agents.start == "same":
            start = start[:: network.agent_count].repeat(network.agent_count, axis=0)
        checkpoints, frequencies = np.array(self.study.compute_checkpoint_words()), self._get_input_frequencies(job)
        lesson = AgentLesson(frequencies, network, self.channel, start, checkpoints, streams, self._cancelled)
        history = self.learner.simulate_agents(lesson)
        if self._cancelled[0]:
            raise CancelledError
        learned, log_odds = self.evaluate_grammars(job, 1, history[-1])
        probabilities = convert_to_probabilities(self.model.tableaux, log_odds)
        teachers = Teachers(network.average_over_neighbors(probabilities), np.arange(len(start)))
        scores = self._compute_scores(job, 1, history, teachers)
        success, words = self._measure_success(job, 1, history, teachers, scores, None)
        return Batch(
            job,
            trajectories=scores.sse.T,
            final_sse=scores.sse[-1:],
            learned=learned[None],
            weights=history[-1:],
            success=success[None],
            accuracy=scores.accuracy[-1:],
            words_to_criterion=words[None],
            measures={name: values[None] for name, values in lesson.measures.items()},
            weight_trajectories=history.swapaxes(0, 1),
        )

    def evaluate_grammars(self, job: Job, generation: int, grammars: Floats) -> tuple[Integers, Floats]:
        """Return the outcome of each of a generation's `grammars`, and learners × forms of log odds."""
        log_odds = self._bind_grammar(job, generation).log_odds(grammars)
        return self._classify(job, generation, log_odds), np.ascontiguousarray(log_odds[self.grammar.row_of_form].T)

    def rescore(self, job: Job, weights: Floats, learned: Integers) -> tuple[Scores, Integers]:
        """Recompute a stored batch's final scores, and its outcomes under this study's `outcome` settings.

        `weights` and `learned` are the stored fields of the `Batch`. Each returned array is generations × learners.
        """
        teachers = self._chain.create_first_teachers(self.model, job.teacher, job.learners)
        scores, outcomes = [], []
        for generation, grammars in enumerate(weights, 1):
            scores.append(self._compute_scores(job, generation, grammars[None], teachers))
            outcome, teachers = self._finish_generation(job, generation, grammars, teachers, learned[generation - 1])
            outcomes.append(outcome)
        return Scores(*map(np.concatenate, zip(*scores, strict=True))), np.array(outcomes)

    def _teach_lesson(self, job: Job, lesson: Lesson, teachers: Teachers) -> tuple[Floats, Integers | None]:
        """Return the grammars at the checkpoints and, with early stopping, the word count at which each stopped."""
        if isinstance(test_interval := self.study.learning.stop_every, str):
            return self.learner.teach(lesson), None
        targets, keys = self._compute_targets(job, teachers), lesson.streams.keys("samples")

        def check_success(history: Floats, learner_indices: Integers) -> NDArray[np.bool_]:
            active_targets = targets[learner_indices] if len(targets) > 1 else targets
            grammar = self.grammar.with_keys(keys[learner_indices])
            return grammar.succeeds(history, active_targets, self.study.outcome.criterion)

        return learn_until_success(self.learner, lesson, test_interval, check_success)

    def _measure_success(
        self,
        job: Job,
        generation: int,
        history: Floats,
        teachers: Teachers,
        scores: Scores,
        stopped_at: Integers | None,
    ) -> tuple[NDArray[np.bool_], Integers]:
        """Return each learner's success at the last checkpoint, and its words to criterion."""
        criterion = self.study.outcome.criterion
        success = scores.check_success(criterion)
        if stopped_at is not None:
            return success[-1], stopped_at
        if not self.learner.is_gradual:
            return success[-1], np.full(history.shape[1], UNMEASURED)
        if self.grammar.samples_success(criterion):
            # The samples that estimate the SSE at earlier checkpoints are too small to determine success.
            targets = self._compute_targets(job, teachers)
            success[:-1] = self._bind_grammar(job, generation).succeeds(history[:-1], targets, criterion)
        return success[-1], find_words_to_criterion(success, np.array(self.study.compute_checkpoint_words()))

    def _finish_generation(
        self, job: Job, generation: int, grammars: Floats, teachers: Teachers, stored_outcomes: Integers | None = None
    ) -> tuple[Integers, Teachers]:
        """Return the generation's outcomes, and the next generation's teachers (`teachers` if it is the last).

        If `stored_outcomes` is given, it is transmitted instead of the computed outcomes.
        """
        if generation < self.transmission.generation_count:
            outcomes, log_odds = self.evaluate_grammars(job, generation, grammars)
            transmitted = outcomes if stored_outcomes is None else stored_outcomes
            streams = self._create_streams(job, generation)
            return outcomes, self._chain.create_next_teachers(self.model, streams, log_odds, transmitted)
        if len(self.model.languages) < 2:
            return np.full(len(grammars), NO_OUTCOME), teachers
        return self._classify(job, generation, self._bind_grammar(job, generation).log_odds(grammars)), teachers

    def _classify(self, job: Job, generation: int, log_odds: Floats) -> Integers:
        if len(self.model.languages) < 2:
            return np.full(log_odds.shape[1], NO_OUTCOME)
        return self._get_classifier(job).classify(log_odds, self._create_streams(job, generation))

    def _compute_scores(self, job: Job, generation: int, history: Floats, teachers: Teachers) -> Scores:
        return self._bind_grammar(job, generation).scores(history, self._compute_targets(job, teachers))

    def _compute_targets(self, job: Job, teachers: Teachers) -> Floats:
        """Return the teachers' probabilities, 0 for untaught inputs: one shared row, or one row per learner."""
        is_taught = (self._get_input_frequencies(job) > 0)[self.model.tableaux.input_of_form]
        targets: Floats = teachers.probabilities * is_taught
        return targets[teachers.teacher_of_learner] if len(targets) > 1 else targets

    def _bind_grammar(self, job: Job, generation: int) -> Grammar:
        """Bind the grammar to the "samples" stream. It is separate, so that evaluation never affects learning."""
        return self.grammar.with_keys(self._create_streams(job, generation).keys("samples"))

    def _get_classifier(self, job: Job) -> OutcomeClassifier:
        input_weights = compute_input_weights(self.study.outcome, self._get_input_frequencies(job))
        if (classifier := self._classifiers.get(key := input_weights.tobytes())) is None:
            classifier = OutcomeClassifier(self.model, self.study.outcome, input_weights, self.grammar.row_of_form)
            self._classifiers = {key: classifier}  # One entry suffices: teachers usually have equal input weights.
        return classifier

    def _get_input_frequencies(self, job: Job) -> Floats:
        return self.transmission.get_input_frequencies(self.model, job.teacher)

    def _create_streams(self, job: Job, generation: int) -> Streams:
        return self.transmission.create_streams(job.teacher, job.learners, generation)
