"""The entries of runs of populations and of agents."""

import pytest
from support.mlflow_stores import create_client, get_entries
from support.population_runs import AGENTS, POPULATIONS, run_pairs

import stressdb


def test_entries_have_success_of_populations_and_agreement_of_agents(mirrored_run):
    populations, agents = run_pairs(POPULATIONS, name="populations"), run_pairs(AGENTS, False, name="agents")
    stressdb.sync()
    mlflow = create_client()
    entries = get_entries(mlflow)
    assert entries["populations"].data.params["chains.size"] == "4"
    assert entries["pairs"].data.metrics["success"] == pytest.approx(populations.success("pairs").success[0])
    for name in ("agents", "none"):
        assert entries[name].data.metrics["neighbor_agreement"] == pytest.approx(agents.success().success[0])
        assert "success" not in entries[name].data.metrics
    assert "agent_weights.parquet" in [file.path for file in mlflow.list_artifacts(entries["agents"].info.run_id)]
