"""The subcommands of `stressdb analyze`: one for each analysis in the registry, and three others."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

import stressdb
from stressdb.cli import options as o
from stressdb.cli.output import print_note, save_result, save_summary, show_comparison, show_result, show_summary
from stressdb.tracker.analysis import contingency as contingency_tests
from stressdb.tracker.analysis import execution, interface
from stressdb.tracker.reporting import comparison_figures, plots, registry
from stressdb.tracker.reporting import interface as interface_presenter
from stressdb.tracker.reporting.interface import Presenter
from stressdb.tracker.reporting.presenters import contingency as contingency_presenter

app = Typer(add_completion=False, rich_markup_mode="markdown")
TABLE = o.OutputFormat.table

_DEFAULT_PANEL = "Any run"
_PANELS = {
    "Exact fits to counts": {"likelihood", "harmony", "constraints", "effects", "validation"},
    "Learning and typology": {"generations", "attestation", "confusion", "fit", "gap", "goodness", "evidence", "flip"},
}
"""The panels of `analyze --help`. An analysis that is not listed goes in _DEFAULT_PANEL."""
_CLI_TYPES: dict[str, Any] = {"text": str, "number": str, "integer": int, "flag": bool}
"""The type that Typer parses for each kind of option. Other kinds are repeatable, and give a list of strings."""
_RunNames = Annotated[
    list[str] | None, Argument(metavar="[RUN]...", help="One run, several, or a sweep: by default your latest.")
]


@app.command(rich_help_panel=_DEFAULT_PANEL)
def summary(
    context: Context,
    run: o.RunName = None,
    plot: o.Plot = None,
    document: o.Document = None,
    force: o.Force = False,
    output_format: o.Format = TABLE,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """A run's main findings.

    Example: stressdb analyze summary 1
    """
    try:
        loaded_run = stressdb.load(run, o.open_store(store_directory, database))
    except stressdb.StressdbError as error:
        for suggestion in context.meta.get("suggestions", []):
            raise stressdb.StressdbError(f"{error} Or is {run!r} an analysis? Did you mean {suggestion!r}?") from None
        raise
    show_summary(loaded_run, output_format)
    save_summary(loaded_run, document, force)
    _save_figure(plot, force, lambda: stressdb.figures.summary(loaded_run))


def _add_command(presenter: Presenter) -> None:
    def run_analysis(
        run: _RunNames = None,
        *,
        plot: o.Plot = None,
        document: o.Document = None,
        force: o.Force = False,
        output_format: o.Format = TABLE,
        store_directory: o.StoreDirectory = None,
        database: o.Database = None,
        **option_values: Any,
    ) -> None:
        store = o.open_store(store_directory, database)
        runs = [run.stored for run in (stressdb.load_all(*run, store=store) if run else [stressdb.load(None, store)])]
        if plot and len(runs) > 1 and not (presenter.draw_runs or presenter.draw_result):
            raise stressdb.StressdbError(f"--plot for {presenter.name} takes one run, got {len(runs)}.")
        options = {
            option.name: _parse_option(option, option_values[option.name])
            for option in presenter.options
            if option_values[option.name] is not None
        }
        result = execution.analyze_runs(runs, presenter.analysis, **options)
        save_result(result, document, force)
        if (
            result.determined_table is not None
            and result.determined_table.empty
            and output_format in (TABLE, o.OutputFormat.latex)
        ):
            _show_notes(result)
        else:
            show_result(result, output_format)
        if presenter.draw_result:
            _save_figure(plot, force, partial(presenter.draw_result, result))
        elif presenter.draw_runs:
            _save_figure(plot, force, partial(presenter.draw_runs, runs, **options))
        else:
            _save_figure(plot, force, partial(presenter.draw, runs[0], **options))

    # Typer reads a command's arguments from its signature, so the presenter's options are inserted there.
    run, *shared_parameters, _ = inspect.signature(run_analysis).parameters.values()
    parameters = [run, *map(_as_parameter, presenter.options), *shared_parameters]
    vars(run_analysis)["__signature__"] = inspect.Signature(parameters)
    run_analysis.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    help_text = f"{presenter.help}\n\nExample: stressdb analyze {presenter.name} {presenter.example}"
    panel = next((title for title, names in _PANELS.items() if presenter.name in names), _DEFAULT_PANEL)
    app.command(presenter.name, help=help_text, rich_help_panel=panel)(run_analysis)


def _as_parameter(option: interface_presenter.Option) -> inspect.Parameter:
    option_info = Option(*option.flags or [f"--{option.name}"], metavar=option.metavar, help=option.help)
    annotation = Annotated[_CLI_TYPES.get(option.kind, list[str]) | None, option_info]  # type: ignore[valid-type]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _parse_option(option: interface_presenter.Option, value: Any) -> Any:
    flag = f"--{option.name}"
    if option.kind == "number":
        return o.parse_number(value, flag)
    if option.kind == "names":
        return o.split_values(value)
    if option.kind == "numbers":
        return [o.parse_number(text, flag) for text in o.split_values(value)]
    if option.kind == "assignments":
        if invalid := [text for text in value if "=" not in text]:
            raise stressdb.StressdbError(f"{option.flags[0]} takes {option.metavar}, got {invalid[0]!r}.")
        return {name.strip(): text.strip() for name, text in (item.split("=", 1) for item in value)}
    if option.kind == "shares":
        parts = [text.partition("=") for text in o.split_values(value)]
        return {name: o.parse_number(share or "1", f"The share of {name}") for name, _, share in parts}
    return value


for _presenter in registry.PRESENTERS:
    _add_command(_presenter)


@app.command(rich_help_panel=_DEFAULT_PANEL)
def compare(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Runs, or the name of a sweep.")],
    findings: Annotated[
        list[str] | None,
        Option(
            "--finding", metavar="KEY", help="Compare this finding of the summary. May be repeated, or have commas."
        ),
    ] = None,
    show_all: Annotated[
        bool, Option("--all", help="Show every run of a large sweep, as other formats always do.")
    ] = False,
    plot: o.Plot = None,
    document: o.Document = None,
    force: o.Force = False,
    output_format: o.Format = TABLE,
    store_directory: o.StoreDirectory = None,
    database: o.Database = None,
) -> None:
    """Several runs' differing settings and results, side by side.

    For a sweep over two or more settings, --plot draws heat maps.

    Example: stressdb analyze compare 1 2
    """
    loaded_runs = stressdb.load_all(*runs, store=o.open_store(store_directory, database))
    result = show_comparison(loaded_runs, output_format, o.split_values(findings), show_all)
    save_result(result, document, force)
    _save_figure(plot, force, lambda: comparison_figures.draw_comparison(result.to_frame()))


@app.command(rich_help_panel="Learning and typology")
def contingency(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A 2×2 table of counts: by default the poster's.")
    ] = None,
    plot: o.Plot = None,
    document: o.Document = None,
    force: o.Force = False,
    output_format: o.Format = TABLE,
) -> None:
    """Test a 2×2 table of counts.

    It gives Pearson's, Yates's and Fisher's tests, and the odds ratio.

    Example: stressdb analyze contingency
    """
    result = contingency_tests.compute(file)
    show_result(result, output_format)
    save_result(result, document, force)
    _save_figure(plot, force, lambda: contingency_presenter.draw(file))


def _show_notes(result: interface.Result) -> None:
    for text in result.notes:
        print_note(text)


def _save_figure(file: Path | None, force: bool, draw: Callable[[], Any]) -> None:
    if file:
        plots.save_figure(draw(), file, force)
        print_note(f"Drew {file}.")
