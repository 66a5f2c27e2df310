"""Convert a set of dotted setting names to a settings model.

A stored run describes a user-defined learner's settings by such names, and a learner may declare `settings` that way.
"""

from functools import cache
from typing import Any

from pydantic import Field, create_model

from stressdb.simulations.config.learning_settings import LearnerSettings, Learning


@cache
def build_settings_model(keys: frozenset[str]) -> type[LearnerSettings]:
    """Build a model whose `get_keys()` is `keys`. A custom setting accepts any value, since its type is unknown."""
    names = sorted(key.removeprefix("learning.") for key in keys if key.startswith("learning."))
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        if (field := Learning.model_fields.get(name))
        else (Any, Field(default=None, exclude_if=lambda value: value is None))
        for name in names
    }
    model: type[LearnerSettings] = create_model("Settings", __base__=LearnerSettings, **fields)
    model.external_keys = keys - model.get_keys()
    return model
