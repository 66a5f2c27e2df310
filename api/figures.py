"""Figures, in one style. Each function returns a matplotlib Figure, and `save` writes one.

A function named like a method of `Run` draws that analysis. It takes the run, and then the method's arguments:

    stressdb.figures.save(stressdb.figures.gap(run, ["4+"]), "gap.pdf")
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from stressdb.rankings import load_rankings
from stressdb.results import Run
from stressdb.simulations.config.loading import StudySource
from stressdb.simulations.core.lists import flatten_arguments
from stressdb.simulations.ranking.study_rankings import RankingOptions
from stressdb.tracker.analysis import execution
from stressdb.tracker.analysis.attestation_measures import LanguageCounts
from stressdb.tracker.analysis.contingency import Cells
from stressdb.tracker.analysis.iterated_learning.groups import Counts
from stressdb.tracker.analysis.iterated_learning.transitions import Start
from stressdb.tracker.reporting import plots, registry
from stressdb.tracker.reporting.comparison_figures import draw_comparison
from stressdb.tracker.reporting.implication_diagram import draw_implications
from stressdb.tracker.reporting.presenters.attestation import draw_runs as draw_attestation
from stressdb.tracker.reporting.presenters.contingency import draw as draw_contingency
from stressdb.tracker.reporting.presenters.curves import draw_runs as draw_curves
from stressdb.tracker.reporting.presenters.evidence import draw_result as draw_evidence
from stressdb.tracker.reporting.presenters.harmony import draw_runs as draw_harmony
from stressdb.tracker.reporting.presenters.likelihood import draw_runs as draw_likelihoods
from stressdb.tracker.reporting.presenters.validation import draw_runs as draw_validation
from stressdb.tracker.reporting.ranking_output import draw_ranking
from stressdb.tracker.reporting.summary import draw_summary


def save(figure: Figure, file: str | Path, force: bool = False) -> None:
    """Write a figure.

    Args:
        figure: Any matplotlib Figure.
        file: Its name ends in .pdf, .svg or .png.
        force: Whether to replace a file that stressdb did not write, or that has been edited.

    Example:
        stressdb.figures.save(stressdb.figures.summary(run), "summary.pdf")
    """
    plots.save_figure(figure, Path(file), force)


def draw(run: Run, name: str, **options: Any) -> Figure:
    """The figure of any analysis of one run.

    Args:
        run: A finished run.
        name, options: As for `Run.analyze`.

    Example:
        stressdb.figures.draw(run, "confusion", generation=100)
    """
    return registry.get_presenter(name).draw(run.stored.require_finished(), **options)


def summary(run: Run) -> Figure:
    """The figure that best sums up a run: the first of its report."""
    return draw_summary(run.stored)


def success(run: Run, teachers: Sequence[str] = (), generation: int | None = None) -> Figure:
    """Each teacher's share of learners that succeed, and how that share is reached as words are heard."""
    return draw(run, "success", teachers=teachers, generation=generation)


def curves(*runs: Run, teachers: Sequence[str] = ()) -> Figure:
    """Mean SSE with its 95% band, in a panel for each run."""
    return draw_curves([run.stored for run in flatten_arguments(runs)], teachers)


def weights(
    run: Run, teachers: Sequence[str] = (), generation: int | None = None, assume_independent: bool = False
) -> Figure:
    """Mean learned weights, in a panel for each teacher."""
    return draw(run, "weights", teachers=teachers, generation=generation, assume_independent=assume_independent)


def effects(run: Run, by: str = "effect") -> Figure:
    """Each level's offset, in a panel for each random effect."""
    return draw(run, "effects", by=by)


def predictions(
    run: Run,
    teachers: Sequence[str] = (),
    generation: int | None = None,
    inputs: Sequence[str] = (),
    file: str | Path | pd.DataFrame | None = None,
    levels: Mapping[str, str | float] | None = None,
) -> Figure:
    """Each overt form's predicted probability against its observed one."""
    return draw(run, "predictions", teachers=teachers, generation=generation, inputs=inputs, file=file, levels=levels)


def constraints(run: Run, teachers: Sequence[str] = (), assume_independent: bool = False) -> Figure:
    """What an exact fit loses without each constraint."""
    return draw(run, "constraints", teachers=teachers, assume_independent=assume_independent)


def likelihood(*runs: Run) -> Figure:
    """The log likelihood, AIC and BIC of some exact fits."""
    return draw_likelihoods([run.stored.require_finished() for run in flatten_arguments(runs)])


