"""Resolve a study's settings against its learner: choose the algorithm, validate, and fill in the defaults."""

from collections.abc import Set

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_json

from stressdb.simulations.config.learning_settings import Learning
from stressdb.simulations.config.settings import COVARIATE_KEYS, PRIOR_KEYS, Study, format_setting, get_declared_key
from stressdb.simulations.config.validation_errors import explain_unknown_setting, explain_validation_error
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error
from stressdb.simulations.core.model import Model
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.registry import LEARNERS, get_learner_class, import_learner_class

GRADUAL_KEYS = frozenset({"checkpoints", "spacing", "learning.stop_every"})
"""The settings that the engine reads for every gradual learner."""
OPTIONAL_KEYS = (Learning.get_keys() - {"learning.algorithm"}) | PRIOR_KEYS | COVARIATE_KEYS | GRADUAL_KEYS
"""The shared settings that apply only if the learner uses them."""
PER_CONSTRAINT_KEYS = ["learning.rates", "learning.initials", "prior.means", "prior.sds"]


def choose_algorithm(study: Study) -> Study:
    """Set the default algorithm, and remove the settings that the algorithm does not use.

    A tableau file is fitted exactly, unless the study specifies a setting that only an online learner uses.
    """
    specified_keys = study.get_specified_keys()
    if study.tableaux.file and "learning.algorithm" not in specified_keys:
        online, fitter = import_learner_class("maxent"), import_learner_class("maxent-fit")
        online_keys = get_used_keys(online) - get_used_keys(fitter)
        online_keys |= {
            "words",
            "learners",
            "chains.generations",
            "chains.transmit",
            "chains.start",
            "chains.size",
            "chains.parents",
        }
        online_keys |= {"agents.count", "channel.noise", "channel.file"}
        study = study.replace_settings(
            {"learning.algorithm": "maxent" if specified_keys & online_keys else "maxent-fit"}
        )
    check_custom_settings(study)
    _raise_for_unused_settings(study, select_keys(study.explicit_keys, get_unused_settings(study)))
    return drop_unused_settings(study)


def get_used_keys(learner: type[Learner]) -> frozenset[str]:
    """Return the dotted names of the optional and custom settings that apply to `learner`."""
    return learner.get_settings_model().get_keys() | (GRADUAL_KEYS if learner.is_gradual else frozenset())


def get_unused_settings(study: Study) -> frozenset[str]:
    """Return the dotted names of the optional and custom settings that the study's learner does not use."""
    return (OPTIONAL_KEYS | study.custom_keys) - get_used_keys(get_learner_class(study))


def select_keys(keys: Set[str], declared_keys: Set[str]) -> set[str]:
    """Return those of the dotted `keys` that are in `declared_keys`, or belong to a table that is."""
    return {key for key in keys if key in declared_keys or get_declared_key(key) in declared_keys}


def drop_unused_settings(study: Study) -> Study:
    """Return the study as it is stored and compared."""
    return study.drop_settings(get_unused_settings(study))


def check_custom_settings(study: Study) -> None:
    """Raise if an explicit custom setting belongs to neither the study's learner nor a built-in one."""
    if keys := study.explicit_keys & study.custom_keys:
        used_keys = get_used_keys(get_learner_class(study))
        for key in sorted(keys - used_keys):
            if not _list_algorithms_using({key}):
                raise StressdbError(explain_unknown_setting(key, sorted(used_keys)))


