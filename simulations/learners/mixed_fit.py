"""`maxent-fit` with the settings `effects` or `scales`: weights that vary by speaker, by word or with a number.

The stored grammar has the weights w. The slopes, standard deviations and offsets are stored as measures.
"""

from functools import cached_property
from typing import Any, cast

import numpy as np

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.names import normalize_name
from stressdb.simulations.core.observations import Observations
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.maxent_likelihood import MaxEntLikelihood
from stressdb.simulations.fitting.mixed_design import MixedDesign, build_design
from stressdb.simulations.fitting.mixed_likelihood import MixedLikelihood, MixedObjective
from stressdb.simulations.fitting.mixed_predictions import MixedGrammar
from stressdb.simulations.fitting.optimization import Objective, Optimum, count_best_optima
from stressdb.simulations.learners.fitter import STARTS_AT_BEST
from stressdb.simulations.learners.lessons import Lesson
from stressdb.simulations.learners.maxent_fit import MaxEntFitter


class MixedFitter(MaxEntFitter):
    @classmethod
    def fixed(cls, study: Study, model: Model) -> dict[str, Any]:
        """Also validate `effects` and `scales`, so that no run is stored if they do not suit the data."""
        if model.languages:
            if study.has_chains or len(model.languages) > 1 or not model.file_teacher_count:
                raise StressdbError(
                    "`effects` and `scales` apply to the responses of one file, so they cannot be combined with "
                    "`chains`, `typology.factorial` or other `languages`."
                )
            if cls(study, model).design.effects and not model.has_tokens:
                raise StressdbError("`effects` needs counts of responses, but the file's frequencies are not counts.")
        return super().fixed(study, model)

    @cached_property
    def design(self) -> MixedDesign:
        study, cells = self.study, self.group_responses(cast(Observations, self.model.observations))
        return build_design(cells, study.effects, study.scales, study.grammar.without)

    @property
    def measure_names(self) -> list[str]:
        """The names under which the parameters after the constraints' weights are stored."""
        terms = {"slope": self.design.slopes, "sd": self.design.effects}
        return [f"{kind}.{column}.{constraint}" for kind in terms for column, constraint in terms[kind]]

    def build_response_objective(self, responses: Observations) -> Objective:
        cells, design = self.group_responses(responses), self.design
        pooled = super().build_response_objective(responses)
        no_prior = np.zeros(len(design.slopes) + len(design.effects))
        floors = np.concatenate([pooled.floors, np.full(len(design.slopes), -np.inf), np.zeros(len(design.effects))])
        floors[[self.grammar.parameters.index(term.constraint) for term in design.uncentered_slopes]] = -np.inf
        bounds_and_prior = floors, np.append(pooled.means, no_prior), np.append(pooled.precisions, no_prior)
        if design.effects:
            return MixedObjective(MixedLikelihood(cells, design), *bounds_and_prior)
        return Objective(MaxEntLikelihood(design.add_slope_columns(cells), cells.counts), *bounds_and_prior)

    def find_optima(
        self, objective: Objective, streams: Streams, fixed: dict[int, float] | None = None
    ) -> list[Optimum]:
        """Each start is the optimum of the pooled model from one of its starts, with slopes of 0."""
        pooled = self.build_objective(cast(Floats, self.model.counts)[0])
        pooled_fixed = {index: value for index, value in (fixed or {}).items() if index < len(pooled.floors)}
        extra_values = np.zeros(len(self.design.slopes))
        if isinstance(objective, MixedObjective):
            extra_values = np.append(extra_values, objective.likelihood.initial_sds)
        pooled_optima = super().find_optima(pooled, streams, pooled_fixed)
        return objective.find_optima(np.array([[*optimum.weights, *extra_values] for optimum in pooled_optima]), fixed)

    def learn(self, lesson: Lesson) -> Floats:
        responses, constraint_count = cast(Observations, self.model.observations), len(self.grammar.parameters)
        objective = self.build_response_objective(responses)
        optima = self.find_optima(objective, lesson.streams)
        weights = optima[0].weights
        measures = dict(zip(self.measure_names, weights[constraint_count:], strict=True))
        if isinstance(likelihood := objective.likelihood, MixedLikelihood):
            for (column, constraint), offsets in zip(
                self.design.effects, likelihood.compute_offsets(weights), strict=True
            ):
                measures |= {f"offset.{column}.{constraint}.{level}": value for level, value, _ in offsets}
        if self.study.learning.starts > 1:
            measures[STARTS_AT_BEST] = count_best_optima(optima)
        lesson.measures.update({name: np.array([value], float) for name, value in measures.items()})
        return weights[None, None, :constraint_count]

    def build_mixed_grammar(self, objective: Objective, weights: Floats) -> MixedGrammar:
        """Return the grammar of the optimum `weights` of `objective`."""
        likelihood = objective.likelihood
        offsets = likelihood.compute_offsets(weights) if isinstance(likelihood, MixedLikelihood) else []
        fixed_weights, sds = np.split(weights, [len(weights) - len(offsets)])
        offsets_by_level = [{normalize_name(level): value for level, value, _ in rows} for rows in offsets]
        return MixedGrammar(self.design, fixed_weights, sds, offsets_by_level)

    def methods(self) -> str:
        sentences = [super().methods()]
        for column in self.design.columns:
            if names := [term.constraint for term in self.design.slopes if term.column == column]:
                sentences.append(f"The weight of {' and of '.join(names)} was a linear function of {column}.")
            if names := [term.constraint for term in self.design.effects if term.column == column]:
                sentences.append(f"The weight of {' and of '.join(names)} had a random effect of {column}.")
        if self.design.uncentered_slopes and self.study.learning.floor != "none":
            sentences.append("The floor did not apply to an intercept outside the range of its column.")
        if self.design.effects:
            sentences.append(
                "Random effects were independent and normal, with estimated standard deviations, and were integrated "
                "out by Laplace's approximation."
            )
        return " ".join(sentences)
