"""Files of FEN and EPD lines."""

import io
import json

import chess.pgn
import pytest

from puzzlebench.api import UserError
from puzzlebench_chess.rules import ChessOptions
from tests.plugins.chess.playing import GAME

BOARD = "k7/8/2K5/8/8/8/8/7R"
FEN = f"{BOARD} w - - 0 1"


@pytest.fixture
def file(tmp_path):
    def write(text):
        path = tmp_path / "mine.fen"
        path.write_bytes(text.encode())
        return path

    return write


@pytest.mark.parametrize(
    "text",
    [
        FEN,
        f"\ufeff# My endings\r\n\r\n  {FEN}  \r\n,,\r\n",
        f"; a comment\r{BOARD}\tW\r",
        f'"{FEN}",\n',
        f"{BOARD},w,-,-,0,1",
        f"{BOARD} w - - 99 120 # near the fifty-move rule",
        f"{BOARD} w - - bm Kb6; dm 2;",
        f"{BOARD} w; mate in two",
        f"{BOARD}\xa0w - e6",
        f'[FEN "{FEN}"]',
        f"FEN: {FEN}",
    ],
)
def test_a_line_as_people_save_it(file, text):
    assert list(GAME.solve(file(text))) == [
        {
            "index": 0,
            "title": "",
            "fen": FEN,
            "result": "win",
            "mate_in": 2,
            "best_line": "Kb6 Kb8 Rh8#",
            "best_line_uci": "c6b6 a8b8 h1h8",
        }
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("My endings", "not a FEN"),
        (BOARD, "the side to move is missing"),
        ("k7/8/2K5/8/8/8/7R w", "7 ranks"),
        ("k7/8/2K5/8/8/8/8/8R w", "rank 1 has 9 squares"),
        ("k7/8/2K5/8/8/8/8/7T w", "'T' is neither a piece"),
        ("kK6/8/8/8/8/8/8/7R w", "the kings stand next to each other"),
        ("k7/8/2K5/8/8/8/8/R7 w", "Black is in check, but it is White's move"),
        ("k7/8/2K5/8/8/8/8/7P w", "a pawn stands on the first or last rank"),
        ("8/8/2K5/8/8/8/8/7R w", "Black has 0 kings"),
        ("k7/8/8/8/8/8/8/4K2R w K -", "castling rights (K)"),
        ("k7/8/2K5/8/8/8/8/6RR w", "no table for the material KRRK"),
        ("k7/8/2K5/8/8/8/r7/7R w", "no table for the material KRKR"),
        (f"{chess.STARTING_BOARD_FEN} w - -", "no table for the material"),
    ],
)
def test_a_bad_line_is_named_and_the_rest_are_solved(file, line, message):
    first, error, last = GAME.solve(file(f"{FEN}\n\n{line}\n{FEN}\n"))
    assert (first["mate_in"], last["mate_in"]) == (2, 2)
    assert isinstance(error, UserError)
    assert "mine.fen, line 3: " in str(error)
    assert message in str(error)


def test_draws_and_losses_are_solved_but_are_no_levels(file):
    lines = [
        f'{BOARD} w - - id "two";',
        "k7/1R6/8/8/8/8/8/7K b",
        f"{BOARD} b",
        "k6R/8/1K6/8/8/8/8/8 b",
    ]
    path = file("\n".join(lines))
    solved = [(each["result"], each["mate_in"], each["best_line"]) for each in GAME.solve(path)]
    assert solved[1] == ("draw", None, "Kxb7")
    assert solved[2][0] == "loss"
    assert solved[3] == ("loss", 0, "")

    levels = GAME.levels("mine", ChessOptions(file=path))
    assert (levels.default, levels.load(0).title, levels.load(0).data) == (4, "two", {"fen": FEN})
    with pytest.raises(UserError, match="line 2: the position is a draw for Black"):
        levels.load(1)


def test_a_file_without_positions(file):
    with pytest.raises(UserError, match="no chess position found"):
        list(GAME.solve(file("# nothing\n")))


@pytest.mark.slow
def test_generated_files_are_read_by_python_chess_and_by_solve(bench):
    bench.cli("generate", "chess", "kpk", "--levels", 4, "--set", 'a "b" \\', "--out", ".").ok()
    fens = (bench.folder / "kpk.fen").read_text().splitlines()
    bench.write("kpk.fen", "\n".join([*fens, "nonsense"]))
    run = bench.cli("solve", "kpk.fen", "--json")
    solved = list(map(json.loads, run.stdout.splitlines()))
    assert [each["mate_in"] for each in solved] == [8, 15, 22, 13]
    assert run.code != 0
    assert "kpk.fen, line 5: not a FEN" in run.stderr

    games = io.StringIO((bench.folder / "kpk.pgn").read_text())
    for fen, solution in zip(fens, solved, strict=True):
        game = chess.pgn.read_game(games)
        assert (game.errors, game.board().fen()) == ([], fen)
        assert game.end().board().is_checkmate()
        assert game.end().board().result() == game.headers["Result"]
        assert [move.uci() for move in game.mainline_moves()] == solution["best_line_uci"].split()
