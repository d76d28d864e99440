"""The tables, against published values and against the rules as python-chess knows them."""

import json
from pathlib import Path
from random import Random

import chess
import pytest

from puzzlebench_chess._native import ffi, lib
from puzzlebench_chess.fen import read_fen
from puzzlebench_chess.solver import best_line, best_move, count_wins, value
from puzzlebench_chess.tables import ENDINGS, table
from tests.plugins.chess.playing import MEN, legal_boards

KNOWN = list(map(json.loads, Path(__file__).with_name("known.jsonl").read_text().splitlines()))
# From Kirill Kryukov's list of longest mates, with the number of distinct wins: all, and longest.
LONGEST = {
    "KQK": (10, "8/8/8/5k2/8/8/1Q6/K7 w", 18_081, 1),
    "KRK": (16, "8/8/8/8/8/2k5/1R6/K7 w", 21_959, 121),
    "KPK": (28, "8/8/8/1k6/8/8/K5P1/8 w", 62_480, 3),
    "KBBK": (19, "8/8/8/8/7B/8/3k4/K2B4 w", 312_951, 15),
    "KBNK": (33, "8/8/7N/8/8/8/8/K1k1B3 w", 1_352_913, 138),
    "KQKR": (35, "8/8/8/8/2r5/8/2k5/K6Q w", 1_108_111, 10),
}


def test_every_known_position_in_both_colours():
    assert len(KNOWN) == 120
    for known in KNOWN:
        for fen in (known["fen"], chess.Board(known["fen"]).mirror().fen()):
            assert value(read_fen(fen)) == (known["result"], known["mate_in"]), fen


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_longest_mate_is_played_out(ending):
    longest, fen, wins, at_longest = LONGEST[ending]
    counts = [count_wins(ending, moves) for moves in range(1, longest + 2)]
    assert (sum(counts), counts[-2:]) == (wins, [at_longest, 0])
    assert ENDINGS[ending].longest_mate == longest

    board = chess.Board(fen)
    for move in best_line(read_fen(fen)):
        board.push_uci(move.uci)
    assert board.is_checkmate()
    assert len(board.move_stack) == 2 * longest - 1


def test_krk_with_black_to_move_equals_the_uci_data_set():
    def count(plies):
        return lib.chess_list(lib.CHESS_KRK, table("KRK"), True, plies, ffi.NULL, 0)

    assert count(lib.CHESS_DRAW) == 2796
    assert [count(2 * moves) for moves in range(18)] == [
        *(27, 78, 246, 81, 198, 471, 592, 683, 1433),
        *(1712, 1985, 2854, 3597, 4194, 4553, 2166, 390, 0),
    ]


def rank_for_mover(board, move):
    """Lower is better for the side that makes the move."""
    board.push(move)
    result, mate_in = value(read_fen(board.fen()))
    board.pop()
    return 0 if result == "draw" else mate_in - 100 if result == "loss" else 100 - mate_in


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_value_follows_from_the_best_move_and_ties_go_to_the_least_uci(ending):
    ties = 0
    for board in legal_boards(Random(ending), MEN[ending], 30):
        ranked = sorted((rank_for_mover(board, move), move.uci()) for move in board.legal_moves)
        if not ranked:
            continue
        (rank, uci), position = ranked[0], read_fen(board.fen())
        expected = ("win", rank + 101) if rank < 0 else ("loss", 100 - rank)
        assert value(position) == (expected if rank else ("draw", None))
        assert best_move(position).uci == uci
        ties += len(ranked) > 1 and ranked[1][0] == rank
    assert ties >= 3


@pytest.mark.parametrize(
    ("fen", "uci"),
    [("8/5P1k/8/7K/8/8/8/8 w", "f7f8r"), ("8/8/8/8/7k/8/5p1K/8 b", "f2f1r")],
)
def test_underpromotion(fen, uci):
    assert best_move(read_fen(fen)).uci == uci


@pytest.mark.parametrize(
    "board", ["8/8/8/8/8/8/8/K6k", "8/8/8/8/8/1N6/8/K6k", "8/8/8/8/8/8/b7/K6k"]
)
def test_dead_draws(board):
    assert value(read_fen(f"{board} w")) == ("draw", None)
