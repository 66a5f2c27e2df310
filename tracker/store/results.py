"""Store the results of analyses: their findings, and each run's summary.

A stored summary is valid only for the code that computed it, so any change to stressdb's code invalidates it.
"""

import hashlib
import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from sqlalchemy import Table, delete, insert, select

from stressdb.tracker.store.database import StoreError
from stressdb.tracker.store.stored_run import StoredRun
from stressdb.tracker.store.tables import run_result, run_summary


def replace_results(run: StoredRun, analysis: str, options: Mapping[str, object], values: Mapping[str, float]) -> None:
    """Store `values` as the findings of `analysis` under `options`. A non-finite value is stored as NULL."""
    options_text = " ".join(f"{name}={value}" for name, value in sorted(options.items()) if value)
    rows = [{"key": key, "value": value if math.isfinite(value) else None} for key, value in values.items()]
    _replace_rows(run, run_result, rows, analysis=analysis, options=options_text)


def read_summary(run: StoredRun) -> Any:
    """Return the content that `replace_summary` stored, or None if it is missing or other code computed it."""
    rows = run.read_rows(select(run_summary.c.content).filter_by(run_id=run.run_id, code=_compute_code_digest()))
    return json.loads(rows[0].content) if rows else None


def replace_summary(run: StoredRun, content: Any) -> None:
    """Store `content`, which consists of JSON types and NumPy scalars."""
    text = json.dumps(content, default=lambda scalar: scalar.item())
    _replace_rows(run, run_summary, [{"code": _compute_code_digest(), "content": text}])


def _replace_rows(run: StoredRun, table: Table, rows: Sequence[dict[str, Any]], **keys: str) -> None:
    """Replace the rows of `run` that match `keys`. A StoreError is ignored, so a read-only store can be analysed."""
    shared_values = {"run_id": run.run_id, **keys}
    with suppress(StoreError), run.store.begin_write() as connection:
        run.check_exists(connection)
        connection.execute(delete(table).filter_by(**shared_values))
        connection.execute(insert(table), [row | shared_values for row in rows])


@cache
def _compute_code_digest() -> str:
    directories = (Path(str(resources.files(package))) for package in ("stressdb.simulations", "stressdb.tracker"))
    files = (file for path in directories for pattern in ("*.py", "*.toml") for file in sorted(path.rglob(pattern)))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
