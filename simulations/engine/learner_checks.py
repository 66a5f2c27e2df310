"""Check the invariants that a learner must satisfy for its runs to be split, resumed, extended and verified."""

from collections.abc import Iterator
from dataclasses import fields

import numpy as np

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.engine.batches import Batch, Job, Simulator
from stressdb.simulations.learners.lessons import Lesson
from stressdb.simulations.learners.registry import create_learner

LEARNER_COUNT = 5


def run_learner_checks(study: Study, model: Model, teacher: str) -> Iterator[tuple[str, bool]]:
    """Yield each invariant, and whether the study's learner satisfies it for LEARNER_COUNT learners of `teacher`."""

    def simulate(first: int, last: int, variant: Study = study) -> Batch:
        return Simulator(variant, model).simulate(Job(teacher, range(first, last + 1)))

    reference = simulate(1, LEARNER_COUNT)
    yield "The same seed gives the same learners", _is_identical([simulate(1, LEARNER_COUNT)], reference)
    yield "Batches of any size give the same", _is_identical([simulate(1, 1), simulate(2, LEARNER_COUNT)], reference)
    if create_learner(study, model).is_gradual:
        other = simulate(1, LEARNER_COUNT, study.replace_settings({"checkpoints": 1 if study.checkpoints > 1 else 3}))
        is_identical = np.array_equal(other.weights, reference.weights) and np.array_equal(
            other.final_sse, reference.final_sse
        )
        yield "Any checkpoints give the same", is_identical
        yield "Two short lessons give what one long one does", _can_split_lesson(study, model, teacher)
        yield "Its mean SSE falls", bool(reference.trajectories[:, -1].mean() < reference.trajectories[:, 0].mean())


def _is_identical(parts: list[Batch], reference: Batch) -> bool:
    """Return whether `parts`, concatenated along the learner axis, equal `reference`."""
    names = {field.name for field in fields(Batch)} - {"job", "measures", "weight_trajectories"}
    return all(
        np.array_equal(
            np.concatenate([getattr(part, name) for part in parts], axis=0 if name == "trajectories" else 1),
            getattr(reference, name),
        )
        for name in names
    )


def _can_split_lesson(study: Study, model: Model, teacher: str) -> bool:
    """Return whether two consecutive lessons give the same grammars as one lesson over all the words."""
    learner, streams = create_learner(study, model), Streams(study.seed, teacher, range(1, LEARNER_COUNT + 1), 1)
    word_probabilities = model.compute_word_probabilities(model.language_indices.get(teacher, 0))[None]

    def teach(start: Floats, *checkpoints: int) -> Floats:
        zeros = np.zeros(LEARNER_COUNT, np.int64)
        lesson = Lesson(word_probabilities, zeros, start.copy(), np.array(checkpoints), streams, zeros[:1].copy())
        return np.asarray(learner.teach(lesson)[-1])

    start, half = learner.create_initial_grammars(streams), study.words // 2
    return np.array_equal(teach(teach(start, 0, half), half, study.words), teach(start, 0, study.words))
