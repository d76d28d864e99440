"""What some tests need from the machine. They skip without it; `.ci/run` provides it all."""

import os
from pathlib import Path

import pytest


def needed_path(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"needs {what}: set {variable}")
    return Path(os.environ[variable])
