"""Chess through real pytest runs, and its replay in a real browser."""

import io
import json
from pathlib import Path

import chess.pgn
import pytest

from tests.report.browsing import Reader, chromium, expect

PUZZLES = Path(__file__).parents[3] / "puzzles"
MATE_IN_2 = "k7/8/2K5/8/8/8/8/7R w - - 0 1"
REPLIES = ["Qh8", "no idea", "1. Kb6 Kb8 2. Rh8#", '{"move": "h1h8"}']


def play_a_users_file(bench, **options):
    bench.write("mine.epd", f"{MATE_IN_2}\nk7/1R6/8/8/8/8/8/7K b - -\n")
    bench.write("my.suite.toml", 'game = "chess"\n[tiers.mine]\nfile = "mine.epd"\n')
    bench.config(
        f'[models.script]\nprovider = "mock"\nreplies = {json.dumps(REPLIES)}\n'
        'conditions = ["with-moves"]\n'
    )
    return bench.pytest("my.suite.toml", **options)


@pytest.mark.slow
def test_a_users_file_is_played_scored_and_exported(bench):
    assert "mine.epd, line 2: the position is a draw" in play_a_users_file(bench).output
    [episode] = [row for row in bench.export() if row["model"] == "script"]
    expected = {"outcome": "solved", "at_optimal": True, "illegal_moves": 1, "unreadable_calls": 1}
    assert episode.items() >= (expected | {"calls": 4, "tried_moves": 3}).items()


@pytest.mark.slow
def test_the_replay_draws_the_board_and_saves_pgn(bench):
    play_a_users_file(bench, report=True)
    with chromium() as browser:
        reader = Reader(browser.new_context(offline=True).new_page())
        page = reader.replay(bench.folder / "reports", "chess", "mine", "script")
        expect(page.locator(".trace strong")).to_have_text("2")
        assert page.locator(".board .ink path").count() == 3
        assert page.locator(".board .ink text").count() == 0
        assert page.locator(".board .paint-brown").count() == 32
        page.keyboard.press("End")
        expect(page.locator(".caption")).to_contain_text("2. Rh8#: checkmate")

        page.get_by_text("PGN", exact=True).click()
        with page.expect_download() as saved:
            page.get_by_role("link", name="Save as PGN").click()
        assert saved.value.suggested_filename == "mine-000_script_with-moves.pgn"
        game = chess.pgn.read_game(io.StringIO(saved.value.path().read_text()))
    assert game.end().board().is_checkmate()
    assert reader.problems == []


@pytest.mark.slow
def test_only_the_selected_tiers_build_their_tables(bench, tmp_path):
    bench.env |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path / "cache")}
    bench.config('[models.mock]\nprovider = "mock"\n')
    assert "depths-034" in bench.pytest(PUZZLES, "--collect-only", "-q").ok().stdout
    bench.pytest(PUZZLES, "-k", "5x5-000").ok()
    assert list(tmp_path.glob("cache/**/chess/*")) == []

    bench.pytest(PUZZLES, "-k", "krk and mock", "-n2").ok()
    assert {path.name[:3] for path in tmp_path.glob("cache/**/chess/*")} == {"KRK"}
    played = [row for row in bench.export() if (row["game"], row["model"]) == ("chess", "mock")]
    assert sorted(row["moves"] for row in played if row["at_optimal"]) == [7, 10, 13]
