"""Release 0.1.0, from this clone's history, to time beside today's code."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

COMMIT = "85e12be"


def build_environment(directory: Path) -> dict[str, str]:
    """Extract the release into `directory`, and return environment variables under which Python imports it."""
    archive = subprocess.run(["git", "archive", COMMIT], cwd=Path(__file__).parents[1], capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(directory / "released")
    return os.environ | {"PYTHONPATH": str(directory / "released/.typing")}


def measure_cpu_seconds(setup: str, workload: str, environment: dict[str, str] | None = None) -> float:
    """Return the CPU time of the statements in `workload`, run in a new process after `setup`."""
    program = (
        f"import time, stressdb\n{setup}\nstart = time.process_time()\n{workload}\nprint(time.process_time() - start)"
    )
    return float(
        subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, check=True).stdout
    )
