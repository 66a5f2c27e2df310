"""Read a run's metadata from the store: its status, study, model, user code, labels and provenance."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any, Self

from sqlalchemy import Connection, Row, Select, Table, bindparam, exists, select

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.lists import ensure_list
from stressdb.simulations.core.model import Language, Model
from stressdb.simulations.core.names import match_names
from stressdb.simulations.core.snapshots import is_snapshot_key
from stressdb.simulations.engine.learner_settings import drop_unused_settings
from stressdb.simulations.engine.transmission import Transmission, create_transmission
from stressdb.simulations.learners import user_defined
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.registry import create_learner, get_learner_class, is_exact_fit
from stressdb.tracker.store import sweep_axes, tables
from stressdb.tracker.store.database import Store

_RUN_EXISTS = select(exists().where(tables.run.c.run_id == bindparam("run_id"), tables.run.c.uuid == bindparam("uuid")))
"""Built once, because it follows every query and takes longer to build than to execute."""


@cache
def _build_run_query(table: Table) -> Select[*tuple[Any, ...]]:
    """Return a query for one run's rows of `table`. It is cached for the same reason as _RUN_EXISTS."""
    return select(table).filter_by(run_id=bindparam("run_id"))


class RunMetadata:
    """The part of StoredRun that reads no learner.

    A run is identified by its UUID, because a recreated store assigns the same `run_id` to another run.
    """

    def __init__(self, store: Store, run_id: int, uuid: str | None = None) -> None:
        self.store, self.run_id = store, run_id
        with store.connect() as connection:
            row = connection.execute(_build_run_query(tables.run), {"run_id": run_id}).first()
        if row is None or uuid not in (None, row.uuid):
            raise StressdbError(f"Run {run_id} has been deleted.")
        self.uuid: str = row.uuid
        self.has_every_learner = False
        """Set by the simulating process, so that it can analyse the run before its status becomes "finished"."""
        self.row: Any = row

    def refresh(self) -> Self:
        """Reload `row`, which has the run's status and labels."""
        (row,) = self._read_run_rows(tables.run)
        if self.row.status != "finished":
            vars(self).pop("teachers", None)
        self.row = row
        return self

    def release_memory(self) -> None:
        """Drop the cached properties whose size depends on the model. They are computed again on demand."""
        for name in ("_learner", "languages", "constraints", "teachers"):
            vars(self).pop(name, None)

    @property
    def is_complete(self) -> bool:
        return self.row.status == "finished" or self.has_every_learner

    def require_finished(self) -> Self:
        """Return this run, or raise StressdbError if it is incomplete."""
        if self.refresh().is_complete:
            return self
        advice = (
            "Wait for it to finish"
            if self.row.status == "running"
            else f"Finish it with `stressdb resume {self.row.sweep or self.run_id}`"
        )
        raise StressdbError(f"Run {self.run_id} is not finished (its status is {self.row.status}). {advice}.")

    @cached_property
    def study(self) -> Study:
        study = Study.model_validate(json.loads(self.row.settings))
        if study.learning.algorithm.startswith("python:"):
            study = study.attach_user_learner(user_defined.find_learner_class(*self._learner_record))
        if is_snapshot_key(study.tableaux.file) or is_snapshot_key(study.tableaux.teacher):
            study = study.attach_snapshots(self.model.snapshots)
        return drop_unused_settings(study)

    @cached_property
    def _learner_record(self) -> tuple[str, str | None, dict[str, Any]]:
        """The name, source text and description of a user-defined learner."""
        (row,) = (row for row in self.read_sources() if row.kind == "learner")
        return row.name, row.source, json.loads(row.description)

    def get_code_digest(self) -> str | None:
        """Return a short hash that distinguishes user-defined learners of one name, or None for a built-in learner."""
        if not self.study.user_learner:
            return None
        _, source, description = self._learner_record
        return str(description.get("fingerprint") or hashlib.sha256((source or "").encode()).hexdigest())[:8]

    def set_learner_class(self, learner_class: type[Learner]) -> None:
        """Use `learner_class` as the run's user-defined learner."""
        self.study = self.study.attach_user_learner(learner_class)
        vars(self).pop("_learner", None)

    def _refresh_learner_class(self) -> None:
        """Look up a user-defined learner again if it was undefined, or if its code or data have changed."""
        if self.study.user_learner and not user_defined.is_same_learner(
            self.study.user_learner, *self._learner_record[1:]
        ):
            self.set_learner_class(user_defined.find_learner_class(*self._learner_record))

    def _refresh_theory(self) -> None:
        """Analyses execute user code only for a user-defined theory. A running run keeps its learner class."""
        if self.row.status != "running" and self.study.user_learner and self._learner_record[2]["theory"] is None:
            self._refresh_learner_class()

    def require_code(self) -> None:
        """Raise StressdbError if the run's learner is user-defined, and no class in this process matches it."""
        self._refresh_learner_class()
        if issubclass(learner_class := get_learner_class(self.study), user_defined.LearnerStub):
            learner_class.raise_unavailable()

    def read_sources(self) -> list[Row[Any]]:
        """Return the kind, name and source text of each user-defined learner, constraint and language."""
        return sorted(self._read_run_rows(tables.run_source), key=lambda row: (row.kind, row.name))

    @cached_property
    def model(self) -> Model:
        ((content,),) = self.read_rows(select(tables.model.c.content).filter_by(model_id=self.row.model_id))
        return Model.from_bytes(content)

    @property
    def learner(self) -> Learner:
        """An instance of the run's algorithm, which provides its grammar."""
        self._refresh_theory()
        return self._learner

    @cached_property
    def _learner(self) -> Learner:
        return create_learner(self.study, self.model)

    @cached_property
    def transmission(self) -> Transmission:
        return create_transmission(self.study)

    @cached_property
    def digest(self) -> str:
        """The hash of the tableaux and languages, without the suffix that hashes the parameter names."""
        ((digest,),) = self.read_rows(select(tables.model.c.digest).filter_by(model_id=self.row.model_id))
        return str(digest).partition("-")[0]

    @cached_property
    def languages(self) -> list[Language]:
        table = tables.model_language
        columns = [table.c[tables.LANGUAGE_COLUMNS.get(name, name)] for name in Language.__dataclass_fields__]
        query = select(*columns).filter_by(model_id=self.row.model_id).order_by(table.c.place)
        return [Language(*row) for row in self.read_rows(query)]

    @cached_property
    def constraints(self) -> list[str]:
        """The names of the grammar's parameters. In EDL these are pairs of constraints."""
        table = tables.model_constraint
        query = select(table.c.name).filter_by(model_id=self.row.model_id).order_by(table.c.place)
        return [row.name for row in self.read_rows(query)]

    @cached_property
    def teachers(self) -> dict[str, int]:
        """Each teacher's learner count when the run is finished."""
        rows = sorted(self._read_run_rows(tables.run_teacher), key=lambda row: row.place)
        return {row.teacher: row.learners for row in rows}

    @property
    def is_exact(self) -> bool:
        """Whether each teacher has one fitted grammar, rather than a sample of learners."""
        return is_exact_fit(self.study)

    @property
    def has_sampling_error(self) -> bool:
        """False if all of a teacher's learners are identical by construction."""
        return self.transmission.is_iterated or get_learner_class(self.study).is_random(self.study)

    @property
    def unit(self) -> str:
        """The unit of the setting `words`: "word", or "step" for a batch learner and for agents."""
        return "step" if self.study.has_agents or get_learner_class(self.study).is_batch else "word"

    @property
    def has_probabilities(self) -> bool:
        """False if the run's theory of grammar is user-defined, and is unavailable in this process."""
        self._refresh_theory()
        return get_learner_class(self.study).theory is not user_defined.GrammarStub

    @property
    def has_flips(self) -> bool:
        """Whether the teachers include both a pattern and its flip."""
        return any({language.name, language.flip_of} <= self.teachers.keys() for language in self.languages)

    def choose_teachers(self, names: Sequence[str]) -> list[str]:
        """Return the teachers that match `names`, or every teacher if `names` is empty."""
        names = match_names(ensure_list(names), self.teachers)
        for name in names:
            if name not in self.teachers:
                raise create_unknown_name_error(f"teacher of run {self.run_id}", name, self.teachers)
        return list(dict.fromkeys(names or self.teachers))

    def get_language_indices(self, names: Iterable[str]) -> list[int]:
        """Return the index in `languages` of each of `names`."""
        indices = {language.name: index for index, language in enumerate(self.languages)}
        return [indices[name] for name in names]

    def read_parameters(self) -> dict[str, str]:
        return dict(sorted((row.key, row.value) for row in self._read_run_rows(tables.run_parameter)))

    def read_axes(self) -> dict[str, Any]:
        """Return the run's typed value on each axis of its sweep, in the order in which the axes were specified.

        A run has none if it is not part of a sweep, or was stored before format 0003.
        """
        rows = sorted(self._read_run_rows(tables.run_axis), key=lambda row: row.position)
        return {row.key: sweep_axes.decode_value(row.type, row.value) for row in rows}

    def read_tags(self) -> list[str]:
        return sorted(row.tag for row in self._read_run_rows(tables.run_tag))

    def read_attempts(self) -> list[dict[str, str]]:
        """Return the provenance of each command that simulated part of the run, oldest first."""
        attempts: dict[int, dict[str, str]] = {}
        for row in sorted(self._read_run_rows(tables.run_provenance)):
            attempts.setdefault(row.attempt, {})[row.key] = row.value
        return list(attempts.values())

    def read_results(self, analysis: str = "summary") -> dict[str, float | None]:
        """Return the stored findings of `analysis` under its default options."""
        rows = self.read_rows(select(tables.run_result).filter_by(run_id=self.run_id, analysis=analysis, options=""))
        return dict(sorted((row.key, row.value) for row in rows))

    def _read_run_rows(self, table: Table) -> Sequence[Row[Any]]:
        return self.read_rows(_build_run_query(table), {"run_id": self.run_id})

    def read_rows(self, query: Select[*tuple[Any, ...]], parameters: dict[str, Any] | None = None) -> Sequence[Any]:
        """Return the rows of `query`, or raise StressdbError if the run has been deleted."""
        with self.store.connect() as connection:
            rows = connection.execute(query, parameters).all()
            self.check_exists(connection)
        return rows

    def check_exists(self, connection: Connection) -> None:
        if not connection.scalar(_RUN_EXISTS, {"run_id": self.run_id, "uuid": self.uuid}):
            raise StressdbError(f"Run {self.run_id} has been deleted.")
