"""What the MLflow mirror adds to a command, beside `import mlflow` and release 0.1.0."""

import sys
from collections.abc import Iterator
from pathlib import Path

import released
from rows import format_header, format_row, measure_process
from support.servers import STRESSDB

TINY = ["run", "--set", "learners=10"]
SMALL = [*TINY, "--set", "words=100", "--set", "teachers=window-right-2"]
SWEEP = [*SMALL, "--vary", f"seed={','.join(map(str, range(1, 201)))}"]
CASES = {"A tiny run": (TINY, 3), "The default run": (["run"], 3), "200 runs of one teacher": (SWEEP, 1)}


def run_benchmark(directory: Path) -> Iterator[str]:
    released_environment = released.build_environment(directory)
    variants = [
        (["--store", "new"], None),
        (["--store", "new", "--no-mirror"], None),
        (["--store", "old"], released_environment),
    ]
    for options, environment in variants:  # Compile the learner, and make both databases.
        measure_process(*STRESSDB, *SMALL, *options, env=environment)
    yield from format_header(
        "Seconds", "Mirrored", "`--no-mirror`", "0.1.0, mirrored", "`import mlflow`", "× 0.1.0's speed", "× the import"
    )
    for name, (arguments, repeat_count) in CASES.items():
        commands = [([*STRESSDB, *arguments, *options], environment) for options, environment in variants]
        commands.append(([sys.executable, "-c", "import mlflow"], None))
        timings = [
            [measure_process(*command, env=environment)[0] for command, environment in commands]
            for _ in range(repeat_count)
        ]
        mirrored, unmirrored, old, import_seconds = map(min, zip(*timings, strict=True))
        yield format_row(name, mirrored, unmirrored, old, import_seconds, old / mirrored, mirrored / import_seconds)
