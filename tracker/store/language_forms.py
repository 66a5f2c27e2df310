"""Store each language's forms, for the view `forms`."""

from itertools import count, repeat

import numpy as np
from sqlalchemy import Connection

from stressdb.simulations.core.model import Model
from stressdb.tracker.store import array_codec, tables


def insert_forms(connection: Connection, model_id: int, model: Model) -> None:
    """Store each distinct (form, probability) pair once, since languages share most, and each language's indices."""
    tableaux, is_sqlite = model.tableaux, connection.dialect.name == "sqlite"
    languages, forms = np.nonzero(model.probabilities)
    probabilities, probability_indices = np.unique(model.probabilities[languages, forms], return_inverse=True)
    pairs, pair_indices = np.unique(forms * len(probabilities) + probability_indices, return_inverse=True)
    forms, probability_indices = np.divmod(pairs, max(len(probabilities), 1))
    columns = (
        np.array(tableaux.inputs, object)[tableaux.input_of_form[forms]].tolist(),
        np.array(tableaux.forms, object)[forms].tolist(),
        probabilities[probability_indices].tolist(),
    )
    array_codec.insert_bulk(connection, tables.model_form, zip(repeat(model_id), count(), *columns, strict=False))
    by_language = np.split(pair_indices.astype(float), np.searchsorted(languages, np.arange(1, len(model.languages))))
    arrays = (array_codec.encode_bulk_rows(indices[None], is_sqlite)[0] for indices in by_language if len(indices))
    array_codec.insert_bulk(
        connection, tables.model_language_forms, zip(repeat(model_id), count(), arrays, strict=False)
    )
