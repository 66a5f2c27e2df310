"""The Gradual Learning Algorithm's words a CPU-second, beside Praat's."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cases
import numpy as np
import praat
from rows import format_header, format_row

from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.learners.lessons import Lesson
from stressdb.tracker.runs.plans import plan_run

REPEAT_COUNT = 3
TEACHERS = 6


def run_benchmark(directory: Path) -> Iterator[str]:
    """Report each program's best time. Praat only learns, with the best parse; a whole run adds scoring."""
    yield from format_header(
        "Study", "Algorithm", "M words a CPU-second", "Whole run", "Praat", "Ratio", "Whole run's ratio"
    )
    for title, source, settings in _list_cases(directory):
        for algorithm in ("stochastic-ot", "noisy-hg"):
            planned_run = plan_run(source, {"learning.algorithm": algorithm, "learning.parse": "best"} | settings)
            simulator, teachers = Simulator(planned_run.study, planned_run.model), list(planned_run.learners)
            teachers = teachers[:: -(-len(teachers) // TEACHERS)]
            jobs = [Job(teacher, range(1, planned_run.study.learners + 1)) for teacher in teachers]
            simulator.simulate(Job(teachers[0], range(1, 2)))
            measurements = [
                (
                    *_measure_rates(simulator, jobs),
                    praat.measure_words_per_second(planned_run.study, planned_run.model, teachers, seconds=0.3),
                )
                for _ in range(REPEAT_COUNT)
            ]
            learning, overall, baseline = np.max(measurements, axis=0) / 1e6
            yield format_row(title, algorithm, learning, overall, baseline, learning / baseline, overall / baseline)


def _list_cases(directory: Path) -> Iterator[cases.Case]:
    metrical: dict[str, Any] = {"learners": 2, "learning.initial": 10, "learning.rate": 0.1}
    yield "windows", "windows", {"learners": 128}
    yield "Tesar and Smolensky", "tesar-smolensky", metrical
    yield "the same, parse = expected", "tesar-smolensky", metrical | {"learning.parse": "expected"}
    yield "poster, n-grams", "orientation-ngram", {"learners": 2}
    for title, source, settings in cases.list_untuned_cases(directory):
        if source != "windows":
            yield title, source, settings | {"learners": 8}


def _measure_rates(simulator: Simulator, jobs: list[Job]) -> tuple[float, float]:
    """Words a CPU-second: of learning alone, and of whole batches."""
    study, model, learner = simulator.study, simulator.model, simulator.learner
    checkpoints, cancelled = np.array(study.compute_checkpoint_words()), np.zeros(1, np.int64)
    start = time.process_time()
    for teacher, learners in jobs:
        index, streams = model.get_language_index(teacher), Streams(study.seed, teacher, learners, 1)
        word_probabilities = model.compute_word_probabilities(index)
        of_learner, grammars = np.zeros(len(learners), np.int64), learner.initial_grammars(streams)
        learner.learn(Lesson(word_probabilities[None], of_learner, grammars, checkpoints, streams, cancelled))
    middle = time.process_time()
    for job in jobs:
        simulator.simulate(job)
    words = len(jobs) * study.learners * study.words
    return words / (middle - start), words / (time.process_time() - middle)
