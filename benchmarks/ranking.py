"""Ranking arguments beside `import mlflow`, on generated languages and on large random files."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from rows import format_header, format_row, measure_process, measure_seconds

import stressdb


def write_ranked_file(path: Path, input_count: int, candidate_count: int, constraint_count: int, mean: float) -> Path:
    """Write Poisson violations with this `mean`, and the winners of a random ranking."""
    generator = np.random.default_rng(0)
    violations = generator.poisson(mean, (input_count, candidate_count, constraint_count))
    ranked = violations[:, :, generator.permutation(constraint_count)]
    winners = np.array([rows[np.lexsort(rows.T[::-1])[0]] for rows in ranked])
    frame = pd.DataFrame(violations.reshape(-1, constraint_count)).add_prefix("C")
    frame.insert(0, "frequency", (ranked == winners[:, None]).all(axis=2).ravel().astype(int))
    frame.insert(0, "output", [f"c{index % candidate_count}" for index in frame.index])
    frame.insert(0, "input", [f"i{index // candidate_count}" for index in frame.index])
    frame.to_csv(path, index=False)
    return path


def run_benchmark(directory: Path) -> Iterator[str]:
    stressdb.ranking("windows", "fixed-right-2")  # This loads the libraries.
    mlflow = min(measure_process(sys.executable, "-c", "import mlflow")[0] for _ in range(3))
    command = Path(sys.executable).with_name("stressdb")
    cases = {"`gordon`, every language": "gordon", "`windows`, every language": "windows"}
    for shape in [(1_000, 10, 50, 0.5), (100, 100, 50, 0.5), (2_000, 5, 50, 0.05), (10_000, 10, 50, 0.5)]:
        title = "{:,} inputs × {:,} candidates, {} constraints, mean violations {}".format(*shape)
        cases[title] = str(write_ranked_file(directory / f"{len(cases)}.csv", *shape))
    yield from format_header("Skeletal basis", "Conditions", "Python, s", "Command, s", "Command ÷ `import mlflow`")
    for title, study in cases.items():
        python_seconds = measure_seconds(compute := partial(stressdb.ranking, study, show="conditions"), 2)
        seconds = min(measure_process(command, "ranking", study, "--show", "conditions")[0] for _ in range(3))
        yield format_row(title, f"{len(compute()):,}", python_seconds, seconds, seconds / mlflow)
    yield ""
    path = write_ranked_file(directory / "large.csv", 1_000, 10, 50, 0.5)
    yield from format_header("Other tables of the first file, in Python", "Seconds")
    for method, table in [("bcd", "strata"), ("lfcd", "strata"), ("rcd", "necessity"), ("rcd", "bounded")]:
        settings = {"grammar.faithfulness": [f"C{index}" for index in range(25)]}
        seconds = measure_seconds(partial(stressdb.ranking, path, None, method, table, settings))
        yield format_row(f"`--method {method} --show {table}`", seconds)
    pd.read_csv(path).assign(frequency=1).to_csv(path, index=False)

    def exceed_limit() -> None:
        with suppress(stressdb.StressdbError):
            stressdb.ranking(path)
            raise AssertionError("The limit was not reached.")

    yield format_row("Every candidate a variant: the time until it is refused", measure_seconds(exceed_limit))
