"""Read a file as bytes or text, with a size limit and encoding detection."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import chardet

from stressdb.simulations.core.errors import StressdbError

MAX_BYTES = 250_000_000
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")

_recorded_files: ContextVar[dict[str, bytes] | None] = ContextVar("recorded_files", default=None)


@contextmanager
def record_files() -> Iterator[dict[str, bytes]]:
    """Yield a dict that gets the content of each file that the block reads in full, by path."""
    token = _recorded_files.set(files := dict[str, bytes]())
    try:
        yield files
    finally:
        _recorded_files.reset(token)


def read_bytes(path: Path, max_length: int = -1) -> bytes:
    """Read the first `max_length` bytes, or by default all of them."""
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise StressdbError(f"{path} has {size:,} bytes; the limit is {MAX_BYTES:,}.")
        with path.open("rb") as file:
            content = file.read(max_length)
    except OSError as error:
        raise StressdbError(f"Cannot read {path}: {error.strerror}.") from None
    if max_length < 0 and (files := _recorded_files.get()) is not None:
        files[str(path)] = content
    return content


def read_text(path: Path) -> str:
    return decode_file(path)[0]


def decode_file(path: Path) -> tuple[str, bool]:
    """Return a file's text, and whether its encoding is ASCII or Unicode. The only other encoding is Windows-1252."""
    data = read_bytes(path)
    if data.startswith(b"ooBinaryFile"):
        raise StressdbError(f'{path} is in Praat\'s binary format. In Praat, choose "Save as text file".')
    encoding = chardet.detect(data, max_bytes=MAX_BYTES, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    with suppress(UnicodeError):
        if encoding and "\0" not in (text := io.TextIOWrapper(io.BytesIO(data), encoding).read()):
            return text, encoding != "cp1252"
    raise StressdbError(f"{path} is not a text file. Save it as UTF-8 text, or as .xlsx if it is a spreadsheet.")
