"""`stressdb analyze`. Its subcommands are created on first use, because the analyses are slow to import."""

from difflib import get_close_matches
from typing import Any

from typer import Context, Typer
from typer.main import get_group

import stressdb
from stressdb.cli import options as o
from stressdb.cli.help_format import CommandGroup
from stressdb.cli.output import save_summary, show_summary
lazy from stressdb.cli import analyses


class _AnalysisGroup(CommandGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(self._load_commands())

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        return self._load_commands().get(cmd_name)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """Treat an unknown subcommand as a run to summarize, unless its options suggest a misspelled subcommand."""
        commands = self._load_commands()
        summary_options = {option for parameter in commands["summary"].params for option in parameter.opts}
        options = {argument.partition("=")[0] for argument in args if argument.startswith("--")}
        suggestions = get_close_matches(args[0], commands, n=1)
        if args[0] in commands or (suggestions and not options <= summary_options):
            return super().resolve_command(ctx, args)
        ctx.meta["suggestions"] = suggestions
        return super().resolve_command(ctx, ["summary", *args])

    def _load_commands(self) -> Any:
        if not self.commands:
            self.commands = get_group(analyses.app).commands
        return self.commands


app = Typer(
    cls=_AnalysisGroup, help="Analyse stored runs.\n\nWith no subcommand, summarise the run named, or your latest."
)


@app.callback(invoke_without_command=True)
def summarize_by_default(
    context: Context,
    document: o.Document = None,
    force: o.Force = False,
    output_format: o.Format = o.OutputFormat.table,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    o.set_default_store(store_directory, database)
    if context.invoked_subcommand is None:
        run = stressdb.load()
        show_summary(run, output_format)
        save_summary(run, document, force)
    elif output_format != o.OutputFormat.table or document or force:
        option = "--to" if document else "--force" if force else "--format"
        raise stressdb.StressdbError(f"Put {option} after `{context.invoked_subcommand}`.")
