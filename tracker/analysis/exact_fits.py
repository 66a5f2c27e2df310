"""Load a stored exact fit together with the objective that it maximized. All analyses of fits use this module."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.observations import Observations
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.cells import Cells
from stressdb.simulations.fitting.identifiability import Mask, compute_rank, find_unbounded_weights
from stressdb.simulations.fitting.mixed_design import MixedDesign
from stressdb.simulations.fitting.optimization import Objective, Optimum
from stressdb.simulations.learners.fitter import Fitter
from stressdb.simulations.learners.mixed_fit import MixedFitter
from stressdb.simulations.typology.verdicts import is_noisy_theory
from stressdb.tracker.analysis.interface import Caveat
from stressdb.tracker.store.stored_run import StoredRun, cache_per_run

NO_TOKENS_NOTE = (
    "The data are proportions or marks of the winners, and not counts of tokens, so there can be no interval or test."
)
PRIOR_APPROXIMATION_NOTE = "With a prior the weights are not those of greatest likelihood, so criteria are approximate."
MAX_CONVERGED_GRADIENT = 0.01
"""In standard errors."""
MIN_CURVATURE = 1e-7
"""Relative to the curvature at neutral weights. The likelihood is flat in a direction with less."""


@dataclass(frozen=True, eq=False)
class ExactFit:
    """The fit to one teacher's data."""

    fitter: Fitter
    streams: Streams
    responses: Observations
    """Those that the theory cannot give have a count of 0."""
    objective: Objective
    weights: Floats
    """The constraints' weights, and then any slopes and standard deviations of `design`."""

    @cached_property
    def log_likelihood(self) -> float:
        """The log likelihood at `weights`, excluding the prior."""
        return self.objective.likelihood(self.weights)

    @property
    def has_multiple_starts(self) -> bool:
        return self.fitter.study.learning.starts > 1

    @property
    def design(self) -> MixedDesign:
        return self.fitter.design if isinstance(self.fitter, MixedFitter) else MixedDesign([], [])

    @property
    def fixed_names(self) -> list[str]:
        """The names of the constraints' weights and of the slopes."""
        return [*self.fitter.grammar.parameters, *self.design.slope_names]

    @cached_property
    def anchor(self) -> int | None:
        """The index of the ranking value that is fixed, since only differences matter. None for weights."""
        return self.objective.likelihood.find_anchor(self.weights)

    @property
    def parameter_count(self) -> int:
        """The number of weights, less an anchor.

        If the constraints are collinear, the other theories' counts include a direction that the data do not determine.
        An anchor then counts too, since the convention alone would otherwise favour Stochastic OT.
        """
        if self.anchor is None:
            return len(self.weights)
        return len(self.weights) - (compute_rank(self.cells.tableaux.compute_contrasts()) == len(self.weights))

    @cached_property
    def unbounded_masks(self) -> tuple[Mask, Mask]:
        """The weights that are unbounded below, and above."""
        return find_unbounded_weights(self.objective, self.weights)

    @cached_property
    def cells(self) -> Cells:
        return self.fitter.group_responses(self.responses)

    @cached_property
    def without_prior(self) -> ExactFit:
        """The maximum-likelihood fit of the same model, which tests and estimates of dependence need."""
        if not self.objective.precisions.any():
            return self
        fit = replace(self, objective=replace(self.objective, precisions=np.zeros(len(self.weights))))
        return replace(fit, weights=fit.refit({}).weights)

    def refit(self, fixed: dict[int, float]) -> Optimum:
        """Return the best optimum at which each weight whose index is in `fixed` has that value."""
        optima = [self.objective.maximize(self.weights, fixed)]
        if self.has_multiple_starts:
            optima += self.fitter.find_optima(self.objective, self.streams, fixed)
        return max(optima, key=lambda optimum: optimum.value)

    @cached_property
    def optima(self) -> list[Optimum]:
        """The stored optimum, followed by the optima from the other starts, which are recomputed."""
        other_optima = self.fitter.find_optima(self.objective, self.streams)[1:] if self.has_multiple_starts else []
        return [Optimum(self.weights, *self.objective(self.weights)), *other_optima]

    @cached_property
    def standard_errors(self) -> Floats:
        """From the observed information and the prior, ignoring the floor. It is ∞ for an undetermined weight."""
        objective, scales = self.objective, self.objective.scales
        information = objective.likelihood.compute_information(self.weights) + np.diag(objective.precisions)
        curvatures, directions = np.linalg.eigh(information / np.outer(scales, scales))
        is_flat = curvatures < MIN_CURVATURE
        variances = directions[:, ~is_flat] ** 2 @ (1 / curvatures[~is_flat])
        return np.where((directions[:, is_flat] ** 2).sum(axis=1) > 1e-6, np.inf, np.sqrt(variances) / scales)

    @cached_property
    def convergence_notes(self) -> list[str]:
        """A warning if `weights` is not an optimum."""
        largest = self.objective.compute_residual_gradient(self.weights)
        if largest <= MAX_CONVERGED_GRADIENT:
            return []
        advice = "name fewer constraints in `effects`" if self.design.effects else "raise learning.starts"
        return [
            Caveat(
                f"The fit did not converge: its gradient is {largest:.2g} standard errors, where the limit is "
                f"{MAX_CONVERGED_GRADIENT:g}. Do not rely on its figures. Set a prior (prior.sd), or {advice}."
            )
        ]


