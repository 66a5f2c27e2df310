"""Tokenize a Praat text file into numbers, "strings" and <enums>. Labels and comments are skipped."""

import math
import re
from pathlib import Path

from stressdb.simulations.core.errors import StressdbError

_TOKEN = re.compile(
    r"""(?: \s | ![^\n]*+ | [^\s"<!\d+\-.]\S*+ )*+   # whitespace, comments and labels
        ( "(?:[^"]++|"")*+" | \S++ )?""",
    re.VERBOSE,
)


class Tokenizer:
    """Reads values in sequence. Each `description` argument names the expected value, for error messages."""

    def __init__(self, path: Path, text: str) -> None:
        self.path, self.text, self.offset = path, text, 0

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.offset) + 1

    def match_pattern(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        """Match `pattern` against the raw text at `offset`, including labels, without advancing."""
        return (re.compile(pattern) if isinstance(pattern, str) else pattern).match(self.text, self.offset)

    def read_pattern(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        """Match `pattern` as `match_pattern` does, and advance past the match."""
        if match := self.match_pattern(pattern):
            self.offset = match.end()
        return match

    def create_error(self, message: str) -> StressdbError:
        return StressdbError(f"{self.path}, line {self.line}: {message}.")

    def read_string(self, description: str) -> str:
        token = self._require_token(description)
        if len(token) < 2 or token[0] != '"' or token[-1] != '"':
            raise self.create_error(f"expected {description} in quotation marks, but found {token[:40]!r}")
        return token[1:-1].replace('""', '"')

    def read_enum(self, description: str) -> str:
        token = self._require_token(description)
        if token[0] != "<":
            raise self.create_error(f"expected {description} in angle brackets, but found {token[:40]!r}")
        return token.strip("<>")

    def read_number(self, description: str) -> float:
        token = self._require_token(description)
        try:
            numerator, slash, denominator = token.partition("/")
            value = float(numerator) / float(denominator) if slash else float(token)
        except ValueError, ZeroDivisionError:
            value = math.nan
        if not abs(value) < 1e100:
            raise self.create_error(f"expected {description}, a number, but found {token[:40]!r}")
        return value

    def read_count(self, description: str) -> int:
        value = self.read_number(description)
        if not value.is_integer() or not 0 <= value <= len(self.text):
            raise self.create_error(
                f"{description} cannot be {value:g}: it must be a nonnegative integer, at most the file's length"
            )
        return int(value)

    def require_end(self) -> None:
        if token := self._read_token():
            raise self.create_error(
                f"found {token[:40]!r} after the last item. Check the counts that the file declares"
            )

    def _require_token(self, description: str) -> str:
        if token := self._read_token():
            return token
        raise self.create_error(f"the file ends before {description}")

    def _read_token(self) -> str | None:
        match = _TOKEN.match(self.text, self.offset)
        assert match is not None
        self.offset = match.end()
        return match[1]
