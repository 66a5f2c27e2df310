"""Verify a stored run: simulate a sample of its learners again, and check its aggregates against its rows."""

from itertools import batched

import numpy as np
import pandas as pd

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.learners.registry import get_learner_class
from stressdb.tracker.analysis.interface import Result
from stressdb.tracker.analysis.tallies import Tallies
from stressdb.tracker.runs.provenance import collect_environment
from stressdb.tracker.store import array_codec
from stressdb.tracker.store.stored_run import StoredRun

MAX_Z_SCORE = 4.5
"""Means that differ by this many standard errors do not match. It is high because a sample has hundreds of means."""
MIN_SAMPLE_SIZE = 8
"""The fewest replicates whose distributions are compared."""
VERDICT_PHRASES = {
    "different": "does NOT match",
    "too few to tell": "cannot be judged from so few learners",
    "same in distribution": "matches in distribution",
    "identical": "matches exactly",
}
"""In order from worst to best."""


def verify_run(run: StoredRun, learners: int) -> pd.DataFrame:
    """Return a verdict for each teacher. Results must be `identical`, unless the CPU or the versions have changed."""
    if learners < 1:
        raise StressdbError(f"`learners` must be at least 1, got {learners}.")
    run.require_finished().require_code()
    simulator, generator, rows = Simulator(run.study, run.model), np.random.default_rng(), []
    attempts = run.read_attempts()
    damaged_teachers = _find_damaged_teachers(StoredRun(run.store, run.run_id, run.uuid))  # It has no cached sums.
    changes = [
        key for key, value in collect_environment().items() if any(attempt.get(key) != value for attempt in attempts)
    ]
    if run.row.stream_version != get_learner_class(run.study).get_stream_version(run.study):
        changes.append("the random stream")
    for index, (teacher, learner_count) in enumerate(run.teachers.items()):
        progress.report("Simulating a sample again", index, len(run.teachers))
        sample_size = min(learners, learner_count, max(MIN_SAMPLE_SIZE, _choose_batch_size(simulator)))
        start = int(generator.integers(1, learner_count - sample_size + 2))
        job = Job(teacher, range(start, start + sample_size))
        identical_count, z_score = (0, np.inf) if teacher in damaged_teachers else _compare_sample(run, simulator, job)
        if identical_count == sample_size:
            verdict = "identical"
        elif not changes or teacher in damaged_teachers:
            verdict = "different"
        elif sample_size < MIN_SAMPLE_SIZE:
            verdict = "too few to tell"
        else:
            verdict = "same in distribution" if z_score < MAX_Z_SCORE else "different"
        rows.append((teacher, sample_size, identical_count, z_score, verdict))
    frame = pd.DataFrame(rows, columns=["teacher", "learners", "identical", "largest_z", "verdict"])
    worst_phrase = next(phrase for verdict, phrase in VERDICT_PHRASES.items() if verdict in set(frame.verdict))
    notes = [f"Run {run.run_id} {worst_phrase}."]
    if (member_count := run.transmission.member_count) > 1:
        notes.append(f"The columns `learners` and `identical` count populations of {member_count:,}.")
    if changes:
        notes.append(f"Changed since it was made: {', '.join(changes)}.")
    if damaged_teachers:
        notes.append(f"The store is damaged: learners do not add up to the totals of {', '.join(damaged_teachers)}.")
    return Result(frame, notes).to_frame()


