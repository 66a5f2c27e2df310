"""Find or create stressdb's experiment. A tag identifies it, so its name and description are the user's to edit."""

import json
from typing import Any, NamedTuple

lazy from mlflow.entities import ViewType
lazy from mlflow.exceptions import MlflowException

from stressdb.tracker.mlflow import views
from stressdb.tracker.mlflow.client import Client

DEFAULT_NAME = "stressdb"
MARKER_TAG = "mlflow.stressdb.experiment"
"""Its value is `Experiment.duplicate_ids`, as JSON."""


class Experiment(NamedTuple):
    id: str
    duplicate_ids: list[str]
    """Renamed experiments whose runs a release up to 0.2.0 mirrored again. They may still hold users' text."""


def open_experiment(client: Client, artifact_location: str | None) -> Experiment:
    """The experiment, created or restored if necessary."""
    experiment = _find_experiment(client) or _mark_experiment(client, artifact_location)
    if experiment.lifecycle_stage != "active":
        client.mlflow.restore_experiment(experiment.experiment_id)
    return Experiment(experiment.experiment_id, json.loads(experiment.tags[MARKER_TAG]))


def _find_experiment(client: Client) -> Any:
    matches = client.mlflow.search_experiments(ViewType.ALL, 1, f"tags.`{MARKER_TAG}` != ''", ["creation_time ASC"])
    return matches[0] if matches else None


def _mark_experiment(client: Client, artifact_location: str | None) -> Any:
    """Set MARKER_TAG on the latest experiment that has stressdb's runs or, failing that, on DEFAULT_NAME."""
    experiments = client.mlflow.search_experiments(ViewType.ALL, order_by=["creation_time DESC"])
    all_ids = [experiment.experiment_id for experiment in experiments]
    ids = [
        candidate for candidate in all_ids if client.search([candidate], views.PARENT_FILTER, 1, include_deleted=True)
    ]
    if not ids:
        initial_tags = {"mlflow.experimentKind": "custom_model_development"}
        try:
            client.mlflow.create_experiment(DEFAULT_NAME, artifact_location, initial_tags)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        ids = [client.mlflow.get_experiment_by_name(DEFAULT_NAME).experiment_id]
    if client.mlflow.get_experiment(ids[0]).lifecycle_stage != "active":  # A deleted experiment takes no tags.
        client.mlflow.restore_experiment(ids[0])
    client.mlflow.set_experiment_tag(ids[0], MARKER_TAG, json.dumps(ids[1:]))
    return client.mlflow.get_experiment(ids[0])