def harmony(*runs: Run, teachers: Sequence[str] = ()) -> Figure:
    """Observed and predicted probabilities against the difference in harmony, in a panel for each exact fit."""
    return draw_harmony([run.stored.require_finished() for run in flatten_arguments(runs)], teachers)


def validation(*runs: Run, **options: Any) -> Figure:
    """The held-out log likelihood of some exact fits, under the options of `stressdb.validation`."""
    return draw_validation([run.stored.require_finished() for run in flatten_arguments(runs)], **options)


def confusion(run: Run, generation: float | None = None, teachers: Sequence[str] = ()) -> Figure:
    """The confusion matrix or a power of it."""
    return draw(run, "confusion", generation=generation, teachers=teachers)


def generations(run: Run, start: Start = None, learners: int | None = None) -> Figure:
    """Each group's share over all the generations, so there is no `at`. For chains, dots mark the predictions."""
    return draw(run, "generations", start=start, learners=learners)


def variation(run: Run, teachers: Sequence[str] = (), learners: int | None = None) -> Figure:
    """The variation within and between learners, over all the generations or steps."""
    return draw(run, "variation", teachers=teachers, learners=learners)


def survival(run: Run, teachers: Sequence[str] = (), by: str = "generation", learners: int | None = None) -> Figure:
    """Each teacher's survival curve, with a marker at the median generation of loss. `by` does not change it."""
    return draw(run, "survival", teachers=teachers, by=by, learners=learners)


def fit(run: Run, counts: Counts = None, start: Start = None, baseline: bool = False) -> Figure:
    """Predicted against observed counts. With `baseline`, the counts under no learning bias too."""
    return draw(run, "fit", counts=counts, start=start, baseline=baseline)


def fit_errors(run: Run, counts: Counts = None, start: Start = None) -> Figure:
    """The fit's squared error at each generation, with the best one's interval shaded."""
    return draw(run, "fit", counts=counts, start=start, errors=True)


def gap(run: Run, groups: Sequence[str | int] = (), counts: Counts = None, start: Start = None) -> Figure:
    """The distribution of the number of languages in the gap."""
    return draw(run, "gap", groups=groups, counts=counts, start=start)


def goodness(run: Run, counts: Counts = None, start: Start = None) -> Figure:
    """The fit, beside the counts under no learning bias."""
    return draw(run, "goodness", counts=counts, start=start)


def evidence(
    *runs: Run, counts: Counts = None, per: str | None = None, groups: Sequence[str | int] = (), start: Start = None
) -> Figure:
    """One run's posterior of the generations, heat maps of a sweep over several axes, or each run's evidence."""
    stored_runs, analysis = [run.stored for run in flatten_arguments(runs)], registry.get_presenter("evidence").analysis
    options = {"counts": counts, "per": per, "groups": groups, "start": start}
    return draw_evidence(execution.analyze_runs(stored_runs, analysis, **options))


def flip(run: Run, by: str = "pattern") -> Figure:
    """Log ratios of SSE with their intervals, beside the poster's values if the run has its settings."""
    return draw(run, "flip", by=by)


def attestation(
    *runs: Run, by: str = "measure", counts: LanguageCounts = None, generation: int | None = None
) -> Figure:
    """Each measure's AUC, rho and odds ratio in some runs. By language, one run's measures against the volume."""
    return draw_attestation([run.stored for run in flatten_arguments(runs)], by, counts=counts, generation=generation)


def comparison(compared: pd.DataFrame) -> Figure:
    """The table that `stressdb.compare` gives: each finding's heat map over a sweep's axes, or a dot for each run."""
    return draw_comparison(compared)


def implications(frame: pd.DataFrame) -> Figure:
    """The table that `stressdb.implications` gives, without the arrows that follow from others."""
    return draw_implications(frame)


def ranking(
    study: StudySource,
    teacher: str | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    choice: int | None = None,
    likeliest: bool = False,
    seconds: float = 60,
) -> Figure:
    """One teacher's Hasse diagram, under the options of `stressdb.ranking`, with a panel for up to six choices."""
    return draw_ranking(load_rankings(study, settings, teacher, RankingOptions("rcd", choice, likeliest, seconds)))


def contingency(counts: Cells = None) -> Figure:
    """A 2×2 table's counts, as `stressdb.contingency` takes them, beside those expected by chance."""
    return draw_contingency(counts)
