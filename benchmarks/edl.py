"""The speed of Expectation Driven Learning on Tesar and Smolensky's grammar."""

import time
from collections.abc import Iterator
from pathlib import Path

from rows import format_header, format_row

from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.tracker.runs.plans import plan_run

CASES = [("edl", 300, 13.0), ("edl-batch", 20, 1.8)]
"""An algorithm, the words or steps to time, and how many Jarosz's program was found to do in a CPU-second."""
REPEAT_COUNT = 3


def run_benchmark(directory: Path) -> Iterator[str]:
    """One learner for each of the four sample languages, with its final scores and outcome. The best try counts."""
    yield from format_header("Algorithm", "Words or steps a CPU-second", "Jarosz's program (not run here)", "Ratio")
    for algorithm, words, baseline in CASES:
        planned_run = plan_run("tesar-smolensky", {"learning.algorithm": algorithm, "words": words, "checkpoints": 1})
        simulator, times = Simulator(planned_run.study, planned_run.model), []
        for _ in range(REPEAT_COUNT):
            start = time.process_time()
            for teacher in planned_run.learners:
                simulator.simulate(Job(teacher, range(1, 2)))
            times.append(time.process_time() - start)
        stressdb_result = words * len(planned_run.learners) / min(times)
        yield format_row(algorithm, stressdb_result, baseline, stressdb_result / baseline)
