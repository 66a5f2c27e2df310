"""The interface of a learning algorithm."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from stressdb.simulations.config.learning_settings import LearnerSettings
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.return_values import require_array
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.kernels import GROUP_SIZE
from stressdb.simulations.learners.initial_values import sample_initial_values
from stressdb.simulations.learners.lessons import AgentLesson, Lesson
from stressdb.simulations.learners.settings_conversion import build_settings_model
lazy from stressdb.simulations.learners.turn_taking import take_turns

MAX_VALUE = 1e30


class _SettingKeys:
    """A descriptor for the dotted names that a learner class's settings model declares."""

    def __get__(self, instance: Learner | None, owner: type[Learner]) -> frozenset[str]:
        return owner.get_settings_model().get_keys()


class Learner(ABC):
    """A learning algorithm, configured for one study. `learn` may be called from several threads concurrently.

    Analyses also construct one to query its grammar, so expensive setup belongs in a cached property.
    """

    theory: ClassVar[type[Grammar]]
    Settings: ClassVar[type[LearnerSettings]] = LearnerSettings
    """The pydantic model of its settings. A field NAME is set as `learning.NAME`, and read as `study.learning.NAME`."""
    settings = _SettingKeys()
    """The dotted names in `Settings`. A subclass may assign a frozenset of such names instead of defining a model."""
    stream_version: ClassVar[int] = 1
    """Increment this with any change to the results for a seed. Runs of different versions are never combined."""
    is_gradual: ClassVar[bool] = True
    """Whether it updates incrementally. If not, it has one checkpoint, and words to criterion are not measured."""
    is_batch: ClassVar[bool] = False
    """Whether each step uses the teacher's whole distribution. `study.words` then counts steps."""
    side_by_side: ClassVar[int] = GROUP_SIZE
    """The number of learners that it trains most efficiently at once. Batch sizes are usually a multiple of this."""

    def __init__(self, study: Study, model: Model) -> None:
        self.study, self.model = study, model
        self.grammar = self.theory(model.tableaux, study.learning)

    @classmethod
    def get_settings_model(cls) -> type[LearnerSettings]:
        """Return `Settings`, or the conversion of `settings` if a more derived class assigns that."""
        namespace = next(vars(base) for base in cls.__mro__ if vars(base).keys() & {"Settings", "settings"})
        keys = namespace.get("settings", _SettingKeys())
        return cls.Settings if isinstance(keys, _SettingKeys) else build_settings_model(frozenset(keys))

    @classmethod
    def defaults(cls, study: Study, model: Model) -> dict[str, Any]:
        """Return values, keyed by dotted name, for settings that the study does not specify."""
        if not study.tableaux.file:
            return {}
        defaults: dict[str, Any] = {"words": 100_000, "learners": 100}
        if not {"learning.mean", "learning.sd"} & study.get_specified_keys():
            defaults["learning.initial"] = max(0.0, study.learning.least_weight)
        return defaults

    @classmethod
    def fixed(cls, study: Study, model: Model) -> dict[str, Any]:
        """Return the settings for which it allows only one value, keyed by dotted name."""
        return {}

    @classmethod
    def get_stream_version(cls, study: Study) -> int:
        """Return `stream_version`, or a higher version if results changed only under settings such as `study`'s."""
        return cls.stream_version

    @classmethod
    def is_random(cls, study: Study) -> bool:
        """Return whether two learners of one teacher can differ."""
        return True

    def initial_grammars(self, streams: Streams) -> Floats:
        """Return the grammars before training, with shape (learners, parameters)."""
        return sample_initial_values(self.study.learning, self.grammar.parameters, streams)

    def create_initial_grammars(self, streams: Streams) -> Floats:
        """Call `initial_grammars`, and validate its result."""
        source, shape = f"{type(self).__name__}.initial_grammars", (len(streams.learners), len(self.grammar.parameters))
        grammars = require_array(self.initial_grammars(streams), shape, source, "learners × parameters")
        if not np.isfinite(grammars).all():
            raise StressdbError(f"{source} must give finite values, got {grammars[~np.isfinite(grammars)][0]}.")
        return np.asarray(grammars, float)

    @abstractmethod
    def learn(self, lesson: Lesson) -> Floats:
        """Return each learner's grammar at each checkpoint, with shape (checkpoints, learners, parameters)."""

    def teach(self, lesson: Lesson) -> Floats:
        """Call `learn`, and validate its result and `lesson.measures`."""
        result, name = self.learn(lesson), type(self).__name__
        shape = (len(lesson.checkpoints), *lesson.start.shape)
        if lesson.cancelled[0]:
            return np.zeros(shape)
        history = np.asarray(
            require_array(result, shape, f"{name}.learn", "checkpoints × learners × parameters"), float
        )
        for key, values in lesson.measures.items():
            require_array(values, (len(lesson),), f"{name}.learn, in measures[{key!r}],", "one for each learner")
        if not -MAX_VALUE < history.min() <= history.max() < MAX_VALUE:
            invalid = history[~(np.abs(history) < MAX_VALUE)][0]
            raise StressdbError(f"{name}.learn gave {invalid:g}, which is not a number within ±{MAX_VALUE:g}.")
        return history

    def simulate_agents(self, lesson: AgentLesson) -> Floats:
        """Like `teach`, for agents. By default `learn` gets one word at a time, so only speed needs an override."""
        return take_turns(lesson, self.batch_grammar, self.teach)

    @abstractmethod
    def methods(self) -> str:
        """Describe the algorithm, in sentences for a paper's methods paragraph."""

    def seconds_a_word(self) -> float:
        """Estimate the training time per word, which determines batch sizes and the warning about a long run."""
        return 1e-5

    @cached_property
    def batch_grammar(self) -> Grammar:
        """`grammar`, or an equivalent compiled grammar, for scoring many learners at once."""
        return self.grammar
