"""What `help()` says of each public function is true."""

import inspect
import re
import shutil
from pkgutil import resolve_name
from textwrap import dedent

import pytest
from support import ROOT

import stressdb


def list_public_functions():
    for prefix, owner in [("", stressdb), ("Run.", stressdb.Run), ("figures.", stressdb.figures)]:
        for name, function in inspect.getmembers(owner, inspect.isfunction):
            is_imported = owner is stressdb.figures and function.__module__ != owner.__name__
            if not name.startswith("_") and not is_imported:
                yield prefix + name, function


FUNCTIONS = dict(list_public_functions())
# These take the arguments of the analysis that they draw, as their module's docstring says.
FIGURE_FUNCTIONS = {name for name in FUNCTIONS if name.startswith("figures.")} - {"figures.save", "figures.draw"}
DOCUMENTED = sorted(FUNCTIONS.keys() - FIGURE_FUNCTIONS)
# These list their columns partly in words.
OPEN_COLUMNS = {"compare", "tableau", "typology"}


def get_docstring_section(name, heading):
    match = re.search(rf"^{heading}:\n((?: .*\n?)+)", inspect.getdoc(FUNCTIONS[name]), re.MULTILINE)
    return dedent(match[1]).strip() if match else ""


@pytest.fixture(scope="module")
def first_store(tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    stressdb.run("windows", {"learners": 12, "words": 200, "checkpoints": 4}, store=directory, mirror=False)
    return directory


@pytest.fixture
def run(first_store):
    shutil.copytree(first_store, "stressdb-store")
    for name in ("deletion.txt", "trials.csv"):
        shutil.copy(ROOT / "examples" / name, ".")
    return stressdb.load(1)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_every_argument_is_described(name):
    lines = re.findall(r"^(\w[\w, ]*): \S", get_docstring_section(name, "Args"), re.MULTILINE)
    described = [argument for line in lines for argument in line.split(", ")]
    assert sorted(described) == sorted(inspect.signature(FUNCTIONS[name]).parameters.keys() - {"self"})


@pytest.mark.parametrize(
    "name", [name for name in DOCUMENTED if "Takes a minute" not in get_docstring_section(name, "Example")]
)
def test_example_runs_and_returns_documented_columns(name, run, monkeypatch):
    function, results = FUNCTIONS[name], []

    def record_result(*arguments, **options):  # The example may go on to make something else of the result.
        results.append(function(*arguments, **options))
        return results[-1]

    owner, _, attribute = f"stressdb.{name}".rpartition(".")
    monkeypatch.setattr(resolve_name(owner), attribute, record_result)
    exec(get_docstring_section(name, "Example"), {"stressdb": stressdb, "run": run})
    assert results, "The example does not call it."

    listed = get_docstring_section(name, "Columns")
    if name in OPEN_COLUMNS:
        assert {part for part in listed.split(", ") if " " not in part} <= set(results[0].columns)
    elif listed:
        assert list(results[0].columns) == re.split(r",\s+", listed)


@pytest.mark.parametrize(
    "name", sorted(name for name in FIGURE_FUNCTIONS if name.replace("figures", "Run") in FUNCTIONS)
)
def test_figure_accepts_parameters_of_its_method(name):
    figure_parameters, method_parameters = (
        inspect.signature(FUNCTIONS[function_name]).parameters
        for function_name in (name, name.replace("figures", "Run"))
    )
    assert method_parameters.keys() - {"self", "at"} <= figure_parameters.keys()  # A figure shows every generation.
