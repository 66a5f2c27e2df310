"""Ctrl-C while mirroring exits with 130."""

import subprocess
import sys

import pytest
from support.runs import SMALL_SETTINGS, as_options, run_small_study
from support.servers import find_free_port, start_process

import stressdb
from stressdb.tracker.mlflow import content
from stressdb.tracker.mlflow.client import Client

DISCARD_INTERRUPT_SCRIPT = """
import contextlib, signal
from stressdb.cli.main import main
from stressdb.tracker.mlflow import content

def write_artifacts(*_):
    with contextlib.suppress(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)

content.write_artifacts = write_artifacts
main()
"""


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", *as_options(SMALL_SETTINGS)],
        ["run", *as_options(SMALL_SETTINGS), "--vary", "seed=1"],
        ["resume", 2],
        ["extend", 1, "--learners", 1],
        ["report", 2, "--format", "latex"],
        ["delete", 1, "--yes"],
        ["sync"],
        ["ui", "--port", find_free_port()],
    ],
    ids=lambda arguments: arguments[0],
)
def test_interrupt_is_not_masked_by_failing_cleanup(mirrored_run, cli, monkeypatch, arguments):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    def raise_on_close(client):
        client.engine.dispose()
        raise OSError("cleanup failed")

    run_small_study()
    with monkeypatch.context() as patch:
        patch.setattr(Client, "search", raise_interrupt)
        patch.setattr(Client, "close_file", raise_on_close)
        assert "cleanup failed" not in cli(*arguments, code=130).err
    assert set(stressdb.runs().status) == {"finished"}


def test_sync_completes_interrupted_mirror(mirrored_run, cli, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(content, "write_artifacts", raise_interrupt)
        assert "`stressdb sync` completes" in cli("run", *as_options(SMALL_SETTINGS), code=130).err
    assert (stressdb.sync(), stressdb.sync()) == (1, 0)


@pytest.mark.slow
def test_signal_discarded_by_library_exits_with_130(mirrored_run):
    command = [sys.executable, "-c", DISCARD_INTERRUPT_SCRIPT, "run", *as_options(SMALL_SETTINGS)]
    with start_process(*command, stdout=subprocess.DEVNULL) as process:
        assert process.wait(120) == 130
