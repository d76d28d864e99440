"""Fixtures for tests that play the countdown game. A folder imports them in its conftest.py."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

import puzzlebench
from tests.support import countdown
from tests.support.model_server import ModelServer
from tests.support.parts import load_registry
from tests.support.runs import ONE_STEP


@pytest.fixture
def project(bench):
    """A project whose conftest.py gives the countdown game, with a suite of it in `suites/`."""
    bench.write("conftest.py", Path(countdown.__file__).read_text())
    bench.write("suites/count.suite.toml", 'game = "countdown"\n[tiers.easy]\n')
    return bench


@pytest.fixture
def registry():
    return load_registry([countdown])


@pytest.fixture
def serve():
    with ExitStack() as servers:

        def start(respond=ONE_STEP, models=("tiny",), **options):
            return servers.enter_context(ModelServer(models, respond, **options))

        yield start


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """An empty database of each kind."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else tmp_path / "a.db"


@pytest.fixture
def play(tmp_path):
    """`puzzlebench.run` on the countdown game, in this process."""
    return partial(
        puzzlebench.run,
        game="countdown",
        tier="easy",
        config={},
        db=tmp_path / "library.db",
        plugins=[countdown],
    )
