"""Kernels are cached on disk, and a change to any source file invalidates the cache."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stressdb.simulations.kernels import compilation

KERNEL_SOURCE = """
from package.compilation import compile_kernel
from package.inner.callee import get_value

@compile_kernel
def run():
    return get_value()

print(run(), "cached" if run.stats.cache_hits else "compiled")
"""
CALLEE_SOURCE = """
from package.compilation import compile_inline

@compile_inline
def get_value():
    return {}
"""


@pytest.mark.slow
def test_cache_is_reused_until_a_callee_changes():
    Path("package/inner").mkdir(parents=True)
    shutil.copy(compilation.__file__, "package")
    Path("package/entry.py").write_text(KERNEL_SOURCE)

    def run_kernel(value):
        Path("package/inner/callee.py").write_text(CALLEE_SOURCE.format(value))
        return subprocess.check_output([sys.executable, "-B", "-m", "package.entry"], text=True).strip()

    assert [run_kernel(1), run_kernel(1), run_kernel(2)] == ["1 compiled", "1 cached", "2 compiled"]
