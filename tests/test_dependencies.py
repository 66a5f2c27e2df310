"""pyproject.toml declares exactly the libraries that the source uses."""

import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from support import ROOT
from support.imports import read_imports

INDIRECTLY_LOADED_MODULES = {"uvicorn", "psycopg"}
"""uvicorn runs as `python -m uvicorn`, and SQLAlchemy imports psycopg."""


def find_imported_modules():
    modules = {name.partition(".")[0] for names in read_imports().values() for name in names}
    return modules - sys.stdlib_module_names - {"stressdb"}


def test_declared_dependencies_match_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    requirements = [*project["dependencies"], *extras["postgres"], *extras["cluster"]]
    declared = {canonicalize_name(Requirement(text).name) for text in requirements}
    distributions = packages_distributions()
    providers = {
        module: declared & set(map(canonicalize_name, distributions[module]))
        for module in find_imported_modules() | INDIRECTLY_LOADED_MODULES
    }
    assert [module for module, names in providers.items() if not names] == []
    assert declared == set().union(*providers.values())
