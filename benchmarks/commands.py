"""Every command and its Python counterpart, on both databases, at three sizes."""

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

import praat
from rows import format_header, format_row, measure_process, measure_seconds
from support.servers import STRESSDB, start_postgres

import stressdb
from stressdb.tracker.runs.plans import plan_run

SIZES = {"tiny": 10, "paper": 2_500, "10×": 25_000}
TEACHER = "window-right-3"
QUERY = f"SELECT * FROM trajectories WHERE run_id = 1 AND teacher = '{TEACHER}'"


def build_calls(learners: int) -> dict[str, tuple[list[object], Callable[[], Any]]]:
    """Each command line, and the same in Python. The first makes run 1, and the later ones use it."""

    def load_first_run() -> stressdb.Run:
        return stressdb.load(1)

    def build_analysis_call(name: str) -> tuple[list[object], Callable[[], Any]]:
        return ["analyze", name, 1], lambda: getattr(load_first_run(), name)()

    size, python_options = ["--set", f"learners={learners}"], {"settings": {"learners": learners}}
    return {
        "run": (["run", *size], lambda: stressdb.run(**python_options)),
        "run --no-mirror": (["run", *size, "--no-mirror"], lambda: stressdb.run(**python_options, mirror=False)),
        "sync (one run)": (["sync"], stressdb.sync),
        **{
            f"analyze {name}": build_analysis_call(name)
            for name in (
                "summary",
                "success",
                "curves",
                "confusion",
                "generations",
                "fit",
                "gap",
                "goodness",
                "weights",
                "predictions",
            )
        },
        "analyze confusion --generation 100": (
            ["analyze", "confusion", 1, "--generation", 100],
            lambda: load_first_run().confusion(100),
        ),
        "analyze fit --plot": (
            ["analyze", "fit", 1, "--plot", "fit.pdf"],
            lambda: stressdb.figures.save(stressdb.figures.fit(load_first_run()), "fit.pdf"),
        ),
        "analyze compare": (["analyze", "compare", 1, 2], lambda: stressdb.compare(1, 2)),
        "runs": (["runs"], stressdb.runs),
        "show": (["show", 1], lambda: load_first_run().show()),
        "diff": (["diff", 1, 2], lambda: load_first_run().diff(stressdb.load(2))),
        "label": (["label", 1, "--tag", "a"], lambda: load_first_run().label(tags=["b"])),
        "sql (a teacher's trajectories)": (["sql", QUERY, "--format", "csv"], lambda: stressdb.sql(QUERY)),
        "export csv": (["export", 1, "--force"], lambda: load_first_run().export("run-1", force=True)),
        "export parquet": (
            ["export", 1, "--force", "--format", "parquet"],
            lambda: load_first_run().export("run-1", "parquet", force=True),
        ),
        "report": (["report", 1], lambda: stressdb.report(load_first_run())),
        "verify": (["verify", 1], lambda: load_first_run().verify()),
        "resume (nothing left)": (["resume", 1, "--no-mirror"], lambda: stressdb.resume(1, mirror=False)),
        "extend --learners 10": (
            ["extend", 1, "--learners", 10, "--no-mirror"],
            lambda: stressdb.extend(load_first_run(), 10, mirror=False),
        ),
        "delete": (["delete", 2, "--yes"], lambda: stressdb.load(2).delete()),
    }


def run_benchmark(directory: Path) -> Iterator[str]:
    os.chdir(directory)
    cells: dict[str, list[str]] = {}
    with start_postgres() as postgres:
        for database in ("SQLite", "PostgreSQL"):
            for learners in SIZES.values():
                os.environ["STRESSDB_STORE"] = f"{database}-{learners}"
                if database == "PostgreSQL":
                    os.environ["STRESSDB_DB"] = postgres.create_database(f"size{learners}")
                    postgres.create_database(f"size{learners}_python")
                for name, cell in _measure_calls(learners):
                    cells.setdefault(name, []).append(cell)
    del os.environ["STRESSDB_DB"]
    yield from format_header(
        "Seconds: command / Python", *(f"{database}, {size}" for database in ("SQLite", "PostgreSQL") for size in SIZES)
    )
    yield from (format_row(f"`{name}`", *row_cells) for name, row_cells in cells.items())
    yield ""
    yield from _measure_other_commands()
    yield from _measure_baselines()


def _measure_calls(learners: int) -> Iterator[tuple[str, str]]:
    """Python is timed at the paper's size, in a store of its own, and memory is shown at the largest."""
    for name, (arguments, call) in build_calls(learners).items():
        wall, megabytes = measure_process(*STRESSDB, *arguments)
        cell = f"{wall:.1f} ({megabytes:.0f} MB)" if learners == SIZES["10×"] else f"{wall:.1f}"
        if learners == SIZES["paper"]:
            python_store_variables = {
                name: f"{os.environ[name]}_python" for name in ("STRESSDB_STORE", "STRESSDB_DB") if name in os.environ
            }
            with patch.dict(os.environ, python_store_variables):
                cell += f" / {measure_seconds(call):.2f}"
        yield name, cell


def _measure_other_commands() -> Iterator[str]:
    yield from format_header("Command", "Seconds", "Peak MB")
    os.environ["STRESSDB_STORE"] = "others"
    for command in [
        "--help",
        "--version",
        "studies",
        "typology windows --theory hg",
        "tableau windows",
        "export windows --format praat",
        "analyze contingency",
        "run windows-chains",
        "run orientation-ngram --set learners=100",
        "run orientation-alignment --set learners=100",
        "analyze flip",
        "run gordon",
        "analyze attestation",
        "reproduce --store empty",
        "reproduce --store empty",
        "extend 1 --until 10% --store empty",
    ]:
        yield format_row(f"`{command}`", *measure_process(*STRESSDB, *command.split()))


def _measure_baselines() -> Iterator[str]:
    planned_run = plan_run("windows")
    warm, megabytes = min(measure_process(*STRESSDB, "run") for _ in range(3))
    bare = 187.5e6 / max(
        praat.measure_words_per_second(planned_run.study, planned_run.model, list(planned_run.learners))
        for _ in range(3)
    )
    cold, _ = measure_process(
        *STRESSDB, "run", "--store", "first", env=os.environ | {"NUMBA_CACHE_DIR": str(Path("numba").resolve())}
    )
    import_seconds, _ = min(measure_process(sys.executable, "-c", "import mlflow") for _ in range(3))
    yield f"\nA warm `stressdb run` takes {warm:.1f} s and {megabytes:.0f} MB."
    yield f"Praat's bare loop takes {bare:.0f} s for the same words: {bare / warm:.0f} times as long."
    yield f"The first run, which compiles the learner and makes both databases, takes {cold:.1f} s."
    yield f"`import mlflow` takes {import_seconds:.2f} s."
