"""Building tableaux, beside release 0.1.0; words of eight syllables; and reading word lists.

STRESSDB_CMUDICT may name a copy of CMUdict's cmudict.dict. Without it, only made-up lists are read.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import released
from rows import format_header, format_row, measure_process, measure_seconds

from stressdb.tracker.runs.plans import resolve_study

BUILT = {
    "`tesar-smolensky`, any weights to 7 syllables": ("tesar-smolensky", {"inputs.heavy_up_to": 7}),
    "`tesar-smolensky`": ("tesar-smolensky", {}),
    "`orientation-alignment`, to 10 syllables": ("orientation-alignment", {"lengths.max": 10}),
    "`orientation-ngram`, to 12 syllables": ("orientation-ngram", {"lengths.max": 12}),
    "`windows`, any weights to 10 syllables": ("windows", {"inputs.heavy": "any", "lengths.max": 10}),
}
IMPORTS = """
from stressdb.simulations.{} import compile_study
from stressdb.simulations.{} import load_study
compile_study(load_study("windows"))
"""
EIGHT = ["lengths.max=8", "inputs.heavy_up_to=8", "lengths.frequencies={2=4,3=8,4=16,5=32,6=1,7=1,8=1}"]


def run_benchmark(directory: Path) -> Iterator[str]:
    old = released.build_environment(directory)
    yield from format_header("CPU-seconds to build", "Candidates", "Now", "0.1.0", "Ratio")
    for title, (study, settings) in BUILT.items():
        workload = f"compile_study(load_study({study!r}, {settings}))"
        now = released.measure_cpu_seconds(IMPORTS.format("engine.compiler", "engine.study_loading"), workload)
        before = released.measure_cpu_seconds(IMPORTS.format("studies.compiling", "studies.loading"), workload, old)
        yield format_row(
            title, f"{len(resolve_study(study, settings)[1].tableaux.candidates):,}", now, before, before / now
        )
    yield ""
    yield from format_header("A whole run", "Seconds", "Peak MB")
    command = [
        Path(sys.executable).with_name("stressdb"),
        "run",
        "tesar-smolensky",
        *(f"--set={setting}" for setting in EIGHT),
    ]
    yield format_row("`tesar-smolensky`, any weights to 8 syllables", *measure_process(*command, cwd=directory))
    yield ""
    yield from format_header("Word list", "Lines", "Seconds", "Microseconds a line")
    for title, file in write_word_lists(directory):
        lines = file.read_bytes().count(b"\n")
        settings = {"lexicon.file": file, "languages": False, "typology.counts": {}, "typology.gap": []}
        elapsed_seconds = measure_seconds(lambda settings=settings: resolve_study("windows", settings), repeat_count=2)
        yield format_row(title, f"{lines:,}", elapsed_seconds, 1e6 * elapsed_seconds / lines)


def write_word_lists(directory: Path) -> Iterator[tuple[str, Path]]:
    if dictionary := os.environ.get("STRESSDB_CMUDICT"):
        (directory / "tenth.dict").write_bytes(b"".join(Path(dictionary).read_bytes().splitlines(keepends=True)[::10]))
        yield "A tenth of CMUdict", directory / "tenth.dict"
        yield "CMUdict", Path(dictionary)
    generator = np.random.default_rng(0)
    syllables = [onset + vowel + end for onset in "ptkmnslr" for vowel in "aeiou" for end in ("", "", "ː", "n")]
    for size in (10_000, 100_000, 1_000_000):
        drawn, lengths = generator.choice(syllables, (size, 5)).tolist(), generator.integers(1, 6, size)
        words = (f"ˈ{'.'.join(word[:length])},{length}\n" for word, length in zip(drawn, lengths, strict=True))
        (directory / f"{size}.csv").write_text("word,frequency\n" + "".join(words), encoding="utf-8")
        yield "Made up, in IPA", directory / f"{size}.csv"
        text = (directory / f"{size}.csv").read_text(encoding="utf-8").replace(".", "")
        (directory / f"undivided-{size}.csv").write_text(text, encoding="utf-8")
        yield "The same, undivided", directory / f"undivided-{size}.csv"
