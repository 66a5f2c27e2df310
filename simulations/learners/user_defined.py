"""Load a user-defined learner from a file, identify it with a stored run, or substitute a stub for it.

Stored source text is never executed. To continue a run, the user must define the same class again.
"""

import inspect
import platform
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from stressdb.simulations.config.learning_settings import LearnerSettings
from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.model import Model
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.learners.interface import Learner
from stressdb.simulations.learners.lessons import Lesson
from stressdb.simulations.learners.registry import LEARNERS, import_learner_class
from stressdb.simulations.learners.settings_conversion import build_settings_model
from stressdb.simulations.learners.user_code.learner_source import get_learner_source, is_source_complete, is_user_class
from stressdb.simulations.learners.user_code.object_graph import ObjectGraph, is_library

_LOADED_OBJECTS: list[Any] = []
"""The namespaces of loaded files, and the classes passed to a study. `__subclasses__` holds only weak references."""


def load_learner_file(file: str | Path) -> dict[str, Any]:
    """Run a Python file, and return its globals. As with a script, it can import the modules in its directory."""
    path = Path(file).expanduser()
    if not path.is_file():
        raise StressdbError(f"There is no file {path}.")
    directory, imported_before = path.resolve().parent, set(sys.modules)
    sys.path.insert(0, str(directory))
    try:
        namespace = runpy.run_path(str(path.resolve()), run_name=f"stressdb_learner_{len(_LOADED_OBJECTS)}")
    finally:
        sys.path.remove(str(directory))
        # Another learner's directory may have a different module of the same name.
        for name in [name for name in sys.modules.keys() - imported_before if _is_sibling_module(name, directory)]:
            del sys.modules[name]
    _LOADED_OBJECTS.append(namespace)
    return namespace


def _is_sibling_module(name: str, directory: Path) -> bool:
    module = sys.modules[name]
    path = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
    package = directory / name.partition(".")[0]
    return not is_library(name) and (Path(path).is_relative_to(package) or Path(path) == package.with_suffix(".py"))


def resolve_learner_class(value: type | str) -> type[Learner]:
    """Validate and return `value` if it is a class, or else the class that `FILE.py[:CLASS]` names."""
    learner = _load_class(value) if isinstance(value, str) else value
    if not issubclass(learner, Learner):
        raise StressdbError(f"{learner.__name__} must be a subclass of stressdb.WordLearner or stressdb.Learner.")
    missing = sorted(learner.__abstractmethods__) + ([] if hasattr(learner, "theory") else ["theory"])
    if missing:
        raise StressdbError(f"The learner {learner.__name__} needs {' and '.join(f'`{name}`' for name in missing)}.")
    if not (isinstance(learner.theory, type) and issubclass(learner.theory, Grammar)):
        raise StressdbError(
            f"{learner.__name__}.theory must be a subclass of stressdb.Grammar, got {learner.theory!r}."
        )
    settings_model: Any = learner.get_settings_model()
    if not (isinstance(settings_model, type) and issubclass(settings_model, LearnerSettings)):
        raise StressdbError(
            f"{learner.__name__}.Settings must be a subclass of stressdb.WordLearner.Settings or "
            f"stressdb.Learner.Settings, got {settings_model!r}."
        )
    _LOADED_OBJECTS.append(learner)
    return learner


def _load_class(reference: str) -> type:
    """Load `FILE.py[:CLASS]`. CLASS is the variable's name, since the classes of one factory share a `__name__`."""
    stem, _, suffix = reference.rpartition(".py")
    namespace = load_learner_file(f"{stem}.py")
    names = {
        value: name
        for name, value in namespace.items()
        if suffix in ("", f":{name}") and isinstance(value, type) and _is_user_learner(value)
    }
    candidates = [learner for learner in names if learner.__module__ == namespace["__name__"]] or list(names)
    if len(candidates) > 1:
        raise StressdbError(f"{reference} has several learners. Name one, as in {reference}:{names[candidates[0]]}.")
    if not candidates:
        raise StressdbError(f"{reference} defines no such learner: a subclass of stressdb.WordLearner with `update`.")
    return candidates[0]


