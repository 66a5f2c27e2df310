"""Batch gradient descent for MaxEnt grammars with hidden structure: Pater and Prickett's learner.

Each step uses the teacher's whole distribution, so only the initial weights are random:

    weights = max(floor, weights + rate × mean(expected violations − those expected given the teacher's form))

The mean is over the teacher's words, weighted by frequency. It is the gradient of the log likelihood of one word.
"""

from functools import cached_property
from typing import Any

import numpy as np

from stressdb.simulations.config.learning_settings import ConstraintRateSettings, InitialValueSettings
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.maxent_likelihood import MaxEntLikelihood
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.learners import initial_values, violation_scales
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.lessons import Lesson
lazy from stressdb.simulations.grammars.compiled_maxent import CompiledMaxEnt


class BatchMaxEnt(Learner):
    theory = MaxEnt
    is_batch = True

    class Settings(InitialValueSettings, ConstraintRateSettings):
        pass

    def __init__(self, study: Study, model: Model) -> None:
        super().__init__(study, model)
        self._previous_trajectories: dict[tuple[bytes, bytes, bytes], Floats] = {}

    @classmethod
    def defaults(cls, study: Study, model: Model) -> dict[str, Any]:
        defaults = super().defaults(study, model) | {"words": 1_000, "learners": 100}
        if study.tableaux.file:
            defaults["words"] = 10_000
            defaults |= violation_scales.build_rate_defaults(
                study, model.tableaux.constraints, _compute_safe_rates(model)
            )
        initial = study.learning.initial
        if "learning.initial" not in study.get_specified_keys():
            initial = defaults.get("learning.initial", initial)
        if not isinstance(initial, str) and not study.has_chains:
            defaults["learners"] = 1  # Learning is deterministic, so further learners would be identical.
        return defaults

    @classmethod
    def is_random(cls, study: Study) -> bool:
        return isinstance(study.learning.initial, str)

    def learn(self, lesson: Lesson) -> Floats:
        """Learners with equal teachers and initial weights share one trajectory, also with the previous batch."""
        history = np.zeros((len(lesson.checkpoints), *lesson.start.shape))
        trajectories, previous = {}, self._previous_trajectories
        teachers, checkpoints = [teacher.tobytes() for teacher in lesson.teachers], lesson.checkpoints.tobytes()
        for index, (teacher, start) in enumerate(zip(lesson.teacher_of_learner, lesson.start, strict=True)):
            key = (teachers[teacher], start.tobytes(), checkpoints)
            if key not in trajectories:
                trajectories[key] = (
                    previous[key] if key in previous else self._compute_trajectory(lesson, teacher, start)
                )
            if lesson.cancelled[0]:
                return history
            history[:, index] = trajectories[key]
        self._previous_trajectories = trajectories
        return history

    def _compute_trajectory(self, lesson: Lesson, teacher: int, weights: Floats) -> Floats:
        """Return one learner's weights, with shape (checkpoints, constraints)."""
        learning, likelihood = self.study.learning, MaxEntLikelihood(self.model.tableaux, lesson.teachers[teacher])
        rates, floor = np.array(learning.get_rates(self.grammar.parameters)), learning.least_weight
        trajectory = [weights]
        for step_count in np.diff(lesson.checkpoints):
            for _ in range(step_count):
                if lesson.cancelled[0]:
                    break
                weights = np.maximum(floor, weights + rates * likelihood.evaluate_with_gradient(weights)[1])
            trajectory.append(weights)
        return np.array(trajectory)

    @cached_property
    def batch_grammar(self) -> MaxEnt:
        return CompiledMaxEnt(self.model.tableaux, self.study.learning)

    def seconds_a_word(self) -> float:
        tableaux = self.model.tableaux
        return 3e-5 + len(tableaux.candidates) * (len(tableaux.constraints) + 10) * 8e-10

    def methods(self) -> str:
        learning = self.study.learning
        return (
            "Learners had Maximum Entropy grammars. "
            f"Initial weights {initial_values.describe_initial_values(learning)}. "
            "Each step of batch gradient descent moved the weights by the violations expected of each input less "
            "those expected given the teacher's form, averaged over the teacher's words by their frequency, "
            f"at a rate of {learning.describe_rates()}, {learning.describe_floor()}."
        )


def _compute_safe_rates(model: Model) -> Floats:
    """Return rates at which no step lowers the likelihood: 1 / a bound on its curvature, in each constraint's scale.

    The curvature is at most the variance of the violations, and a variance is at most a quarter of the range squared.
    """
    violations, starts = model.tableaux.violations, model.tableaux.first_row[:-1]
    ranges = np.maximum.reduceat(violations, starts) - np.minimum.reduceat(violations, starts)
    scales = violation_scales.compute_scales(model.tableaux.compute_contrasts())
    curvature = (model.frequencies @ ((ranges / scales) ** 2).sum(axis=1)).max(initial=0) / 4
    return np.asarray(1 / max(curvature, 0.25) / scales**2)
