"""Turns, outcomes, metrics, prompts and replays."""

import io
import re
from pathlib import Path

import chess.pgn
import pytest

from puzzlebench.api import Tile
from puzzlebench.testing import check_game
from puzzlebench_chess.prompts import STANDARD, WITH_MOVES, conditions
from puzzlebench_chess.scorer import ChessScorer
from tests.plugins.chess.playing import GAME, episode, start

MATE_IN_2 = "k7/8/2K5/8/8/8/8/7R w - - 0 1"  # Kb6 Kb8 Rh8#, or Kc7 Ka7 Ra1#
SCORER = ChessScorer()


@pytest.mark.slow
def test_the_contract():
    check_game("chess")


def test_a_mate_with_a_detour_and_an_illegal_move():
    played = episode(MATE_IN_2, "Rh2", "Kb7", "Rh8", "Ra8")
    assert played.outcome == "solved"
    assert SCORER.metrics(played) == {
        "ending": "KRK",
        "optimal": 2,
        "moves": 3,
        "at_optimal": False,
        "length_ratio": 1.5,
        "optimal_moves": 2,
        "optimal_share": 2 / 3,
        "wasted_moves": 1,
        "closest_approach": 0,
        "blundered": False,
        "fatal_move": None,
        "fatal_kind": None,
        "tried_moves": 4,
        "illegal_moves": 1,
    }
    # Ka7 and Kb8 resist equally long, and a8a7 is the lesser UCI string.
    assert SCORER.turn_metrics(played.turns[0]) == {
        "fen": MATE_IN_2,
        "move": "Rh2",
        "defence": "Ka7",
        "best_move": "Kb6",
        "illegal": False,
        "distance_before": 2,
        "distance_after": 2,
    }
    frames = [frame for turn in played.turns for frame in GAME.frames(turn.before, turn.after)]
    assert [(frame.caption, frame.value, frame.mark) for frame in frames] == [
        ("1. Rh2: mate in 2 (1 wasted; Kb6 was best)", 2, None),
        ("1... Ka7: mate in 2 (the defender)", 2, None),
        ("Kb7 is illegal: still mate in 2", 2, "illegal move"),
        ("2. Rh8: mate in 1 (optimal)", 1, None),
        ("2... Ka6: mate in 1 (the defender)", 1, None),
        ("3. Ra8#: checkmate (optimal)", 0, None),
    ]


@pytest.mark.parametrize(
    ("fen", "move", "kind"),
    [
        ("k7/8/2K5/8/8/8/8/1Q6 w", "Qb6", "stalemate"),
        ("k7/8/2K5/8/8/8/8/1Q6 w", "Qb8+", "piece_lost"),
        ("8/5P1k/8/7K/8/8/8/8 w", "f8=Q", "stalemate"),
        ("8/5P1k/8/7K/8/8/8/8 w", "f8=B", "drawn_ending"),
        ("4k3/8/4K3/4P3/8/8/8/8 w", "Kf5", "drawn_ending"),
        ("7k/8/8/8/2r5/8/8/K4Q2 w", "Qc1", "piece_lost"),
        ("7r/8/8/8/8/1k6/8/K5Q1 w", "Qg7", "lost_ending"),
    ],
)
def test_the_move_that_throws_the_win_away_ends_the_level(fen, move, kind):
    played = episode(fen, move)
    metrics = SCORER.metrics(played)
    assert played.outcome == "blundered"
    assert (metrics["fatal_move"], metrics["fatal_kind"], metrics["optimal_share"]) == (1, kind, 0)
    [frame] = GAME.frames(played.start, played.end)
    assert (frame.mark, frame.value) == ("fatal move", None)


def test_budgets_follow_from_the_optimum():
    assert (start(MATE_IN_2).moves_left, start(MATE_IN_2).illegal_left) == (6, 6)
    assert start("8/8/8/1k6/8/8/K5P1/8 w").moves_left == 50
    assert episode(MATE_IN_2, *["Rh2", "Rh1"] * 3).outcome == "out_of_budget"
    assert episode(MATE_IN_2, *["Qh8"] * 5).outcome is None
    assert episode(MATE_IN_2, *["Qh8"] * 6).outcome == "out_of_budget"
    assert episode(MATE_IN_2, "Qh8", max_illegal=1).outcome == "out_of_budget"
    assert episode(MATE_IN_2, "Kb6", "Rh8", max_moves=2).outcome == "solved"


def test_an_unreadable_reply_is_no_illegal_move():
    played = episode(MATE_IN_2, "I do not know.")
    metrics = SCORER.metrics(played)
    assert (metrics["tried_moves"], metrics["optimal_share"]) == (0, None)
    assert SCORER.turn_metrics(played.turns[0])["illegal"] is False


def test_the_prompt():
    state = episode(MATE_IN_2, "Kb6", "Kb7", "Qh8", "Kb7").end
    assert STANDARD.messages(GAME.view(state))[1].text == (
        "You play White, and it is your move.\n\n"
        "FEN: 1k6/8/1K6/8/8/8/8/7R w - - 2 2\n\n"
        "8 . k . . . . . .\n7 . . . . . . . .\n6 . K . . . . . .\n5 . . . . . . . .\n"
        "4 . . . . . . . .\n3 . . . . . . . .\n2 . . . . . . . .\n1 . . . . . . . R\n"
        "  a b c d e f g h\n\n"
        "Capitals are White's pieces, small letters are Black's, and a dot is an empty square.\n"
        "White: king on b6, rook on h1\nBlack: king on b8\n"
        "You played Kb6, and your opponent replied Kb8.\n"
        "Illegal in this position, so not played: Kb7, Qh8. Choose another move."
    )


def test_the_list_of_moves_does_not_point_at_the_mate():
    view = GAME.view(episode(MATE_IN_2, "Kb6").end)
    listed = WITH_MOVES.messages(view)[1].text.partition("Legal moves: ")[2].split(", ")
    board = chess.Board(view["fen"])
    assert listed == sorted(board.san(move).rstrip("+#") for move in board.legal_moves)
    assert {"standard", "with-moves", "think-8k"} < {each.name for each in conditions()}


@pytest.mark.parametrize(
    ("fen", "moves", "result"),
    [
        (MATE_IN_2, ["Kb6", "Qa1", "Rh8"], "1-0"),
        ("7r/8/8/8/8/2k5/8/K7 b - - 0 1", ["Kb3", "Rh1"], "0-1"),
        ("8/5P1k/8/7K/8/8/8/8 w - - 0 1", ["f8=Q"], "1/2-1/2"),
        (MATE_IN_2, ["Rh2"], "*"),
        (MATE_IN_2, [], "*"),
    ],
)
def test_python_chess_reads_an_episodes_pgn(fen, moves, result):
    end = episode(fen, *moves).end
    game = chess.pgn.read_game(io.StringIO(GAME.episode_text(end).text))
    assert (game.errors, game.board().fen(), game.headers["Result"]) == ([], fen, result)
    assert game.end().board().fen() == GAME.view(end)["fen"]


def test_the_product_never_imports_python_chess():
    root = Path(__file__).parents[3]
    sources = [path for name in ("puzzlebench", "plugins") for path in (root / name).rglob("*.py")]
    importing = re.compile(r"^\s*(?:import|from) chess\b", re.MULTILINE)
    assert sources
    assert [path for path in sources if importing.search(path.read_text())] == []


def test_a_tile_refuses_an_outline_that_is_not_path_data():
    with pytest.raises(ValueError, match="must be SVG path data"):
        Tile("piece", outline='M0 0"/><script>')
