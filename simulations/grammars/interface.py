"""The interface that every theory of grammar implements."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.config.learning_settings import Learning
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.random_streams import Keys
from stressdb.simulations.core.return_values import require_array
from stressdb.simulations.core.scores import Criterion, Scores, score_probabilities
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux

SUM_TOLERANCE = 1e-4
"""The tolerance on a sum of probabilities. It allows for computation in single precision."""


class Grammar(ABC):
    """A theory of grammar, bound to tableaux. It maps the values of its parameters to probabilities.

    A subclass must implement only `candidate_probabilities`. The other methods have defaults that derive from it.
    """

    value_name: ClassVar[str] = "weight"
    """The theory's term for a parameter's value."""
    neutral_value: ClassVar[float] = 0.0
    """The value of a parameter that the user does not specify."""
    is_sampled: ClassVar[bool] = False
    """Whether its probabilities are estimated from a sample of evaluations."""

    def __init__(self, tableaux: Tableaux, learning: Learning | None = None) -> None:
        """`learning` supplies the theory's settings, such as `noise` and `floor`."""
        self.tableaux, self.learning = tableaux, learning or Learning()

    @property
    def parameters(self) -> list[str]:
        """The parameters' names."""
        return self.tableaux.constraints

    @property
    def praat_strategy(self) -> str | None:
        """The name of Praat's equivalent decision strategy, or None if there is none."""
        return None

    def constraint_values(self, values: Floats) -> Floats:
        """Convert parameter `values` to each constraint's weight or ranking value, as a tableau displays it."""
        return values

    def over(self, tableaux: Tableaux) -> Grammar:
        """Return the same theory and settings over `tableaux`, which must have the same constraints."""
        return type(self)(tableaux, self.learning)

    def with_keys(self, keys: Keys) -> Grammar:
        """Return the grammar for a batch of learners. A sampled grammar draws learner i's samples from `keys[i]`."""
        return self

    @abstractmethod
    def candidate_probabilities(self, values: Floats) -> Floats:
        """P(candidate | input) for each candidate, given one value for each parameter."""

    def parse_probabilities(self, values: Floats) -> Floats:
        """P(candidate | overt form) for each candidate. It is uniform over the parses of a form with probability 0."""
        tableaux, probabilities = self.tableaux, self.candidate_probabilities(values)
        form_probabilities = np.add.reduceat(probabilities, tableaux.first_candidate[:-1])[tableaux.form_of_candidate]
        uniform = 1 / np.diff(tableaux.first_candidate)[tableaux.form_of_candidate]
        return np.asarray(np.divide(probabilities, form_probabilities, out=uniform, where=form_probabilities > 0))

    def can_give_form(self, form: int) -> bool:
        """Whether any values give a positive probability to the overt form at index `form`."""
        return True

    def tableau_columns(self, values: Floats) -> dict[str, NDArray[Any]]:
        """The columns that a tableau displays beside the violations, each with one element per candidate."""
        return {"probability": self.candidate_probabilities(values)}

    def tableau_notes(self, values: Floats) -> list[str]:
        """Notes that explain the columns of `tableau_columns`."""
        return []

    def probabilities(self, grammars: Floats) -> Floats:
        """P(overt form | input): grammars × forms, from grammars × parameters."""
        starts = self.tableaux.first_candidate[:-1]
        return np.array([np.add.reduceat(self._compute_distribution(values), starts) for values in grammars])

    def sample_forms(self, grammars: Floats, inputs: Integers, keys: Keys) -> Integers:
        """Draw an overt form of `inputs[i]` from `grammars[i]`, for each i. `keys[i]` has 64 random bits."""
        first_forms, stop_forms = self.tableaux.first_form[inputs], self.tableaux.first_form[inputs + 1]
        is_form_of_input = self.tableaux.input_of_form == inputs[:, None]
        cumulative = (self._estimate_probabilities(grammars, keys) * is_form_of_input).cumsum(axis=1)
        thresholds = (keys >> np.uint64(11)) * 2.0**-53 * cumulative[:, -1]
        return np.asarray((cumulative <= thresholds[:, None]).sum(axis=1).clip(first_forms, stop_forms - 1))

    def _estimate_probabilities(self, grammars: Floats, keys: Keys) -> Floats:
        """Return any unbiased estimate of `probabilities`, which is enough to draw one form."""
        return self.probabilities(grammars)

    def _compute_distribution(self, values: Floats) -> Floats:
        """Call `candidate_probabilities`, and validate that it is a distribution over each input's candidates."""
        tableaux, source = self.tableaux, f"{type(self).__name__}.candidate_probabilities"
        shape, starts = (len(tableaux.candidates),), tableaux.first_row[:-1]
        probabilities = require_array(self.candidate_probabilities(values), shape, source, "one for each candidate")
        totals, minima = np.add.reduceat(probabilities, starts), np.minimum.reduceat(probabilities, starts)
        if not (is_valid := (np.abs(totals - 1) <= SUM_TOLERANCE) & (minima >= -SUM_TOLERANCE)).all():
            index = is_valid.argmin()
            raise StressdbError(
                f"{source} must give non-negative probabilities that sum to 1 for each input. For "
                f"{tableaux.inputs[index]!r}, the sum is {totals[index]:g} and the minimum is {minima[index]:g}."
            )
        return probabilities

    def scores(self, history: Floats, targets: Floats) -> Scores:
        """Score checkpoints × learners × parameters. Each score is checkpoints × learners.

        `targets` has the teacher's probability of each form, or 0 throughout an untaught input: one row for all the
        learners, or a row for each.
        """
        checkpoint_scores = [
            score_probabilities(self.tableaux, self.probabilities(grammars), targets) for grammars in history
        ]
        return Scores(*map(np.array, zip(*checkpoint_scores, strict=True)))

    def samples_success(self, criterion: Criterion) -> bool:
        """Whether success under `criterion` is estimated from a sample."""
        return False

    def succeeds(self, history: Floats, targets: Floats, criterion: Criterion) -> NDArray[np.bool_]:
        """Checkpoints × learners: whether each grammar would succeed if it were scored as the final checkpoint."""
        return self.scores(history, targets).check_success(criterion)

    def log_odds(self, grammars: Floats) -> Floats:
        """Rows × grammars: log P(overt form | input), plus any constant for each input. Always finite."""
        return np.log(np.maximum(self.probabilities(grammars), np.finfo(float).tiny)).T

    @property
    def row_of_form(self) -> Integers:
        """Each form's row index in `log_odds`. Forms that are always equiprobable may share a row."""
        return np.arange(len(self.tableaux.forms))
