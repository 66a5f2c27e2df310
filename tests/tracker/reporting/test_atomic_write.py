"""Reports and figures are written atomically, and replace only unedited output unless forced."""

import resource
from pathlib import Path

import pytest
from support.runs import run_small_study

import stressdb
from stressdb import StressdbError, figures
from stressdb.tracker.reporting.atomic_write import write_output


@pytest.mark.parametrize("name", [pytest.param("a.html", marks=pytest.mark.slow), "a.tex", "a.pdf", "a.svg", "a.png"])
def test_only_unedited_output_is_replaced_without_force(name):
    file, first_run, second_run = Path(name), run_small_study(), run_small_study({"seed": 2})

    def write_file(run, force=False):
        if file.suffix in (".html", ".tex"):
            stressdb.report(run, file, force=force, mirror=False)
        else:
            figures.save(figures.curves(run), file, force)
        return file.read_bytes()

    original = write_file(first_run)
    assert write_file(second_run) != original
    middle = len(original) // 2
    for edited in (
        b"user content",
        b"",
        original + b"\n",
        original[:middle] + bytes([original[middle] ^ 1]) + original[middle + 1 :],
    ):
        file.write_bytes(edited)
        with pytest.raises(StressdbError, match="--force"):
            write_file(first_run)
        assert file.read_bytes() == edited
    assert write_file(first_run, force=True) == original


def test_failed_write_preserves_existing_file_and_leaves_no_temporary_file():
    Path("a.tex").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        with pytest.raises(StressdbError, match="Cannot write"):
            write_output(Path("a.tex"), bytes(2_000_000), "latex", force=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"a.tex": "old"}


def test_replacement_preserves_symlink_and_permissions():
    Path("private.tex").touch(0o600)
    Path("link.tex").symlink_to("private.tex")
    write_output(Path("link.tex"), b"new\n", "latex", force=True)
    assert (Path("private.tex").read_text()[:3], Path("private.tex").stat().st_mode & 0o777) == ("new", 0o600)
