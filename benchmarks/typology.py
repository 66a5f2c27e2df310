"""Factorial typologies beside a plain search, and `check` beside release 0.1.0."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import released
from rows import format_header, format_row, measure_process, measure_seconds
from support.reference_typology import search_hg_languages

import stressdb
from stressdb.simulations.typology import factorial
from stressdb.tracker.runs.plans import resolve_study


def measure_typology(study: str, theory: str, settings: dict[str, Any]) -> tuple[int, float]:
    """The whole table, from the study's name: tableaux, search, volumes and grammars."""
    factorial.enumerate_languages.cache_clear()
    start = time.perf_counter()
    return len(stressdb.typology(study, theory, settings)), time.perf_counter() - start


def run_benchmark(directory: Path) -> Iterator[str]:
    measure_typology("windows", "hg", {"lengths.max": 3})  # This loads the libraries.
    tableaux = resolve_study("windows")[1].tableaux
    reference_seconds = measure_seconds(lambda: search_hg_languages(tableaux))
    mlflow = min(measure_process(sys.executable, "-c", "import mlflow")[0] for _ in range(3))
    yield from format_header("Typology", "Languages", "Seconds", "Beside", "Its seconds", "Ratio")
    count, elapsed_seconds = measure_typology("windows", "hg", {})
    yield format_row(
        "`windows`, HG",
        f"{count:,}",
        elapsed_seconds,
        "A linear program for each branch",
        reference_seconds,
        reference_seconds / elapsed_seconds,
    )
    count, elapsed_seconds = min(measure_typology("tesar-smolensky", "ot", {}) for _ in range(3))
    yield format_row(
        "`tesar-smolensky`, OT", f"{count:,}", elapsed_seconds, "`import mlflow`", mlflow, mlflow / elapsed_seconds
    )
    for title, theory, settings in [
        ("`gordon`, OT", "ot", {}),
        ("`gordon` without AlignPrimaryRight, HG", "hg", {"grammar.without": "AlignPrimaryRight"}),
        ("`gordon`, HG", "hg", {}),
    ]:
        count, elapsed_seconds = measure_typology("gordon", theory, settings)
        yield format_row(title, f"{count:,}", elapsed_seconds, "", "", "")
    yield ""
    old, command = released.build_environment(directory), Path(sys.executable).with_name("stressdb")
    yield from format_header("`check`, in seconds", "In Python", "0.1.0", "Ratio", "The command", "0.1.0", "Ratio")
    for study in ("windows", "orientation-ngram", "orientation-alignment", "tesar-smolensky"):
        workload = ("stressdb.check('windows', {'teachers': 'window-left-3'})", f"stressdb.check({study!r})")
        python_seconds, released_python_seconds = (
            released.measure_cpu_seconds(*workload),
            released.measure_cpu_seconds(*workload, old),
        )
        command_seconds, released_command_seconds = (
            measure_process(command, "check", study, env=env)[0] for env in (None, old)
        )
        yield format_row(
            f"`{study}`",
            python_seconds,
            released_python_seconds,
            released_python_seconds / python_seconds,
            command_seconds,
            released_command_seconds,
            released_command_seconds / command_seconds,
        )
