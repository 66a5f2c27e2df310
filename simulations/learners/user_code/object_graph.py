"""Traverse the code and data that a user's class can reach. The traversal stops at installed libraries."""

import copyreg
import hashlib
import re
import site
import sys
from collections import ChainMap
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import FunctionType, LazyImportType, MappingProxyType, ModuleType
from typing import Any
from uuid import uuid4

import numpy as np

from stressdb.simulations.config.learning_settings import LearnerSettings
from stressdb.simulations.learners.user_code.bytecode import list_global_names, list_imports, normalize_code

_SCALAR_TYPES = (type(None), bool, int, float, complex, str, bytes)
_DYNAMIC_LOOKUPS = {"eval", "exec", "globals"}
_INTERPRETER_ATTRIBUTES = {
    *("__abstractmethods__", "__annotate__", "__annotate_func__", "__annotations__", "__annotations_cache__"),
    *("__builtins__", "__cached__", "__conditional_annotations__", "__dataclass_fields__", "__dataclass_params__"),
    *("__dict__", "__file__", "__firstlineno__", "__loader__", "__module__", "__name__", "__orig_bases__"),
    *("__package__", "__path__", "__slotnames__", "__spec__", "__static_attributes__", "__warningregistry__"),
    *("__classdictcell__", "__weakref__", "_abc_impl"),
}
_VERSIONED_IN_PROVENANCE = {"stressdb", "numpy", "scipy", "numba", "llvmlite"}
_unpicklable_objects: dict[int, tuple[str, Any]] = {}
"""A random label for each object whose state cannot be read, by `id`. The reference prevents reuse of the `id`."""


def is_library(module_name: str) -> bool:
    """Return whether a module belongs to stressdb, the standard library or an installed package."""
    package = module_name.partition(".")[0]
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if package in ("stressdb", "__main__") or not isinstance(file, str):
        return package == "stressdb" or package in sys.stdlib_module_names
    directories = [str(Path(site.__file__).parent), *site.getsitepackages(), site.getusersitepackages()]
    return any(map(Path(file).is_relative_to, directories)) or _is_installed(package, file)


@cache
def _is_installed(package: str, file: str) -> bool:
    """Return whether an installer recorded `package` in a directory above `file`, such as one on PYTHONPATH."""
    return any(package in _list_installed_packages(directory) for directory in Path(file).parents)


@cache
def _list_installed_packages(directory: Path) -> set[str]:
    records = (record.read_text(encoding="utf-8") for record in directory.glob("*.dist-info/RECORD"))
    return {name for record in records for name in re.findall(r"(?m)^\w+(?=[/.])", record)}


class ObjectGraph:
    """The objects reachable from `root` through base classes, attributes, globals, closures, defaults and imports."""

    def __init__(self, root: type) -> None:
        self.root = root
        packages = {base.__module__.partition(".")[0] for base in root.__mro__}
        # The packages that define `root` are user code even if they are installed.
        self._user_packages = packages - sys.stdlib_module_names - {"stressdb"}

    def compute_fingerprint(self) -> str:
        """Hash the graph's current code and data. An unpicklable object equals only itself, in this process."""
        digest = hashlib.sha256()
        for label, _ in self._iterate_objects():
            digest.update(ascii(label).encode())
        return digest.hexdigest()

    def list_definitions(self) -> list[type | FunctionType | ModuleType]:
        """List the user's classes, functions and modules."""
        values = (value for _, value in self._iterate_objects() if isinstance(value, type | FunctionType | ModuleType))
        return [value for value in dict.fromkeys(values) if not self.get_library_name(value)]

    def get_library_name(self, value: Any) -> str | None:
        """Return the qualified name of a library's module, class, function or singleton, and None for other values."""
        if isinstance(value, ModuleType):
            module, name = value.__name__, ""
        elif isinstance(value, FunctionType):
            module, name = value.__globals__.get("__name__", ""), value.__code__.co_qualname
        elif isinstance(value, type):
            module, name = value.__module__, value.__qualname__
        else:
            module = type(value).__module__
            namespace = {} if module == "builtins" else getattr(sys.modules.get(module), "__dict__", {})
            if not (name := next((key for key, member in list(namespace.items()) if member is value), "")):
                return None
        package = module.partition(".")[0]
        is_closure = isinstance(value, FunctionType) and "<locals>" in name
        is_generated = isinstance(value, type) and module == "abc" and name not in vars(sys.modules[module])
        if is_closure or is_generated or package in self._user_packages or not is_library(module):
            return None
        is_versioned = package not in _VERSIONED_IN_PROVENANCE | sys.stdlib_module_names
        return f"{module}:{name} {getattr(sys.modules.get(package), '__version__', '') if is_versioned else ''}"

    def _iterate_objects(self) -> Iterator[tuple[str, Any]]:
        """Yield each object with its label, depth first. A repeated object is labelled by its first index."""
        visited: dict[int, tuple[int, Any]] = {}
        stack: list[Any] = [self.root]
        while stack:
            value = stack.pop()
            if type(value) in _SCALAR_TYPES or isinstance(value, np.dtype):
                yield hex(value) if type(value) is int else repr(value), value
            elif library_name := self.get_library_name(value):
                yield library_name, value
            elif id(value) in visited:
                yield f"reference {visited[id(value)][0]}", value
            else:
                if type(value) not in (tuple, frozenset):  # The compiler may merge equal constants.
                    visited[id(value)] = len(visited), value
                label, children = _expand_object(value)
                yield f"{label} {len(children)}", value
                stack.extend(children)


