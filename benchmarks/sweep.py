"""A 9 × 9 map beside its learners alone, and the growth of its analyses with the number of runs."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from rows import format_header, format_row, measure_process
from support.servers import STRESSDB

import stressdb
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.tracker.runs.executors import open_executor
from stressdb.tracker.runs.sweep_plans import plan_sweep

MAP = {"learning.rate": "0.01..1:9:log", "words": "500..2500:9"}
LEARNER_COUNTS = (250, 2_500)
"""For each teacher. The second is the study's own."""
TINY = {"learners": 2, "words": 10, "teachers": "window-right-2"}


class Seconds(NamedTuple):
    wall: float
    cpu: float


def measure_times(workload: Callable[[], Any]) -> Seconds:
    """The CPU time includes that of child processes."""
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    workload()
    return Seconds(time.perf_counter() - wall, sum(os.times()[:4]) - cpu)


def measure_learners(vary: dict[str, str], learner_count: int) -> Seconds:
    """Time the batches on every core, in a warm process. Nothing is planned, stored or analysed."""
    runs = plan_sweep("windows", vary, {"learners": learner_count})
    simulators = [Simulator(run.study, run.model) for run in runs]
    for simulator in simulators:
        simulator.simulate(Job(next(iter(runs[0].learners)), range(1, 2)))

    def simulate_runs() -> None:
        with open_executor(None, None) as executor:
            for run, simulator in zip(runs, simulators, strict=True):
                size, stop = simulator.choose_batch_size(), learner_count + 1
                ranges = [range(start, min(start + size, stop)) for start in range(1, stop, size)]
                jobs = [Job(teacher, learners) for teacher in run.learners for learners in ranges]
                for _ in executor.simulate_batches(simulator, jobs):
                    pass

    return measure_times(simulate_runs)


def measure_command(vary: dict[str, str], learner_count: int) -> Seconds:
    """Time the whole command, with its imports, summaries, table and mirror."""
    options = [part for key, text in vary.items() for part in ("--vary", f"{key}={text}")]
    options += ["--set", f"learners={learner_count}", "--name", f"map{learner_count}"]
    return measure_times(lambda: measure_process(*STRESSDB, "run", "windows", *options))


def measure_analysis(analyze: Callable[..., Any], sweep: str, run_count: int, stride: int) -> float:
    """Return the CPU time of analysing every `stride`-th of the first `run_count` runs, with nothing cached."""
    runs = stressdb.load_all(sweep)[:run_count:stride]
    return measure_times(lambda: analyze(*runs)).cpu


def run_benchmark(directory: Path) -> Iterator[str]:
    measure_process(*STRESSDB, "run", "--set", "learners=10")  # Compile the learner, and make both databases.
    yield from format_header(
        "Learners a teacher", "Learners alone, seconds", "Command", "Ratio", "Alone, CPU-seconds", "Command", "Ratio"
    )
    for learner_count in LEARNER_COUNTS:
        pairs = zip(measure_learners(MAP, learner_count), measure_command(MAP, learner_count), strict=True)
        yield format_row(
            f"{learner_count:,}", *(cell for alone, command in pairs for cell in (alone, command, command / alone))
        )
    yield ""
    stressdb.sweep("windows", {"seed": "1..500"}, TINY, name="seeds", mirror=False)
    yield from format_header("CPU-seconds", "Runs", "A tenth of them", "All", "Growth")
    for title, analyze, sweep, run_count in [
        ("`analyze compare`", stressdb.compare, "seeds", 500),
        ("`analyze evidence`", stressdb.evidence, f"map{LEARNER_COUNTS[-1]}", 80),
    ]:
        analyze(*stressdb.load_all(sweep)[:2])  # This loads the libraries.
        few, many = (measure_analysis(analyze, sweep, run_count, stride) for stride in (10, 1))
        yield format_row(title, run_count, few, many, many / few)
