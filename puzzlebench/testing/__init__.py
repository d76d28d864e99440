"""Contract checks for a game's own tests:

from puzzlebench.testing import check_game

def test_contract():
    check_game("my-game")
"""

from puzzlebench.testing.contract import check_game

__all__ = ["check_game"]
