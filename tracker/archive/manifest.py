"""An archive is a ZIP file. Its manifest has the format's version, and the SHA-256 of every other member."""

from pydantic import BaseModel

FORMAT_VERSION = 1
"""A change to the copied tables needs a new version, and a conversion of the earlier ones in `reading.py`."""
MANIFEST_NAME = "manifest.json"
MAX_ARCHIVE_BYTES = 100_000_000_000
MAX_MEMBER_COUNT = 200_000
MAX_MANIFEST_BYTES = 50_000_000
MAX_ROW_GROUP_BYTES = 2_000_000_000
"""The limit on the part of a table that is decompressed at once."""


class Version(BaseModel):
    """The fields that every format has."""

    stressdb_archive: int


class Manifest(Version):
    checksums: dict[str, str]


def get_table_member(table_name: str) -> str:
    return f"tables/{table_name}.parquet"
