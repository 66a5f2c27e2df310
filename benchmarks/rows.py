"""Timing, and lines of a Markdown table."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any


def format_header(*titles: str) -> Iterator[str]:
    yield format_row(*titles)
    yield "|---" + "|--:" * (len(titles) - 1) + "|"


def format_row(*cells: object) -> str:
    texts = (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}" for cell in cells if isinstance(cell, float))
    return "| " + " | ".join(next(texts) if isinstance(cell, float) else str(cell) for cell in cells) + " |"


def measure_seconds(workload: Callable[[], Any], repeat_count: int = 1) -> float:
    """Return the minimum wall time of `repeat_count` calls of `workload`."""
    times = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        workload()
        times.append(time.perf_counter() - start)
    return min(times)


def measure_process(*command: object, **options: Any) -> tuple[float, float]:
    """Return a command's wall seconds and peak megabytes. A small parent starts it, since peak memory is inherited."""
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    result = subprocess.run(
        [sys.executable, "-c", parent, *map(str, command)], capture_output=True, text=True, **options
    )
    if result.returncode:
        sys.exit(result.stderr)
    wall, megabytes = map(float, result.stdout.split())
    return wall, megabytes
