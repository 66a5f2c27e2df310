"""The state of a group of MaxEnt learners that are trained in lockstep."""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.random_streams import Keys
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels import GROUP_SIZE
from stressdb.simulations.kernels.alias_tables import AliasTables
from stressdb.simulations.kernels.arrays import Float32s, Indices, Records
from stressdb.simulations.kernels.lanes import NARROW, Width, allocate_aligned
from stressdb.simulations.kernels.layout import Blocks


@cache
def _create_learner_dtype(width: Width) -> np.dtype[Any]:
    """The record of one learner's state."""
    return np.dtype(
        [
            ("key", "u8"),  # The key of its random stream.
            ("drift", "f8"),  # Σ |changes of weight| so far, in the units of `Group.bounds`.
            ("first_entry", "u4"),  # The offset of its teacher's entries in the alias tables.
            ("entry_count", "u4"),
            ("bounds_offset", "i8"),  # An entry index plus this is the learner's index into `Group.bounds`.
            ("entry", "u4"),  # The alias table entry of the current word.
            ("variate", "f4"),  # The uniform variate that determines whether the word causes a mismatch.
            ("start", "i8"),  # The offset of the word's candidates in `Group.harmony` and `Group.odds`.
            ("shift", "f4"),  # Their maximum harmony, which is subtracted before `exp`.
            ("total_odds", "f4"),  # The sum of their odds.
            ("parse", "u4"),  # In a mismatch, the index of the selected parse among the form's parses.
            ("produced", "u4"),  # In a mismatch, the index of the produced candidate among the input's candidates.
            ("parse_sums", "f4", len(NARROW)),  # Per-lane sums of the odds of the form's parses.
            ("mismatch_sums", "f4", len(width)),  # Per-lane sums of the odds of the mismatching candidates.
            ("sums", "f4", len(width)),  # A vector that the next stage reduces to a scalar.
        ]
    )


class Rule(NamedTuple):
    """The settings of the learning rule."""

    floor: float
    uses_best_parse: bool
    """Whether the parse is the most harmonic one. Otherwise it is sampled."""
    updates_on_parse: bool
    """Whether any candidate other than that parse is a mismatch. Otherwise only one with another overt form is."""


class Group(NamedTuple):
    """The kernel's mutable state, and the alias tables from which it draws words."""

    width: Width
    learners: Records
    weights: Floats
    weights_float32: Float32s
    """A copy of the weights as float32, in which harmonies are computed."""
    bounds: Floats
    """For each learner and entry, a cached upper bound on the log probability of a mismatch.

    A word whose log variate exceeds bound + spread × drift cannot cause a mismatch. A bound is ∞ until its entry is
    first evaluated.
    """
    threshold: NDArray[np.uint64]
    choices: Indices
    entries: Records
    """For each entry of the alias tables, its form's record (`layout.FORM_DTYPE`)."""
    has_hidden_structure: bool
    """Whether any of those forms has several parses."""
    slots: Indices
    """The learner at each bit of a mask. For agents, each slot holds one member of a population at a time."""
    queue: Indices
    """The indices of the learners that need the next stage. It is a deque that starts at the middle of the array."""
    harmony: Float32s
    odds: Float32s
    parse_odds: Float32s


def iter_groups(
    blocks: Blocks,
    alias_tables: AliasTables,
    teacher_of_learner: Integers,
    keys: Keys,
    initial_weights: Floats,
    population_size: int = 1,
) -> Iterator[tuple[int, Group]]:
    """Split the learners into groups of whole populations, and yield each group with the index of its first learner."""
    learner_count, constraint_count = initial_weights.shape
    weights = allocate_aligned((learner_count, blocks.violations.shape[1]), np.float64)
    weights_float32 = allocate_aligned(weights.shape, np.float32)
    weights[:, :constraint_count] = weights_float32[:, :constraint_count] = initial_weights
    entries, entry_counts = blocks.forms.take(alias_tables.form), np.diff(alias_tables.first)
    # Large tableaux use small groups, which limits the size of the working arrays.
    slot_size = max(blocks.max_lane_count, entry_counts.max() * max(1, population_size // 16) // 16)
    slot_count = max(1, min(GROUP_SIZE, learner_count // population_size, 2**16 // slot_size))
    group_size = slot_count * population_size
    learners = allocate_aligned(learner_count, _create_learner_dtype(blocks.width))
    learners["key"] = keys
    learners["first_entry"] = alias_tables.first[teacher_of_learner]
    learners["entry_count"] = entry_counts[teacher_of_learner]
    learners["bounds_offset"] = (
        np.arange(learner_count) % group_size * entry_counts.max() - alias_tables.first[teacher_of_learner]
    )
    has_hidden_structure = bool(entries["parse_count"].max() > 1)
    queue = np.empty(2 * GROUP_SIZE + 1, np.uint32)
    working_arrays = allocate_aligned((3, slot_count * blocks.max_lane_count + len(blocks.width)), np.float32)
    for first in range(0, learner_count, group_size):
        group_slice, bounds = slice(first, first + group_size), np.full(group_size * entry_counts.max(), np.inf)
        yield (
            first,
            Group(
                blocks.width,
                learners[group_slice],
                weights[group_slice],
                weights_float32[group_slice],
                bounds,
                alias_tables.threshold,
                alias_tables.choices,
                entries,
                has_hidden_structure,
                np.arange(len(learners[group_slice]) // population_size, dtype=np.uint32),
                queue,
                *working_arrays,
            ),
        )
