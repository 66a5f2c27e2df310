"""Parse a range of a setting's values, written LOW..HIGH, LOW..HIGH:COUNT or LOW..HIGH:COUNT:log."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise

from stressdb.simulations.core.errors import StressdbError

MIN_DIGITS, MAX_DIGITS = 3, 6
"""The bounds on the significant digits of a range's inner values."""
_NUMBER = r"[+-]?(?:\d+(?:_\d+)*(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d{1,3})?"
_RANGE_START = re.compile(rf"{_NUMBER}\s*\.\.[\s\d.,_eE+-]*(:.*)?")
"""Text that is meant as a range. A path, such as `../data.csv` or `1..2.csv`, does not match."""
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.(?!\.)\s*({_NUMBER})(?::(\d{{1,18}})(:log)?)?")


@dataclass(frozen=True)
class ValueRange:
    """The values from `low` to `high` inclusive: `count` of them, or every integer if `count` is None."""

    description: str
    """`KEY=TEXT`, for error messages."""
    low: Decimal
    high: Decimal
    count: int | None
    is_log: bool

    def count_values(self) -> int:
        return self.count or int(self.high - self.low) + 1

    def get_first_value(self) -> int | float:
        return int(self.low) if _is_integral(self.low) else float(self.low)

    def list_values(self, is_integer: bool) -> list[int] | list[float]:
        """Return the values, as integers if `is_integer`. Raise StressdbError if rounding makes two of them equal."""
        if self.count is None:
            return list(range(int(self.low), int(self.high) + 1))
        if is_integer and not _is_integral(self.high):
            raise StressdbError(f"{self.description}: the setting is an integer, so HIGH must be one, got {self.high}.")
        steps = range(1, self.count - 1)
        if self.is_log:
            inner = [self.low * (self.high / self.low) ** (Decimal(step) / (self.count - 1)) for step in steps]
        else:
            inner = [self.low + (self.high - self.low) * step / (self.count - 1) for step in steps]
        rounded = _round_inner_values([self.low, *inner, self.high])
        values = [round(value) for value in rounded] if is_integer else [float(value) for value in rounded]
        if duplicates := [first for first, second in pairwise(values) if first >= second]:
            precision = "integers" if is_integer else f"{MAX_DIGITS} significant digits"
            raise StressdbError(
                f"{self.description} repeats {duplicates[0]} after rounding to {precision}. "
                f"Use a COUNT below {self.count:,}, or a wider range."
            )
        return values


def parse_range(key: str, text: str) -> ValueRange | None:
    """Return None if `text` is not meant as a range, and raise StressdbError if it is an invalid one."""
    if not _RANGE_START.fullmatch(text := text.strip()):
        return None
    description = f"{key}={text}"
    if not (match := _RANGE.fullmatch(text)):
        raise StressdbError(f"A range must be LOW..HIGH, LOW..HIGH:COUNT or LOW..HIGH:COUNT:log, got {description}.")
    low, high, count = Decimal(match[1]), Decimal(match[2]), None if match[3] is None else int(match[3])
    for is_invalid, message in [
        (not math.isfinite(float(high) - float(low)), "LOW and HIGH must be finite numbers"),
        (low >= high, "LOW must be less than HIGH"),
        (count is not None and count < 2, "COUNT must be at least 2"),
        (bool(match[4]) and low <= 0, "LOW must be greater than 0 in a logarithmic range"),
        (
            count is None and not (_is_integral(low) and _is_integral(high)),
            f"without a COUNT, as in {text}:5, LOW and HIGH must be integers",
        ),
    ]:
        if is_invalid:
            raise StressdbError(f"{description}: {message}.")
    return ValueRange(description, low, high, count, bool(match[4]))


def _is_integral(value: Decimal) -> bool:
    return value == int(value)


def _round_inner_values(values: list[Decimal]) -> list[Decimal]:
    """Round to the fewest digits that move no value by more than a quarter of a step. Short exact values are kept."""
    low, *inner, high = values
    if all(value == Decimal(f"{value:.{MAX_DIGITS - 1}g}") for value in inner):
        return values
    for digit_count in range(MIN_DIGITS, MAX_DIGITS + 1):
        rounded = [Decimal(f"{value:.{digit_count}g}") for value in inner]
        if all(
            4 * abs(new - old) <= old - previous for new, old, previous in zip(rounded, inner, values, strict=False)
        ):
            break
    return [low, *rounded, high]
