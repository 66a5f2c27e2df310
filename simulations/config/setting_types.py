"""The annotated types of settings, and the base class of every table of settings."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import is_dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

from stressdb.simulations.core.lists import split_commas

MAX_WEIGHT = 100_000


def _parse_names(value: Any) -> Any:
    """Split a comma-separated string into a list, and remove duplicate names."""
    if isinstance(value, str | int) and not isinstance(value, bool):
        value = split_commas(str(value))
    if isinstance(value, list | tuple) and all(isinstance(name, str | int) for name in value):
        return list(dict.fromkeys(map(_convert_int_to_str, value)))
    return value


def parse_numbers(value: Any) -> Any:
    """Convert a tuple or a comma-separated string to a list of numbers. Any other value is unchanged."""
    with suppress(ValueError):
        return (
            list(map(float, split_commas(value)))
            if isinstance(value, str)
            else list(value)
            if isinstance(value, tuple)
            else value
        )
    return value


def _convert_int_to_str(value: Any) -> Any:
    return str(value) if type(value) is int else value


def to_int_if_integral(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _serialize_function(value: Any) -> Any:
    return f"python:{getattr(value, '__qualname__', type(value).__name__)}" if callable(value) else value


def _bind_call_method(value: Any) -> Any:
    """`model_dump` would convert a callable dataclass or pydantic model to a dict, but not its bound method."""
    is_record = is_dataclass(value) or isinstance(value, BaseModel)
    return value.__call__ if is_record and callable(value) else value


Integer = Annotated[int, BeforeValidator(to_int_if_integral)]
Name = Annotated[
    str, BeforeValidator(_convert_int_to_str), Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")
]
Names = Annotated[list[Name], BeforeValidator(_parse_names)]
Frequency = Annotated[float, Field(ge=0, le=1e15)]
Rate = Annotated[float, Field(gt=0, le=1_000)]
Weight = Annotated[float, Field(ge=-MAX_WEIGHT, le=MAX_WEIGHT)]
StandardDeviation = Annotated[float, Field(ge=1e-6, le=1e9)]
Length = Annotated[Integer, Field(ge=1, le=100)]
Side = Literal["left", "right"]
Foot = Literal["trochee", "iamb", "syllable", "moraic-trochee", "uneven-iamb"]
HeavySyllables = Literal["both", "long", "closed", "none"]
CountingUnit = Literal["tokens", "types"]
Function = Annotated[
    str | Callable[..., Any], AfterValidator(_bind_call_method), PlainSerializer(_serialize_function, when_used="json")
]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
