"""`archive` and `import` beside `export --format parquet`, as commands, on SQLite and PostgreSQL."""

from collections.abc import Iterator
from pathlib import Path

from rows import format_header, format_row, measure_process
from support.servers import STRESSDB, start_postgres

STUDIES = {
    "`windows`, 600 learners": ["windows", "--set=learners=20"],
    "`windows`, 6,000 learners": ["windows", "--set=learners=200"],
    "`windows`, 60,000 learners": ["windows", "--set=learners=2000", "--set=words=100"],
    "`windows`, 600,000 learners": ["windows", "--set=learners=20000", "--set=words=100"],
    "An exact fit": [Path(__file__).resolve().parents[1] / "examples/clusters.csv"],
}


def run_benchmark(directory: Path) -> Iterator[str]:
    yield from format_header("Run", "Store", "`export`, seconds", "`archive`, ratio", "`import`, ratio", "Peak MB")
    with start_postgres() as postgres:
        for index, (title, arguments) in enumerate(STUDIES.items()):
            names = [f"source{index}", f"target{index}"]
            for database, (source, target) in {
                "SQLite": [f"--store={name}" for name in names],
                "PostgreSQL": [f"--db={postgres.create_database(name)}" for name in names],
            }.items():
                measure_process(*STRESSDB, "run", *arguments, source, "--no-mirror")
                export_seconds, _ = measure_process(
                    *STRESSDB, "export", 1, source, "--format=parquet", "--to=exported", "--force"
                )
                measurements = [
                    measure_process(*STRESSDB, "archive", 1, source, "--to=run.zip", "--force"),
                    measure_process(*STRESSDB, "import", "run.zip", target),
                ]
                ratios = [seconds / export_seconds for seconds, _ in measurements]
                yield format_row(title, database, export_seconds, *ratios, max(size for _, size in measurements))
