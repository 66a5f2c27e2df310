"""The base class for a learner in pure Python, which defines the update of one grammar by one word."""

import inspect
from abc import abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.config.learning_settings import InitialValueSettings, RateSettings
from stressdb.simulations.config.settings import Study, format_setting
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.return_values import require_array
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.grammars.maxent import MaxEnt
from stressdb.simulations.learners import initial_values
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.lessons import Lesson


class Word(NamedTuple):
    """One training example."""

    number: int
    """The word's index in the learner's training sequence, from 0."""
    input: str
    form: str
    violations: Floats
    """The violations of the input's candidates, with shape (candidates, constraints)."""
    is_parse: NDArray[np.bool_]
    """For each of those candidates, whether its overt form is `form`."""


class WordLearner(Learner):
    """A learner in pure Python. Subclass it, implement `update`, and describe the algorithm in the docstring.

    The docstring goes into the report's methods paragraph. `theory` may be any Grammar, and is MaxEnt by default.
    `self.study.learning` has the settings, such as `rate`. To add a setting, define a nested class `Settings` that
    subclasses `WordLearner.Settings`. After each update, values below `learning.floor` are set to it.
    """

    theory = MaxEnt

    class Settings(InitialValueSettings, RateSettings):
        pass

    @classmethod
    def defaults(cls, study: Study, model: Model) -> dict[str, Any]:
        """Use fewer words and learners, since pure Python is much slower than the compiled learners."""
        return super().defaults(study, model) | {"words": 10_000 if study.tableaux.file else 2_500, "learners": 20}

    @abstractmethod
    def update(self, values: Floats, word: Word, random: np.random.Generator) -> Floats:
        """Return the parameters after `word`. They must depend only on the arguments and the study, not on state."""

    def learn(self, lesson: Lesson) -> Floats:
        history, floor = np.tile(lesson.start, (len(lesson.checkpoints), 1, 1)), self.study.learning.least_weight
        for learner_index, key in enumerate(lesson.streams.keys("words")):
            cumulative = lesson.teachers[lesson.teacher_of_learner[learner_index]].cumsum()
            values, bit_generator = lesson.start[learner_index].copy(), np.random.Philox(key=int(key))
            random, state = np.random.Generator(bit_generator), bit_generator.state
            for checkpoint in range(1, len(history)):
                for word_index in range(*lesson.checkpoints[checkpoint - 1 : checkpoint + 1]):
                    if lesson.cancelled[0]:
                        return history
                    # Each word has its own counter range, independent of how many draws earlier updates used.
                    state["state"]["counter"][-1] = word_index
                    bit_generator.state = state
                    form_index = int(cumulative.searchsorted(random.random() * cumulative[-1], side="right"))
                    values = self._apply_update(values, self._build_word(word_index, form_index), random, floor)
                history[checkpoint, learner_index] = values
        return history

    def _apply_update(self, values: Floats, word: Word, random: np.random.Generator, floor: float) -> Floats:
        """Call `update`, validate its result, and clip that at `floor`."""
        source = f"{type(self).__name__}.update"
        result = require_array(self.update(values, word, random), values.shape, source, "one for each parameter")
        updated: Floats = np.maximum(floor, result)
        if not (is_finite := np.isfinite(updated)).all():
            index = is_finite.argmin()
            raise StressdbError(
                f"{source} gave {updated[index]} for {self.grammar.parameters[index]!r} at word {word.number} "
                f"(input {word.input!r}). That is not a number: every value must be finite."
            )
        return updated

    def _build_word(self, word_index: int, form_index: int) -> Word:
        tableaux = self.model.tableaux
        input_index = tableaux.input_of_form[form_index]
        rows = slice(tableaux.first_row[input_index], tableaux.first_row[input_index + 1])
        is_parse = tableaux.form_of_candidate[rows] == form_index
        return Word(
            word_index, tableaux.inputs[input_index], tableaux.forms[form_index], self._violations[rows], is_parse
        )

    @cached_property
    def _violations(self) -> Floats:
        """A read-only view, so that `update` cannot modify the tableaux."""
        view = self.model.tableaux.violations.view()
        view.flags.writeable = False
        return view

    def seconds_a_word(self) -> float:
        return 3e-5

    def methods(self) -> str:
        learning = self.study.learning
        description = " ".join(inspect.cleandoc(type(self).__doc__ or "").split())
        custom_settings = "; ".join(
            f"{name} = {format_setting(value)}" for name, value in (learning.model_extra or {}).items()
        )
        return (
            f"Learners followed our own algorithm, {type(self).__name__}. "
            + (f"{description.removesuffix('.')}. " if description else "")
            + f"Initial values {initial_values.describe_initial_values(learning)}, "
            f"and the rate was {learning.rate:g}, {learning.describe_floor()}."
            + (f" Its other settings were {custom_settings}." if custom_settings else "")
        )
