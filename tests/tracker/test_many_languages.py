"""A factorial typology of hundreds of languages: results match dense methods, and output size is bounded."""

import csv
import math
from dataclasses import replace

import numpy as np
import pytest
from support.simulations import load_and_compile

import stressdb
from stressdb.simulations.engine import outcomes
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.tracker.analysis import selection
from stressdb.tracker.mlflow import connection

pytestmark = pytest.mark.slow

FACTORIAL_SETTINGS = {"typology.factorial": "hg", "learners": 8, "words": 500, "checkpoints": 2}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return stressdb.run("windows", FACTORIAL_SETTINGS, store=tmp_path_factory.mktemp("many"), mirror=False)


@pytest.fixture(scope="module")
def reference(run):
    """The languages' names, and their dense confusion matrix with reflections and twins pooled."""
    languages = run.stored.languages
    names = [language.name for language in languages]
    counts = run.confusion().pivot_table("learners", "teacher", "learned", "sum", fill_value=0)
    counts = counts.reindex(index=names, columns=names, fill_value=0).to_numpy(float)
    reflections = [names.index(language.reflection) for language in languages]
    to_outcome = np.eye(len(names))[[names.index(language.same_as or language.name) for language in languages]]
    counts = to_outcome @ to_outcome.T @ (counts + counts[reflections][:, reflections] @ to_outcome)
    return names, counts / counts.sum(axis=1, keepdims=True)


def compute_uniform_start(run):
    is_start = np.array([language.listed and not language.same_as for language in run.stored.languages])
    return is_start / is_start.sum()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"outcome.distance": "sse"},
        {"outcome.likelihood": "tokens", "words": 20},
        {"words": 1, "learning.initial": 0, "learning.rate": 1e-300},
        {"lengths.frequencies": {str(length): float(length < 5) for length in range(2, 9)}},
    ],
)
def test_pruning_languages_changes_no_outcome(run, settings, monkeypatch):
    simulator = Simulator(load_and_compile("windows", {"words": 500} | settings)[0], build_model(run, settings))
    jobs = [Job(teacher, range(1, 41)) for teacher in list(run.stored.teachers)[::50]]
    learned = [simulator.simulate(job).learned.tolist() for job in jobs]
    monkeypatch.setattr(outcomes, "PRUNING_LANGUAGE_COUNT", 10**6)
    assert learned == [simulator.simulate(job).learned.tolist() for job in jobs]
    assert len(np.unique(learned)) > 1


def build_model(run, settings):
    """Return the run's model with the input frequencies of `settings`."""
    model = run.stored.model
    frequencies = np.tile(load_and_compile("windows", settings)[1].frequencies[0], (len(model.languages), 1))
    return replace(model, frequencies=frequencies)


def test_shares_start_from_listed_teachers_and_match_dense_powers(run, reference):
    languages, matrix = run.stored.languages, reference[1]
    mass = compute_uniform_start(run) @ np.linalg.matrix_power(matrix, 7)
    groups = np.array([mass[[language.group == size for language in languages]].sum() for size in "2345678"])
    table = run.generations([7])
    assert table.share.to_numpy() == pytest.approx(groups / groups.sum())
    assert f"{1 - groups.sum():.1%} in generation 7" in table.attrs["notes"][-1]


@pytest.mark.parametrize(("generation", "steps"), [(3, 3), (math.inf, 2**20)])
def test_power_has_top_or_requested_teachers(run, reference, generation, steps):
    names, matrix = reference
    table = run.confusion(generation)
    assert table.teacher.nunique() == selection.MAX_SHOWN_LANGUAGES
    assert "--teacher" in " ".join(table.attrs["notes"])
    omitted_teacher = next(name for name in names if name not in set(table.teacher))
    power = np.linalg.matrix_power(matrix if steps == 3 else (matrix + np.eye(len(names))) / 2, steps)
    for frame in (table, run.confusion(generation, [omitted_teacher])):
        cells = power[list(map(names.index, frame.teacher)), list(map(names.index, frame.learned))]
        assert frame.probability.to_numpy() == pytest.approx(cells, abs=1e-8)
        assert frame.groupby("teacher").probability.sum().to_numpy() == pytest.approx(1, abs=1e-6)


def test_summary_has_unlisted_shares_and_no_published_values(run, reference):
    summary, listed = run.summary().set_index("key"), np.array([language.listed for language in run.stored.languages])
    learned = run.confusion()
    listed_rows = learned[learned.teacher.isin(np.array(reference[0])[listed])]
    assert summary.value["unlisted"] == pytest.approx(
        listed_rows.learners[listed_rows.learned.str.startswith("lang-")].sum() / 240
    )
    generation = 100 if math.isnan(summary.value["generations"]) else int(summary.value["generations"])
    mass = compute_uniform_start(run) @ np.linalg.matrix_power(reference[1], generation)
    assert summary.value["share_unlisted"] == pytest.approx(mass[~listed].sum())
    assert summary.value["share_ungrouped"] == pytest.approx(
        mass[[not language.group for language in run.stored.languages]].sum()
    )
    assert summary.published.isna().all()
    assert len(summary) < 50


def test_mlflow_and_report_are_truncated_with_note(run, tmp_path):
    from mlflow import MlflowClient

    report = stressdb.report(run, tmp_path / "report.html")
    assert report.stat().st_size < 3_000_000
    assert f"teachers, {selection.MAX_SHOWN_LANGUAGES} are shown" in report.read_text()
    mlflow = MlflowClient(connection.get_local_uri(run.stored.store))
    entries = mlflow.search_runs([mlflow.get_experiment_by_name("stressdb").experiment_id])
    children = {entry.data.tags.get("stressdb.teacher") for entry in entries} - {None}
    assert len(children) == len(entries) - 1 == selection.MAX_SHOWN_LANGUAGES
    assert children > {language.name for language in run.stored.languages if language.listed}
    assert any("are shown" in entry.data.tags.get("stressdb.children", "") for entry in entries)


def test_export_has_every_learner(run, tmp_path):
    run.export(tmp_path)
    with (tmp_path / "outcomes.csv").open() as file:
        rows = [(row["teacher"], int(row["learner"]), row["learned"]) for row in csv.DictReader(file)]
    stored = stressdb.sql("SELECT teacher, learner, learned FROM outcomes", run.stored.store)
    assert sorted(rows) == sorted(map(tuple, stored.values))
