"""The input of every training kernel. Importing this module does not import numba."""

from typing import NamedTuple

from stressdb.simulations.core.random_streams import Keys
from stressdb.simulations.core.tableaux import Floats, Integers


class TrainingArrays(NamedTuple):
    """The training data and initial state of a batch of learners."""

    frequencies: Floats
    """Teachers × forms: the relative frequency of each overt form."""
    teacher_of_learner: Integers
    """Each learner's row index in `frequencies`."""
    keys: Keys
    """The key of each learner's random stream."""
    initial_values: Floats
    """Learners × parameters: the values at `checkpoints[0]`."""
    checkpoints: Integers
    """The increasing step counts at which the values are recorded."""
    cancelled: Integers
    """A one-element flag. If another thread sets it to 1, the kernel returns promptly with an undefined result."""


class AgentArrays(NamedTuple):
    """The initial state of a batch of populations, whose agents are consecutive. The fields are TrainingArrays'."""

    keys: Keys
    initial_values: Floats
    checkpoints: Integers
    cancelled: Integers
