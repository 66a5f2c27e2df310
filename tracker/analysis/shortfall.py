"""The mean log likelihood of simulated MaxEnt learners, and its shortfall from that of the exact fit."""

import math

from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.learners.maxent_fit import MaxEntFitter
from stressdb.tracker.analysis import exact_fits, means
from stressdb.tracker.analysis.interface import Finding
from stressdb.tracker.store.stored_run import StoredRun

MAX_LEARNERS = 100
"""The number of each teacher's learners that are evaluated."""


def is_applicable(run: StoredRun) -> bool:
    """Return whether the run's learners are MaxEnt grammars that learned directly from a file's frequencies."""
    return run.model.counts is not None and not run.transmission.is_iterated and isinstance(run.learner.grammar, MaxEnt)


def compute_shortfall(run: StoredRun) -> tuple[Finding, Finding]:
    """Return the findings `log_likelihood` and `shortfall`, each summed over teachers."""
    fitter = _create_fitter(run)
    maximum, teacher_intervals = 0.0, []
    for teacher in run.teachers:
        objective = fitter.build_objective(exact_fits.get_form_counts(run, teacher))
        maximum += fitter.find_optima(objective, exact_fits.create_fit_streams(run, teacher))[0].value
        teacher_intervals.append(means.compute_over_grammars(run, teacher, 1, MAX_LEARNERS, objective.likelihood))
    mean = float(sum(estimate.item() for estimate, _, _ in teacher_intervals))
    half_width = math.sqrt(sum((high[0] - estimate[0]) ** 2 for estimate, _, high in teacher_intervals))
    shortfall = maximum - mean
    return (
        Finding("log_likelihood", mean, mean - half_width, mean + half_width, unit="log"),
        Finding("shortfall", shortfall, shortfall - half_width, shortfall + half_width),
    )


def _create_fitter(run: StoredRun) -> MaxEntFitter:
    """Create a fitter with the run's floor and the default number of starts."""
    initial_weight = max(0.0, run.study.learning.least_weight)
    study = run.study.replace_settings({"learning.algorithm": "maxent-fit", "learning.initial": initial_weight})
    start_count = MaxEntFitter.defaults(study, run.model)["learning.starts"]
    return MaxEntFitter(study.replace_settings({"learning.starts": start_count}), run.model)