def get_bindings(definition: type | FunctionType | ModuleType) -> list[tuple[str, Any]]:
    """Return the names and values of a definition's attributes and of the variables that it reads from outside."""
    bindings = _list_attributes(_resolve_attributes(definition) if isinstance(definition, type) else vars(definition))
    if isinstance(definition, FunctionType):
        code, namespace = definition.__code__, definition.__globals__
        names = list_global_names(code)
        if _DYNAMIC_LOOKUPS.intersection(names):
            bindings += _list_attributes(namespace)
        bindings += [(name, namespace[name]) for name in names if name in namespace]
        bindings += zip(
            reversed(code.co_varnames[: code.co_argcount]), reversed(definition.__defaults__ or ()), strict=False
        )
        bindings += (definition.__kwdefaults__ or {}).items()
        for name, cell in zip(code.co_freevars, definition.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable is unassigned.
                bindings.append((name, cell.cell_contents))
        for name, fromlist, level in list_imports(code):
            with suppress(ImportError):
                bindings.append((name, __import__(name, namespace, None, fromlist, level)))
    return [(name, value.resolve() if isinstance(value, LazyImportType) else value) for name, value in bindings]


def _resolve_attributes(cls: type) -> dict[str, Any]:
    """Return a class's attributes, inherited ones included, except those that a library's base class provides.

    cloudpickle drops an attribute that repeats the inherited value, and that must not change the fingerprint.
    """
    resolved = ChainMap(*map(_get_namespace, cls.__mro__))
    provided = ChainMap(*(_get_namespace(base) for base in cls.__mro__[1:] if is_library(base.__module__)))
    return {name: value for name, value in resolved.items() if name not in provided or provided[name] is not value}


def _get_namespace(cls: type) -> dict[str, Any]:
    """Return `vars(cls)`. For a settings model, replace pydantic's generated attributes by the custom defaults.

    Those attributes hold memory addresses. Field types do not affect a stored run, whose values are already validated.
    """
    if not issubclass(cls, LearnerSettings):
        return dict(vars(cls))
    attributes = {name: value for name, value in vars(cls).items() if not name.startswith(("__", "model_config"))}
    inherited = {
        name for base in cls.__mro__ if is_library(base.__module__) for name in getattr(base, "__pydantic_fields__", ())
    }
    return attributes | {
        name: field.default_factory or field.default
        for name, field in cls.model_fields.items()
        if name not in inherited and not field.is_required()
    }


def _list_attributes(namespace: Any) -> list[tuple[str, Any]]:
    return [(name, namespace[name]) for name in sorted(namespace) if name not in _INTERPRETER_ATTRIBUTES]


def _expand_object(value: Any) -> tuple[str, list[Any]]:
    """Return a label and the child objects, which together determine `value`."""
    if isinstance(value, FunctionType):
        return normalize_code(value.__code__), get_bindings(value)
    if isinstance(value, type):
        # A settings model's metaclass would make the fingerprint depend on the version of pydantic.
        metaclasses = [] if issubclass(value, LearnerSettings) else [type(value)]
        return f"class {value.__name__}", [*metaclasses, *value.__bases__, *get_bindings(value)]
    if isinstance(value, ModuleType):
        return "module", get_bindings(value)
    if type(value) in (list, tuple):
        return type(value).__name__, list(value)
    if type(value) in (set, frozenset):
        return type(value).__name__, sorted(value, key=repr)
    if type(value) in (dict, MappingProxyType):
        return "dict", list(value.items())
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return "array", [value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    if isinstance(value, property):
        return "property", [value.fget, value.fset, value.fdel]
    if isinstance(value, cached_property):
        return "cached_property", [value.func]
    if is_library(type(value).__module__) and hasattr(value, "__wrapped__"):  # classmethod, cache, numba.njit
        return "wrapper", [type(value), value.__wrapped__]
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:
        return _unpicklable_objects.setdefault(id(value), (uuid4().hex, value))[0], []
    if isinstance(reduced, str):
        return f"global {getattr(value, '__module__', '')}:{reduced}", []
    return "instance", [list(part) if isinstance(part, Iterator) else part for part in reduced]
