"""Online MaxEnt: Stochastic Gradient Ascent (Jäger 2007) with Robust Interpretive Parsing (windows paper, §2.2).

For each word, the learner produces a candidate and picks a parse of the teacher's form. On a mismatch,

    weights = max(floor, weights + rate × (produced candidate's violations − parse's violations)).

`tests/support/reference_maxent.py` is the reference implementation, and `kernels/maxent_kernel.py` the compiled one.
"""

import threading
from functools import cached_property
from typing import Any

import numpy as np

from stressdb.simulations.config.learning_settings import (
    ConstraintRateSettings,
    InitialValueSettings,
    MismatchSettings,
    ParseSettings,
)
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.learners import initial_values, violation_scales
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.lessons import AgentLesson, Lesson
lazy from stressdb.simulations.grammars.compiled_maxent import CompiledMaxEnt
lazy from stressdb.simulations.kernels import layout, maxent_agents, maxent_kernel
lazy from stressdb.simulations.kernels.interaction import build_interaction
lazy from stressdb.simulations.kernels.learner_group import Rule

_LAYOUT_LOCK = threading.Lock()
"""`cached_property` has no lock, so each thread would otherwise build its own copy of the blocks."""


class OnlineMaxEnt(Learner):
    theory = MaxEnt

    class Settings(InitialValueSettings, ConstraintRateSettings, ParseSettings, MismatchSettings):
        pass

    @classmethod
    def defaults(cls, study: Study, model: Model) -> dict[str, Any]:
        """For a tableau file, choose rates at which a typical update changes the log odds only slightly."""
        defaults = super().defaults(study, model)
        if study.tableaux.file:
            contrasts = model.tableaux.compute_contrasts()
            scales = violation_scales.compute_scales(contrasts)
            squared_distance = violation_scales.compute_nonzero_median(((contrasts / scales) ** 2).sum(axis=1))
            rates = 0.2 / max(squared_distance, 10) / scales**2
            defaults |= violation_scales.build_rate_defaults(study, model.tableaux.constraints, rates)
        return defaults

    def learn(self, lesson: Lesson) -> Floats:
        return maxent_kernel.simulate_learners(*self._prepare_kernel(), lesson.to_arrays())

    def simulate_agents(self, lesson: AgentLesson) -> Floats:
        blocks, rule = self._prepare_kernel()
        interaction = build_interaction(
            lesson.input_frequencies, lesson.network, lesson.channel, blocks.representatives
        )
        return maxent_agents.simulate_agents(blocks, rule, interaction, lesson.to_arrays())

    def _prepare_kernel(self) -> tuple[layout.Blocks, Rule]:
        learning = self.study.learning
        with _LAYOUT_LOCK:
            return self.blocks, Rule(learning.least_weight, learning.parse == "best", learning.update_on == "parse")

    @cached_property
    def blocks(self) -> layout.Blocks:
        """The tableaux and rates in the kernel's memory layout."""
        tableaux = self.model.tableaux
        return layout.build_blocks(
            tableaux, self.batch_grammar.classes, self.study.learning.get_rates(tableaux.constraints)
        )

    @cached_property
    def batch_grammar(self) -> CompiledMaxEnt:
        return CompiledMaxEnt(self.model.tableaux, self.study.learning)

    def seconds_a_word(self) -> float:
        tableaux = self.model.tableaux
        candidate_count = float((self.model.frequencies @ np.diff(tableaux.first_row)).max(initial=0))
        return 2e-8 + candidate_count * (len(tableaux.constraints) + 20) * 3e-11

    def methods(self) -> str:
        learning = self.study.learning
        parse = "the most harmonic" if learning.parse == "best" else "sampled by its harmony"
        if learning.update_on == "overt":
            mismatch = "overt form differed from the teacher's"
        else:
            mismatch = "candidate differed from that parse"
        return (
            "Learners had Maximum Entropy grammars. "
            f"Initial weights {initial_values.describe_initial_values(learning)}. "
            f"The parse of the teacher's form was {parse} (Robust Interpretive Parsing). "
            f"Whenever the learner's own {mismatch}, weights were updated by Stochastic Gradient Ascent "
            f"at a rate of {learning.describe_rates()}, {learning.describe_floor()}."
        )
