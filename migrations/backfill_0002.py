"""The data step of revision 0002: compute the forms, success and new settings of runs stored in format 0001.

It builds its rows itself, since the store's writer follows the latest format.
"""

import json
import math
from contextlib import suppress

import numpy as np
from sqlalchemy import Connection, bindparam, delete, insert, select, update

from stressdb.migrations.stored_studies import POOLING_DEPENDENT_ANALYSES, Tables, parse_study, read_model
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core import progress
from stressdb.simulations.core.model import Model
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.engine.outcomes import NO_OUTCOME
from stressdb.simulations.stress.symmetry import find_settings_asymmetry
from stressdb.tracker.store import array_codec

_UNMEASURED = -2
"""The value of `batch_success.words_to_criterion` for learners whose success was not measured at checkpoints."""


def backfill_runs(connection: Connection, tables: Tables) -> None:
    run, run_batch, results = tables["run"], tables["run_batch"], tables["run_result"]
    runs = connection.execute(select(run.c.run_id, run.c.model_id, run.c.settings)).all()
    has_changed_ties: dict[int, bool] = {}  # By the id of each scored batch. An extension shares its parent's batches.
    filled_model_ids: set[int] = set()
    for index, (run_id, model_id, settings) in enumerate(runs):
        progress.report("Computing the success of stored learners", index, len(runs))
        study, model = parse_study(settings), read_model(connection, tables, model_id)
        if model_id not in filled_model_ids:
            _insert_forms(connection, tables, model_id, model)
            filled_model_ids.add(model_id)
        simulator = Simulator(study, model)
        batches = connection.execute(select(run_batch.c.batch_id, run_batch.c.teacher).filter_by(run_id=run_id)).all()
        for batch_id, teacher in batches:
            if batch_id not in has_changed_ties:
                has_changed_ties[batch_id] = _score_batch(connection, tables, simulator, batch_id, teacher)
        if (model.frequencies == 0).any() and any(has_changed_ties[batch_id] for batch_id, _ in batches):
            # The stored outcomes do not change, so any further learners must break ties by the same rule.
            study = study.replace_settings({"outcome.ties": "random"})
        _write_settings(connection, tables, run_id, study)
        if _has_wrong_results(study, model):
            is_dependent = results.c.analysis.in_(POOLING_DEPENDENT_ANALYSES)
            connection.execute(delete(results).filter_by(run_id=run_id).where(is_dependent))


def _insert_forms(connection: Connection, tables: Tables, model_id: int, model: Model) -> None:
    """Store each distinct (form, probability) pair once, and for each language the indices of its pairs."""
    tableaux, is_sqlite = model.tableaux, connection.dialect.name == "sqlite"
    pair_indices: dict[tuple[int, float], int] = {}
    for language_index, probabilities in enumerate(model.probabilities):
        pairs = [(int(form), float(probabilities[form])) for form in np.flatnonzero(probabilities)]
        if indices := [pair_indices.setdefault(pair, len(pair_indices)) for pair in pairs]:
            (forms,) = array_codec.encode_rows(np.array([indices], dtype=float), is_sqlite)
            row = {"model_id": model_id, "place": language_index, "forms": forms}
            connection.execute(insert(tables["model_language_forms"]), row)
    rows = [
        (model_id, index, tableaux.inputs[tableaux.input_of_form[form]], tableaux.forms[form], probability)
        for (form, probability), index in pair_indices.items()
    ]
    array_codec.insert_bulk(connection, tables["model_form"], rows)


def _score_batch(connection: Connection, tables: Tables, simulator: Simulator, batch_id: int, teacher: str) -> bool:
    """Store each learner's final success, and return whether the current tie-breaking rule would change an outcome."""
    table = tables["batch_learner"]
    encoded_weights = array_codec.select_encoded(table.c.weights, connection.dialect.name == "sqlite")
    query = select(table.c.learner, table.c.generation, table.c.learned, encoded_weights).filter_by(batch_id=batch_id)
    rows = connection.execute(query.order_by("generation", "learner")).all()
    learners, generations, names, weights = zip(*rows, strict=True)
    job = Job(teacher, range(learners[0], learners[-1] + 1))
    shape = (generations[-1], len(job.learners))
    learned = np.reshape([simulator.model.language_indices.get(name, NO_OUTCOME) for name in names], shape)
    scores, outcomes = simulator.rescore(job, array_codec.decode_rows(weights).reshape(*shape, -1), learned)
    success, accuracy = scores.check_success(simulator.study.outcome.criterion).astype(int), scores.accuracy
    changes = zip(learners, generations, success.ravel().tolist(), accuracy.ravel().tolist(), strict=True)
    connection.execute(
        update(table).filter_by(
            batch_id=batch_id, learner=bindparam("learner_key"), generation=bindparam("generation_key")
        ),
        [
            dict(zip(("learner_key", "generation_key", "success", "accuracy"), change, strict=True))
            for change in changes
        ],
    )
    # cumsum adds in learner order, as the writer does, so the sums equal those of a new run bit for bit.
    sums = zip(*(values.cumsum(axis=1)[:, -1].tolist() for values in (success, accuracy, accuracy**2)), strict=True)
    success_rows = [(batch_id, generation, _UNMEASURED, shape[1], *row) for generation, row in enumerate(sums, 1)]
    array_codec.insert_bulk(connection, tables["batch_success"], success_rows)
    return bool((outcomes != learned).any())


def _write_settings(connection: Connection, tables: Tables, run_id: int, study: Study) -> None:
    """Store the settings that format 0001 lacked, so that a comparison with a new run shows no difference in them."""
    parameters = tables["run_parameter"]
    connection.execute(update(tables["run"]).filter_by(run_id=run_id).values(settings=json.dumps(study.as_dict())))
    stored_keys = set(connection.scalars(select(parameters.c.key).filter_by(run_id=run_id)))
    for key, value in study.to_parameters().items():
        if key not in stored_keys:
            row = {"run_id": run_id, "key": key, "value": value, "number": None}
            with suppress(ValueError):
                row["number"] = float(value) if math.isfinite(float(value)) else None
            connection.execute(insert(parameters), row)


def _has_wrong_results(study: Study, model: Model) -> bool:
    """Return whether format 0001 pooled asymmetric teachers, or counted identical languages separately."""
    if any(language.reflection for language in model.languages) and find_settings_asymmetry(study, model.tableaux):
        return True
    counted = {language.name for language in model.languages if language.group} or set(model.language_indices)
    return any(language.same_as and {language.name, language.same_as} & counted for language in model.languages)
