"""How much longer each feature takes when inputs, constraints or runs grow tenfold."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rows import format_header, format_row

import stressdb

Calls = dict[str, Callable[[], Any]]
ONLINE = {"learners": 64, "words": 5_000}


def write_counts_file(path: Path, inputs: int, constraints: int) -> Path:
    """Four candidates an input, with 30 tokens drawn from a random grammar."""
    generator = np.random.default_rng(0)
    violations = generator.poisson(0.3, (inputs, 4, constraints))
    odds = np.exp(-violations @ generator.exponential(3 / constraints**0.5, constraints))
    counts = generator.multinomial(30, odds / odds.sum(axis=1, keepdims=True))
    lines = ["\t".join(["", "", "", *(f"C{index}" for index in range(constraints))])]
    for input_index, form in np.ndindex(inputs, 4):
        lines.append(
            "\t".join(
                map(str, [f"i{input_index}", f"c{form}", counts[input_index, form], *violations[input_index, form]])
            )
        )
    path.write_text("\n".join(lines))
    return path


def build_file_calls(file: Path) -> Calls:
    def build_run_call(algorithm: str) -> Callable[[], Any]:
        return lambda: stressdb.run(file, ONLINE | {"learning.algorithm": algorithm}, mirror=False)

    return {
        "`check`": lambda: stressdb.check(file),
        "`tableau`": lambda: stressdb.tableau(file),
        "`export STUDY`": lambda: stressdb.export_study(file, "exported", force=True),
        "`run`, an exact fit": lambda: stressdb.run(file, mirror=False),
        "`analyze weights`": lambda: stressdb.load().weights(),
        "`analyze constraints`": lambda: stressdb.load().constraints(),
        "`analyze validation`": lambda: stressdb.validation(stressdb.load()),
        "`report`, of the fit": lambda: stressdb.report(stressdb.load(), mirror=False, force=True),
        "`run`, `stochastic-ot`": build_run_call("stochastic-ot"),
        "`run`, `noisy-hg`": build_run_call("noisy-hg"),
        "`run`, `maxent`": build_run_call("maxent"),
        "`analyze predictions`": lambda: stressdb.load().predictions(),
        "`export RUN`": lambda: stressdb.load().export("run", force=True),
        "`sync`": stressdb.sync,
    }


def build_sweep_calls(runs: int) -> Calls:
    tiny = {"learners": 10, "words": 100}
    return {
        "`run --vary`": lambda: [  # Small sweeps, each of whose runs is listed and mirrored.
            stressdb.sweep("windows", {"seed": range(seed, seed + 5)}, tiny, mirror=False) for seed in range(0, runs, 5)
        ],
        "`runs`": stressdb.runs,
        "`analyze compare`": lambda: stressdb.compare(*range(1, runs + 1)),
        "`sql`": lambda: stressdb.sql("SELECT run_id, avg(final_sse) FROM outcomes GROUP BY run_id"),
        "`sync`": stressdb.sync,
        "`sync`, with nothing to do": stressdb.sync,
        "One more `run`": lambda: stressdb.run("windows", tiny),
        "`delete`, one run": lambda: stressdb.load(1).delete(),
    }


def measure_cpu_seconds(calls: Calls, store: Path) -> list[float]:
    os.environ["STRESSDB_STORE"], times = str(store), []
    for call in calls.values():
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return times


def run_benchmark(directory: Path) -> Iterator[str]:
    os.chdir(directory)
    measure_cpu_seconds(
        build_file_calls(write_counts_file(directory / "first.txt", 20, 3)), directory / "first"
    )  # This loads the libraries.
    sizes = [(1_000, 10), (10_000, 10), (1_000, 100)]
    files = [
        build_file_calls(write_counts_file(directory / f"file{index}.txt", *size)) for index, size in enumerate(sizes)
    ]
    base, *larger = (measure_cpu_seconds(calls, directory / f"store{index}") for index, calls in enumerate(files))
    yield from format_header("CPU-seconds (growth)", "1,000 inputs, 10 constraints", "10,000 inputs", "100 constraints")
    for index, title in enumerate(files[0]):
        yield format_row(
            title, base[index], *(f"{times[index]:.2f} ({times[index] / base[index]:.1f}×)" for times in larger)
        )
    yield ""
    few, many = (measure_cpu_seconds(build_sweep_calls(runs), directory / f"sweep{runs}") for runs in (5, 50))
    yield from format_header("CPU-seconds (growth)", "5 runs", "50 runs")
    for title, before, after in zip(build_sweep_calls(0), few, many, strict=True):
        yield format_row(title, before, f"{after:.2f} ({after / before:.1f}×)")
