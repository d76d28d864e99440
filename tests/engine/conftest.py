from functools import partial

import pytest

import puzzlebench
from tests.core.conftest import location, project, serve  # noqa: F401
from tests.support import countdown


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
