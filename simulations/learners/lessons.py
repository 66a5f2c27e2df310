"""The training input of learners that have teachers, and of agents that teach each other."""

from dataclasses import dataclass, field

from stressdb.simulations.core.interactions import Channel, Network
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels.training_arrays import AgentArrays, TrainingArrays


@dataclass(frozen=True, eq=False)
class Lesson:
    """The training input for a batch of learners of one generation."""

    teachers: Floats
    """Shape (teachers, overt forms): the probability that a sampled word is that form of its input."""
    teacher_of_learner: Integers
    """Each learner's row index in `teachers`. There are several rows only in chains."""
    start: Floats
    """Shape (learners, parameters): each learner's grammar at `checkpoints[0]`."""
    checkpoints: Integers
    """The word counts at which each learner's grammar is recorded. The first is the count before this lesson.

    With early stopping, training is split into several lessons, which must give the same result as a single lesson.
    """
    streams: Streams
    """The learners' random streams. A result is independent of batching and resuming only if it uses no others."""
    cancelled: Integers
    """A one-element flag, set to 1 when the run is stopped. `learn` should then return promptly, with any value."""
    measures: dict[str, Floats] = field(default_factory=dict)
    """Optional output of `learn`: further values to store, by name, each with one element for each learner."""

    def __len__(self) -> int:
        return len(self.teacher_of_learner)

    def to_arrays(self) -> TrainingArrays:
        """Convert to the input of a compiled training kernel."""
        keys = self.streams.keys("words")
        return TrainingArrays(
            self.teachers, self.teacher_of_learner, keys, self.start, self.checkpoints, self.cancelled
        )


@dataclass(frozen=True, eq=False)
class AgentLesson:
    """The training input for a batch of populations, whose agents are consecutive. See Lesson for its other fields."""

    input_frequencies: Floats
    network: Network
    channel: Channel
    start: Floats
    checkpoints: Integers
    """Step counts. In a step, each agent in turn hears one word."""
    streams: Streams
    cancelled: Integers
    measures: dict[str, Floats] = field(default_factory=dict)

    def to_arrays(self) -> AgentArrays:
        """Convert to the input of a compiled kernel for agents."""
        return AgentArrays(self.streams.keys("words"), self.start, self.checkpoints, self.cancelled)
