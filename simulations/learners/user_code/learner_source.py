"""The source text that a run stores of a user's learner, and whether that text determines its behaviour."""

import ast
import re
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any

from stressdb.simulations.config.learning_settings import LearnerSettings
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.user_code.object_graph import ObjectGraph, get_bindings
from stressdb.simulations.learners.user_code.source_text import get_definition, get_source_text

_DESCRIBED_ATTRIBUTES = {"__doc__", "settings", "theory"}
"""Class attributes that a run records apart from the source."""


def is_user_class(candidate: type) -> bool:
    return candidate.__module__.partition(".")[0] not in ("stressdb", "abc", "builtins")


def get_learner_source(learner: type[Learner]) -> str | None:
    """Return the source of the user's classes in the MROs of `learner` and its theory, and its numeric attributes.

    Stored runs are compared with this text, so its format must not change.
    """
    classes = filter(is_user_class, reversed(learner.__mro__ + learner.theory.__mro__))
    text = "\n".join(dict.fromkeys(filter(None, map(get_source_text, classes))))
    numbers = {name: value for name, value in vars(learner).items() if isinstance(value, int | float)}
    assignments = [f"{learner.__name__}.{name} = {value!r}\n" for name, value in numbers.items() if name[0] != "_"]
    return text + "".join(line for line in assignments if line.partition(".")[2] not in text) or None


def is_source_complete(learner: type[Learner], source: str) -> bool:
    """Return whether `source` contains every user definition that `learner` reaches, and every value as a literal."""
    graph = ObjectGraph(learner)
    try:
        normalized = ast.unparse(ast.parse(source))
    except SyntaxError:
        return False

    def is_in_source(owner: Any, name: str, value: Any) -> bool:
        if name == "__class__" or (isinstance(owner, type) and name in _DESCRIBED_ATTRIBUTES):
            return True
        if isinstance(owner, type) and issubclass(owner, LearnerSettings) and name in owner.model_fields:
            return True  # The run stores the setting's value.
        function = value.func if isinstance(value, cached_property) else value
        if isinstance(value, ModuleType) or getattr(function, "__name__", None) == name:
            return True  # The definition itself is checked below.
        assignment = rf"\b{re.escape(name)}(: [^=\n]+)? ?= ?{re.escape(repr(value))}(?=[,)\n]|$)"
        return re.search(assignment, normalized) is not None

    for definition in graph.list_definitions():
        if isinstance(definition, ModuleType):
            return False
        if isinstance(definition, FunctionType) and not _has_excerpt(source, get_definition(definition)):
            return False
        if not all(is_in_source(definition, name, value) for name, value in get_bindings(definition)):
            return False
    return True


def _has_excerpt(source: str, excerpt: str | None) -> bool:
    """Ignore indentation, since `excerpt` may be a method."""
    return excerpt is not None and " ".join(excerpt.split()) in " ".join(source.split())
