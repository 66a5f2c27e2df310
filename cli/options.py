"""The arguments and options that commands share."""

import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from stressdb.simulations.core.errors import StressdbError
from stressdb.simulations.core.lists import split_commas
lazy from stressdb.simulations.config.loading import parse_value
lazy from stressdb.tracker.store.database import Store


class OutputFormat(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    latex = "latex"


def _validate_figure_file(file: Path | None) -> Path | None:
    if file and file.suffix.lower() not in (".pdf", ".svg", ".png"):
        raise BadParameter(f"the file must end in .pdf, .svg or .png, got {str(file)!r}.")
    return file


def _validate_document_file(file: Path | None) -> Path | None:
    if file and file.suffix.lower() not in (".docx", ".tex"):
        raise BadParameter(f"the file must end in .docx or .tex, got {str(file)!r}.")
    return file


def _parse_output_format(text: str) -> OutputFormat:
    if text.lower() in ("docx", "doc", "word"):
        raise BadParameter(f"{text!r} cannot be printed. Use --to FILE.docx, with `tableau`, `ranking` or `analyze`.")
    if text not in OutputFormat:
        raise BadParameter(f"{text!r} is not one of {', '.join(repr(style.value) for style in OutputFormat)}.")
    return OutputFormat(text)


_STORE_PANEL = "Store"
StoreDirectory = Annotated[
    Path | None,
    Option(
        "--store",
        metavar="DIR",
        help="The store's directory: by default STRESSDB_STORE, or ./stressdb-store.",
        rich_help_panel=_STORE_PANEL,
    ),
]
Database = Annotated[
    str | None,
    Option(
        "--db",
        metavar="URL",
        help="A PostgreSQL database to use instead of SQLite: by default STRESSDB_DB.",
        rich_help_panel=_STORE_PANEL,
    ),
]
Format = Annotated[
    OutputFormat,
    Option(
        "--format", metavar=f"<{'|'.join(OutputFormat)}>", parser=_parse_output_format, help="How to print the table."
    ),
]
Document = Annotated[
    Path | None,
    Option(
        "--to",
        "--output",
        "-o",
        metavar="FILE",
        callback=_validate_document_file,
        help="Also write a document: .docx for Word, or .tex.",
    ),
]
Plot = Annotated[
    Path | None,
    Option("--plot", metavar="FILE", callback=_validate_figure_file, help="Also draw a figure: .pdf, .svg or .png."),
]
Force = Annotated[bool, Option("--force", help="Replace a file even if stressdb did not write it, or it was edited.")]
RunName = Annotated[
    str | None, Argument(metavar="[RUN]", help="A run's number, name or MLflow id: by default your latest.")
]
RequiredRun = Annotated[str, Argument(metavar="RUN", help="A run's number, name or MLflow id.")]
StudyName = Annotated[str, Argument(metavar="[STUDY]", help="A built-in study, a TOML file or a tableau file.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated.")]
Teachers = Annotated[
    list[str] | None, Option("--teacher", metavar="NAME", help="Only these teachers. May be repeated, or have commas.")
]
Workers = Annotated[int | None, Option(metavar="N", help="How many threads simulate: by default one for each core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Simulate on the Dask cluster at this address.")]
Mirror = Annotated[bool, Option(help="Whether to mirror to MLflow now. `stressdb sync` can do so later.")]
Name = Annotated[str | None, Option(metavar="NAME", help="A name that no other run has.")]
Tags = Annotated[list[str] | None, Option("--tag", metavar="TAG", help="A tag. May be repeated.")]
Note = Annotated[str | None, Option(metavar="TEXT", help="A note to keep with the run.")]


def open_store(store_directory: Path | None, database: str | None) -> Store:
    return Store(store_directory, database)


def set_default_store(store_directory: Path | None, database: str | None) -> None:
    """Make the store that options before a subcommand name the default for that subcommand."""
    if store_directory or database:
        store = open_store(store_directory, database)
        os.environ["STRESSDB_STORE"] = str(store.folder)
        os.environ["STRESSDB_DB"] = "" if store.is_sqlite else database or os.environ["STRESSDB_DB"]


def split_values(values: list[str] | None) -> list[str]:
    """Return the items of a repeatable option whose values may be comma-separated."""
    return [item for value in values or [] for item in split_commas(value)]


def parse_key_values(texts: list[str] | None, option: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in texts or []:
        key, equals, value = text.partition("=")
        if not equals or not key.strip():
            raise StressdbError(f"{option} takes KEY=VALUE, got {text!r}.")
        if option == "--vary" and key.strip() in values:
            raise StressdbError(f"{key} is varied twice. Give all its values at once, with commas.")
        values[key.strip()] = value
    return values


def parse_settings(texts: list[str] | None) -> dict[str, Any]:
    return {key: parse_value(value) for key, value in parse_key_values(texts, "--set").items()}


def parse_number(text: str, parameter: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise StressdbError(f"{parameter} must be a number, got {text!r}.") from None
