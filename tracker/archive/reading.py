"""Verify an archive, and import it. No member is extracted to a file or run as code."""

import hashlib
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from pyarrow import parquet
from pydantic import ValidationError

from stressdb.simulations.core import progress
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.text_files import MAX_BYTES
from stressdb.tracker.archive import manifest
from stressdb.tracker.archive.manifest import FORMAT_VERSION, MANIFEST_NAME, Manifest, Version, get_table_member
from stressdb.tracker.store import schema
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.transfer.arrow_tables import TABLES, build_schema
from stressdb.tracker.store.transfer.incoming import ImportResult, add_runs


class _DamageError(Exception):
    """The message says how an archive differs from one that stressdb wrote."""


def read_archive(path: Path, store: Store) -> ImportResult:
    """Add the archive's runs to `store`, which is created if necessary. On any error, nothing is added."""
    if not path.is_file():
        raise StressdbError(f"There is no file {path}. Give the archive itself, without unzipping it.")
    try:
        with ZipFile(path) as archive:
            progress.report("Checking the archive")
            _verify_archive(path, archive)
            progress.report("Importing")
            return add_runs(schema.create_store(store), partial(_iter_chunks, archive), archive.read)
    except (BadZipFile, EOFError, zlib.error, NotImplementedError, RuntimeError) as error:
        reason = f"it is truncated or damaged, or is no archive of stressdb ({error})"
    except (_DamageError, pa.ArrowException, ValidationError, KeyError) as error:
        detail = f"its {MANIFEST_NAME} is invalid" if isinstance(error, ValidationError) else error
        reason = f"it has been edited or damaged: {detail}"
    raise StressdbError(f"Cannot import {path}, since {reason}. Nothing was imported.")


def _verify_archive(path: Path, archive: ZipFile) -> None:
    """Check the sizes first, so that an oversized archive is refused before any of it is decompressed."""
    members = [member for member in archive.infolist() if not member.is_dir()]
    sizes = {member.filename: member.file_size for member in members}
    if MANIFEST_NAME not in sizes:
        raise BadZipFile(f"no {MANIFEST_NAME} at its top level")
    if any(member.header_offset < 0 for member in members):
        raise BadZipFile("bytes are missing before its index")
    for description, size, limit in [
        ("files", len(members), manifest.MAX_MEMBER_COUNT),
        ("bytes", sum(sizes.values()), manifest.MAX_ARCHIVE_BYTES),
        (f"bytes in {MANIFEST_NAME}", sizes[MANIFEST_NAME], manifest.MAX_MANIFEST_BYTES),
        *((f"bytes in {name}", size, MAX_BYTES) for name, size in sizes.items() if not name.startswith("tables/")),
    ]:
        _check_size(path, description, size, limit)
    text = archive.read(MANIFEST_NAME)
    if (version := Version.model_validate_json(text).stressdb_archive) > FORMAT_VERSION:
        raise StressdbError(
            f"{path} has a newer format ({version}) than this stressdb supports ({FORMAT_VERSION}). Upgrade stressdb."
        )
    checksums = Manifest.model_validate_json(text).checksums
    if unmatched := sorted(checksums.keys() ^ (sizes.keys() - {MANIFEST_NAME})):
        raise _DamageError(f"{unmatched[0]} was {'removed' if unmatched[0] in checksums else 'added'}")
    for name, checksum in checksums.items():
        with archive.open(name) as member:
            if hashlib.file_digest(member, "sha256").hexdigest() != checksum:  # type: ignore[call-overload]
                raise _DamageError(f"{name} does not match its checksum")
    for table in TABLES:
        with archive.open(name := get_table_member(table.name)) as member, parquet.ParquetFile(member) as file:
            if not file.schema_arrow.equals(build_schema(table)):
                raise _DamageError(f"{name} does not have the columns of format {FORMAT_VERSION}")
            for index in range(file.num_row_groups):
                size = file.metadata.row_group(index).total_byte_size
                _check_size(path, f"bytes in a row group of {name}", size, manifest.MAX_ROW_GROUP_BYTES)


def _check_size(path: Path, description: str, size: int, limit: int) -> None:
    if size > limit:
        raise StressdbError(f"{path} has {size:,} {description}; the limit is {limit:,}.")


def _iter_chunks(archive: ZipFile, table: Any) -> Iterator[Any]:
    with archive.open(get_table_member(table.name)) as member, parquet.ParquetFile(member) as file:
        for index in range(file.num_row_groups):
            yield file.read_row_group(index, use_threads=False)
