"""Write runs: create one, add its batches, and set its status."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table, delete, func, insert, literal, select, update

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.scores import UNMEASURED
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.engine.batches import Batch
from stressdb.simulations.engine.outcomes import NO_OUTCOME
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.registry import create_learner, get_learner_class
from stressdb.tracker.store import array_codec, sweeps, tables
from stressdb.tracker.store.data_files import insert_files
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.edits import check_names, choose_unused_name, read_used_names
from stressdb.tracker.store.language_forms import insert_forms
from stressdb.tracker.store.locks import CLAIM_TIMEOUT_SECONDS, acquire_lock
from stressdb.tracker.store.run_lookup import get_current_user
from stressdb.tracker.store.stored_run import StoredRun
from stressdb.tracker.store.sweep_axes import build_axis_rows
from stressdb.tracker.store.user_code import build_source_rows


@dataclass(frozen=True)
class NewRun:
    """A planned run that is not yet stored."""

    study: Study
    model: Model
    learners: Mapping[str, int]
    """The learner count of each teacher."""
    name: str | None = None
    tags: Sequence[str] = ()
    note: str | None = None
    parent: StoredRun | None = None
    until: float | None = None
    cap: int | None = None
    axes: Mapping[str, Any] = field(default_factory=dict)
    """The value of each setting that the run's sweep varies, as the user specified it."""


