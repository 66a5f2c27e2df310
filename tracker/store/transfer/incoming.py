"""Add another store's runs to a store, in one transaction."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from sqlalchemy import Connection, Table, delete, insert, select, update

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.store import array_codec, data_files, sweeps, tables
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.edits import choose_unused_name, read_used_names
from stressdb.tracker.store.transfer.arrow_tables import PARENT_UUID, TABLES, insert_arrow
from stressdb.tracker.store.writer import insert_returning_key, reserve_run_ids

type ChunkReader = Callable[[Table], Iterator[Any]]
"""Yields a table's rows as Arrow tables, with the other store's ids."""


@dataclass
class ImportResult:
    run_ids: list[int] = field(default_factory=list)
    """This store's id of each run, whether it was added or was already there."""
    added_run_ids: list[int] = field(default_factory=list)
    new_names: dict[str, str] = field(default_factory=dict)
    """The name that each run or sweep got because its own was taken."""


def add_runs(store: Store, read_chunks: ChunkReader, read_file: Callable[[str], bytes]) -> ImportResult:
    """Add the runs whose UUIDs the store lacks. `read_file` returns the content of a data file by its name."""
    with store.begin_write() as connection:
        connection.execute(select(tables.run_counter).with_for_update())  # Blocks concurrent imports and new runs.
        transfer = _Transfer(connection, read_chunks)
        transfer.add_runs(read_file)
    return transfer.result


class _Transfer:
    def __init__(self, connection: Connection, read_chunks: ChunkReader) -> None:
        self.connection, self.read_chunks, self.result = connection, read_chunks, ImportResult()
        self.new_ids: dict[str, dict[int, int]] = {"model_id": {}, "run_id": {}, "batch_id": {}}
        """By column, the id here of each row that is added. Rows with any other id are skipped."""

    def add_runs(self, read_file: Callable[[str], bytes]) -> None:
        all_runs = list(self._iter_rows(tables.run))
        ids_by_uuid = dict(self.connection.execute(select(tables.run.c.uuid, tables.run.c.run_id)).all())
        if runs := [run for run in all_runs if run["uuid"] not in ids_by_uuid]:
            self.result.added_run_ids = reserve_run_ids(self.connection, len(runs))
            for run, run_id in zip(runs, self.result.added_run_ids, strict=True):
                self.new_ids["run_id"][run["run_id"]] = ids_by_uuid[run["uuid"]] = run_id
            self._insert_runs(runs, ids_by_uuid, self._ensure_models({run["model_id"] for run in runs}))
            self._insert_batches()
            self._ensure_files(read_file)
            for table in TABLES:
                if table not in (tables.model, tables.run, tables.batch):
                    self._copy_rows(table)
        self._link_parents(all_runs, ids_by_uuid)
        self.result.run_ids = [ids_by_uuid[run["uuid"]] for run in all_runs]

    def _iter_rows(self, table: Table) -> Iterator[dict[str, Any]]:
        return (row for chunk in self.read_chunks(table) for row in chunk.to_pylist())

    def _iter_new_run_rows(self, table: Table) -> Iterator[dict[str, Any]]:
        return (row for row in self._iter_rows(table) if row["run_id"] in self.new_ids["run_id"])

    def _ensure_models(self, model_ids: set[int]) -> dict[int, int]:
        """Return the id here of each of `model_ids`, and insert the models that the store lacks."""
        local_ids = {}
        for row in self._iter_rows(tables.model):
            if (model_id := row.pop("model_id")) in model_ids:
                local_id = self.connection.scalar(select(tables.model.c.model_id).filter_by(digest=row["digest"]))
                if local_id is None:
                    local_id = self.new_ids["model_id"][model_id] = insert_returning_key(
                        self.connection, tables.model, row
                    )
                local_ids[model_id] = local_id
        return local_ids

    def _insert_runs(self, runs: list[dict[str, Any]], ids_by_uuid: dict[str, int], model_ids: dict[int, int]) -> None:
        """A run rejoins any runs of its sweep that are already here."""
        used_names, run = read_used_names(self.connection), tables.run.c
        stored_sweeps = self.connection.execute(select(run.uuid, run.sweep).where(run.sweep.is_not(None)))
        sweep_names = {sweeps.get_prefix(uuid): name for uuid, name in stored_sweeps}

        def claim_name(name: str) -> str:
            used_names.add(unused_name := choose_unused_name(name, used_names))
            if unused_name != name:
                self.result.new_names[name] = unused_name
            return unused_name

        names_by_sweep: dict[str, str] = {}
        for row in runs:
            if sweep := row["sweep"]:
                if sweep not in names_by_sweep:
                    names_by_sweep[sweep] = sweep_names.get(sweeps.get_prefix(row["uuid"])) or claim_name(sweep)
                row["sweep"] = names_by_sweep[sweep]
            row["name"] = row["name"] and claim_name(row["name"])
            row["run_id"], row["model_id"] = ids_by_uuid[row["uuid"]], model_ids[row["model_id"]]
            row["parent_run_id"] = None
            self.connection.execute(delete(tables.deleted_run).filter_by(uuid=row["uuid"]))
        self.connection.execute(
            insert(tables.run), [{key: row[key] for key in row.keys() - {PARENT_UUID}} for row in runs]
        )

    def _link_parents(self, runs: list[dict[str, Any]], ids_by_uuid: dict[str, int]) -> None:
        """Link each extension to its parent, also if the extension was imported before."""
        for row in runs:
            if parent_id := ids_by_uuid.get(row[PARENT_UUID]):
                self.connection.execute(update(tables.run).filter_by(uuid=row["uuid"]).values(parent_run_id=parent_id))

    def _insert_batches(self) -> None:
        batch_ids = {row["batch_id"] for row in self._iter_new_run_rows(tables.run_batch)}
        for row in self._iter_rows(tables.batch):
            if (batch_id := row.pop("batch_id")) in batch_ids:
                values = {
                    name: array_codec.encode_rows(np.array([value]), self.connection.dialect.name == "sqlite")[0]
                    if isinstance(value, list)
                    else value
                    for name, value in row.items()
                }
                self.new_ids["batch_id"][batch_id] = insert_returning_key(self.connection, tables.batch, values)

    def _ensure_files(self, read_file: Callable[[str], bytes]) -> None:
        for name in {row["name"] for row in self._iter_new_run_rows(tables.run_file)}:
            if not data_files.NAME_PATTERN.fullmatch(name):
                raise StressdbError(f"{name!r} is not the name of a data file.")
            stored = self.connection.scalar(select(tables.data_file.c.content).filter_by(name=name))
            if stored is None:
                data_files.insert_file(self.connection, name, read_file(name))
            elif zlib.decompress(stored) != read_file(name):
                raise StressdbError(f"The store has another file with the name {name!r}.")

    def _copy_rows(self, table: Table) -> None:
        id_maps = {
            name: (pa.array(list(ids), pa.int64()), pa.array(list(ids.values()), pa.int64()))
            for name, ids in self.new_ids.items()
            if name in table.columns
        }
        for chunk in self.read_chunks(table):
            for name, (old_ids, new_ids) in id_maps.items():
                ids = new_ids.take(compute.index_in(chunk[name], old_ids))
                chunk = chunk.set_column(chunk.schema.get_field_index(name), name, ids).filter(compute.is_valid(ids))
            insert_arrow(self.connection, table, chunk)
