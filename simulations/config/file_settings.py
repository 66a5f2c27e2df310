"""The settings that name files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from stressdb.simulations.config.transmission_settings import BUILT_IN_NETWORKS
from stressdb.simulations.core.snapshots import is_snapshot_key

_PATH_SETTINGS = [
    ("tableaux", "file"),
    ("tableaux", "teacher"),
    ("typology", "table"),
    ("lexicon", "file"),
    ("channel", "file"),
    ("agents", "network"),
]


def may_name_file(key: str) -> bool:
    """Return whether the setting with the dotted name `key` is a path, or a table that may contain one."""
    parts = tuple(key.split("."))
    if parts[0] == "languages":
        return len(parts) <= 2 or parts[-1] == "file"
    return any(parts == setting[: len(parts)] for setting in _PATH_SETTINGS)


def map_paths(settings: dict[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    """Return a copy of the nested `settings` with `convert` applied to each file's path. They need not be valid."""

    def convert_value(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return list(map(convert_value, value))
        is_path = isinstance(value, str | Path) and value and not is_snapshot_key(str(value))
        return convert(str(value)) if is_path else value

    def convert_key(section: Any, key: str) -> Any:
        if (
            not isinstance(section, dict)
            or key not in section
            or (key == "network" and section[key] in BUILT_IN_NETWORKS)
        ):
            return section
        return section | {key: convert_value(section[key])}

    for name, key in _PATH_SETTINGS:
        if name in settings:
            settings = settings | {name: convert_key(settings[name], key)}
    if isinstance(languages := settings.get("languages"), dict):
        settings = settings | {"languages": {name: convert_key(rule, "file") for name, rule in languages.items()}}
    return settings
