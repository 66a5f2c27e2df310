"""The studies that are timed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

Case = tuple[str, str, dict[str, Any]]
"""A title, a study and its settings."""
POSTER = {"learners": 100}
SINGLE_TEACHER = {"teachers": "window-right-3"}


def list_paper_cases() -> Iterator[Case]:
    yield "windows", "windows", {}
    yield "windows-chains", "windows-chains", {}
    yield "poster, n-grams", "orientation-ngram", POSTER
    yield "poster, alignment", "orientation-alignment", POSTER
    yield "Tesar and Smolensky", "tesar-smolensky", {}


def list_untuned_cases(directory: Path) -> Iterator[Case]:
    """Shapes that the learner was not designed around."""
    yield "update_on = parse", "windows", {"learning.update_on": "parse", "learners": 640}
    yield "parse = best", "windows", {"learning.parse": "best", "learners": 640}
    yield "1 learner, 10M words", "windows", SINGLE_TEACHER | {"learners": 1, "words": 10_000_000}
    for title, inputs, candidates, constraints, has_variation, words in [
        ("3 constraints", 20, 10, 3, False, 20_000),
        ("300 constraints", 20, 20, 300, False, 20_000),
        ("2 candidates an input", 20, 2, 10, False, 20_000),
        ("10,000 candidates an input", 3, 10_000, 10, False, 5_000),
        ("5,000 inputs", 5_000, 4, 10, False, 100_000),
        ("a teacher with variation", 20, 10, 10, True, 20_000),
    ]:
        file = write_random_file(
            directory / f"{inputs}-{candidates}-{constraints}-{has_variation}.txt",
            inputs,
            candidates,
            constraints,
            has_variation,
        )
        yield title, str(file), {"learners": 128, "words": words, "learning.rate": 0.1}


def write_random_file(path: Path, inputs: int, candidates: int, constraints: int, has_variation: bool = False) -> Path:
    """Random violations, and a teacher with random weights who says the best candidate, or all by their probability."""
    generator = np.random.default_rng(0)
    violations = generator.poisson(0.5, (inputs, candidates, constraints))
    harmony = -violations @ generator.exponential(1, constraints)
    best = harmony == harmony.max(axis=1, keepdims=True)
    frequencies = (
        np.exp(harmony - harmony.max(axis=1, keepdims=True)) if has_variation else best & (best.cumsum(axis=1) == 1)
    )
    with path.open("w") as file:
        print("\t\t", *(f"C{index}" for index in range(constraints)), sep="\t", file=file)
        for input_index in range(inputs):
            for index, (frequency, candidate_violations) in enumerate(
                zip(frequencies[input_index].tolist(), violations[input_index].tolist(), strict=True)
            ):
                print(f"i{input_index}", f"c{index}", f"{frequency:.6f}", *candidate_violations, sep="\t", file=file)
    return path
