"""Read a run's learners and their aggregates from the store, and cache what is computed from them."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial, wraps
from typing import Any, Concatenate, NamedTuple

import numpy as np
from scipy import sparse
from sqlalchemy import Column, Select, func, select

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.tracker.store import array_codec, run_lookup
from stressdb.tracker.store.addresses import Address, get_address, resolve_address
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.run_metadata import RunMetadata
from stressdb.tracker.store.tables import batch, batch_learner, batch_measure, batch_outcome, batch_success, run_batch

MAX_CACHED_RUNS = 16
"""How many runs hold cached results at a time, which bounds the memory of a large sweep."""
_cached_runs: deque[weakref.ref[StoredRun]] = deque()


class Sums(NamedTuple):
    """For each teacher: the replicate count, and the sums and sums of squares of the replicates' mean values."""

    learners: Floats
    sums: Floats
    squares: Floats


class StoredBatch(NamedTuple):
    """A stored batch, with a row for each learner, member and generation. `trajectories` is of generation 1."""

    teacher: str
    learner: Integers
    """The replicate's number."""
    member: Integers
    generation: Integers
    learned: Sequence[str | None]
    final_sse: Floats
    weights: Floats
    trajectories: Floats
    success: Integers
    accuracy: Floats
    words_to_criterion: Floats
    """−1 for a learner that never succeeds, and NaN where it was not measured."""
    weight_trajectories: Floats | None
    """For agents only, rows × checkpoints × parameters."""