def _is_user_learner(candidate: type) -> bool:
    return issubclass(candidate, Learner) and is_user_class(candidate) and not inspect.isabstract(candidate)


def describe_learner(learner: Learner) -> dict[str, Any]:
    """Return, as JSON-serializable values, the attributes that analyses need and the fingerprint of the code."""
    return _describe_class(type(learner)) | {
        "methods": learner.methods(),
        "fingerprint": ObjectGraph(type(learner)).compute_fingerprint(),
        "python": platform.python_version(),
    }


def _describe_class(learner: type[Learner]) -> dict[str, Any]:
    return {
        "theory": None if is_user_class(learner.theory) else learner.theory.__name__,
        "settings": sorted(learner.get_settings_model().get_keys()),
        "is_gradual": learner.is_gradual,
        "is_batch": learner.is_batch,
        "stream_version": learner.stream_version,
    }


def is_same_learner(learner: type[Learner], source: str | None, description: dict[str, Any]) -> bool:
    """Return whether `learner`, in its current state, is known to be the one that a run recorded."""
    if not _is_user_learner(learner):
        return False
    if ObjectGraph(learner).compute_fingerprint() == description.get("fingerprint"):
        return True
    # Release 0.2.0 stored no fingerprint, and bytecode differs between Python versions. Only the source is comparable.
    return (
        description.get("python") != platform.python_version()
        and source is not None
        and get_learner_source(learner) == source
        and is_source_complete(learner, source)
        and all(description[key] == value for key, value in _describe_class(learner).items() if key != "stream_version")
    )


def find_learner_class(name: str, source: str | None, description: dict[str, Any]) -> type[Learner]:
    """Return the class that a run recorded if this process defines it, and otherwise a subclass of LearnerStub."""
    for learner in reversed(list(_iterate_subclasses(Learner))):
        if learner.__name__ == name and is_same_learner(learner, source, description):
            return learner
    theories = {learner.theory.__name__: learner.theory for learner in map(import_learner_class, LEARNERS)}
    attributes = {key: description[key] for key in ("is_gradual", "is_batch", "stream_version")} | {
        "__module__": __name__,
        "theory": theories.get(description["theory"], GrammarStub),
        "Settings": build_settings_model(frozenset(description["settings"])),
        "description": description,
    }
    return type(name, (LearnerStub,), attributes)


def _iterate_subclasses(base: Any) -> Iterator[type[Learner]]:
    for subclass in base.__subclasses__():
        yield subclass
        yield from _iterate_subclasses(subclass)


class LearnerStub(Learner):
    """A substitute for a stored run's learner whose code is unavailable. It supports analysis, but not simulation."""

    description: ClassVar[dict[str, Any]]

    @classmethod
    def raise_unavailable(cls) -> NoReturn:
        message = (
            f"This needs the learner {cls.__name__}, as it was when the run was made. Define it in Python first, or "
            "give its file with --code. The view `sources` has its text."
        )
        if any(other.__name__ == cls.__name__ and _is_user_learner(other) for other in _iterate_subclasses(Learner)):
            message += f" The {cls.__name__} defined here is not known to be the same: {cls._explain_mismatch()}."
        raise StressdbError(message)

    @classmethod
    def _explain_mismatch(cls) -> str:
        version = cls.description.get("python")
        if version == platform.python_version():
            return "its code differs, or a value that it uses differs or cannot be pickled"
        return (
            f"the run was made with {f'Python {version}' if version else 'stressdb 0.2.0'}, so only its text can be "
            "compared, and the learner differs from that text or uses values that the text omits"
        )

    @classmethod
    def defaults(cls, study: Study, model: Model) -> NoReturn:
        cls.raise_unavailable()

    def learn(self, lesson: Lesson) -> NoReturn:
        self.raise_unavailable()

    def methods(self) -> str:
        return str(self.description["methods"])


class GrammarStub(Grammar):
    def candidate_probabilities(self, values: Any) -> NoReturn:
        raise StressdbError(
            "The run's theory of grammar is user-defined, so its probabilities need that code. Define the learner in "
            "Python, with the code and values that it had when the run was made. The view `sources` has its text."
        )
