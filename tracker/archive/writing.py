"""Write finished runs to an archive."""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import pyarrow as pa
from pyarrow import parquet

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.archive.anonymization import Anonymizer, list_portable_paths
from stressdb.tracker.archive.manifest import FORMAT_VERSION, MANIFEST_NAME, Manifest, get_table_member
from stressdb.tracker.store import data_files
from stressdb.tracker.store.run_lookup import describe_runs
from stressdb.tracker.store.stored_run import StoredRun, deduplicate_runs
from stressdb.tracker.store.transfer.arrow_tables import TABLES, build_schema
from stressdb.tracker.store.transfer.outgoing import iter_table_chunks


def write_archive(runs: Sequence[StoredRun], path: Path, force: bool) -> None:
    """Write `path` atomically. An existing file is replaced only with `force`."""
    runs = sorted(deduplicate_runs(runs), key=lambda run: run.run_id)
    if len({str(run.store) for run in runs}) != 1:
        raise StressdbError(f"An archive needs one or more runs of one store, got {len(runs)} runs.")
    if path.suffix.lower() != ".zip" or path.is_dir():
        raise StressdbError(f"An archive must be written to a file whose name ends in .zip, got {path}.")
    if path.exists() and not force:
        raise StressdbError(f"{path} exists. Choose another file, or replace it with --force.")
    try:
        target = Path(os.path.realpath(path))
        with TemporaryDirectory(dir=target.parent, prefix=".stressdb-") as directory, runs[0].store.reuse_connections():
            with ZipFile(Path(directory) / "archive", "w", ZIP_DEFLATED, compresslevel=1) as archive:
                _ArchiveWriter(archive, Path(directory)).write_runs([run.require_finished() for run in runs])
            for run in runs:
                run.refresh()  # Raises if it was deleted meanwhile, when its rows may be incomplete.
            (Path(directory) / "archive").replace(target)
    except OSError as error:
        raise StressdbError(f"Cannot write {path}: {error.strerror or error}.") from None


class _ArchiveWriter:
    def __init__(self, archive: ZipFile, scratch_directory: Path) -> None:
        self.archive, self.scratch_file, self.checksums = archive, scratch_directory / "table", dict[str, str]()

    def write_runs(self, runs: Sequence[StoredRun]) -> None:
        self._add_bytes("README.txt", Path(__file__).with_name("README.txt").read_bytes())
        anonymizer = Anonymizer({run.run_id: self._add_study(run) for run in runs})
        if incomplete_ids := [
            run_id
            for run_id, paths in anonymizer.paths_by_run.items()
            if not set(paths.values()) <= self.checksums.keys()
        ]:
            logging.getLogger("stressdb").warning(
                "%s did not keep the files that were read, so the archive has only the compiled tableaux.",
                describe_runs(incomplete_ids),
            )
        for index, table in enumerate(TABLES):
            progress.report("Archiving", index, len(TABLES))
            chunks = iter_table_chunks(runs[0].store, table, [run.run_id for run in runs])
            if convert := anonymizer.get_converter(table.name):
                chunks = (pa.Table.from_pylist(list(map(convert, chunk.to_pylist())), chunk.schema) for chunk in chunks)
            self._add_table(table.name, build_schema(table), chunks)
        manifest = Manifest(stressdb_archive=FORMAT_VERSION, checksums=self.checksums)
        self.archive.writestr(MANIFEST_NAME, manifest.model_dump_json(indent=1))

    def _add_study(self, run: StoredRun) -> dict[str, str]:
        """Add a run's study and data files, and return the portable form of each of its paths."""
        stored_names = data_files.read_file_names(run)
        for name in sorted(set(stored_names.values()) - self.checksums.keys()):
            self._add_bytes(name, data_files.read_file(run, name))
        paths = list_portable_paths(run, stored_names)
        for name, content in data_files.render_study_files(run, {path: f"../{paths[path]}" for path in paths}).items():
            self._add_bytes(f"run-{run.run_id}/{name}", content)
        return paths

    def _add_bytes(self, name: str, content: bytes) -> None:
        self.archive.writestr(name, content)
        self.checksums[name] = hashlib.sha256(content).hexdigest()

    def _add_table(self, table_name: str, schema: Any, chunks: Iterator[Any]) -> None:
        """A table is not compressed again, so that it can be read without extracting it."""
        text_columns = [field.name for field in schema if field.type == pa.large_string()]
        with parquet.ParquetWriter(self.scratch_file, schema, use_dictionary=text_columns) as writer:
            for chunk in chunks:
                writer.write_table(chunk)
        self.archive.write(self.scratch_file, get_table_member(table_name), ZIP_STORED)
        with self.scratch_file.open("rb") as file:
            self.checksums[get_table_member(table_name)] = hashlib.file_digest(file, "sha256").hexdigest()
