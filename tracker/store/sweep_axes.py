"""Encode a run's values on the axes of its sweep as rows of `run_axis`, and decode them with their types."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

_TYPE_NAMES = {bool: "boolean", int: "integer", float: "real", str: "text", list: "list", dict: "table"}
_TEXT_TYPES = ("text", "python")
"""The types whose value is stored as it is. Any other is stored as JSON."""


def build_axis_rows(axes: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "position": position, **_encode_value(axes[key])} for position, key in enumerate(axes, 1)]


def decode_value(type_name: str, text: str) -> Any:
    """Return a stored value with its type. A class or function is returned as its name."""
    return text if type_name in _TEXT_TYPES else json.loads(text)


def _encode_value(value: Any) -> dict[str, Any]:
    json_value = json.loads(text := json.dumps(value, default=_to_json_type, ensure_ascii=False))
    type_name = "python" if callable(value) else _TYPE_NAMES.get(type(json_value), "none")
    return {
        "type": type_name,
        "value": json_value if type_name in _TEXT_TYPES else text,
        "number": float(json_value) if type_name in ("integer", "real") and math.isfinite(json_value) else None,
    }


def _to_json_type(value: Any) -> Any:
    if callable(value):
        return getattr(value, "__name__", type(value).__name__)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    return list(value) if isinstance(value, set | frozenset | range) else str(value)
