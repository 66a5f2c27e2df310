"""Small tableau files for tests."""

from pathlib import Path

import numpy as np

from stressdb.simulations.io.tableau_files import read_model

ROWS = [
    ["", "", "", "*Coda", "Max"],
    ["", "", "", "*Cod", "Mx"],
    ["pát", "pát", "2.5", "1", ""],
    ["", "pá", "7.5", "", "1"],
    ["tak", "tak", "30", "2", ""],
    ["", "ta", "", "", "1.5"],
]
HEADED_ROWS = [["Input", "Output", "Frequency", "*Coda", "Max"], *ROWS[2:]]


def format_rows(rows, separator="\t", end="\n"):
    return end.join(separator.join(row) for row in rows) + end


def read_content(content, name="file.txt"):
    """Write `content` to the file `name`, and read it as a model."""
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_model(Path(name))


def write_random_counts(seed, weights, inputs=30, candidates=4, tokens=10, name="random.csv"):
    """Write counts sampled from MaxEnt with `weights`. Return the violations and counts, by input and candidate."""
    generator = np.random.default_rng(seed)
    violations = generator.poisson(0.8, (inputs, candidates, len(weights)))
    odds = np.exp(-violations @ np.array(weights))
    counts = generator.multinomial(tokens, odds / odds.sum(axis=1, keepdims=True))
    rows = [["Input", "Output", "Frequency", *(f"C{k}" for k in range(len(weights)))]]
    rows += [[f"i{i}", f"c{c}", counts[i, c], *violations[i, c]] for i, c in np.ndindex(counts.shape)]
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return violations, counts
