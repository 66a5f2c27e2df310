"""Remove the paths and database addresses of the author's machine from the rows of an archive."""

import json
import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import Any

from stressdb.simulations.config.file_settings import map_paths, may_name_file
from stressdb.tracker.store.stored_run import StoredRun

_FREE_TEXT_OPTIONS = ("--name", "--note", "--tag")
_SETTING_OPTIONS = ("--set", "--vary")
_DATABASE_URL = re.compile(r"(?s)postgres[\w+]*://.*")


def list_portable_paths(run: StoredRun, stored_names: Mapping[str, str]) -> dict[str, str]:
    """Map each path in the run's settings to its stored name or, if the file was not kept, to its last component."""
    portable_paths = dict(stored_names)
    map_paths(json.loads(run.row.settings), lambda path: portable_paths.setdefault(path, PureWindowsPath(path).name))
    return portable_paths


@dataclass
class Anonymizer:
    paths_by_run: Mapping[int, Mapping[str, str]]
    """By run id, the result of `list_portable_paths`."""
    _original_options: dict[tuple[int, str], dict[str, int]] = field(default_factory=dict)
    """By run id and converted options, the index of each original text."""

    def get_converter(self, table_name: str) -> Callable[[dict[str, Any]], dict[str, Any]] | None:
        """Return the function that converts a row of the table, if there is one."""
        return {
            "run": self._convert_run,
            "run_file": lambda row: row | {"path": row["name"]},
            "run_parameter": lambda row: row | {"value": self._replace_paths(row, row["value"])},
            "run_axis": self._convert_axis,
            "run_provenance": _convert_provenance,
            "run_result": self._convert_result,
        }.get(table_name)

    def _replace_paths(self, row: dict[str, Any], text: str) -> str:
        for path, name in sorted(self.paths_by_run[row["run_id"]].items(), key=lambda item: -len(item[0])):
            text = text.replace(path, name)
        return text

    def _convert_run(self, row: dict[str, Any]) -> dict[str, Any]:
        settings = map_paths(json.loads(row["settings"]), self.paths_by_run[row["run_id"]].__getitem__)
        return row | {"settings": json.dumps(settings)}

    def _convert_axis(self, row: dict[str, Any]) -> dict[str, Any]:
        """An axis has a path as the user typed it. Its stored name distinguishes files of one name."""
        if not _may_have_path(row["key"]):
            return row
        value = _remove_directories(row["value"])
        names = {name for name in self.paths_by_run[row["run_id"]].values() if PureWindowsPath(name).name == value}
        return row | {"value": names.pop() if len(names) == 1 else value}

    def _convert_result(self, row: dict[str, Any]) -> dict[str, Any]:
        """Options that differed only in a file's directory are numbered, since they are part of the key."""
        options = re.sub(r"(?s)(?<=counts=).*?(?= [a-z_]+=|$)", lambda match: _convert_counts(match[0]), row["options"])
        originals = self._original_options.setdefault((row["run_id"], options), {})
        index = originals.setdefault(row["options"], len(originals))
        return row | {"options": f"{options} ({index + 1})" if index else options}


def _may_have_path(key: str) -> bool:
    """The algorithm may be given as a Python file."""
    return key == "learning.algorithm" or may_name_file(key)


def _remove_directories(text: str) -> str:
    """Keep the last component of each path in `text`. A comma separates paths only after a file extension."""
    parts = re.split(r"""(\.\w+["']?,)""", text)
    return "".join(re.sub(r"""(?s)^(["'\[ ]*).*[\\/](?=.)""", r"\1", part) for part in parts)


def _convert_counts(value: str) -> str:
    is_inline_table = re.search(r":[\d.e+]+$", value)
    return value if is_inline_table else _remove_directories(value)


def _convert_provenance(row: dict[str, Any]) -> dict[str, Any]:
    if row["key"] != "command":
        return row
    arguments = []
    for previous, argument in pairwise(["", *shlex.split(row["value"])]):
        option, separator, value = argument.partition("=")
        if option.startswith("--") and separator and previous not in _FREE_TEXT_OPTIONS:
            arguments.append(f"{option}={_convert_argument(option, value)}")
        else:
            arguments.append(_convert_argument(previous, argument))
    return row | {"value": shlex.join(arguments)}


def _convert_argument(option: str, value: str) -> str:
    """Treat `value` as a path unless `option` is known to take text, in which slashes may enclose a phonemic form."""
    value = _DATABASE_URL.sub("URL", value)
    if option in _FREE_TEXT_OPTIONS:
        return value
    key, separator, setting = value.partition("=")
    if option in _SETTING_OPTIONS and separator:
        return f"{key}={_remove_directories(setting)}" if _may_have_path(key.strip()) else value
    return _remove_directories(value)
