"""Keep the files that a run read, and write its study so that it needs no other file.

A stored file's name is `data-HASH/NAME`. NAME is the original, since it names a teacher. Files that were read from one
directory stay together, as a Praat grammar and its teacher must, and HASH is of their names and contents.
"""

import hashlib
import re
import zlib
from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from pathlib import PurePath

import tomli_w
from sqlalchemy import Connection, insert, select

from stressdb.simulations.config.file_settings import map_paths
from stressdb.simulations.core.snapshots import SNAPSHOT_NAME
from stressdb.tracker.store.stored_run import StoredRun
from stressdb.tracker.store.tables import data_file, run_file

NAME_PATTERN = re.compile(r"data-[0-9a-f]{12}/(?!\.\.?$)[^/\\\0]+")


def insert_files(connection: Connection, contents_by_path: Mapping[str, bytes]) -> list[dict[str, str]]:
    """Store the files that the store lacks, and return a row of `run_file`, without its `run_id`, for each file."""
    paths_by_directory, rows = defaultdict[PurePath, list[str]](list), []
    for path in sorted(contents_by_path):
        paths_by_directory[PurePath(path).parent].append(path)
    for paths in paths_by_directory.values():
        digest = hashlib.sha256()
        for path in paths:
            digest.update(PurePath(path).name.encode() + hashlib.sha256(contents_by_path[path]).digest())
        for path in paths:
            rows.append({"path": path, "name": (name := f"data-{digest.hexdigest()[:12]}/{PurePath(path).name}")})
            if not connection.scalar(select(data_file.c.name).filter_by(name=name)):
                insert_file(connection, name, contents_by_path[path])
    return rows


def insert_file(connection: Connection, name: str, content: bytes) -> None:
    connection.execute(insert(data_file), {"name": name, "content": zlib.compress(content, 1)})


def read_file_names(run: StoredRun) -> dict[str, str]:
    """Map each path that the run read to its stored name. A run of release 0.2.0 or earlier has none."""
    return {row.path: row.name for row in run.read_rows(select(run_file).filter_by(run_id=run.run_id))}


def read_file(run: StoredRun, name: str) -> bytes:
    ((content,),) = run.read_rows(select(data_file.c.content).filter_by(name=name))
    return zlib.decompress(content)


def render_study_files(run: StoredRun, paths: Mapping[str, str]) -> dict[str, bytes]:
    """Return study.toml, with any of `paths` replaced, and a file for each DataFrame that the run was read from."""
    settings, files = map_paths(run.study.as_dict(), lambda path: paths.get(path, path)), {}
    # The stem of the teacher's file, or else of the tableau file, is the teacher's name.
    stems = {"file": "tableaux" if run.study.tableaux.teacher else SNAPSHOT_NAME, "teacher": SNAPSHOT_NAME}
    for snapshot, (key, stem) in product(run.study.snapshots, stems.items()):
        if settings["tableaux"].get(key) == snapshot.key:
            settings["tableaux"][key], files[f"{stem}.tsv"] = f"{stem}.tsv", snapshot.content
    return files | {"study.toml": (_describe_extension(run) + tomli_w.dumps(settings)).encode()}


def _describe_extension(run: StoredRun) -> str:
    """Return TOML comments with the learner counts that the single setting `learners` cannot express."""
    return "".join(
        f"# The teacher {teacher!r} has {count} learners. To reproduce them, use `stressdb extend --teacher`.\n"
        for teacher, count in run.teachers.items()
        if count != run.study.learners
    )
