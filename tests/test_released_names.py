"""Every name in the public interface of the last release still works. Later releases may add names."""

import inspect
import tomllib
from pkgutil import resolve_name

import pytest
from support import ROOT
from support.runs import run_small_study
from typer.main import get_command

import stressdb
from stressdb.cli.main import app
from stressdb.simulations.config.language_rules import LanguageRule
from stressdb.simulations.config.loading import BUILT_IN_STUDIES
from stressdb.simulations.config.validation_errors import list_setting_names

RELEASED = tomllib.loads((ROOT / "tests/released_interface.toml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_command_keeps_its_options(name):
    command = get_command(app)
    for subcommand in name.split():
        command = command.get_command(None, subcommand)
    options = {option for parameter in command.params for option in parameter.opts + parameter.secondary_opts}
    assert set(RELEASED["commands"][name].split()) <= options


@pytest.mark.parametrize("owner_name", RELEASED["signatures"])
def test_python_names_keep_their_parameters_in_order(owner_name):
    owner, signatures = resolve_name(owner_name), RELEASED["signatures"][owner_name]
    assert [name for name in signatures if not hasattr(owner, name)] == []
    for name in filter(signatures.get, signatures):
        expected_positional, _, expected_keywords = (part.split() for part in signatures[name].partition("*"))
        parameters = inspect.signature(getattr(owner, name)).parameters
        positional = [key for key, parameter in parameters.items() if parameter.kind == parameter.POSITIONAL_OR_KEYWORD]
        assert [key for key in positional if key != "self"][: len(expected_positional)] == expected_positional, name
        assert set(expected_keywords) <= parameters.keys(), name


@pytest.mark.parametrize("class_name", RELEASED["fields"])
def test_class_keeps_its_fields(class_name):
    expected = RELEASED["fields"][class_name].split()
    assert list(inspect.signature(resolve_name(class_name)).parameters)[: len(expected)] == expected


def test_tables_and_views_keep_their_columns_in_order():
    run = run_small_study({"teachers": ""})
    tables = [(getattr(run, name)(), columns) for name, columns in RELEASED["columns"].items()]
    views = [(stressdb.sql(f"SELECT * FROM {name} LIMIT 1"), columns) for name, columns in RELEASED["views"].items()]
    for frame, columns in tables + views:
        assert list(frame.columns)[: len(columns.split())] == columns.split()


def test_settings_and_studies_keep_their_names():
    assert set(RELEASED["settings"].split()) <= set(list_setting_names())
    assert set(RELEASED["language_settings"].split()) <= set(LanguageRule.model_fields)
    assert set(RELEASED["studies"].split()) <= set(BUILT_IN_STUDIES)
