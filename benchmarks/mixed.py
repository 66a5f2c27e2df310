"""Crossed random effects with standard errors, beside lme4's glmer, and the cost of ten times the speakers."""

import time
from collections.abc import Iterator
from pathlib import Path

from rows import format_header, format_row, measure_process
from support.reference_mixed import prepare_glmer, run_glmer
from support.servers import STRESSDB
from support.simulated_trials import Experiment

import stressdb

EFFECTS = [("speaker", "*A"), ("item", "*B")]
SETTINGS = {f"effects.{column}": constraint for column, constraint in EFFECTS}
REPEAT_COUNT = 3


def run_benchmark(directory: Path) -> Iterator[str]:
    """In Python, stressdb's time includes reading, storing and the summary, and glmer's only the fit and its errors."""
    command = [
        *STRESSDB,
        "run",
        "trials.csv",
        "--no-mirror",
        *(f"--set={key}={name}" for key, name in SETTINGS.items()),
    ]
    yield from format_header(
        "Speakers × 60 items", "Python, CPU seconds", "glmer", "Ratio", "Command, seconds", "Rscript", "Ratio", "MB"
    )
    for speaker_count in (30, 300, 3_000):
        options = {"speaker_sds": (1, 0, 0), "item_sds": (0, 0.5, 0), "weights": (1, 1.5, 0.8), "has_item_column": True}
        table = Experiment(speaker_count, 60, 1, **options).simulate(seed=0)
        table.to_csv("trials.csv", index=False)
        glmer_command, measurements = prepare_glmer(table, EFFECTS), []
        for _ in range(REPEAT_COUNT if speaker_count <= 300 else 1):
            start = time.process_time()
            stressdb.run("trials.csv", SETTINGS, mirror=False).summary()
            python_seconds, start = time.process_time() - start, time.perf_counter()
            glmer_seconds = run_glmer(glmer_command)["seconds"]
            measurements.append(
                (python_seconds, glmer_seconds, time.perf_counter() - start, *measure_process(*command))
            )
        python, glmer, rscript, seconds, megabytes = map(min, zip(*measurements, strict=True))
        yield format_row(speaker_count, python, glmer, glmer / python, seconds, rscript, rscript / seconds, megabytes)
