"""The metrics, parameters and artifacts of a run's entries."""

import json
from dataclasses import replace
from math import isfinite
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT
from support.mlflow_stores import (
    CURVE_METRIC,
    assert_annotations_in_mlflow,
    create_client,
    edit_annotations,
    get_entries,
    read_summary,
)
from support.runs import SMALL_SETTINGS, as_options, run_small_study

import stressdb
from stressdb.simulations.config.settings import Study
from stressdb.tracker.mlflow import content, teacher_metrics, views
from stressdb.tracker.mlflow.tags import DELETED, DESCRIPTION


def test_run_has_parent_children_and_artifacts(mirrored_run):
    run, mlflow = mirrored_run, create_client()
    entries = get_entries(mlflow)
    parent, child = entries["windows #1"], entries["window-right-3"]
    assert len(entries) == 4
    assert (parent.data.params["learning.rate"], parent.data.metrics["sse"]) == (
        "0.1",
        run.summary().set_index("key").value["sse"],
    )
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert (
        child.data.metrics["nearest"]
        == run.confusion().query("teacher == learned == 'window-right-3'").probability.sum()
    )
    assert child.data.metrics["success"] == run.success("window-right-3").success[0]
    assert parent.data.metrics["success"] == pytest.approx(run.success().success.mean())
    curve = sorted((point.step, point.value) for point in mlflow.get_metric_history(child.info.run_id, CURVE_METRIC))
    assert curve == list(run.curves(["window-right-3"])[["words", "sse"]].itertuples(index=False))
    table = json.loads(Path(mlflow.download_artifacts(child.info.run_id, "weights.json")).read_text())
    assert [row[0] for row in table["data"]] == run.stored.constraints
    artifacts = Path(mlflow.download_artifacts(parent.info.run_id, ""))
    assert {"study.toml", "confusion.csv", "weights.parquet"} <= {path.name for path in artifacts.iterdir()}
    assert len(pd.read_parquet(artifacts / "trajectories.parquet")) == 180
    assert stressdb.load(child.info.run_id).id == stressdb.load(parent.info.run_id).id == 1
    assert CURVE_METRIC not in parent.data.metrics
    assert len({entry.data.tags["mlflow.runColor"] for entry in entries.values() if entry is not parent}) == 3
    mlflow.set_tag(parent.info.run_id, DESCRIPTION, "mine")
    run.delete()
    assert get_entries(mlflow) == {}
    deleted = mlflow.get_run(parent.info.run_id)
    assert (deleted.info.run_name, deleted.data.tags[DESCRIPTION]) == ("windows #1", "mine")
    assert "was deleted" in deleted.data.tags[DELETED]
    assert not list(Path("stressdb-store/artifacts").iterdir())


def test_findings_and_settings_with_special_characters_are_mirrored(mirrored_run):
    groups = {"mine": "my group", "starred": "a*b", "asked": "a?b"}
    languages = {
        name: {"rule": "window", "side": "right", "size": size, "group": group, "count": 5}
        for size, (name, group) in enumerate(groups.items(), 2)
    }
    settings = {"learners": 4, "words": 100, "languages": languages}
    runs = stressdb.sweep(Study(), {"languages.mine.size": [2, 5]}, settings, name="sizes")
    stressdb.sync()
    mlflow = create_client()
    for run in runs:
        data = get_entries(mlflow)[run.stored.row.name].data
        stored = {
            key: value for key, value in run.stored.read_results().items() if value is not None and isfinite(value)
        }
        assert data.metrics["success.my group"] == stored["success.my group"]
        assert sorted(value for name, value in data.metrics.items() if name[0].islower()) == sorted(stored.values())
    view = json.loads(mlflow.get_experiment_by_name("stressdb").tags[views.VIEW_TAG])
    assert view["selectedColumns"][1:4] == ["params.`study`", "params.`languages.mine.size`", "metrics.`Success rate`"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("study", "settings"),
    [
        (ROOT / "examples/clusters.csv", {}),
        (ROOT / "examples/lexicon.toml", {"learners": 4, "words": 100}),
        ("windows", SMALL_SETTINGS | {"learning.algorithm": "stochastic-ot"}),
        ("gordon", {"learners": 1, "words": 20, "checkpoints": 1}),
        ("windows-chains", {"learners": 2, "words": 50, "chains.generations": 3}),
    ],
)
def test_each_study_type_has_headlines_and_figures(mirrored_run, with_figures, study, settings):
    run = stressdb.run(study, settings, name="new")
    assert (stressdb.sync(), stressdb.sync()) == (1, 0)
    mlflow = create_client()
    parent = get_entries(mlflow)["new"]
    headlines = [value for name, value in parent.data.metrics.items() if name[0].isupper()]
    assert sorted(headlines) == pytest.approx(sorted(stressdb.compare(run).value.dropna()), rel=1e-3)
    assert len({name.lower() for name in parent.data.metrics}) == len(parent.data.metrics)
    figures = mlflow.list_artifacts(parent.info.run_id, "figures")
    assert len(figures) == read_summary(parent).count("<img") > 0


