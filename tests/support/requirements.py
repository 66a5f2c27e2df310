"""Programs and data that some machines lack."""

import os
import shutil

import pytest


def skip_or_fail(requirement):
    """CI installs everything, so there a missing part is a failure."""
    (pytest.fail if os.environ.get("STRESSDB_TEST_EVERYTHING") else pytest.skip)(f"needs {requirement}")


def require_program(name):
    return shutil.which(name) or skip_or_fail(f"{name}, which is not installed")
