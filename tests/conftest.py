import csv
import io
import json
import os
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from hypothesis import settings
from support.requirements import skip_or_fail
from support.servers import start_postgres

import stressdb
from stressdb.cli.main import invoke

os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", OPENBLAS_NUM_THREADS="1")
for name in ("STRESSDB_STORE", "STRESSDB_DB", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original_environment = dict(os.environ)
    yield
    for name in ("STRESSDB_STORE", "STRESSDB_DB"):
        if name not in original_environment:
            os.environ.pop(name, None)


@pytest.fixture(scope="session")
def peer_data():
    """Third-party files that the project may not redistribute, so even CI skips their tests if they are absent."""
    if not os.environ.get("STRESSDB_PEER_DATA"):
        pytest.skip("needs the directory that STRESSDB_PEER_DATA names")
    return Path(os.environ["STRESSDB_PEER_DATA"])


@pytest.fixture(scope="session")
def postgres():
    with start_postgres() as server:
        yield server or skip_or_fail("a PostgreSQL server, which is not installed")


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path, monkeypatch):
    """An empty store on each database, set as the default store."""
    monkeypatch.setenv("STRESSDB_STORE", str(tmp_path / "store"))
    if request.param == "postgresql":
        monkeypatch.setenv("STRESSDB_DB", request.getfixturevalue("postgres").create_database(f"t{uuid4().hex}"))
    return stressdb.Store()


@pytest.fixture
def cli(capsys):
    """Run a command line in this process."""

    def run_command(*arguments, code=0):
        capsys.readouterr()
        exit_code = invoke([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert exit_code == code, err
        return SimpleNamespace(
            out=out, err=err, json=lambda: json.loads(out), csv=lambda: list(csv.DictReader(io.StringIO(out)))
        )

    return run_command


@pytest.fixture(scope="session")
def paper_run(tmp_path_factory):
    """The windows study at the paper's size."""
    return stressdb.run(store=tmp_path_factory.mktemp("paper"), mirror=False)