def test_metrics_of_chains_name_their_generation():
    run = run_small_study({"chains.generations": 3, "learners": 2})
    values, parent = run.summary().set_index("key").value, content.build_parent_entry(run.stored)
    metrics = {name: value for name, value, _ in parent.metrics}
    assert metrics["First language still spoken in the last generation"] == pytest.approx(values.survival, rel=1e-3)
    assert metrics["Mean final SSE in generation 1"] == pytest.approx(values.sse, rel=1e-3)
    assert parent.tags[views.RESULT] == f"{stressdb.runs().result[0]} in generation 3"
    child = content.build_child_entries(run.stored)[0]
    assert child.parameters["generation"] == "3"
    assert f"{CURVE_METRIC} in generation 1" in {metric.name for metric in child.metrics}


def test_sync_replaces_one_point_curve_of_fit_and_keeps_description(mirrored_run, monkeypatch):
    mlflow = create_client()
    with monkeypatch.context() as patch:
        patch.setattr(content, "VERSION", content.VERSION - 1)
        patch.setattr(teacher_metrics, "has_curves", lambda run: True)
        run = stressdb.run(ROOT / "examples/clusters.csv")
    earlier_child = get_entries(mlflow)["clusters"]
    assert any(name.startswith("Learning curves") for name in earlier_child.data.metrics)
    mlflow.set_tag(earlier_child.info.run_id, DESCRIPTION, "mine")
    assert (stressdb.sync(), stressdb.sync()) == (1, 0)
    data = get_entries(mlflow)["clusters"].data
    assert not any(name.startswith("Learning curves") for name in data.metrics)
    assert (data.metrics["final_sse"], data.tags[DESCRIPTION]) == (run.curves().sse.item(), "mine")


def test_summary_is_printed_before_mirroring(mirrored_run, cli, monkeypatch, capsys):
    outputs, build_entry = [], content.build_parent_entry
    monkeypatch.setattr(
        content, "build_parent_entry", lambda run: outputs.append(capsys.readouterr().out) or build_entry(run)
    )
    cli("run", *as_options(SMALL_SETTINGS))
    assert "Mean final SSE" in outputs[0]
    assert get_entries(create_client())["windows #2"].info.status == "FINISHED"


def test_new_content_version_overwrites_entries(mirrored_run, monkeypatch):
    mlflow, build_entry = create_client(), content.build_parent_entry
    annotations = edit_annotations(mlflow)
    overrides = {"metrics": [("sse", -1.0, 0), ("added", 2.0, 0)], "parameters": {"words": "changed", "added": "yes"}}
    monkeypatch.setattr(content, "build_parent_entry", lambda run: replace(build_entry(run), **overrides))
    monkeypatch.setattr(content, "write_artifacts", lambda _, directory: (directory / "added.txt").touch())
    monkeypatch.setattr(content, "VERSION", content.VERSION + 1)
    assert (stressdb.sync(), stressdb.sync()) == (1, 0)
    entries = get_entries(mlflow)
    data = entries["my run"].data
    assert (data.metrics["sse"], data.metrics["added"], data.params["added"]) == (-1, 2, "yes")
    assert "added.txt" in {file.path for file in mlflow.list_artifacts(entries["my run"].info.run_id)}
    assert len(mlflow.get_metric_history(entries["my child"].info.run_id, CURVE_METRIC)) == 5
    assert_annotations_in_mlflow(mlflow, annotations)
