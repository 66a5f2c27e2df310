"""Collect a run's provenance: its command, platform and library versions."""

import platform
import shlex
import sys
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path

lazy from llvmlite import binding

from stressdb.tracker.store.passwords import redact_argument

NUMERICAL_LIBRARIES = ("stressdb", "numpy", "scipy", "numba", "llvmlite")
_get_version = cache(metadata.version)


def collect_environment() -> dict[str, str]:
    """Return everything besides the study on which bit-identical results depend."""
    return {
        "cpu": f"{platform.machine()} {binding.get_host_cpu_name()}",
        **{f"version.{library}": _get_version(library) for library in NUMERICAL_LIBRARIES},
    }


def collect_provenance() -> dict[str, str]:
    command = shlex.join(map(redact_argument, [Path(sys.argv[0]).name, *sys.argv[1:]]))
    return {
        "command": command.encode(errors="replace").decode(),
        "started_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "platform": platform.platform(),
        "version.python": platform.python_version(),
        **{f"version.{library}": _get_version(library) for library in ("sqlalchemy", "mlflow")},
    }
