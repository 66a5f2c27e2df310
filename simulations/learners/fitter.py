"""The base class of the exact fits, which maximize a likelihood.

Each maximizes Σ count × ln P(overt form | input) − Σ (value − μ)² / 2σ², over values at or above the floor.
"""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.config.learning_settings import MAX_WORDS_PER_LEARNER
from stressdb.simulations.config.settings import RANDOM_TEACHER, Study
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.observations import Observations
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.fitting.cells import Cells, group_into_cells
from stressdb.simulations.fitting.likelihood import Likelihood
from stressdb.simulations.fitting.optimization import Objective, Optimum, count_best_optima
from stressdb.simulations.learners.initial_values import sample_initial_values
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.lessons import Lesson

STARTS_WITH_HIDDEN_STRUCTURE = 10
MAX_START_PENALTY = 10
"""The most that one constraint changes a candidate's log odds at a random start."""
STARTS_AT_BEST = "starts_at_best"


class Fitter(Learner):
    """A learner that maximizes a likelihood, and can evaluate that likelihood at any parameters.

    A subclass implements `build_likelihood`. The analyses of an exact fit (intervals, tests and information criteria)
    use only the methods of this class.
    """

    is_gradual = False
    theory_name: ClassVar[str] = "MaxEnt"

    @classmethod
    def defaults(cls, study: Study, model: Model) -> dict[str, Any]:
        is_hidden = len(model.tableaux.forms) < len(model.tableaux.candidates)
        return super().defaults(study, model) | {"learning.starts": STARTS_WITH_HIDDEN_STRUCTURE if is_hidden else 1}

    @classmethod
    def fixed(cls, study: Study, model: Model) -> dict[str, Any]:
        """Outside chains, every learner would find the same weights. A tableau file's frequencies determine `words`."""
        fixed: dict[str, Any] = {} if study.has_chains else {"learners": 1}
        if model.counts is not None and model.languages:
            fixed["words"] = int(np.clip(model.counts.sum(axis=1).max().round(), 1, MAX_WORDS_PER_LEARNER))
        return fixed

    @classmethod
    def is_random(cls, study: Study) -> bool:
        return False

    @property
    def is_possible_form(self) -> NDArray[np.bool_]:
        """Whether the theory gives each overt form a positive probability. The likelihood ignores the others."""
        return np.ones(len(self.model.tableaux.forms), bool)

    def count_tokens(self, teacher: str) -> float:
        """Return the sample size for `teacher`: the sum of a tableau file's frequencies, or else `study.words`."""
        if self.model.counts is None or teacher == RANDOM_TEACHER:
            return self.study.words
        return float(self.model.counts[self.model.get_language_index(teacher)].sum())

    def learn(self, lesson: Lesson) -> Floats:
        weights, best_counts = np.zeros((len(lesson), len(self.grammar.parameters))), np.zeros(len(lesson))
        token_count = self.count_tokens(lesson.streams.teacher)
        for index, teacher in enumerate(lesson.teacher_of_learner):
            if not lesson.cancelled[0]:
                objective = self.build_objective(lesson.teachers[teacher] * token_count)
                optima = self.find_optima(objective, lesson.streams.select_learner(index))
                weights[index] = optima[0].weights
                best_counts[index] = count_best_optima(optima, objective.optimum_tolerance)
        if self.study.learning.starts > 1:
            lesson.measures[STARTS_AT_BEST] = best_counts
        return weights[None]

    @abstractmethod
    def build_likelihood(self, counts: Floats) -> Likelihood:
        """Build the log likelihood of `counts`, which has one element for each overt form."""

    def build_objective(self, counts: Floats) -> Objective:
        """Combine the log likelihood of `counts` with the study's prior and floor."""
        prior, names = self.study.prior, self.model.tableaux.constraints
        means, precisions = np.array(prior.get_means(names)), 1 / np.array(prior.get_sds(names)) ** 2
        floors = np.full(len(names), self.study.learning.least_weight)
        return Objective(self.build_likelihood(counts), floors, means, precisions)

    def build_response_objective(self, responses: Observations) -> Objective:
        """The same for one teacher's `responses`, whose other columns a subclass may model."""
        return self.build_objective(responses.sum_counts(self.model.tableaux, 1)[0])

    def group_responses(self, responses: Observations) -> Cells:
        """Sum `responses` by input, and by every column of clusters, effects or scales."""
        named_columns = [heading for heading in self.study.covariate_columns if heading in responses.columns]
        return group_into_cells(self.model.tableaux, responses, [*named_columns, *responses.find_cluster_columns()])

    def sample_starts(self, objective: Objective, streams: Streams) -> Floats:
        """Return `learning.starts` × parameters. The first row has the initial values, and the others are random."""
        learning, scales = self.study.learning, objective.likelihood.violation_scales
        first_start = sample_initial_values(learning, self.grammar.parameters, streams)
        draws = streams.uniforms("starts", (learning.starts - 1) * first_start.size).reshape(-1, first_start.size)
        lower_bounds = (
            max(learning.least_weight, 0) if learning.least_weight > -np.inf else -MAX_START_PENALTY / 2 / scales
        )
        return np.vstack([first_start, lower_bounds + draws * MAX_START_PENALTY / scales])

    def find_optima(
        self, objective: Objective, streams: Streams, fixed: dict[int, float] | None = None
    ) -> list[Optimum]:
        """Return the optimum reached from each start, best first.

        `streams` belongs to one learner. `fixed` maps the index of a parameter to the value at which it is held.
        """
        return objective.find_optima(self.sample_starts(objective, streams), fixed)
