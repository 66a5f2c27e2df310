"""Write commands.md from the commands' own help. Given a store, also rewrite the claims in reproduction.md."""

import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

import stressdb
from stressdb.cli.main import app

STORE_OPTIONS = {"--store", "--db"}
HEAD = """# Commands

Generated from the commands' help by `python docs/generate.py`.

Results go to stdout, and progress and notes to stderr. A mistake gives exit code 2. `--format` is `table`, `csv`,
`json` (a list of rows) or `latex`, unless stated; a table shows four significant digits, and CSV and JSON all of them.
Commands that use a store take `--store DIR` and `--db URL`: see [stores](lab.md).
"""


def render_command(name: str, command: Any) -> Iterator[str]:
    if hasattr(command, "commands"):
        for subcommand in command.list_commands(None):
            yield from render_command(f"{name} {subcommand}", command.get_command(None, subcommand))
        return
    description, _, example = inspect.cleandoc(command.help).partition("\n\nExample: ")
    arguments = [parameter.metavar for parameter in command.params if parameter.param_type_name == "argument"]
    yield f"\n## {' '.join([name, *arguments])}\n\n{description}\n\n    {example}\n"
    parameters = [parameter for parameter in command.params if not STORE_OPTIONS & set(parameter.opts)]
    if parameters:
        yield "\n| | |\n|---|---|\n"
    for parameter in parameters:
        flags = ", ".join(parameter.opts + parameter.secondary_opts)
        usage = parameter.metavar if parameter.metavar in arguments else f"{flags} {parameter.metavar or ''}".strip()
        default = "" if parameter.default in (None, False, True) else f" Default: {parameter.default}."
        yield f"| `{usage.replace('|', r'\|')}` | {parameter.help}{default} |\n"


def render_page() -> str:
    return HEAD + "".join(render_command("stressdb", get_command(app)))


def render_claims(store: str) -> Iterator[str]:
    for study, rows in stressdb.reproduce(store, mirror=False).fillna({"study": ""}).groupby("study", sort=False):
        yield f"\n### {f'`{study}`' if study else 'No simulation needed'}\n\n"
        yield "| Claim | Published | Ours | 95% interval | Verdict |\n|---|--:|--:|--:|---|\n"
        for row in rows.itertuples():
            published = row.criterion if isinstance(row.criterion, str) else f"{row.published:,g}"
            ours, low, high = (
                f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}" for value in (row.ours, row.low, row.high)
            )
            yield f"| {row.claim} | {published} | {ours} | {f'{low} to {high}' if study else ''} | {row.verdict} |\n"


if __name__ == "__main__":
    (Path(__file__).parent / "commands.md").write_text(render_page(), encoding="utf-8")
    if sys.argv[1:]:
        file = Path(__file__).parent / "reproduction.md"
        prose = file.read_text(encoding="utf-8").split("\n### ")[0]
        file.write_text(prose + "".join(render_claims(sys.argv[1])), encoding="utf-8")
