"""The learner's words a CPU-second beside Praat's, and its gain from a second core."""

import time
from collections.abc import Iterator
from pathlib import Path

import cases
import praat
from rows import format_header, format_row

from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.tracker.runs.executors import open_executor
from stressdb.tracker.runs.plans import plan_run
from stressdb.tracker.store.writer import NewRun

REPEAT_COUNT = 3


def run_benchmark(directory: Path) -> Iterator[str]:
    """Alternate stressdb and Praat, and report the best time of each. stressdb's includes SSE and outcomes."""
    yield from format_header("Study", "M words a CPU-second", "Praat", "Ratio")
    for title, source, settings in [*cases.list_paper_cases(), *cases.list_untuned_cases(directory)]:
        planned_run = plan_run(source, settings)
        size, last = Simulator(planned_run.study, planned_run.model).choose_batch_size(), planned_run.study.learners + 1
        jobs = [
            Job(teacher, range(first, min(first + size, last)))
            for teacher in planned_run.learners
            for first in range(1, last, size)
        ]
        words = sum(planned_run.learners.values()) * planned_run.study.words * planned_run.study.chains.generations
        teachers = [name for name in planned_run.learners if name in planned_run.model.language_indices] or list(
            planned_run.model.language_indices
        )
        measurements = [
            (
                *_measure_batches(planned_run, jobs, 1),
                praat.measure_words_per_second(planned_run.study, planned_run.model, teachers),
            )
            for _ in range(REPEAT_COUNT)
        ]
        stressdb_result, baseline = (
            words / min(cpu for _, cpu, _ in measurements),
            max(rate for *_, rate in measurements),
        )
        yield format_row(title, stressdb_result / 1e6, baseline / 1e6, stressdb_result / baseline)
        if title == "windows":
            gain = min(wall for wall, *_ in measurements) / min(
                _measure_batches(planned_run, jobs, 2)[0] for _ in range(REPEAT_COUNT)
            )
    yield f"\nTwo cores run `windows` {gain:.2f} times as fast as one."


def _measure_batches(planned_run: NewRun, jobs: list[Job], workers: int) -> tuple[float, float]:
    simulator = Simulator(planned_run.study, planned_run.model)  # An executor cancels its simulators when it closes.
    simulator.simulate(Job(jobs[0].teacher, range(1, 2)))
    with open_executor(workers, None) as pool:
        wall, cpu = time.perf_counter(), time.process_time()
        for _ in pool.simulate_batches(simulator, jobs):
            pass
        return time.perf_counter() - wall, time.process_time() - cpu
