"""Serve a store's mirror on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TextIO

from stressdb.simulations.core.errors import StressdbError
from stressdb.tracker.mlflow import connection
from stressdb.tracker.mlflow.client import NO_TELEMETRY
from stressdb.tracker.store.database import Store
from stressdb.tracker.store.passwords import redact

HOST = "127.0.0.1"
DEFAULT_PORTS = range(5000, 5100)
APP = "stressdb.tracker.mirror.pages:app"
UNUSED_FEATURES = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
"""Features that a mirror does not use."""


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    edit_log: TextIO
    """The file to which `pages.py` appends the id of each entry that a request has edited."""

    def is_running(self) -> bool:
        return self.process.poll() is None

    def read_edited_ids(self) -> set[str]:
        """The ids of the entries edited since the previous call."""
        return set(self.edit_log.read().split())


def choose_port(requested_port: int | None) -> int:
    """Return `requested_port` if it is free, or else the first free default port. On macOS, AirPlay uses 5000."""
    for port in [requested_port] if requested_port else DEFAULT_PORTS:
        try:
            socket.create_server((HOST, port)).close()
        except OSError as error:
            reason = error.strerror
            continue
        # macOS lets a port be bound on loopback while another program listens to it on every address.
        if not _is_listening(port):
            return port
        reason = "another program is using it"
    raise StressdbError(f"Cannot serve on port {port}: {reason}. Choose another with --port.")


@contextmanager
def start_server(store: Store, port: int) -> Iterator[Server]:
    """Yield MLflow's server once it accepts connections, and terminate it on exit."""
    command = [sys.executable, "-P", "-m", "uvicorn", APP, "--interface", "wsgi", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--no-access-log"]
    environment = os.environ | NO_TELEMETRY | UNUSED_FEATURES
    # Private variables, through which `mlflow server` configures the app. pages.py says why that is not used.
    environment["_MLFLOW_SERVER_FILE_STORE"] = connection.get_tracking_uri() or connection.get_local_uri(store)
    environment["_MLFLOW_SERVER_ARTIFACT_ROOT"] = (store.folder / "artifacts").as_uri()
    with (
        TemporaryDirectory() as directory,
        Path(directory, "edits").open("w+", encoding="utf-8") as edit_log,
        TemporaryFile() as output,
        subprocess.Popen(
            command, env=environment | {"_STRESSDB_EDIT_LOG": edit_log.name}, stdout=output, stderr=output
        ) as server,
    ):
        try:
            while not _is_listening(port):
                if server.poll() is not None:
                    output.seek(0)
                    raise StressdbError(
                        f"MLflow's server stopped: {redact(output.read().decode(errors='replace'))[-500:]}"
                    )
                time.sleep(0.1)
            yield Server(server, edit_log)
        finally:
            server.terminate()


def _is_listening(port: int) -> bool:
    with suppress(OSError), socket.create_connection((HOST, port), timeout=1):
        return True
    return False
