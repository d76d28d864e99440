"""`puzzlebench.testing` passes the built-in games, and catches what it promises to."""

from pathlib import Path

import pytest

from puzzlebench.testing import check_game
from tests.support import countdown


def test_the_built_in_games_keep_the_contract():
    check_game("sokoban", tiers=["fresh-short", "fresh-long", "fresh-deep", "ladder"])
    check_game("nonogram")


@pytest.mark.slow
def test_boxoban_tiers_keep_the_contract(boxoban):
    check_game("sokoban", tiers=["micro", "medium", "hard"])


@pytest.mark.parametrize(
    ("sound", "broken", "message"),
    [
        ("100) + k)", "100) + k + hash(tier) % 999 / 9999)", "levels are not deterministic"),
        ("100) + k)", "100))", "have the same data"),
        ("""'{"step": 3}'""", """'{"step": 0}'""", "cannot read its own reply"),
        ("turns: int = 5", "turns: int = 1", "the reference ends 'out_of_budget'"),
        ("state.turn + 1)", "state.turn + 1, size=__import__('time').time_ns())", "must be pure"),
        ("step if step in (1, 2, 3)", "step if step and 0 < step < 4", "on the reply .*TypeError"),
        ("def progress", "def progres", "did you mean `progress`"),
        ("{{ left }}", "{{ lft }}", "'lft' is undefined"),
    ],
)
@pytest.mark.slow
def test_a_broken_game_is_caught(tmp_path, monkeypatch, sound, broken, message):
    source = Path(countdown.__file__).read_text()
    assert sound in source
    (tmp_path / "conftest.py").write_text(source.replace(sound, broken))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError, match=message):
        check_game("countdown", tiers=["easy"])