def cache_per_run[**Arguments, Value](
    compute: Callable[Concatenate[StoredRun, Arguments], Value],
) -> Callable[Concatenate[StoredRun, Arguments], Value]:
    """Apply `functools.cache` to a function of a run's learners, with one cache for each StoredRun object.

    The arguments must be hashable, and callers must not mutate the value. Nothing is cached until the run is complete.
    A cache is freed with its run, or once MAX_CACHED_RUNS other runs have started one.
    """

    @wraps(compute)
    def call_cached(run: StoredRun, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
        if not run.is_complete:
            return compute(run, *arguments, **options)
        if not (functions := run.cached_functions):
            _cached_runs.append(weakref.ref(run))
            if len(_cached_runs) > MAX_CACHED_RUNS and (oldest_run := _cached_runs.popleft()()):
                oldest_run.cached_functions = {}
                oldest_run.release_memory()
        value: Value = functions.setdefault(compute, cache(partial(compute, run)))(*arguments, **options)
        return value

    return call_cached


class StoredRun(RunMetadata):
    """One run in a store. Every read raises StressdbError once the run has been deleted."""

    def __init__(self, store: Store, run_id: int, uuid: str | None = None) -> None:
        super().__init__(store, run_id, uuid)
        self.cached_functions: dict[object, Callable[..., Any]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (get_address(self.store), self.run_id, self.uuid)

    def get_learner_ranges(self) -> dict[str, list[range]]:
        """Return the learner numbers of each stored batch, by teacher."""
        ranges: dict[str, list[range]] = {teacher: [] for teacher in self.teachers}
        for teacher, start, count in self.read_rows(self._select_batches(run_batch.c.first_learner, batch.c.learners)):
            ranges[teacher].append(range(start, start + count))
        return ranges

    @cache_per_run
    def read_sums(self, quantity: str) -> Sums:
        """Return generation 1's sums: teachers × checkpoints for "sse", or teachers × constraints for "weight"."""
        query = self._select_batches(batch.c.learners, batch.c[f"{quantity}_sums"], batch.c[f"{quantity}_squares"])
        teachers, learner_counts, sums, squares = zip(*self.read_rows(query), strict=True)
        teacher_indices = {teacher: index for index, teacher in enumerate(self.teachers)}
        arrays = [np.array(learner_counts, dtype=float)[:, None], *map(array_codec.decode_rows, (sums, squares))]
        totals = [np.zeros((len(teacher_indices), array.shape[1])) for array in arrays]
        for total, array in zip(totals, arrays, strict=True):
            np.add.at(total, [teacher_indices[teacher] for teacher in teachers], array)
        return Sums(*totals)

    @cache_per_run
    def count_outcomes(self, generation: int = 1) -> sparse.csr_array:
        """Count the learners of `generation` by outcome: teachers × languages."""
        return self._count_outcomes(run_batch.c.teacher, list(self.teachers), [generation])

    def count_outcomes_by_generation(self, generations: Sequence[int]) -> Floats:
        """Count the learners of all teachers by outcome: generations × languages."""
        return np.asarray(self._count_outcomes(batch_outcome.c.generation, generations, generations).toarray())

    def _count_outcomes(
        self, key_column: Column[Any], keys: Sequence[Any], generations: Sequence[int]
    ) -> sparse.csr_array:
        """Return a matrix with a row for each of `keys`, which are the values of `key_column`."""
        if len(self.languages) < 2:
            raise StressdbError(
                f"Run {self.run_id} has {'one' if self.languages else 'no'} language, and outcomes need at least two. "
                "Try `stressdb analyze predictions`, or set `typology.factorial`."
            )
        query = select(key_column, batch_outcome.c.learned, func.sum(batch_outcome.c.learners)).where(
            run_batch.c.run_id == self.run_id,
            run_batch.c.batch_id == batch_outcome.c.batch_id,
            batch_outcome.c.generation.in_(generations),
        )
        rows = self.read_rows(query.group_by(key_column, batch_outcome.c.learned))
        key_indices = {key: index for index, key in enumerate(keys)}
        cells = [key_indices[key] for key, _, _ in rows], self.get_language_indices(learned for _, learned, _ in rows)
        return sparse.csr_array(
            ([float(count) for _, _, count in rows], cells), (len(key_indices), len(self.languages))
        )

    @cache_per_run
    def count_successes(self, generation: int) -> Sequence[Any]:
        """Return rows of (teacher, words_to_criterion, learners, successes, accuracy_sum, accuracy_squares)."""
        keys = (run_batch.c.teacher, batch_success.c.words_to_criterion)
        names = ("learners", "successes", "accuracy_sum", "accuracy_squares")
        query = select(*keys, *(func.sum(batch_success.c[name]) for name in names)).where(
            run_batch.c.run_id == self.run_id,
            run_batch.c.batch_id == batch_success.c.batch_id,
            batch_success.c.generation == generation,
        )
        return self.read_rows(query.group_by(*keys))

    def read_measures(self, name: str) -> dict[tuple[str, int], float]:
        """Return the algorithm's measure `name` in generation 1, by teacher and learner."""
        query = select(run_batch.c.teacher, batch_measure.c.learner, batch_measure.c.value).where(
            run_batch.c.run_id == self.run_id,
            run_batch.c.batch_id == batch_measure.c.batch_id,
            batch_measure.c.generation == 1,
            batch_measure.c.name == name,
        )
        return {(teacher, learner): value for teacher, learner, value in self.read_rows(query)}

    def iterate_batches(self, teacher: str, learners: range | None = None) -> Iterator[StoredBatch]:
        """Yield the batches of `teacher`, restricted to the learner numbers in `learners` if that is specified."""
        learners = learners or range(1, 2**31 - 1)
        batch_query = self._select_batches(batch.c.batch_id).where(
            run_batch.c.teacher == teacher,
            run_batch.c.first_learner < learners.stop,
            run_batch.c.first_learner + batch.c.learners > learners.start,
        )
        columns = [
            array_codec.select_encoded(column, self.store.is_sqlite)
            if column.name in ("weights", "trajectory", "weight_trajectory")
            else column
            for column in list(batch_learner.columns)[1:]
        ]
        query = select(*columns).where(batch_learner.c.learner.between(learners.start, learners.stop - 1))
        query = query.order_by(batch_learner.c.learner, batch_learner.c.member, batch_learner.c.generation)
        with self.store.connect() as connection:
            for _, batch_id in self.read_rows(batch_query):
                rows = connection.execute(query.where(batch_learner.c.batch_id == batch_id)).all()
                self.check_exists(connection)
                learner, member, generation, learned, sse, weights, trajectories, success, accuracy, words, history = (
                    zip(*rows, strict=True)
                )
                yield StoredBatch(
                    teacher,
                    np.array(learner),
                    np.array(member),
                    np.array(generation),
                    learned,
                    np.array(sse),
                    array_codec.decode_rows(weights),
                    array_codec.decode_rows([trajectory for trajectory in trajectories if trajectory]),
                    np.array(success),
                    np.array(accuracy),
                    np.array(words, dtype=float),
                    array_codec.decode_rows(history).reshape(len(rows), -1, len(self.constraints))
                    if history[0]
                    else None,
                )

    def sum_learner_rows(self) -> dict[tuple[str, str | None], tuple[int, float, int]]:
        """Return generation 1's (learner count, SSE sum, success count) by teacher and outcome.

        They are computed from the learners' rows, independently of the stored aggregates.
        """
        keys = (run_batch.c.teacher, batch_learner.c.learned)
        sums = (func.count(), func.sum(batch_learner.c.final_sse), func.sum(batch_learner.c.success))
        query = select(*keys, *sums).where(
            run_batch.c.run_id == self.run_id,
            run_batch.c.batch_id == batch_learner.c.batch_id,
            batch_learner.c.generation == 1,
        )
        return {(row[0], row[1]): row[2:] for row in self.read_rows(query.group_by(*keys))}

    def read_weights(self, teacher: str | None, learner: int, generation: int | None = None, member: int = 1) -> Floats:
        """Return one learner's final weights. `generation` defaults to the last."""
        if teacher is None and len(self.teachers) > 1:
            raise StressdbError(
                f"`teacher` is required: run {self.run_id} has {len(self.teachers):,} teachers, "
                f"for example --teacher {next(iter(self.teachers))}."
            )
        teacher = self.choose_teachers([teacher] if teacher else [])[0]
        generation_count = self.transmission.generation_count
        generation = generation_count if generation is None else generation
        if not 1 <= learner <= self.teachers[teacher] or not 1 <= generation <= generation_count:
            noun = "populations" if self.transmission.member_count > 1 else "learners"
            raise StressdbError(
                f"{teacher} has {noun} 1 to {self.teachers[teacher]:,}, "
                f"in generations 1 to {generation_count:,}: got learner={learner} and generation={generation}."
            )
        if not 1 <= member <= self.transmission.member_count:
            raise StressdbError(f"`member` must be from 1 to {self.transmission.member_count:,}, got {member}.")
        stored_batch = next(self.require_finished().iterate_batches(teacher, range(learner, learner + 1)))
        weights: Floats = stored_batch.weights[(member - 1) * generation_count + generation - 1]
        return weights

    def _select_batches(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        query = select(run_batch.c.teacher, *columns).join_from(run_batch, batch)
        return query.where(run_batch.c.run_id == self.run_id).order_by(run_batch.c.teacher, run_batch.c.first_learner)


def _unpickle(address: Address, run_id: int, uuid: str) -> StoredRun:
    """Users' pickles refer to this function by its module and name."""
    return StoredRun(resolve_address(address), run_id, uuid)


def open_run(store: Store, reference: run_lookup.RunReference, statuses: Sequence[str] = ("finished",)) -> StoredRun:
    return StoredRun(store, run_lookup.find_run_id(store, reference, statuses))


def open_runs(store: Store, run_ids: Iterable[int]) -> list[StoredRun]:
    with store.reuse_connections():
        return [StoredRun(store, run_id) for run_id in run_ids]


def deduplicate_runs(runs: Iterable[StoredRun]) -> list[StoredRun]:
    """Return `runs` without duplicates, which arise when both a run and its sweep are named."""
    return list({run.uuid: run for run in runs}.values())
