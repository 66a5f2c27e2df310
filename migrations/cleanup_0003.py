"""The data step of revision 0003: delete results that were computed without pooling although the study is symmetric.

Release 0.2.0 set `model_language.mirror`, and pooled a language with its reflection, only if the two had equal labels,
such as their group. A symmetric model with NULL in that column therefore has such results.
"""

import json

from sqlalchemy import Connection, bindparam, delete, or_, select, update

from stressdb.migrations.stored_studies import POOLING_DEPENDENT_ANALYSES, Tables, parse_study, read_model
from stressdb.simulations.stress.symmetry import find_model_symmetry, find_settings_asymmetry

_POOLING_DEPENDENT_SUMMARY_PREFIXES = ["generations", "expected", "gap", "share_un"]
"""The summary's other findings stay, since lists of runs show them."""


def delete_unpooled_results(connection: Connection, tables: Tables) -> None:
    """Delete the unpooled results of each symmetric run, and fill in its model's reflections."""
    run, model_language = tables["run"], tables["model_language"]
    # A model with a language at index 1 has at least two.
    unpaired_models = select(model_language.c.model_id).filter_by(place=1, mirror=None)
    for model_id in connection.scalars(unpaired_models).all():
        runs = connection.execute(select(run.c.run_id, run.c.settings).filter_by(model_id=model_id)).all()
        if all(json.loads(settings).get("tableaux", {}).get("file") for _, settings in runs):
            continue
        model = read_model(connection, tables, model_id)
        if (reflections := find_model_symmetry(model).reflections) is None:
            continue
        for run_id, settings in runs:
            # A user-defined learner cannot be tested for symmetry, so its runs are never pooled.
            is_user_defined = json.loads(settings)["learning"]["algorithm"].startswith("python:")
            if not is_user_defined and not find_settings_asymmetry(parse_study(settings), model.tableaux):
                _delete_results(connection, tables, run_id)
        connection.execute(
            update(model_language).filter_by(model_id=model_id, place=bindparam("index")),
            [{"index": index, "mirror": model.languages[other].name} for index, other in enumerate(reflections)],
        )


def _delete_results(connection: Connection, tables: Tables, run_id: int) -> None:
    results = tables["run_result"]
    is_dependent = results.c.analysis.in_(POOLING_DEPENDENT_ANALYSES) & or_(
        results.c.analysis != "summary",
        *(results.c.key.startswith(prefix, autoescape=True) for prefix in _POOLING_DEPENDENT_SUMMARY_PREFIXES),
    )
    connection.execute(delete(results).filter_by(run_id=run_id).where(is_dependent))
    connection.execute(delete(tables["run_summary"]).filter_by(run_id=run_id))
