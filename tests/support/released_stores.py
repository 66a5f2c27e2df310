"""Restore and read the stores of released formats in `tests/stores/`."""

import gzip
import os
import subprocess

import pandas as pd
from sqlalchemy import inspect

from support import ROOT
from support.requirements import require_program


def restore_store(revision, store):
    if store.is_sqlite:
        store.folder.mkdir()
        store.file.write_bytes(gzip.decompress((ROOT / f"tests/stores/{revision}.sqlite.gz").read_bytes()))
    else:
        dump = gzip.decompress((ROOT / f"tests/stores/{revision}.postgresql.sql.gz").read_bytes())
        command = [require_program("psql"), "-q", "-v", "ON_ERROR_STOP=1", "-d", os.environ["STRESSDB_DB"]]
        subprocess.run(command, input=dump, check=True, capture_output=True)
    return store


def read_all_views(store):
    """Rows are sorted, because PostgreSQL's order changes with its query plan."""
    with store.connect() as connection:
        views = inspect(connection).get_view_names()
        frames = {view: pd.read_sql_query(f"SELECT * FROM {view}", connection) for view in views}
    return {view: frame.sort_values(list(frame), ignore_index=True) for view, frame in frames.items()}


def to_row_set(frame, columns):
    return set(frame[columns].to_csv(index=False).splitlines())