def _find_damaged_teachers(run: StoredRun) -> list[str]:
    """Return the teachers whose learner rows disagree with the stored aggregates, which the analyses read."""
    sse_sums, tallies = run.read_sums("sse").sums[:, -1], Tallies.from_run(run, 1)
    success_counts = tallies.sum_by_teacher(tallies.successes)
    row_sums: dict[str, dict[str | None, tuple[int, float, int]]] = {teacher: {} for teacher in run.teachers}
    for (teacher, learned), sums in run.sum_learner_rows().items():
        row_sums[teacher][learned] = sums
    outcome_counts: list[dict[str | None, float]] = [{} for _ in run.teachers]
    if len(run.languages) > 1:
        for (teacher_index, language_index), count in run.count_outcomes().todok().items():
            outcome_counts[teacher_index][run.languages[language_index].name] = count
    damaged_teachers, member_count = [], run.transmission.member_count
    for index, (teacher, learner_count) in enumerate(run.teachers.items()):
        row_counts = {learned: sums[0] for learned, sums in row_sums[teacher].items() if learned}
        totals = np.reshape(list(row_sums[teacher].values()), (-1, 3)).sum(axis=0)
        expected_totals = [learner_count * member_count, sse_sums[index] * member_count, success_counts[index]]
        if not np.allclose(totals, expected_totals, 1e-9, 0) or row_counts != outcome_counts[index]:
            damaged_teachers.append(teacher)
    return damaged_teachers


def _choose_batch_size(simulator: Simulator) -> int:
    return max(64 // simulator.transmission.member_count, simulator.choose_batch_size())


def _compare_sample(run: StoredRun, simulator: Simulator, job: Job) -> tuple[int, float]:
    """Return the count of identical replicates, and the largest z-score of a final weight, SSE, success or outcome."""
    stored, simulated = _read_arrays(run, job), _simulate_arrays(simulator, job)
    if [array.size for array in stored] != [array.size for array in simulated]:
        return 0, np.inf
    shape = len(job.learners), run.transmission.member_count, -1
    stored, simulated = ([array.reshape(shape) for array in arrays] for arrays in (stored, simulated))
    stored[4] = np.where(np.isnan(stored[4]), simulated[4], stored[4])  # An unmeasured value counts as equal.
    is_identical = np.all([(old == new).all(axis=(1, 2)) for old, new in zip(stored, simulated, strict=True)], axis=0)
    final_values = (
        np.dstack(
            [
                weights[..., -len(run.constraints) :],
                sse[..., -1:],
                success[..., -1:],
                learned[..., -1:] == np.arange(len(run.languages)),
            ]
        ).mean(axis=1)
        for weights, sse, learned, success, *_ in (stored, simulated)
    )
    return int(is_identical.sum()), _compute_max_z_score(*final_values)


def _read_arrays(run: StoredRun, job: Job) -> list[Floats]:
    """Return the stored results of `job`, ordered by replicate, member and generation."""
    names = ["weights", "final_sse", "learned", "success", "words_to_criterion", "trajectories"]
    names += ["weight_trajectories"] if run.study.has_agents else []
    batches = list(run.iterate_batches(job.teacher, job.learners))
    arrays = [np.concatenate([getattr(batch, name) for batch in batches], axis=None) for name in names]
    arrays[2] = np.array([run.model.language_indices.get(name, -1) for name in arrays[2]])
    return arrays


def _simulate_arrays(simulator: Simulator, job: Job) -> list[Floats]:
    """Return the arrays of `_read_arrays`, simulated in batches to limit the memory of large populations."""
    results = []
    for replicates in batched(job.learners, _choose_batch_size(simulator), strict=False):
        batch = simulator.simulate(Job(job.teacher, range(replicates[0], replicates[-1] + 1)))
        results.append(
            [
                batch.weights.transpose(1, 0, 2),
                array_codec.round_sse(batch.final_sse).T,
                batch.learned.T,
                batch.success.T,
                batch.words_to_criterion.T,
                array_codec.round_sse(batch.trajectories),
                *([] if batch.weight_trajectories is None else [batch.weight_trajectories]),
            ]
        )
    return [np.concatenate(arrays) for arrays in zip(*results, strict=True)]


def _compute_max_z_score(stored: Floats, simulated: Floats) -> float:
    """Compare the column means of two samples of shape replicates × values."""
    standard_error = np.sqrt((stored.var(axis=0) + simulated.var(axis=0)) / max(1, len(stored) - 1))
    return float((np.abs(stored.mean(axis=0) - simulated.mean(axis=0)) / (standard_error + 1e-6)).max())
