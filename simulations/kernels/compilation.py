"""The decorators that compile this package's functions, and the key of numba's cache."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from numba import extending, njit

from stressdb.simulations.core import random_streams

# Compiled code never allocates, so numba's reference counting (`_nrt`) is disabled. Its operations are atomic,
# and would dominate the run time.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

_SOURCES = [*sorted(Path(__file__).parent.rglob("*.py")), Path(random_streams.__file__)]
"""The source files of all compiled code: this package, and the module of the two functions registered below."""
_SOURCES_DIGEST = hashlib.sha256(b"".join(file.read_bytes() for file in _SOURCES)).hexdigest()[:16]
extending.register_jitable(random_streams.mix_bits)
extending.register_jitable(random_streams.hash_counter)


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It is cached on disk, and releases the GIL."""
    # numba invalidates a cache only when the function's file changes, and not when a callee's file does. Cache files
    # are named after `__qualname__`, so appending the digest prevents a hit on code compiled from other sources.
    function.__qualname__ += f"_{_SOURCES_DIGEST}"
    return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only compiled code calls, and inline it at each call site."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, njit(**options, **_OPTIONS)(function))
