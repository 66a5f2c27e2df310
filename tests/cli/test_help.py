"""The text of `--help`."""

import pytest
from typer.main import get_command

from stressdb.cli.main import app


def list_command_paths(command, path=()):
    yield path
    for name in command.list_commands(None) if hasattr(command, "commands") else []:
        yield from list_command_paths(command.get_command(None, name), (*path, name))


@pytest.mark.parametrize("path", list(list_command_paths(get_command(app))), ids=" ".join)
def test_help_shows_no_type_beside_flags(path, cli):
    output = cli(*path, "--help").out
    assert "--help" in output
    assert "<bool>" not in output