def load_fit(run: StoredRun, teacher: str) -> ExactFit:
    """Only a run with one teacher keeps its fit in memory, since a fit holds a copy of the violations."""
    return _load_cached_fit(run, teacher) if len(run.teachers) == 1 else _load_fit(run, teacher)


def _load_fit(run: StoredRun, teacher: str) -> ExactFit:
    if not run.is_exact:
        sections = [
            name
            for name in ("chains", "agents", "channel")
            if getattr(run.study, name).model_dump(exclude_defaults=True)
        ]
        context, remedy = (
            (f" with {' and '.join(sections)}", f" and no {' or '.join(sections)}") if sections else ("", "")
        )
        raise StressdbError(
            f"Run {run.run_id} is not an exact fit: its `learning.algorithm` is {run.study.learning.algorithm!r}"
            f"{context}. Run its study with --set learning.algorithm=maxent-fit{remedy}."
        )
    fitter, responses = cast(Fitter, run.learner), get_responses(run, teacher)
    responses = replace(responses, counts=responses.counts * fitter.is_possible_form[responses.forms])
    weights = run.read_weights(teacher, 1)
    if isinstance(fitter, MixedFitter):
        weights = np.append(weights, [run.read_measures(name)[teacher, 1] for name in fitter.measure_names])
    objective = fitter.build_response_objective(responses)
    return ExactFit(fitter, create_fit_streams(run, teacher), responses, objective, weights)


_load_cached_fit = cache_per_run(_load_fit)


def create_fit_streams(run: StoredRun, teacher: str) -> Streams:
    """Return the random streams of learner 1 in generation 1, from which an exact fit draws its starts."""
    return Streams(run.study.seed, teacher, range(1, 2), 1)


def get_form_counts(run: StoredRun, teacher: str) -> Floats:
    """Return a teacher's count of each form: the file's frequencies, or else the expected counts in `study.words`."""
    model, language_index = run.model, run.model.get_language_index(teacher)
    if model.counts is not None:
        return np.asarray(model.counts[language_index])
    return model.compute_word_probabilities(language_index) * run.study.words


def get_responses(run: StoredRun, teacher: str) -> Observations:
    """Return the rows of `get_form_counts`. Only a file's single teacher, which is the first, has other columns."""
    observations = run.model.observations
    if observations is not None and observations.columns and not run.model.get_language_index(teacher):
        return observations
    return Observations.from_counts(run.model.tableaux, get_form_counts(run, teacher)[None])


def require_single_teacher(run: StoredRun, teachers: Sequence[str] = ()) -> str:
    selected = run.choose_teachers(teachers)
    if len(selected) > 1:
        raise StressdbError(
            f"`teachers` must select exactly one teacher of run {run.run_id}, got {len(selected):,}. "
            f"For example, use --teacher {selected[0]}."
        )
    return selected[0]


def has_tests(run: StoredRun) -> bool:
    """Return whether the run is an exact fit to one teacher's token counts, as likelihood-ratio tests require."""
    return run.is_exact and run.model.has_tokens and len(run.teachers) == 1 and has_nested_models(run)


def has_nested_models(run: StoredRun) -> bool:
    """Return whether a weight of 0 removes a constraint. Under noise, no finite value does."""
    return not is_noisy_theory(run.learner.theory)
