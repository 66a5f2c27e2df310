"""A class's fingerprint changes with the code and data that it reaches, and with nothing else."""

import ast
import importlib
import os
import subprocess
import sys
from pathlib import Path

import cloudpickle
import pytest

from stressdb.simulations.learners.user_code.object_graph import ObjectGraph, is_library
from stressdb.simulations.learners.user_defined import load_learner_file

IMPORTS = "import collections, dataclasses, enum, functools, numba, types, typing, numpy as np\n"
READER = "\nclass Subject:\n    def read(self):\n        return [value for _ in range(1)]\n"
SETTINGS_MODEL = "import stressdb\nfrom pydantic import Field\nclass value(stressdb.WordLearner.Settings):\n"
GLOBALS = {
    "dict": "value = {'rates': [{'a': NUMBER}]}",
    "string": "value = 'NUMBER'",
    "set": "value = {'a', 'b', 'c', 'NUMBER'}",
    "large array": "value = np.zeros(10_000)\nvalue[5_000] = NUMBER",
    "object array": "value = np.array([None, NUMBER])",
    "numpy scalar": "value = np.float32(NUMBER)",
    "namespace": "value = types.SimpleNamespace(rate=NUMBER)",
    "defaultdict": "value = collections.defaultdict(lambda: NUMBER)",
    "dataclass": "@dataclasses.dataclass(slots=True)\nclass Config:\n    rate: int\nvalue = Config(NUMBER)",
    "named tuple": "class Config(typing.NamedTuple):\n    rate: int\nvalue = Config(NUMBER)",
    "enum": "class Mode(enum.Enum):\n    A = 1\n    B = 2\nvalue = Mode(NUMBER)",
    "closure": "def create(rate):\n    return lambda: rate\nvalue = create(NUMBER)",
    "default": "rate = NUMBER\ndef value(rate=rate):\n    return rate",
    "keyword default": "rate = NUMBER\ndef value(*, rate=rate):\n    return rate",
    "function attribute": "def value():\n    return value.rate\nvalue.rate = NUMBER",
    "partial": "value = functools.partial(np.add, NUMBER)",
    "cached function": "@functools.cache\ndef value():\n    return NUMBER",
    "jitted function": "@numba.njit\ndef value():\n    return NUMBER",
    "library function": "value = [None, np.exp, np.log][NUMBER]",
    "distribution": "from scipy.stats import norm\nvalue = norm, norm(NUMBER)",
    "cycle": "value = [NUMBER]\nvalue.append(value)",
    "eval": "rate = NUMBER\ndef value():\n    return eval('rate')",
    "setting default": SETTINGS_MODEL + "    size: int = Field(NUMBER, gt=0)\n    mode: typing.Literal['a', 'b'] = 'a'",
    "settings method": SETTINGS_MODEL + "    size: int\n    def get_size(self):\n        return self.size + NUMBER",
    "sibling module": "import helper as value",
    "sibling function": "from helper import get_rate as value",
}
SOURCES = {name: definition + READER for name, definition in GLOBALS.items()} | {
    "attribute": "class Subject:\n    pass\nSubject._rates = (NUMBER,)",
    "base class": "class Base:\n    rates = [NUMBER]\nclass Subject(Base):\n    pass",
    "repeated attribute": "class Base:\n    rate = NUMBER\nclass Subject(Base):\n    rate = Base.rate",
    "property": "class Subject:\n    @property\n    def rate(self):\n        return NUMBER",
    "cached property": "class Subject:\n    @functools.cached_property\n    def rate(self):\n        return NUMBER",
    "class method": "class Subject:\n    @classmethod\n    def get_rate(cls):\n        return NUMBER",
}


def write_source(directory, source, number):
    Path(directory).mkdir()
    Path(directory, "helper.py").write_text(f"RATES = [{number}]\ndef get_rate():\n    return RATES[0]\n")
    (file := Path(directory, "subject.py")).write_text(IMPORTS + source.replace("NUMBER", str(number)))
    return file


def compute_fingerprint(file):
    return ObjectGraph(load_learner_file(file)["Subject"]).compute_fingerprint()