@dataclass(frozen=True)
class Writer:
    """One connection, and the locks of the runs that it writes. It holds them until it closes."""

    store: Store
    connection: Connection
    locks: ExitStack = field(repr=False)
    claimed_prefixes: set[str] = field(default_factory=set)

    def claim_run(self, uuid: str) -> bool:
        """Acquire the lock of a run and its sweep, and return False if another process holds it."""
        prefix = sweeps.get_prefix(uuid)
        if prefix not in self.claimed_prefixes and self.locks.enter_context(
            acquire_lock(self.store, self.connection, prefix, CLAIM_TIMEOUT_SECONDS)
        ):
            self.claimed_prefixes.add(prefix)
        return prefix in self.claimed_prefixes

    def create_runs(self, runs: Sequence[NewRun], provenance: Mapping[str, str], sweep: str | None = None) -> list[int]:
        """Create `runs` in one transaction, and return their ids. A `sweep` of "" is named after its first run."""
        uuids = sweeps.create_uuids(len(runs))
        self.claim_run(uuids[0])
        serialized_models = {model: (model.compute_digest(), model.to_bytes()) for model in {run.model for run in runs}}
        with self._begin_transaction() as connection:
            run_ids = reserve_run_ids(connection, len(runs))
            sweep = choose_unused_name(f"sweep-{run_ids[0]}", read_used_names(connection)) if sweep == "" else sweep
            file_rows = {model: insert_files(connection, dict(model.files)) for model in serialized_models}
            check_names(connection, [sweep, *(run.name for run in runs)])
            for index, (run, run_id, uuid) in enumerate(zip(runs, run_ids, uuids, strict=True)):
                if sweeps.is_large(len(runs)):
                    progress.report("Creating the runs", index, len(runs))
                learner = create_learner(run.study, run.model)
                self._insert_run(run, run_id, uuid, sweep, self._ensure_model(learner, *serialized_models[run.model]))
                if not run.parent:
                    self._insert(tables.run_source, list(build_source_rows(learner)), run_id=run_id)
                    self._insert(tables.run_file, file_rows[run.model], run_id=run_id)
                self._add_attempt(run_id, provenance)
        return run_ids

    def restart_runs(self, run_ids: Sequence[int], provenance: Mapping[str, str]) -> None:
        with self._begin_transaction() as connection:
            for run_id in run_ids:
                connection.execute(update(tables.run).filter_by(run_id=run_id).values(status="running", error=None))
                self._add_attempt(run_id, provenance)

    def set_learner_counts(self, run_id: int, learners: Mapping[str, int]) -> None:
        """Replace each teacher's planned learner count."""
        with self._begin_transaction() as connection:
            connection.execute(delete(tables.run_teacher).filter_by(run_id=run_id))
            self._insert_learner_counts(run_id, learners)

    def add_batch(self, run_id: int, batch: Batch, languages: Sequence[str]) -> None:
        is_sqlite, (generation_count, learner_count, parameter_count) = self.store.is_sqlite, batch.weights.shape
        errors, replicates, member_count = (
            array_codec.round_sse(batch.trajectories),
            batch.job.learners,
            batch.member_count,
        )
        sse, weights = (
            rows.reshape(len(replicates), member_count, -1).mean(axis=1) for rows in (errors, batch.weights[0])
        )
        sums = {"sse_sums": sse, "sse_squares": sse**2, "weight_sums": weights, "weight_squares": weights**2}
        totals = {
            name: array_codec.encode_rows(np.ascontiguousarray(rows).sum(axis=0)[None], is_sqlite)[0]
            for name, rows in sums.items()
        }
        names = np.array([*languages, None], dtype=object)
        columns = (
            np.repeat(replicates, member_count).tolist() * generation_count,
            list(range(1, member_count + 1)) * (len(replicates) * generation_count),
            np.repeat(np.arange(1, generation_count + 1), learner_count).tolist(),
            names[batch.learned.ravel()].tolist(),
            array_codec.round_sse(batch.final_sse).ravel().tolist(),
            array_codec.encode_bulk_rows(batch.weights.reshape(-1, parameter_count), is_sqlite),
            array_codec.encode_bulk_rows(errors, is_sqlite) + [None] * (learner_count * (generation_count - 1)),
            batch.success.ravel().astype(int).tolist(),
            batch.accuracy.ravel().tolist(),
            [None if words == UNMEASURED else words for words in batch.words_to_criterion.ravel().tolist()],
            repeat(None)
            if batch.weight_trajectories is None
            else array_codec.encode_bulk_rows(batch.weight_trajectories.reshape(learner_count, -1), is_sqlite),
        )
        outcomes = [
            (generation, languages[learned], learners)
            for generation, row in enumerate(batch.learned, 1)
            for learned, learners in enumerate(np.bincount(row[row != NO_OUTCOME]).tolist())
            if learners
        ]
        with self._begin_transaction() as connection:
            batch_id = insert_returning_key(connection, tables.batch, {"learners": len(replicates), **totals})
            run_batch_row = {
                "teacher": batch.job.teacher,
                "first_learner": batch.job.learners.start,
                "batch_id": batch_id,
            }
            self._insert(tables.run_batch, [run_batch_row], run_id=run_id)
            array_codec.insert_bulk(connection, tables.batch_learner, zip(repeat(batch_id), *columns, strict=False))
            array_codec.insert_bulk(connection, tables.batch_outcome, [(batch_id, *outcome) for outcome in outcomes])
            successes = _build_success_rows(batch_id, batch.success, batch.accuracy, batch.words_to_criterion)
            array_codec.insert_bulk(connection, tables.batch_success, successes)
            for name, values in batch.measures.items():
                rows = zip(repeat(batch_id), *columns[:3], repeat(name), values.ravel().tolist())
                array_codec.insert_bulk(connection, tables.batch_measure, rows)

    def set_final_status(self, run_ids: Sequence[int], status: str, error: str | None = None) -> None:
        finished_at = datetime.now(UTC) if status == "finished" else None
        with self._begin_transaction() as connection:
            ended = update(tables.run).filter_by(status="running").where(tables.run.c.run_id.in_(run_ids))
            connection.execute(ended.values(status=status, error=error, finished_at=finished_at))

    def has_failed(self, error: BaseException) -> bool:
        """Return whether `error` came from the database, or invalidated the connection."""
        return self.connection.invalidated or isinstance(error, self.store.error_types)

    def _begin_transaction(self) -> AbstractContextManager[Connection]:
        return self.store.begin_transaction(self.connection)

    def _insert(self, table: Table, rows: Sequence[Mapping[str, Any]], **shared_values: Any) -> None:
        if rows:
            self.connection.execute(insert(table), [{**row, **shared_values} for row in rows])

    def _insert_bulk(self, table: Table, rows: Sequence[Mapping[str, Any]], **shared_values: Any) -> None:
        """A faster `_insert`, for rows that have a number or a text for every column."""
        get_values = itemgetter(*table.columns.keys())
        array_codec.insert_bulk(self.connection, table, (get_values({**row, **shared_values}) for row in rows))

    def _ensure_model(self, learner: Learner, model_digest: str, content: bytes) -> int:
        digest = _compute_stored_digest(learner, model_digest)
        model_id: int | None = self.connection.scalar(select(tables.model.c.model_id).filter_by(digest=digest))
        if model_id is not None:
            return model_id
        model_id = insert_returning_key(self.connection, tables.model, {"digest": digest, "content": content})
        constraints = [{"place": index, "name": name} for index, name in enumerate(learner.grammar.parameters)]
        languages = [
            {"place": index, **{tables.LANGUAGE_COLUMNS.get(key, key): value for key, value in vars(language).items()}}
            for index, language in enumerate(learner.model.languages)
        ]
        self._insert(tables.model_constraint, constraints, model_id=model_id)
        self._insert(tables.model_language, languages, model_id=model_id)
        insert_forms(self.connection, model_id, learner.model)
        return model_id

    def _insert_run(self, run: NewRun, run_id: int, uuid: str, sweep: str | None, model_id: int) -> None:
        row = {
            "uuid": uuid,
            "name": run.name,
            "study": run.study.name,
            "status": "running",
            "created_at": datetime.now(UTC),
            "created_by": get_current_user(),
            "sweep": sweep,
            "parent_run_id": run.parent and run.parent.run_id,
            "note": run.note,
            "model_id": model_id,
            "stream_version": get_learner_class(run.study).get_stream_version(run.study),
            "settings": json.dumps(run.study.as_dict()),
            "until": run.until,
            "cap": run.cap,
        }
        checkpoints = [
            {"place": index, "words": words} for index, words in enumerate(run.study.compute_checkpoint_words())
        ]
        self._insert(tables.run, [row], run_id=run_id)
        self._insert_bulk(tables.run_parameter, _build_parameter_rows(run.study), run_id=run_id)
        self._insert(tables.run_axis, build_axis_rows(run.axes), run_id=run_id)
        self._insert_bulk(tables.run_checkpoint, checkpoints, run_id=run_id)
        self._insert(tables.run_tag, [{"tag": tag} for tag in set(run.tags)], run_id=run_id)
        self._insert_learner_counts(run_id, run.learners)
        if run.parent:
            if not self.connection.scalar(select(tables.run.c.uuid).filter_by(uuid=run.parent.uuid)):
                raise StressdbError(f"Run {run.parent.run_id} has been deleted.")
            for table in (tables.run_batch, tables.run_provenance, tables.run_source, tables.run_file):
                inherited = select(literal(run_id), *list(table.columns)[1:]).where(table.c.run_id == run.parent.run_id)
                self.connection.execute(insert(table).from_select(table.columns.keys(), inherited))

    def _insert_learner_counts(self, run_id: int, learners: Mapping[str, int]) -> None:
        rows = [
            {"teacher": teacher, "place": index, "learners": learners[teacher]}
            for index, teacher in enumerate(learners)
        ]
        self._insert_bulk(tables.run_teacher, rows, run_id=run_id)

    def _add_attempt(self, run_id: int, provenance: Mapping[str, str]) -> None:
        last_attempt = self.connection.scalar(
            select(func.max(tables.run_provenance.c.attempt)).filter_by(run_id=run_id)
        )
        rows = [{"key": key, "value": value} for key, value in provenance.items()]
        self._insert_bulk(tables.run_provenance, rows, run_id=run_id, attempt=(last_attempt or 0) + 1)


