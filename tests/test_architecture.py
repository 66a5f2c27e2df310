"""Packages import in one direction, and each library is confined to the packages that need it."""

from graphlib import TopologicalSorter

import pytest
from support.imports import read_imports

import stressdb

LAYERS = [
    "simulations.core",
    "simulations.config",
    "simulations.io",
    "simulations.stress",
    "simulations.kernels",
    "simulations.grammars",
    "simulations.fitting",
    "simulations.typology",
    "simulations.ranking",
    "simulations.learners",
    "simulations.engine",
    "tracker.store",
    "tracker.statistics",
    "tracker.analysis",
    "tracker.runs",
    "tracker.archive",
    "tracker.reporting",
    "tracker.mirror",
    "tracker.mlflow",
    "tracker.reproduction",
    "migrations",
    "api",
    "cli",
]
"""Each package may import only itself and those before it."""
ALLOWED_LAYERS = {
    "simulations.kernels": {"simulations.core"},
    "tracker.statistics": {"simulations.core", "simulations.fitting"},
}
"""Stricter limits for the packages that take and return only arrays."""
ALLOWED_IMPORTERS = {
    "numba": {"simulations.kernels"},
    "stressdb.simulations.kernels": {"simulations.kernels", "simulations.grammars", "simulations.learners"},
    "sqlalchemy": {"tracker.store", "tracker.mlflow", "migrations"},
    "matplotlib": {"tracker.reporting", "api"},
    "mlflow": {"tracker.mlflow", "tracker.mirror"},
    "typer": {"cli"},
    "stressdb.simulations.engine.batches.Simulator": {"simulations.engine", "tracker.runs", "migrations"},
}
IMPORTS = read_imports()


def is_within(name, package):
    return f"{name}.".startswith(f"{package}.")


def get_layer(name):
    """Return the layer of a dotted name in stressdb. That of a package missing from LAYERS is its own name."""
    parts = name.split(".")[1:]
    if parts[:1] in (["simulations"], ["tracker"]):
        return ".".join(parts[:2])
    return parts[0] if parts[:1] in (["cli"], ["migrations"]) else "api"


def list_internal_imports():
    return [(module, name) for module, names in IMPORTS.items() for name in names if is_within(name, "stressdb")]


def test_every_package_has_a_layer():
    assert set(map(get_layer, IMPORTS)) - {"simulations.__init__", "tracker.__init__"} == set(LAYERS)


def test_packages_import_only_earlier_layers():
    def is_allowed(importer, imported):
        earlier_layers = LAYERS[: LAYERS.index(importer)]
        return imported == importer or imported in ALLOWED_LAYERS.get(importer, earlier_layers)

    assert [edge for edge in list_internal_imports() if not is_allowed(*map(get_layer, edge))] == []


def test_modules_have_no_import_cycle():
    graph = TopologicalSorter()
    for module, name in list_internal_imports():
        graph.add(module, *{name, name.rpartition(".")[0]} & IMPORTS.keys())
    assert len(list(graph.static_order())) > len(LAYERS)  # A cycle raises CycleError.


@pytest.mark.parametrize("imported", ALLOWED_IMPORTERS)
def test_import_is_confined_to_its_packages(imported):
    importers = [module for module, names in IMPORTS.items() if any(is_within(name, imported) for name in names)]
    assert importers
    assert [module for module in importers if get_layer(module) not in ALLOWED_IMPORTERS[imported]] == []


def test_migration_revisions_do_not_import_stressdb():
    assert [edge for edge in list_internal_imports() if is_within(edge[0], "stressdb.migrations.versions")] == []


def test_public_names_have_docstrings():
    assert {"run", "Run", "figures"} <= set(stressdb.__all__)
    assert all(getattr(stressdb, name).__doc__ for name in stressdb.__all__)
