"""Simulate experiments with speakers and words, and fit them without a store, for tests of error rates."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.engine.compiler import compile_study
from stressdb.simulations.engine.study_loading import load_study
from stressdb.simulations.learners.registry import create_learner
from stressdb.tracker.analysis.constraints import compute_likelihood_ratios
from stressdb.tracker.analysis.exact_fits import ExactFit
from stressdb.tracker.analysis.weight_intervals import compute_intervals

NO_FLOOR = {"learning.floor": "none"}


@dataclass(frozen=True)
class Experiment:
    """Every speaker responds to every word. The constraints are *A, *B and *C, and *C has a true weight of 0."""

    speaker_count: int = 1
    word_count: int = 40
    token_count: int = 100
    """For each speaker and word. With `is_zipfian`, for the word of rank 10."""
    candidate_count: int = 2
    word_sd: float = 0
    """Of an offset on the log odds between any two candidates of a word."""
    speaker_sds: tuple[float, float, float] = (0, 0, 0)
    """Of each constraint's weight."""
    item_sds: tuple[float, float, float] = (0, 0, 0)
    is_zipfian: bool = False
    has_item_column: bool = False
    weights: tuple[float, float, float] = (0.8, 0, 0)

    def simulate(self, seed):
        """Return a row for each speaker, word and candidate."""
        generator = np.random.default_rng(seed)
        shape = (self.speaker_count, self.word_count, self.candidate_count)
        violations = generator.integers(0, 2, (*shape[1:], 3))
        weights = self.weights + generator.normal(0, self.speaker_sds, (shape[0], 1, 3))
        weights = weights + generator.normal(0, self.item_sds, (shape[1], 3))
        harmonies = generator.normal(0, self.word_sd / np.sqrt(2), shape[1:]) - np.vecdot(
            violations, weights[:, :, None]
        )
        ranks = np.arange(1, shape[1] + 1) if self.is_zipfian else np.full(shape[1], 10)
        counts = generator.multinomial(-(-10 * self.token_count // ranks), softmax(harmonies, axis=2))
        speakers, words, candidates = np.indices(shape).reshape(3, -1)
        columns = {"speaker": np.char.add("s", speakers.astype(str)), "item": np.char.add("w", words.astype(str))}
        columns |= {"input": columns["item"], "output": np.char.add("c", candidates.astype(str))}
        table = pd.DataFrame(columns | {"frequency": counts.ravel()})
        table[["*A", "*B", "*C"]] = violations[words, candidates]
        return table.drop(columns=["speaker"] * (shape[0] == 1) + ["item"] * (not self.has_item_column))


def fit_table(table, settings=NO_FLOOR, name="simulated.csv"):
    """Write `table` to the file `name`, and return its ExactFit."""
    table.to_csv(name, index=False)
    study, model = compile_study(load_study(Path(name), settings))
    fitter, streams = create_learner(study, model), Streams(study.seed, model.languages[0].name, range(1, 2), 1)
    objective = fitter.build_response_objective(model.observations)
    return ExactFit(fitter, streams, model.observations, objective, fitter.find_optima(objective, streams)[0].weights)


def measure_rates(experiment, replicate_count, settings=NO_FLOOR):
    """Return means over seeds for *C: `coverage`, `rejections` at 5% and `width`, by default and under independence."""
    rows = []
    for seed in range(replicate_count):
        fit = fit_table(experiment.simulate(seed), settings)
        for assumption in ("default", "independent"):
            is_independent = assumption == "independent"
            low, high = compute_intervals(fit, [2], np.ones(1, bool), is_independent)[0].loc[0, ["low", "high"]]
            p = compute_likelihood_ratios(fit.without_prior, is_independent, [2])[0].to_row()["p"]
            rows.append(
                {"assumption": assumption, "coverage": low <= 0 <= high, "rejections": p < 0.05, "width": high - low}
            )
    return pd.DataFrame(rows).groupby("assumption").mean()