@contextmanager
def open_writer(store: Store) -> Iterator[Writer]:
    with store.connect() as connection, ExitStack() as locks:
        yield Writer(store, connection, locks)


def reserve_run_ids(connection: Connection, run_count: int) -> list[int]:
    """Updating the counter makes other processes wait to create runs, so later checks hold until the commit."""
    counter = tables.run_counter.c.last_run_id
    connection.execute(update(tables.run_counter).values({counter: counter + run_count}))
    last_id = connection.execute(select(counter)).scalar_one()
    return list(range(last_id - run_count + 1, last_id + 1))


def insert_returning_key(connection: Connection, table: Table, values: Mapping[str, Any]) -> int:
    """Insert a row and return its key. With RETURNING, Ctrl-C could leave SQLite's statement holding the lock."""
    key: Any = connection.execute(insert(table), values).inserted_primary_key
    return int(key[0])


def _compute_stored_digest(learner: Learner, digest: str) -> str:
    """Extend the model's `digest` by any other parameter names, since the view `weights` reads those from the model."""
    names = learner.grammar.parameters
    if names == learner.model.tableaux.constraints:
        return digest
    return f"{digest}-{hashlib.sha256(json.dumps(names).encode()).hexdigest()[:16]}"


def _build_parameter_rows(study: Study) -> list[dict[str, Any]]:
    return [
        {"key": key, "value": value, "number": _parse_number(value)} for key, value in study.to_parameters().items()
    ]


def _build_success_rows(
    batch_id: int, success: NDArray[np.bool_], accuracy: Floats, words: Integers
) -> Iterator[tuple[Any, ...]]:
    """Yield a batch's rows of `batch_success`, from arrays of shape generations × learners."""
    for generation in range(len(words)):
        word_counts, groups = np.unique(words[generation], return_inverse=True)
        learners, successes = np.bincount(groups), np.bincount(groups, success[generation]).astype(int)
        sums, squares = np.bincount(groups, accuracy[generation]), np.bincount(groups, accuracy[generation] ** 2)
        for row in zip(*(column.tolist() for column in (word_counts, learners, successes, sums, squares)), strict=True):
            yield batch_id, generation + 1, *row


def _parse_number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None
