"""Agents beside learners with a fixed teacher, and the growth of time and memory with a population's size."""

import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rows import format_header, format_row

from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.tracker.runs.plans import plan_run

GANG_STUDY = Path(__file__).resolve().parents[1] / "examples/gang.csv"
REPEAT_COUNT = 3


def measure_words_per_second(source: str | Path, settings: dict[str, Any]) -> float:
    """Simulate every batch of a run, with its scores and outcomes, and return the words heard in a CPU-second."""
    run = plan_run(source, settings)
    simulator = Simulator(run.study, run.model)
    size, stop = simulator.choose_batch_size(), run.study.learners + 1
    jobs = [Job(name, range(first, min(first + size, stop))) for name in run.learners for first in range(1, stop, size)]
    simulator.simulate(Job(jobs[0].teacher, range(1, 2)))
    start = time.process_time()
    for job in jobs:
        simulator.simulate(job)
    word_count = sum(run.learners.values()) * simulator.transmission.learners_per_replicate * run.study.words
    return word_count / (time.process_time() - start)


def measure_replicate(settings: dict[str, Any], teacher: str) -> tuple[float, float]:
    """Return the CPU-seconds and the peak megabytes of one population on `windows`."""
    run = plan_run("windows", settings | {"learners": 1})
    simulator, job = Simulator(run.study, run.model), Job(teacher, range(1, 2))
    tracemalloc.start()
    simulator.simulate(job)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start = time.process_time()
    simulator.simulate(job)
    return time.process_time() - start, peak_bytes / 1e6


def run_benchmark(directory: Path) -> Iterator[str]:
    gang = {"learning.initial": "uniform", "learning.rate": 0.1, "typology.factorial": "hg"}
    yield from format_header("Study", "Agents", "M words a CPU-second", "With a fixed teacher", "Ratio")
    for title, source, settings, teacher_count, learner_count in [
        ("Gang, 1,000 steps", GANG_STUDY, gang | {"words": 1_000}, 3, 7_680),
        ("Gang, 20,000 steps", GANG_STUDY, gang | {"words": 20_000}, 3, 1_920),
        ("`windows`", "windows", {}, 30, 7_680),
        ("`windows`, Noisy HG", "windows", {"learning.algorithm": "noisy-hg"}, 30, 240),
    ]:
        for agent_count in (2, 10):
            cases = [
                {"learners": learner_count // teacher_count},
                {"learners": learner_count // agent_count, "agents.count": agent_count},
            ]
            rates = [[measure_words_per_second(source, settings | case) for case in cases] for _ in range(REPEAT_COUNT)]
            fixed_rate, agent_rate = map(max, zip(*rates, strict=True))
            yield format_row(title, agent_count, agent_rate / 1e6, fixed_rate / 1e6, agent_rate / fixed_rate)
    yield ""
    yield from format_header("One population on `windows`", "Members", "CPU-seconds", "Peak MB")
    chains = {"chains.generations": 3, "chains.parents": 3, "chains.transmit": "distribution"}
    for title, settings, key, teacher in [
        ("Agents", {}, "agents.count", "none"),
        ("Three generations, three parents", chains, "chains.size", "window-right-3"),
    ]:
        for size in (100, 1_000, 10_000):
            yield format_row(title, f"{size:,}", *measure_replicate(settings | {key: size}, teacher))
