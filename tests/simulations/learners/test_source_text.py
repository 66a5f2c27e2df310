"""The stored source of a user's function is that of the code which ran."""

import runpy
from pathlib import Path

import pytest

from stressdb.simulations.learners.user_code.source_text import get_source_text


@pytest.mark.parametrize(
    ("before", "after"),
    [("1", "2"), ("0.5", "0.25"), ("'a'", "'b'"), ("True", "False"), ("candidate + 1", "candidate - 1")],
)
def test_file_edited_after_import_gives_no_source(before, after):
    file = Path("mine.py").resolve()
    file.write_text(f"def count_violations(candidate):\n    return {before}\n")
    function = runpy.run_path(str(file))["count_violations"]
    assert get_source_text(function) == file.read_text()
    file.write_text(f"def count_violations(candidate):\n    return {after}  # Edited.\n")
    assert get_source_text(function) is None
