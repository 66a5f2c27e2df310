"""Commands on studies of hundreds to thousands of languages."""

import csv
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rows import format_header, format_row, measure_process
from support.servers import STRESSDB

from stressdb.tracker.runs.plans import resolve_study

SIZES = [400, 4_000, 20_000]
SETTINGS = {"typology.factorial": "ot", "learners": 20, "words": 500}
"""So few words leave many errors, which fill the confusion matrix."""
COMMANDS = [
    "analyze summary",
    "analyze success",
    "analyze curves",
    "analyze weights",
    "analyze predictions",
    "analyze confusion",
    "analyze confusion --generation 100",
    "analyze confusion --generation inf",
    "analyze generations",
    "analyze fit",
    "analyze gap",
    "analyze goodness",
    "analyze compare 1",
    "diff 1 1",
    "export --format parquet --force",
    "sync",
    "report",
]


def run_benchmark(directory: Path) -> Iterator[str]:
    os.chdir(directory)
    cells: dict[str, list[str]] = {}
    for size in SIZES:
        os.environ["STRESSDB_STORE"] = f"store-{size}"
        settings = SETTINGS | {"typology.table": write_languages(directory / f"{size}.csv", size)}
        run = ["run", "windows", *(f"--set={key}={value}" for key, value in settings.items()), "--no-mirror"]
        for name, arguments in {"run --no-mirror": run, **{name: name.split() for name in COMMANDS}}.items():
            before, (_, megabytes) = _get_child_cpu_seconds(), measure_process(*STRESSDB, *arguments)
            cells.setdefault(f"`{name}`", []).append(f"{_get_child_cpu_seconds() - before:.1f} ({megabytes:.0f})")
        cells.setdefault("The report's file, in MB", []).append(f"{Path('run-1.html').stat().st_size / 1e6:.1f}")
    yield from format_header("CPU seconds (peak MB)", *(f"{size:,} languages" for size in SIZES))
    yield from (format_row(name, *row_cells) for name, row_cells in cells.items())


def _get_child_cpu_seconds() -> float:
    """Return the total CPU time of the terminated child processes."""
    return os.times().children_user + os.times().children_system


def write_languages(path: Path, total: int) -> Path:
    """A table that brings the study to so many languages: those of random weights, then those with a form changed."""
    model, generator = resolve_study("windows", SETTINGS)[1], np.random.default_rng(0)
    tableaux, study_languages = model.tableaux, {tuple(np.flatnonzero(forms)) for forms in model.probabilities}
    count, starts, languages = total - len(model.languages), tableaux.first_row[:-1], dict[tuple[int, ...], None]()
    for _ in range(5_000):
        costs = np.split(tableaux.violations @ generator.exponential(1, len(tableaux.constraints)), starts[1:])
        languages[tuple(tableaux.form_of_candidate[starts + [part.argmin() for part in costs]])] = None
    generated = list(languages)
    while len(languages) < count + len(study_languages):
        forms, input_index = (
            list(generated[generator.integers(len(generated))]),
            generator.integers(len(tableaux.inputs)),
        )
        forms[input_index] = generator.integers(tableaux.first_form[input_index], tableaux.first_form[input_index + 1])
        languages[tuple(forms)] = None
    added = [forms for forms in languages if forms not in study_languages][:count]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["input", *(f"language-{index}" for index in range(count))])
        for input_index, name in enumerate(tableaux.inputs):
            writer.writerow([name, *(tableaux.forms[forms[input_index]] for forms in added)])
    return path
