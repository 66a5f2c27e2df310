"""Stores that are read-only, on a full disk or a network path, or on a server with non-default settings."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path, PureWindowsPath

import pytest
from support.released_stores import restore_store
from support.requirements import skip_or_fail
from support.runs import SMALL_SETTINGS, as_options, read_run_contents, run_small_study
from support.servers import STRESSDB

import stressdb
from stressdb import StressdbError
from stressdb.tracker.store import sqlite_file, user_sql

WRITE_AND_CRASH_SCRIPT = """
import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
connection.execute("UPDATE run SET name = 'logged' WHERE run_id = 2")
os._exit(0)
"""


def remove_write_access(monkeypatch):
    """Make `os.access` deny writes in this process. File permissions would have no effect on root."""
    access = os.access
    monkeypatch.setattr(os, "access", lambda path, mode, **options: mode != os.W_OK and access(path, mode, **options))


def test_read_only_reader_fails_on_concurrent_write(monkeypatch):
    run_small_study({"learners": 2000})
    expected = read_run_contents(1)
    remove_write_access(monkeypatch)

    def read_during_write():
        with user_sql.execute_query(stressdb.Store(), "SELECT * FROM outcomes") as (_, rows):
            next(rows)
            subprocess.run(
                [*STRESSDB, "run", *as_options(SMALL_SETTINGS), "--no-mirror"], check=True, capture_output=True
            )
            list(rows)

    with pytest.raises(StressdbError, match=r"it is being written.*Try again"):
        read_during_write()
    assert read_run_contents(1) == expected


def test_read_only_reader_sees_commits_of_open_writer(monkeypatch):
    run_small_study()
    with closing(sqlite3.connect(stressdb.Store().file, isolation_level=None)) as writer:
        writer.execute("UPDATE run SET name = 'new'")
        remove_write_access(monkeypatch)
        assert stressdb.runs().name.tolist() == ["new"]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=30m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True, check=False).returncode:
        skip_or_fail("permission to mount a tmpfs")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill_disk(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(65_536))


@pytest.mark.parametrize("scenario", ["full", "after_crash", "nearly_full"])
def test_full_disk_allows_listing_analysis_and_deletion(small_disk, cli, monkeypatch, scenario):
    monkeypatch.setenv("STRESSDB_STORE", str(small_disk / "store"))
    run_small_study({"learners": 4000, "checkpoints": 25})
    run_small_study()
    expected, curves, summary = read_run_contents(2), cli("analyze", "curves", 1).out, cli("analyze", 1).out
    if scenario == "after_crash":
        subprocess.run([sys.executable, "-c", WRITE_AND_CRASH_SCRIPT, stressdb.Store().file], check=True)
        Path(f"{stressdb.Store().file}-shm").unlink()
    fill_disk(small_disk)
    if scenario == "nearly_full":
        os.truncate(small_disk / "filler", (small_disk / "filler").stat().st_size - 50_000)
    assert stressdb.runs().set_index("run_id").name.fillna("")[2] == ("logged" if scenario == "after_crash" else "")
    assert cli("analyze", "curves", 1).out == curves
    assert cli("analyze", 1).out == summary
    assert "disk is full" in cli("run", *as_options(SMALL_SETTINGS), code=2).err
    cli("delete", 1, "--yes")
    assert (stressdb.runs().run_id.tolist(), read_run_contents(2)) == ([2], expected)
    assert stressdb.sql("SELECT count(*) FROM batch_learner").iloc[0, 0] == 36
    assert shutil.disk_usage(small_disk).free > 3_000_000
    assert read_run_contents(run_small_study().id) == expected


@pytest.mark.slow
def test_upgraded_store_shrinks_after_deletion(cli):
    file = restore_store("0001", stressdb.Store()).file
    cli("db", "upgrade")
    run = run_small_study({"learners": 2000})
    before = file.stat().st_size
    run.delete()
    assert file.stat().st_size < before / 2


def test_sql_ascii_database_in_another_time_zone(postgres):
    postgres.execute("CREATE DATABASE plain ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    postgres.execute("ALTER DATABASE plain SET timezone = 'Asia/Tokyo'")
    store = stressdb.Store(db=postgres.get_url("plain"))
    run_small_study(name="ʃwá", store=store)
    name, time, text = stressdb.sql("SELECT name, created_at, created_at::text AS text FROM runs", store).iloc[0]
    assert (name, time.utcoffset().total_seconds(), text[-3:]) == ("ʃwá", 0, "+00")


def test_windows_path_uri_has_no_host(tmp_path):
    assert sqlite_file.to_uri(PureWindowsPath(r"\\server\lab\a b#.sqlite")) == "file:////server/lab/a%20b%23.sqlite"
    assert sqlite_file.to_uri(PureWindowsPath(r"C:\lab\a.sqlite")) == "file:///C:/lab/a.sqlite"
    sqlite_file.connect(Path(f"/{tmp_path}/a b#?.sqlite")).close()  # It begins with //, as a network path does.
    assert (tmp_path / "a b#?.sqlite").exists()


def test_read_only_store_can_be_analyzed(cli, monkeypatch):
    run_small_study()
    before = Path("stressdb-store/stressdb.sqlite").read_bytes()
    remove_write_access(monkeypatch)
    assert "window-right-3" in cli("analyze", "curves").out
    assert "Cannot write to the store" in cli("run", code=2).err
    assert Path("stressdb-store/stressdb.sqlite").read_bytes() == before
