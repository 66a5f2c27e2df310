"""The Gradual Learning Algorithm (Boersma and Hayes 2001; Boersma and Pater 2016), with hidden structure.

For each word, the learner produces a candidate under noise. If its overt form is not the teacher's, the learner picks
a parse of the teacher's form (Tesar and Smolensky 2000; Jarosz 2013), and

    values = max(floor, values + rate × (produced candidate's violations − parse's violations)).

Stochastic OT takes only the sign of that difference.

`tests/support/reference_gla.py` is the reference implementation, and `kernels/gla_kernel.py` the compiled one.
"""

from typing import Any, ClassVar

import numpy as np

from stressdb.simulations.config.learning_settings import (
    ConstraintRateSettings,
    InitialValueSettings,
    NoiseSettings,
    ParseSettings,
)
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.grammars.noisy_hg import NoisyHarmonicGrammar
from stressdb.simulations.grammars.optimality import OptimalityTheory
from stressdb.simulations.grammars.sampled import SampledGrammar
from stressdb.simulations.learners import initial_values, violation_scales
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.lessons import AgentLesson, Lesson
lazy from stressdb.simulations.kernels import gla_agents, gla_kernel
lazy from stressdb.simulations.kernels.interaction import build_interaction

MAX_PARSE_ATTEMPTS = 1000
"""With `learning.parse = "expected"`, a word is skipped if this many evaluations do not give its form."""

_PARSE_DESCRIPTIONS = {
    "best": "the best parse of the teacher's form under the same noise (Robust Interpretive Parsing)",
    "sample": "the best parse of the teacher's form under fresh noise (Resampling Robust Interpretive Parsing)",
    "expected": (
        "as the parse the first winner under fresh noise that had the teacher's form, skipping the word after "
        f"{MAX_PARSE_ATTEMPTS:,} tries (Expected Interpretive Parsing)"
    ),
}


class GradualLearner(Learner):
    grammar: SampledGrammar
    theory_name: ClassVar[str]
    values_name: ClassVar[str]
    update_name: ClassVar[str]

    class Settings(InitialValueSettings, ConstraintRateSettings, ParseSettings, NoiseSettings):
        pass

    def learn(self, lesson: Lesson) -> Floats:
        return gla_kernel.simulate_learners(self.grammar.sampler, self._build_rule(), lesson.to_arrays())

    def simulate_agents(self, lesson: AgentLesson) -> Floats:
        interaction = build_interaction(lesson.input_frequencies, lesson.network, lesson.channel)
        return gla_agents.simulate_agents(self.grammar.sampler, self._build_rule(), interaction, lesson.to_arrays())

    def _build_rule(self) -> gla_kernel.Rule:
        learning = self.study.learning
        return gla_kernel.Rule(
            parse_method=gla_kernel.PARSE_METHODS[learning.parse],
            max_tries=MAX_PARSE_ATTEMPTS,
            noise=np.float32(learning.noise),
            min_noisy_value=np.float32(self.grammar.min_value),
            floor=learning.least_weight,
            rates=np.array(learning.get_rates(self.model.tableaux.constraints), float),
        )

    def seconds_a_word(self) -> float:
        study, grammar, tableaux = self.study, self.grammar, self.model.tableaux
        constraint_count = len(tableaux.constraints)
        candidate_count = float((self.model.frequencies @ np.diff(tableaux.first_row)).max(initial=0))
        training_seconds = 2e-8 + constraint_count * (candidate_count + 40) * 4e-11
        if grammar.is_ranking:
            training_seconds += constraint_count**2 * 5e-11
        if study.learning.parse == "expected":  # The factor depends on how many words reach MAX_PARSE_ATTEMPTS.
            training_seconds *= 3
        evaluation_count = grammar.final_sample_size + study.checkpoints * grammar.checkpoint_sample_size
        sampling_seconds = evaluation_count * (constraint_count * 4e-9 + tableaux.violations.size * 5e-11)
        return training_seconds + sampling_seconds / max(study.words, 1)

    def methods(self) -> str:
        learning, grammar, values = self.study.learning, self.grammar, self.values_name
        floor_clause = (
            "" if np.isinf(grammar.min_value) else f", and any result below {grammar.min_value:g} was raised to it"
        )
        pooling_sentence = (
            "The violations of constraints with equal ranking values were summed. " if grammar.pools_ties else ""
        )
        return (
            f"Learners had {self.theory_name} grammars, and used the Gradual Learning Algorithm. "
            f"Initial {values} {initial_values.describe_initial_values(learning)}. "
            f"Each evaluation added normal noise (standard deviation {learning.noise:g}) to the {values}"
            f"{floor_clause}. {pooling_sentence}"
            "Whenever the learner's own overt form differed from the teacher's, "
            f"it took {_PARSE_DESCRIPTIONS[learning.parse]}. "
            f"The {values} then moved by {self.update_name} in violations between its own candidate and that parse, "
            f"times a rate of {learning.describe_rates()}, {learning.describe_floor()}. "
            f"Probabilities were estimated from {grammar.final_sample_size:,} evaluations of each input "
            f"({grammar.checkpoint_sample_size:,} before the last checkpoint), and SSE was corrected for that sampling."
        )


class StochasticOT(GradualLearner):
    theory = OptimalityTheory
    theory_name, values_name, update_name = "Stochastic OT", "ranking values", "the sign of the difference"

    @classmethod
    def get_stream_version(cls, study: Study) -> int:
        """With `learning.noise = 0`, version 1 ordered equal ranking values at random, and version 2 pools them."""
        return cls.stream_version + (study.learning.noise == 0)

    @classmethod
    def defaults(cls, study: Study, model: Model) -> dict[str, Any]:
        """For a tableau file, ranking values start at 100 and have no floor, as in Praat and OTSoft."""
        defaults = super().defaults(study, model)
        if study.tableaux.file:
            defaults["learning.floor"] = "none"
        if "learning.initial" in defaults:
            defaults["learning.initial"] = max(100.0, study.learning.least_weight)
        return defaults


class NoisyHG(GradualLearner):
    theory = NoisyHarmonicGrammar
    theory_name, values_name, update_name = "Noisy Harmonic", "weights", "the difference"

    @classmethod
    def defaults(cls, study: Study, model: Model) -> dict[str, Any]:
        """For a tableau file, choose rates at which an update is a constant fraction of the noise at any scale.

        An update moves a difference in harmony by rate × scale², and the noise in that difference is proportional to
        the scale of the constraints on which the candidates differ.
        """
        defaults = super().defaults(study, model)
        if study.tableaux.file:
            contrasts = model.tableaux.compute_contrasts()
            scales = violation_scales.compute_scales(contrasts)
            largest_scales = np.where(contrasts != 0, scales, 0).max(axis=1)
            noise_scales = np.maximum(scales, violation_scales.compute_nonzero_median(largest_scales))
            rates = study.learning.rate * noise_scales / scales**2
            defaults |= violation_scales.build_rate_defaults(study, model.tableaux.constraints, rates)
        return defaults