@pytest.mark.parametrize("name", SOURCES)
def test_fingerprint_depends_on_reachable_values_and_not_on_location(name):
    original = compute_fingerprint(write_source("original", SOURCES[name], 1))
    assert compute_fingerprint(write_source("moved", "# A comment.\n\n" + SOURCES[name], 1)) == original
    assert compute_fingerprint(write_source("changed", SOURCES[name], 2)) != original


def test_fingerprint_is_equal_in_another_process():
    files = [write_source(f"case{index}", source, 1) for index, source in enumerate(SOURCES.values())]
    script = (
        "import sys\nfrom stressdb.simulations.learners.user_code.object_graph import ObjectGraph\n"
        "from stressdb.simulations.learners.user_defined import load_learner_file\n"
        "for file in sys.argv[1:]: print(ObjectGraph(load_learner_file(file)['Subject']).compute_fingerprint())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-c", script, *files], text=True, env=environment)
    assert dict(zip(SOURCES, output.split(), strict=True)) == dict(
        zip(SOURCES, map(compute_fingerprint, files), strict=True)
    )


def test_fingerprint_is_equal_after_unpickling_in_another_process():
    names = ["dict", "closure", "sibling module", "base class", "repeated attribute", "property", "setting default"]
    classes = {name: load_learner_file(write_source(name, SOURCES[name], 1))["Subject"] for name in names}
    script = (
        "import pickle, sys\nfrom stressdb.simulations.learners.user_code.object_graph import ObjectGraph\n"
        "for subject in pickle.load(sys.stdin.buffer).values(): print(ObjectGraph(subject).compute_fingerprint())"
    )
    output = subprocess.check_output([sys.executable, "-c", script], input=cloudpickle.dumps(classes)).decode()
    expected = {name: ObjectGraph(subject).compute_fingerprint() for name, subject in classes.items()}
    assert dict(zip(names, output.split(), strict=True)) == expected


def test_fingerprint_is_equal_in_a_file_and_in_notebook_cells():
    source = "class Subject:\n    def read(self, x):\n        return np.exp(x) if x else np.log(np.abs(x))"
    file, namespace = write_source("original", source, 1), {"__name__": "__main__"}
    for statement in ast.parse(file.read_text()).body:
        exec(compile(ast.Module([statement], []), "<cell>", "exec"), namespace)
    assert ObjectGraph(namespace["Subject"]).compute_fingerprint() == compute_fingerprint(file)


@pytest.mark.parametrize(
    "source",
    [
        "lazy from deferred_helper import RATES as value" + READER,
        "class Subject:\n    def read(self):\n        from deferred_helper import RATES\n        return RATES",
    ],
)
def test_fingerprint_follows_deferred_imports(source, monkeypatch):
    Path("deferred_helper.py").write_text("RATES = [1]")
    monkeypatch.syspath_prepend(Path.cwd())
    graph = ObjectGraph(load_learner_file(write_source("original", source, 1))["Subject"])
    original = graph.compute_fingerprint()
    graph.root().read()
    assert graph.compute_fingerprint() == original
    sys.modules["deferred_helper"].RATES.append(2)
    assert graph.compute_fingerprint() != original
    del sys.modules["deferred_helper"]


def test_unpicklable_object_equals_only_itself():
    file = write_source("original", "import threading\nvalue = threading.Lock()" + READER, 1)
    graph = ObjectGraph(load_learner_file(file)["Subject"])
    assert graph.compute_fingerprint() == graph.compute_fingerprint() != compute_fingerprint(file)


def test_package_installed_outside_site_packages_is_a_library(monkeypatch):
    Path("target/installed_package-1.0.dist-info").mkdir(parents=True)
    Path("target/installed_package-1.0.dist-info/RECORD").write_text("installed_package.py,,\n")
    monkeypatch.syspath_prepend(Path("target").resolve())
    for name in ("installed_package", "user_module"):
        Path(f"target/{name}.py").write_text("")
        importlib.invalidate_caches()
        importlib.import_module(name)
    assert (is_library("installed_package"), is_library("user_module")) == (True, False)
