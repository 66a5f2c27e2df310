"""Error messages for invalid and unknown settings."""

from collections.abc import Sequence
from difflib import get_close_matches

from pydantic import ValidationError

from stressdb.simulations.config.language_rules import LanguageRule
from stressdb.simulations.config.setting_types import Section
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import suggest_name

_SYNONYMS = {
    "sigma sigma2 variance stdev std": (
        "prior.sd (of a Gaussian prior), learning.noise (of evaluations) or learning.sd (of initial weights)"
    ),
    "mu": "prior.mean (of a Gaussian prior) or learning.mean (of initial weights)",
    "plasticity eta learning_rate lr": "learning.rate",
    "iterations epochs trials steps": "words (how many each learner hears)",
    "runs replications simulations": "learners (how many each teacher has)",
}
"""The names that other programs and papers use, and the settings that they correspond to."""
_TOP_LEVEL_DESCRIPTIONS = {
    "name": "the study's name",
    "description": "the study's description",
    "learners": "how many learners, chains or populations each teacher has",
    "words": "how many words each learner hears",
    "seed": "the seed of the whole run",
    "teachers": "the names of the languages that teach the first generation",
    "checkpoints": "how often learners are measured",
    "spacing": "how checkpoints are spaced",
}


def list_setting_names() -> list[str]:
    """List the dotted name of every setting, except the custom settings of learners."""
    names = []
    for name, field in Study.model_fields.items():
        section_fields = type(field.default).model_fields if isinstance(field.default, Section) else None
        names += [f"{name}.{key}" for key in section_fields] if section_fields else [name]
    return names


def explain_validation_error(error: ValidationError, section: str | None = None) -> str:
    """Describe the first invalid setting. `section` names the table that was validated, if it was not a Study."""
    details, prefix = error.errors(), [section] if section else []
    locations = [[*prefix, *map(str, detail["loc"])] for detail in details]
    location, error_type, value = locations[0], details[0]["type"], details[0]["input"]
    in_language = location[:1] == ["languages"]
    key_parts = location[: 3 if in_language else 2]
    key = ".".join(key_parts)
    if error_type == "extra_forbidden":
        if in_language:
            return f"Unknown setting {key!r}. {suggest_name(location[-1], LanguageRule.model_fields)}"
        return explain_unknown_setting(f"{key}.{next(iter(value))}" if isinstance(value, dict) and value else key)
    if error_type == "value_error":
        return f"{key + ': ' if in_language or section else ''}{details[0]['ctx']['error']}."
    if error_type == "missing":
        return f"{key} is missing."
    if error_type == "model_type":
        return f"{key} is a table of settings, not {value!r}. {suggest_name(key + '.', list_setting_names())}"
    if in_language and location[2:3] == ["forms"] and location[3:]:
        return (
            f'The form of {location[3]} in {location[1]} cannot be {value!r}. Write it in quotation marks, as in "010".'
        )
    # A setting with a union type has one error for each member of the union.
    key_details = [
        detail for detail, parts in zip(details, locations, strict=True) if parts[: len(key_parts)] == key_parts
    ]
    expected = " or ".join(dict.fromkeys(detail["msg"].removeprefix("Input should be ") for detail in key_details))
    choices = [
        choice for detail in key_details for choice in detail.get("ctx", {}).get("expected", "").split("'")[1::2]
    ]
    hint = suggest_name(value, choices) if isinstance(value, str) else ""
    return f"{key} cannot be {value!r:.80}. It should be: {expected}. {hint if hint.startswith('Did') else ''}".strip()


def explain_unknown_setting(key: str, learner_keys: Sequence[str] = ()) -> str:
    """Describe an unknown `key`, and suggest a built-in setting or one of `learner_keys`."""
    return (
        f"Unknown setting {key!r}. {_suggest_setting(key, list(dict.fromkeys([*list_setting_names(), *learner_keys])))}"
    )


def _suggest_setting(key: str, valid_keys: list[str]) -> str:
    """Match on the last component of `key`, since a common prefix makes any two settings of one table similar."""
    table, _, name = key.rpartition(".")
    for synonyms, settings in _SYNONYMS.items():
        if name.casefold() in synonyms.split():
            return f"Did you mean {settings}?"
    table_names = [valid_key.partition(".")[2] for valid_key in valid_keys if valid_key.startswith(f"{table}.")]
    listing = f"[{table}] has {', '.join(table_names)}. " if table_names else ""
    if table_names and name in _TOP_LEVEL_DESCRIPTIONS:
        return (
            f"{listing}If you mean {_TOP_LEVEL_DESCRIPTIONS[name]}, that is `{name}`, which goes above the first table."
        )
    if matches := get_close_matches(name, table_names, n=1, cutoff=0.75):
        return f"Did you mean '{table}.{matches[0]}'?"
    suffixes = [valid_key.rpartition(".")[2] for valid_key in valid_keys]
    if matches := get_close_matches(name, suffixes, n=1, cutoff=0.8):
        suggestions = [
            valid_key for valid_key, suffix in zip(valid_keys, suffixes, strict=True) if suffix == matches[0]
        ]
        if table and not table_names:
            suggestions = get_close_matches(key, suggestions, n=1, cutoff=0)
        return f"Did you mean {' or '.join(map(repr, suggestions))}?"
    return listing.strip() or suggest_name(key, valid_keys)
