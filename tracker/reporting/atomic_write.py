"""Write a document or figure atomically, without overwriting a file that a user created or edited.

Each file embeds a checksum of its remaining content in a comment. This identifies an unedited file that stressdb
wrote, even after the file has been moved.
"""

import hashlib
import os
import shutil
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from stressdb.simulations.core.errors import StressdbError

_COMMENT_TEMPLATES = {"html": b"<!-- %b -->\n", "svg": b"<!-- %b -->\n", "latex": b"%% %b\n", "pdf": b"%% %b\n"}
_PNG_IEND_CHUNK_BYTES = 12
_ZIP_COMMENT_LENGTH_BYTES = 2
"""A ZIP archive without a comment ends with the comment's length, which is zero."""


def require_replaceable(path: Path, file_format: str, force: bool) -> None:
    """Raise unless `path` is absent, or is writable and either its checksum is valid or `force` is true."""
    if not path.exists():
        return
    if not path.is_file() or not os.access(path, os.R_OK | os.W_OK):
        raise StressdbError(f"Cannot write {path}: it is read-only, or is not a regular file.")
    if not force and not _has_valid_checksum(path.read_bytes(), file_format):
        raise StressdbError(
            f"{path} exists, and has been edited or was not written by this version of stressdb. "
            "Choose another file, or replace it with --force."
        )


def write_output(path: Path, content: bytes, file_format: str, force: bool) -> None:
    """Write `content` to `path` atomically. `file_format` is "docx", "html", "latex", "pdf", "svg" or "png".

    Unless `force` is true, an existing file is replaced only if its embedded checksum is valid.
    """
    try:
        require_replaceable(path, file_format, force)
        target = Path(os.path.realpath(path))  # Replace the target of a symbolic link, not the link.
        with TemporaryDirectory(dir=target.parent, prefix=".stressdb-") as temporary_directory:
            temporary_file = Path(temporary_directory) / target.name
            temporary_file.write_bytes(_insert_checksum(content, file_format))
            if target.exists():
                shutil.copymode(target, temporary_file)
            temporary_file.replace(target)
    except OSError as error:
        raise StressdbError(f"Cannot write {path}: {error.strerror}.") from None


def _insert_checksum(content: bytes, file_format: str) -> bytes:
    offset = _find_checksum_offset(content, file_format)
    return content[:offset] + _build_checksum_comment(content, file_format) + content[offset:]


def _has_valid_checksum(file_content: bytes, file_format: str) -> bool:
    end = _find_checksum_offset(file_content, file_format)
    start = end - len(_build_checksum_comment(b"", file_format))
    return _insert_checksum(file_content[:start] + file_content[end:], file_format) == file_content


def _find_checksum_offset(content: bytes, file_format: str) -> int:
    """Return the last offset at which a comment is valid. A PDF must end with `startxref`, and a PNG with IEND."""
    if file_format == "pdf":
        return content.rfind(b"startxref")
    if file_format == "png":
        return len(content) - _PNG_IEND_CHUNK_BYTES
    if file_format == "docx":
        return len(content) - _ZIP_COMMENT_LENGTH_BYTES
    return len(content)


def _build_checksum_comment(content: bytes, file_format: str) -> bytes:
    """Return the SHA-256 of `content` as a comment in `file_format`. For PNG this is a tEXt chunk."""
    text = b"stressdb checksum " + hashlib.sha256(content).hexdigest().encode()
    if file_format == "docx":  # A new length field. The original field becomes the end of the archive's comment.
        return (len(text) + _ZIP_COMMENT_LENGTH_BYTES).to_bytes(_ZIP_COMMENT_LENGTH_BYTES, "little") + text
    if file_format != "png":
        return _COMMENT_TEMPLATES[file_format] % text
    data = b"Comment\0" + text
    return len(data).to_bytes(4) + b"tEXt" + data + zlib.crc32(b"tEXt" + data).to_bytes(4)
