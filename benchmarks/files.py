"""Loading large tableau files."""

import timeit
from collections.abc import Iterator
from pathlib import Path

import cases
import pandas as pd
from rows import format_header, format_row, measure_process
from support.servers import STRESSDB

import stressdb
from stressdb.simulations.io.tableau_files import read_model

LOAD = (
    "import sys, pathlib; from stressdb.simulations.io.tableau_files import read_model; "
    "read_model(pathlib.Path(sys.argv[1]))"
)


def run_benchmark(directory: Path) -> Iterator[str]:
    yield from format_header("File, with 10 constraints", "File MB", "Seconds to load", "Peak MB")
    for inputs in (1_000, 10_000):
        otsoft = cases.write_random_file(directory / f"{inputs}.txt", inputs, 100, 10)
        for kind, file in [("OTSoft", otsoft), ("Praat", stressdb.export_study(otsoft, directory)[0])]:
            yield format_row(
                f"{kind}, {inputs * 100:,} candidates",
                file.stat().st_size / 1e6,
                *measure_process(STRESSDB[0], "-c", LOAD, file),
            )
    pairs = [
        (
            timeit.timeit(lambda: read_model(otsoft), "gc.enable()", number=1),
            timeit.timeit(lambda: pd.read_csv(otsoft, sep="\t"), "gc.enable()", number=1),
        )
        for _ in range(5)
    ]
    duration, baseline = map(min, zip(*pairs, strict=True))
    yield (
        f"\nAt best of five, the larger OTSoft file is read in {duration:.2f} s, and by `pandas.read_csv` "
        f"in {baseline:.2f} s: {duration / baseline:.1f}× the time (target: at most 4×)."
    )
    wall, megabytes = measure_process(*STRESSDB, "run", otsoft, "--store", directory / "store")
    yield f"\nA whole `stressdb run` of the larger OTSoft file takes {wall:.0f} s and {megabytes:.0f} MB."
