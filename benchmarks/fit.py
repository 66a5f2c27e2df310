"""The exact fit of the Hungarian file, intervals included: beside statsmodels, and under each theory."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from rows import format_header, format_row, measure_seconds
from statsmodels.discrete.conditional_models import ConditionalLogit

import stressdb
from stressdb.simulations.fitting.profile import compute_profile_intervals
from stressdb.simulations.learners.registry import create_learner
from stressdb.tracker.runs.plans import resolve_study


def run_benchmark(directory: Path) -> Iterator[str]:
    if "STRESSDB_PEER_DATA" not in os.environ:
        yield "Skipped: this needs maxent.ot's Hungarian file."
        return
    file = Path(os.environ["STRESSDB_PEER_DATA"], "tableaux/maxent-ot-hungarian.txt")
    yield from compare_with_statsmodels(file)
    yield ""
    yield from compare_theories(file, directory)


def compare_theories(file: Path, directory: Path) -> Iterator[str]:
    """Time whole runs, with their summaries and intervals, and then the table that refits them to shared responses."""
    runs = {}

    def fit_theory(algorithm: str) -> None:
        runs[algorithm] = stressdb.run(file, {"learning.algorithm": algorithm}, store=directory / "fits", mirror=False)

    yield from format_header("Hungarian, with the summary", "Seconds")
    for algorithm in ("maxent-fit", "noisy-hg-fit", "stochastic-ot-fit"):
        yield format_row(f"`{algorithm}`", measure_seconds(partial(fit_theory, algorithm), 2))
    yield format_row("Their comparison", measure_seconds(lambda: stressdb.compare(*runs.values())))


def compare_with_statsmodels(file: Path) -> Iterator[str]:
    learner = create_learner(*resolve_study(file))
    tableaux, counts = learner.model.tableaux, learner.model.counts[0]
    constraints = list(range(len(tableaux.constraints)))

    def fit_with_stressdb() -> None:
        objective = learner.build_objective(counts)
        compute_profile_intervals(objective, [objective.maximize(np.zeros(len(constraints)))], constraints)

    # statsmodels needs a tableau for each token.
    tokens = np.repeat(np.arange(len(counts)), counts.astype(int))
    candidate_rows = [
        np.arange(*tableaux.first_row[input_index : input_index + 2]) for input_index in tableaux.input_of_form[tokens]
    ]
    rows, trials = np.concatenate(candidate_rows), np.repeat(np.arange(len(tokens)), list(map(len, candidate_rows)))

    def fit_with_statsmodels() -> None:
        chosen = (tableaux.form_of_candidate[rows] == tokens[trials]).astype(float)
        ConditionalLogit(chosen, -tableaux.violations[rows], groups=trials).fit(disp=False).conf_int()

    stressdb_seconds, statsmodels_seconds = map(
        min,
        zip(
            *((measure_seconds(fit_with_stressdb), measure_seconds(fit_with_statsmodels)) for _ in range(3)),
            strict=True,
        ),
    )
    yield from format_header("Seconds, with intervals", "stressdb", "statsmodels", "Ratio")
    yield format_row("Hungarian", stressdb_seconds, statsmodels_seconds, statsmodels_seconds / stressdb_seconds)
