"""Read runs' studies and models for a data step, from reflected tables."""

import json
from collections.abc import Mapping

from sqlalchemy import Connection, Table, select

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.model import Model
from stressdb.simulations.engine.learner_settings import drop_unused_settings

Tables = Mapping[str, Table]
POOLING_DEPENDENT_ANALYSES = ["summary", "confusion", "generations", "fit", "gap", "goodness", "attestation"]
"""The analyses of formats 0001 and 0002 whose results depend on whether reflected teachers are pooled."""


def parse_study(settings: str) -> Study:
    """Parse the column `run.settings` of a run whose learner is built in."""
    return drop_unused_settings(Study.model_validate(json.loads(settings)))


def read_model(connection: Connection, tables: Tables, model_id: int) -> Model:
    query = select(tables["model"].c.content).filter_by(model_id=model_id)
    return Model.from_bytes(connection.execute(query).scalar_one())
