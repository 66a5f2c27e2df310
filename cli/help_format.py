"""Corrections to the `--help` text that Typer generates."""

from typing import Any

from typer.core import TyperGroup


class CommandGroup(TyperGroup):
    """Omits the type label `<bool>` beside flags, which take no value, in this group and its commands."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _clear_flag_metavars(self, ctx)
        super().format_help(ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, remaining_arguments = super().resolve_command(ctx, args)
        _clear_flag_metavars(command, ctx)
        return name, command, remaining_arguments


def _clear_flag_metavars(command: Any, context: Any) -> None:
    for parameter in command.get_params(context):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
