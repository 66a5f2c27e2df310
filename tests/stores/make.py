"""Write a small store of the current format, on both databases, for later releases to open.

Usage: python tests/stores/make.py
"""

import gzip
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

OUTPUT_DIRECTORY = Path(__file__).resolve().parent
sys.path.append(str(OUTPUT_DIRECTORY.parent))

from support import ROOT  # noqa: E402
from support.servers import start_postgres  # noqa: E402

import stressdb  # noqa: E402
from stressdb.simulations.core import progress  # noqa: E402
from stressdb.tracker.store import annotations, schema  # noqa: E402

SMALL_SETTINGS = {
    "learners": 4,
    "words": 100,
    "checkpoints": 2,
    "lengths.max": 4,
    "teachers": "window-right-2,fixed-left-3",
}


def has_final_stress(candidate):
    return candidate.stress.endswith("1")


def stop_after_first_batch(stage, completed_count, total_count):
    if completed_count:
        raise KeyboardInterrupt


def fill_store(store):
    """Store one run of each kind and a sweep, and remove everything that identifies this machine."""

    def run_study(name, study, settings):
        return stressdb.run(study, settings, name=name, store=store, mirror=False)

    plain = run_study("plain", "windows", SMALL_SETTINGS)
    annotations.attach_files(plain.stored, {"report/report.html": b"<p>A report</p>"})
    stressdb.extend(plain, 2, name="extended", mirror=False)
    run_study("chained", "windows-chains", SMALL_SETTINGS | {"teachers": [], "chains.generations": 3})
    run_study("fitted", ROOT / "examples/clusters.csv", {"prior.sd": 10})
    run_study(
        "factorial", ROOT / "examples/midpoint.toml", {"learners": 2, "words": 100, "checkpoints": 2, "lengths.max": 4}
    )
    run_study("lexicon", ROOT / "examples/lexicon.toml", {"learners": 2, "words": 100, "checkpoints": 2})
    run_study("pairwise", "windows", SMALL_SETTINGS | {"learning.algorithm": "edl", "learners": 2, "words": 5})
    run_study("own-constraint", stressdb.study("windows", constraints={"Final": has_final_stress}), SMALL_SETTINGS)
    stressdb.sweep("windows", {"learning.rate": [0.05, 0.2]}, SMALL_SETTINGS, name="swept", store=store, mirror=False)
    with suppress(KeyboardInterrupt), progress.register_listener(stop_after_first_batch):
        run_study("stopped", "windows", SMALL_SETTINGS | {"words": 200})
    with store.begin_write() as connection:
        for table, column in [("run", "settings"), ("run_parameter", "value")]:
            connection.exec_driver_sql(f"UPDATE {table} SET {column} = replace({column}, '{ROOT}', '/home/lab')")
        connection.exec_driver_sql("UPDATE run SET created_by = 'lab'")
        connection.exec_driver_sql("UPDATE run_provenance SET value = 'Linux' WHERE key = 'platform'")


def main():
    revision = schema.list_revisions()[-1]
    with TemporaryDirectory() as directory, start_postgres() as postgres:
        fill_store(store := stressdb.Store(Path(directory, "sqlite")))
        with closing(sqlite3.connect(store.file)) as database:
            database.execute("VACUUM")
        (OUTPUT_DIRECTORY / f"{revision}.sqlite.gz").write_bytes(gzip.compress(store.file.read_bytes(), mtime=0))
        fill_store(stressdb.Store(Path(directory, "postgresql"), url := postgres.create_database("released")))
        dump = subprocess.run(["pg_dump", "--no-owner", "--no-privileges", url], capture_output=True, check=True).stdout
        portable = re.sub(rb"(?m)^(--|\\(un)?restrict ).*\n", b"", dump)
        (OUTPUT_DIRECTORY / f"{revision}.postgresql.sql.gz").write_bytes(gzip.compress(portable, mtime=0))


if __name__ == "__main__":
    main()
