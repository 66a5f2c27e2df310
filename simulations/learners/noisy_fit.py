"""The ranking values of Stochastic OT, and the weights of Noisy HG, of maximum likelihood."""

from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from stressdb.simulations.config.learning_settings import FloorSettings, MultistartSettings, NoiseSettings
from stressdb.simulations.config.setting_types import MAX_WEIGHT
from stressdb.simulations.config.settings import PRIOR_KEYS, Study
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.formatting import format_truncated_list
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.noisy_likelihood import NoisyLikelihood, RankingLikelihood
from stressdb.simulations.fitting.optimization import Objective, Optimum
from stressdb.simulations.fitting.scoring import ScoringObjective
from stressdb.simulations.grammars.integrated import IntegratedGrammar, IntegratedNoisyHG, IntegratedOptimalityTheory
from stressdb.simulations.grammars.integration import Integrator
from stressdb.simulations.learners.fitter import Fitter

MIN_DEFAULT_STARTS = 5
"""Even without hidden structure, these likelihoods can have local optima."""
START_RANGE = 3
"""The range of the values in a random start, in standard deviations of the noise."""
ANCHOR_VALUE = 100.0


class NoisyFitter(Fitter):
    grammar: IntegratedGrammar
    likelihood_class: ClassVar[type[NoisyLikelihood]]

    class Settings(NoiseSettings, MultistartSettings):
        external_keys = PRIOR_KEYS
        noise: float = Field(default=2.0, gt=0, le=MAX_WEIGHT)

    @classmethod
    def fixed(cls, study: Study, model: Model) -> dict[str, Any]:
        """Also raise if the tableaux are too large or there is nothing to fit, so that no run is stored."""
        integrator = cast(Integrator, cls(study, model).grammar.create_integrator())
        if len(model.languages) == 1 and not integrator.is_possible_form[model.probabilities[0] > 0].any():
            forms = [f"{name} → {form}" for name, form in model.get_language_forms(model.languages[0].name).items()]
            raise StressdbError(
                f"{cls.theory_name} with these constraints can give none of the responses, so there is nothing to fit: "
                f"{format_truncated_list(forms)}. Add a constraint that prefers them."
            )
        return super().fixed(study, model)

    @classmethod
    def defaults(cls, study: Study, model: Model) -> dict[str, Any]:
        defaults = super().defaults(study, model)
        return defaults | {"learning.starts": max(defaults["learning.starts"], MIN_DEFAULT_STARTS)}

    @property
    def integrator(self) -> Integrator:
        return cast(Integrator, self.grammar.integrator)

    @property
    def is_possible_form(self) -> NDArray[np.bool_]:
        return self.integrator.is_possible_form

    def build_likelihood(self, counts: Floats) -> NoisyLikelihood:
        return self.likelihood_class(self.model.tableaux, counts, self.integrator, max(0.0, self.grammar.min_value))

    def build_objective(self, counts: Floats) -> Objective:
        objective = super().build_objective(counts)
        floors = np.full(len(objective.floors), self.grammar.min_value)
        return ScoringObjective(
            cast(NoisyLikelihood, objective.likelihood), floors, objective.means, objective.precisions
        )

    def sample_starts(self, objective: Objective, streams: Streams) -> Floats:
        """The first start has equal values."""
        learning, parameter_count = self.study.learning, len(objective.floors)
        draws = streams.uniforms("starts", (learning.starts - 1) * parameter_count).reshape(-1, parameter_count)
        offsets = START_RANGE * learning.noise * np.vstack([np.zeros(parameter_count), draws])
        return max(0.0, self.grammar.min_value) + offsets

    def seconds_a_word(self) -> float:
        return self.study.learning.starts * 30 * (0.001 + self.integrator.estimate_seconds()) / self.study.words

    def _describe_search(self) -> str:
        start_count = self.study.learning.starts
        text = "Responses that the theory cannot give, if any, were left out."
        return text + (f" The fit is the best of {start_count:,} starts." if start_count > 1 else "")


class StochasticOTFitter(NoisyFitter):
    theory, likelihood_class, theory_name = IntegratedOptimalityTheory, RankingLikelihood, "Stochastic OT"

    def find_optima(
        self, objective: Objective, streams: Streams, fixed: dict[int, float] | None = None
    ) -> list[Optimum]:
        """Unless a value is `fixed`, shift each optimum so that the best one's anchor is at ANCHOR_VALUE."""
        optima = super().find_optima(objective, streams, fixed)
        if fixed:
            return optima
        anchor = objective.likelihood.find_anchor(optima[0].weights)
        return [
            optimum._replace(weights=optimum.weights - optimum.weights[anchor] + ANCHOR_VALUE) for optimum in optima
        ]

    def methods(self) -> str:
        return (
            "The ranking values of a Stochastic OT grammar were fitted by maximum likelihood (Fisher scoring), with "
            f"normal noise (standard deviation {self.study.learning.noise:g}) and {self.study.prior.describe()}. "
            "Its probabilities were computed exactly, by quadrature. Only differences between ranking values matter, "
            f"so one value was fixed at {ANCHOR_VALUE:g}, and is not counted as a parameter. {self._describe_search()}"
        )


class NoisyHGFitter(NoisyFitter):
    theory, likelihood_class, theory_name = IntegratedNoisyHG, NoisyLikelihood, "Noisy HG"

    class Settings(NoisyFitter.Settings, FloorSettings):
        pass

    def methods(self) -> str:
        learning = self.study.learning
        clipping = "" if learning.floor == "none" else ", to which any lower noisy weight was raised,"
        return (
            "The weights of a Noisy Harmonic Grammar were fitted by maximum likelihood (Fisher scoring), with normal "
            f"noise (standard deviation {learning.noise:g}), {learning.describe_floor()}{clipping} and "
            f"{self.study.prior.describe()}. Its probabilities were {self.integrator.description}. "
            f"{self._describe_search()}"
        )
