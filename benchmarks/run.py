"""Print the benchmark table: every part, or those named. It needs Praat and PostgreSQL.

python benchmarks/run.py [PART...]
"""

import importlib
import os
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

PARTS = [
    "learner",
    "gla",
    "edl",
    "fit",
    "mixed",
    "error_rates",
    "commands",
    "mirror",
    "sweep",
    "store",
    "archives",
    "files",
    "metrical",
    "typology",
    "ranking",
    "populations",
    "words",
    "growth",
    "languages",
]


def main(parts: list[str]) -> None:
    os.environ.update(OPENBLAS_NUM_THREADS="1", MLFLOW_DISABLE_TELEMETRY="true")
    for name in ("STRESSDB_STORE", "STRESSDB_DB", "MLFLOW_TRACKING_URI", "PYTHONDONTWRITEBYTECODE"):
        os.environ.pop(name, None)
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))  # For its servers.
    if not set(parts) <= set(PARTS):
        sys.exit(f"{__doc__}\nThe parts are {', '.join(PARTS)}.")
    for part in parts or PARTS:
        print(f"\n## {part}\n")
        with TemporaryDirectory() as directory, chdir(directory):
            for line in importlib.import_module(part).run_benchmark(Path(directory)):
                print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
