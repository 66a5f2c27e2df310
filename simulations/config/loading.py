"""Build a study from a built-in name or a file, and from overrides of its settings."""

import re
import tomllib
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError
lazy import pandas as pd

from stressdb.simulations.config.file_settings import map_paths
from stressdb.simulations.config.settings import LENGTH_FREQUENCY_KEYS, SHAPE_KEYS, Study, get_dotted_keys
from stressdb.simulations.config.validation_errors import explain_validation_error
from stressdb.simulations.core.errors import StressdbError, create_unknown_name_error, suggest_name
from stressdb.simulations.core.snapshots import SNAPSHOT_NAME, Snapshot, freeze_table
from stressdb.simulations.core.text_files import read_text

BUILT_IN_STUDIES = {
    path.stem: path for path in sorted(Path(__file__).with_name("studies").glob("*.toml"), key=lambda path: path.stem)
}
type StudySource = str | Path | Study | Snapshot | pd.DataFrame
_UNMERGED_TABLES = {"counts", "frequencies", "forms"}


def build_study(
    source: StudySource, overrides: Mapping[str, Any], resolve_user_learner: Callable[[Any], type | None]
) -> Study:
    """Read `source`, apply `overrides` (keyed by dotted name), and validate every setting except the custom ones.

    `resolve_user_learner` maps an override of `learning.algorithm` to a user-defined class, or to None for a built-in
    name. It is never called with a value from a file, so reading a study runs no code.
    """
    source, snapshots = freeze_table(source), list[Snapshot]()
    if isinstance(source, Study):
        settings, explicit_keys = source.model_dump(exclude_unset=True), set(source.explicit_keys)
        snapshots += source.snapshots
    elif isinstance(source, Snapshot):
        settings, explicit_keys = {"name": SNAPSHOT_NAME, "tableaux": {"file": source.key}}, set()
        snapshots.append(source)
    elif isinstance(source, str | PathLike):
        settings, explicit_keys = _read_settings(str(source), Path(), [])
    else:
        raise StressdbError(
            f"A study must be a name, a file, a pandas DataFrame or a Study, got a {type(source).__name__}."
        )
    overridden_keys: set[str] = set()
    user_learner = source.user_learner if isinstance(source, Study) else None
    for key, value in overrides.items():
        value = value.tolist() if hasattr(value, "tolist") else value  # A NumPy scalar or array.
        # A heading may contain dots, as R's do.
        for part in reversed(key.split(".", 1 if key.startswith(("effects.", "scales.")) else -1)):
            value = {part: value}
        value = _replace_tables_by_keys(value, snapshots)
        settings = _merge_settings(settings, _resolve_paths(value, Path()))
        overridden_keys |= get_dotted_keys(value)
    if "learning.algorithm" in overridden_keys:
        user_learner = resolve_user_learner(settings["learning"]["algorithm"])
        if user_learner:
            settings = _merge_settings(settings, {"learning": {"algorithm": f"python:{user_learner.__name__}"}})
    try:
        study = Study.model_validate(settings)
    except ValidationError as error:
        raise StressdbError(explain_validation_error(error)) from None
    # A custom setting may be a misspelling, so it stays explicit when the algorithm changes. The exception is a Study
    # with a user-defined learner, whose custom settings belong to that learner.
    if not isinstance(source, Study):
        overridden_keys |= study.custom_keys
    elif not source.user_learner:
        overridden_keys |= source.custom_keys & source.explicit_keys
    study = study.replace_explicit_keys(_merge_explicit_keys(explicit_keys, overridden_keys))
    return study.attach_user_learner(user_learner).attach_snapshots(snapshots)


def _replace_tables_by_keys(settings: dict[str, Any], snapshots: list[Snapshot]) -> dict[str, Any]:
    """Replace a DataFrame in `tableaux.file` or `tableaux.teacher` by its key, and append it to `snapshots`."""
    if not isinstance(section := settings.get("tableaux"), dict):
        return settings
    tables = {name: freeze_table(section.get(name)) for name in ("file", "teacher")}
    tables = {name: table for name, table in tables.items() if isinstance(table, Snapshot)}
    snapshots += tables.values()
    return settings | {"tableaux": section | {name: table.key for name, table in tables.items()}}


def _merge_explicit_keys(earlier: set[str], later: set[str]) -> set[str]:
    """Return `later`, and the keys of `earlier` that still apply.

    None applies if `later` changes the algorithm. If it adds a word list, those that the list replaces do not.
    """
    if "learning.algorithm" in later:
        return later
    if "lexicon.file" in later or any(re.fullmatch(r"languages\..+\.file", key) for key in later):
        earlier = {key for key in earlier if ".".join(key.split(".")[:2]) not in LENGTH_FREQUENCY_KEYS | SHAPE_KEYS}
    return earlier | later


def parse_value(text: str) -> Any:
    """Parse a command-line value as TOML, or return it as a string if it is not a TOML value that settings use."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()
    return value if isinstance(value, str | int | float | list | dict) else text.strip()


def _read_settings(name: str, directory: Path, visited_paths: list[Path]) -> tuple[dict[str, Any], set[str]]:
    """Return a study's settings and explicit keys. `visited_paths` has the files that extend it."""
    path = BUILT_IN_STUDIES.get(name) or directory / Path(name).expanduser()
    if not path.is_file():
        similar_files = [
            str(sibling)
            for sibling in path.parent.glob("*.*")
            if sibling.suffix == (path.suffix or ".toml") or sibling.stem == path.stem
        ]
        if path.suffix:
            raise StressdbError(f"There is no file {name}. {suggest_name(name, similar_files)}".strip())
        raise create_unknown_name_error("study or file", name, [*BUILT_IN_STUDIES, *similar_files])
    if path.suffix.lower() != ".toml":
        return {"name": path.stem, "tableaux": {"file": str(path.resolve())}}, set()
    if path.resolve() in visited_paths:
        raise StressdbError(f"{path} extends itself.")
    try:
        settings = _resolve_paths({"name": path.stem, **tomllib.loads(read_text(path))}, path.parent)
    except tomllib.TOMLDecodeError as error:
        raise StressdbError(f"{path} is not valid TOML: {error}.") from None
    explicit_keys = set() if name in BUILT_IN_STUDIES else get_dotted_keys(settings)
    if "extends" not in settings:
        return settings, explicit_keys
    base, base_keys = _read_settings(str(settings.pop("extends")), path.parent, [*visited_paths, path.resolve()])
    return _merge_settings(base | {"description": ""}, settings), _merge_explicit_keys(base_keys, explicit_keys)


def _resolve_paths(settings: dict[str, Any], directory: Path) -> dict[str, Any]:
    """Make each setting that names a file absolute, relative to `directory`."""
    return map_paths(settings, lambda path: str((directory / Path(path).expanduser()).resolve()))


def _merge_settings(base: dict[str, Any], overrides: dict[str, Any], parent_key: str = "") -> dict[str, Any]:
    """Merge recursively. `false` in place of a table removes it, and a language with a new `rule` is replaced."""
    merged = dict(base)
    for key, value in overrides.items():
        if value is False and isinstance(merged.get(key), dict):
            del merged[key]
        elif isinstance(value, dict) and isinstance(merged.get(key), dict) and key not in _UNMERGED_TABLES:
            is_new_language = parent_key == "languages" and "rule" in value
            merged[key] = value if is_new_language else _merge_settings(merged[key], value, key)
        else:
            merged[key] = value
    return merged
