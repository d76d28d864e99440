from functools import partial

import pytest

import puzzlebench
from tests.play.helpers import WALK
from tests.support.fixtures import serve  # noqa: F401


@pytest.fixture
def play(tmp_path, monkeypatch):
    """`puzzlebench.run` in this process, on the first level of the example game."""
    monkeypatch.setenv("DUMMY_KEY", "dummy")
    return partial(
        puzzlebench.run,
        game="walk",
        tier="path",
        levels=1,
        max_cost=100,
        config={},
        db=tmp_path / "walk.db",
        plugins=[WALK],
    )
