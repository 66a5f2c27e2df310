"""Every algorithm on Tesar and Smolensky's 124 languages, whose table STRESSDB_PEER_DATA leads to.

No setting was tuned on these languages. The published rates are those in Prickett and Pater's 2019 slides.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rows import format_header, format_row

import stressdb

ONLINE = {"learners": 4, "words": 1_000_000, "learning": {"initial": 10, "rate": 0.1, "stop_every": 100}}
BATCH_MAXENT = {"learners": 1, "outcome.criterion": 0.9, "learning": {"initial": 1, "floor": 0}}
PUBLISHED = {
    "`stochastic-ot`, `best`": "58.95%",
    "`noisy-hg`, `best`": "88.63%",
    "`noisy-hg`, `expected`": "93.95%",
    "`edl`": "95.65%",
    "`edl-batch`": "95.73%",
    "`maxent-fit`": "92.7%",
}


def list_protocols() -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each row's algorithm, the rest of its title, and its settings."""
    for algorithm in ("stochastic-ot", "noisy-hg"):
        for parse in ("best", "sample", "expected"):
            yield algorithm, f", `{parse}`", ONLINE | {"learning.parse": parse}
    for parse in ("best", "sample"):
        yield "maxent", f", `{parse}`", ONLINE | {"learning.parse": parse}
    yield "maxent-batch", "", BATCH_MAXENT | {"words": 1_000, "learning.rate": 4, "learning.stop_every": 1}
    yield "maxent-fit", "", BATCH_MAXENT | {"learning.starts": 1}
    yield "edl", "", {"learners": 1, "words": 10_000, "learning.rate": 0.1, "learning.stop_every": 100}
    yield "edl-batch", "", {"learners": 1, "words": 1_000, "learning.stop_every": 10}


def run_benchmark(directory: Path) -> Iterator[str]:
    if "STRESSDB_PEER_DATA" not in os.environ:
        yield "Skipped: this needs the table of the 124 languages."
        return
    yield from format_header("Learner", "Runs", "Success", "Published")
    for algorithm, variant, settings in list_protocols():
        yield measure_protocol(directory, algorithm, variant, settings)


def measure_protocol(directory: Path, algorithm: str, variant: str, settings: dict[str, Any]) -> str:
    table = Path(os.environ["STRESSDB_PEER_DATA"], "typology/tesar-smolensky-124.csv")
    study = stressdb.study("tesar-smolensky", {"languages": False, "typology.table": table, "checkpoints": 1})
    run = stressdb.run(study, settings | {"learning.algorithm": algorithm}, store=directory, mirror=False)
    title, shares = f"`{algorithm}`{variant}", run.success().success
    return format_row(title, f"{len(shares) * run.study.learners:,}", f"{shares.mean():.1%}", PUBLISHED.get(title, ""))
