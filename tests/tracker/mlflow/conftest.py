import shutil

import pytest
from support.runs import run_small_study

import stressdb
from stressdb.tracker.mlflow import content


@pytest.fixture(autouse=True)
def without_figures(request, monkeypatch):
    """Figures take most of the time of a sync."""
    if "with_figures" not in request.fixturenames:
        monkeypatch.setattr(content, "MAX_FIGURES", 0)


@pytest.fixture
def with_figures():
    """Request this fixture to have `sync` draw figures."""


@pytest.fixture(scope="session")
def mirrored_store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mirrored")
    run_small_study(store=directory)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(content, "MAX_FIGURES", 0)
        stressdb.sync(directory)
    return directory


@pytest.fixture
def mirrored_run(mirrored_store):
    """A small run in the default store, with its mirror. Copying one is quicker than making MLflow's database."""
    from mlflow.tracking._tracking_service import utils

    utils._artifact_repos_cache.clear()  # The tests' client would look for an entry's files in an earlier copy.
    shutil.copytree(mirrored_store, "stressdb-store")
    stressdb.sync()
    return stressdb.load(1)
