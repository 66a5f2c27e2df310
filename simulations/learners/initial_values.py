"""Sample and describe the initial values of learners' parameters."""

import numpy as np
lazy from scipy import special

from stressdb.simulations.config.learning_settings import InitialValueSettings
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.tableaux import Floats


def sample_initial_values(settings: InitialValueSettings, constraints: list[str], streams: Streams) -> Floats:
    """Return the initial values, with shape (learners, constraints)."""
    values = _sample_default_values(settings, constraints, streams)
    for index, name in enumerate(constraints):
        if name in settings.initials:
            values[:, index] = settings.initials[name]
    return values


def _sample_default_values(settings: InitialValueSettings, constraints: list[str], streams: Streams) -> Floats:
    """Transform one uniform draw for each value by the inverse CDF, unless `settings.initial` is a number."""
    draws = streams.uniforms("weights", len(constraints))
    if not isinstance(settings.initial, str):
        return np.full(draws.shape, float(settings.initial))
    if settings.initial == "uniform":
        return settings.range[0] + (settings.range[1] - settings.range[0]) * draws
    if settings.initial == "truncated-normal":
        draws *= special.ndtr(settings.mean / settings.sd)
    values: Floats = np.maximum(settings.mean - settings.sd * special.ndtri(draws), max(0, settings.least_weight))
    return values


def describe_initial_values(settings: InitialValueSettings) -> str:
    """Return the predicate of a sentence whose subject is "Initial weights"."""
    overrides = "; ".join(f"{value:g} for {name}" for name, value in settings.initials.items())
    return _describe_default_values(settings) + (f" (but {overrides})" if overrides else "")


def _describe_default_values(settings: InitialValueSettings) -> str:
    if not isinstance(settings.initial, str):
        return f"were {settings.initial:g}"
    if settings.initial == "uniform":
        return f"were drawn uniformly from {settings.range[0]:g} to {settings.range[1]:g}"
    normal = f"were drawn from a normal distribution (mean {settings.mean:g}, standard deviation {settings.sd:g})"
    if settings.initial == "truncated-normal":
        return f"{normal} truncated at 0"
    return f"{normal} and raised to 0 if negative"
