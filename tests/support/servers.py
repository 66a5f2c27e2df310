"""Real servers on loopback, for tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import psycopg

PASSWORD = "open-sesame-7"
STRESSDB = [sys.executable, "-c", "from stressdb.cli.main import main; main()"]


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"The condition was still false after {timeout_seconds} seconds."
        time.sleep(0.02)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def start_process(*command, **options):
    """Yield a subprocess, and kill it and its descendants on exit."""
    # A shell's background jobs ignore Ctrl-C, and so would their children.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([str(part) for part in command], text=True, preexec_fn=restore_sigint, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
                process.kill()


@dataclass
class Postgres:
    port: int

    def get_url(self, database):
        return f"postgresql://lab:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def execute(self, sql, database="postgres"):
        with psycopg.connect(self.get_url(database), autocommit=True) as connection:
            connection.execute(sql)

    def create_database(self, name):
        self.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)


@contextmanager
def start_postgres():
    """Yield a new server that requires a password, or None if PostgreSQL is not installed."""
    initdb_paths = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    if not any(initdb_paths):
        yield None
        return
    bin_directory, port = Path(next(filter(None, initdb_paths))).resolve().parent, find_free_port()
    user = "postgres" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # PostgreSQL cannot run as root.
    with TemporaryDirectory() as directory:
        Path(directory, "password").write_text(PASSWORD)
        if user:
            shutil.chown(directory, user)

        def run_program(program, *arguments):
            subprocess.run(
                [bin_directory / program, "-D", "data", *arguments],
                cwd=directory,
                user=user,
                check=True,
                capture_output=True,
            )

        run_program("initdb", "-U", "lab", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync")
        run_program("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {directory}")
        try:
            yield Postgres(port)
        finally:
            run_program("pg_ctl", "stop", "-m", "immediate")