def resolve_settings(study: Study, model: Model) -> Study:
    """Fill in the learner's defaults and fixed values, and validate the result.

    The precedence is `Learner.fixed`, the study, `Learner.defaults`, and then the default in the settings model.
    """
    learner, constraints = get_learner_class(study), [*model.tableaux.constraints, *study.grammar.without]
    for key in PER_CONSTRAINT_KEYS:
        for name in study.get_setting(key):
            if name not in constraints:
                raise create_unknown_name_error(f"constraint in {key}", name, constraints)
    closed_keys = study.get_specified_keys() | study.unused_keys
    study = _apply_settings_model(study)  # `fixed` and `defaults` may read custom settings.
    fixed = learner.fixed(study, model)
    _raise_for_unused_settings(
        study, {key for key in study.explicit_keys & fixed.keys() if study.get_setting(key) != fixed[key]}
    )
    defaults = learner.defaults(study, model)
    updates = {key: value for key, value in defaults.items() if key not in closed_keys}
    if "learning.rates" in defaults.keys() - study.unused_keys:
        updates["learning.rates"] = defaults["learning.rates"] | study.learning.rates
    if learner.theory.is_sampled and "outcome.distance" not in study.explicit_keys:
        fixed = fixed | {"outcome.distance": "sse"}
    study = _apply_settings_model(study.replace_settings(updates | fixed))
    _check_initial_values(study.learning, study.explicit_keys)
    if learner.theory.is_sampled and study.outcome.distance == "kl":
        raise StressdbError(
            f"outcome.distance must be 'sse' for {study.learning.algorithm}, got 'kl': its probabilities are sampled, "
            "and the KL divergence from a sample is often infinite."
        )
    return study


def _apply_settings_model(study: Study) -> Study:
    """Validate `study.learning` against the learner's settings model, and add that model's defaults.

    Values pass through JSON, so that a learner reads the same types in a new run and in one loaded from the store.
    """
    settings_model, learning = get_learner_class(study).get_settings_model(), study.learning
    current = dict(learning)
    specified = {name: current[name] for name in settings_model.model_fields if name in learning.model_fields_set}
    try:
        values = settings_model.model_validate_json(to_json(specified)).model_dump(mode="json")
        Learning.model_validate(values)  # A model may narrow a shared setting. A wider value could not be loaded again.
    except ValidationError as error:
        raise StressdbError(explain_validation_error(error, section="learning")) from None
    except PydanticSerializationError as error:
        raise StressdbError(f"Every setting of {learning.algorithm} must be JSON-serializable: {error}.") from None
    for name, value in values.items():
        if value is None:
            raise StressdbError(
                f'learning.{name} cannot be None, which TOML cannot store. Use a string, such as "none".'
            )
    # Replacing a shared setting marks it as specified, so it is replaced only if its value changes.
    changed = {
        name: value for name, value in values.items() if name not in Learning.model_fields or value != current[name]
    }
    return study.replace_settings({f"learning.{name}": value for name, value in changed.items()})


def _check_initial_values(learning: Learning, explicit_keys: Set[str]) -> None:
    normal_keys = explicit_keys & {"learning.mean", "learning.sd"}
    if normal_keys and "learning.initial" not in explicit_keys and "normal" not in str(learning.initial):
        raise StressdbError(
            f"{' and '.join(sorted(normal_keys))} would have no effect, because the study's learning.initial is "
            f"{format_setting(learning.initial)}. Set learning.initial to 'truncated-normal' or 'clipped-normal'."
        )
    if "learning.range" in explicit_keys and "learning.initial" not in explicit_keys and learning.initial != "uniform":
        raise StressdbError(
            f"learning.range would have no effect, because the study's learning.initial is {learning.initial!r}. "
            "Set learning.initial to 'uniform'."
        )
    if learning.initial == "uniform" and not learning.least_weight <= learning.range[0] <= learning.range[1]:
        raise StressdbError(
            "learning.range must be [low, high], with low at most high and at least learning.floor "
            f"({format_setting(learning.floor)}), got {format_setting(learning.range)}."
        )
    values = {"initial": learning.initial} | {f"initials.{name}": value for name, value in learning.initials.items()}
    for key, value in values.items():
        if not isinstance(value, str) and value < learning.least_weight:
            raise StressdbError(f"learning.{key} ({value:g}) is below learning.floor ({learning.floor:g}).")


def _list_algorithms_using(keys: Set[str]) -> list[str]:
    return [name for name in LEARNERS if keys == select_keys(keys, import_learner_class(name).settings)]


def _raise_for_unused_settings(study: Study, keys: Set[str]) -> None:
    if not keys:
        return
    algorithms = _list_algorithms_using(keys)
    alternative = f", or set learning.algorithm to {' or '.join(algorithms)}" if algorithms else ""
    raise StressdbError(
        f"The algorithm {study.learning.algorithm} does not use {', '.join(sorted(keys))}. "
        f"Remove {'them' if len(keys) > 1 else 'it'}{alternative}."
    )
