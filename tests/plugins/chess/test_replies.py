"""Reading a move."""

import json
from random import Random

import chess
import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench.api import CUT
from puzzlebench_chess.fen import read_fen
from puzzlebench_chess.rules import State
from tests.plugins.chess.playing import GAME, MEN, boards_before_mate, episode, legal_boards
from tests.support.damage import damaged
from tests.support.reach import reached, reaches

ROOK = "4k3/8/8/4K3/8/8/8/R7 w"
PAWN = "8/5P1k/8/7K/8/8/8/8 w"
BISHOPS = "7k/8/8/8/8/8/8/KB3B2 w"  # both reach d3
KNIGHT = "7k/8/8/8/8/8/8/KN2B3 w"  # both reach c3
CAPTURE = "7k/8/8/8/2r5/8/8/K4Q2 w"


def at(fen):
    position = read_fen(fen)
    return State(start=position, position=position, mate_in=1, moves_left=1, illegal_left=1)


def read(fen, move):
    return GAME.read(at(fen), json.dumps({"reasoning": "Not Ra2 or Kf6.", "move": move}))


FORMS = [
    (ROOK, "e5d6", ["Kd6", "kd6", "KD6", "Kxd6", "Kd6+", "Kd6#", "Kd6!?", "♔d6", "♚d6", "K d6"]),
    (ROOK, "e5d6", ["e5d6", "E5D6", "e5 d6", "e5-d6", "Ke5-d6", "Ke5d6", "Ke5xd6", "e5 → d6"]),
    (ROOK, "e5d6", ["1. Kd6", "1.Kd6 Kf8 2.Ra8#", "1... Kd6", "Kd6 Kf8 Ra8+", ["Kd6"], " Kd6. "]),
    (ROOK, "e5d6", ["Kd6 (e5d6)", "Kd6, keeping the king off e7", "King to d6", "e5 to d6"]),
    (ROOK, "a1a8", ["Ra8+", "Ra8 check", "Ra8# 1-0", "Rook from a1 to a8", "Raa8", "R1a8"]),
    (PAWN, "f7f8r", ["f8=R", "f8R", "f8(R)", "f8 (R)", "f8=r", "f7f8r", "F7F8R", "f7-f8=R"]),
    (PAWN, "f7f8r", ["f8=♖", "Pf8=R", "f8/R", "f8=Rook", "f8, promoting to a rook", "f7f8 R"]),
    (ROOK, "e5d6", ["Kd6 or e5d6", "Kd6/e5d6", "1 Kd6", "Kd6 is best", {"from": "e5", "to": "d6"}]),
    (PAWN, "f7f8b", ["f8=B", "f7f8b", {"from": "f7", "to": "f8", "promotion": "b"}]),
    (BISHOPS, "b1d3", ["Bbd3", "b1d3", "bbd3", "Bb1-d3"]),
    (BISHOPS, "b1c2", ["Bc2", "bc2", "bxc2"]),
    (KNIGHT, "b1c3", ["b1c3", "Nc3"]),
    (KNIGHT, "e1c3", ["B1c3", "Bc3", "bxc3"]),
    (CAPTURE, "f1c4", ["Qxc4", "Qc4", "Qf1xc4", "♛xc4", "Q:c4", "Queen takes c4"]),
]


@pytest.mark.parametrize(("fen", "uci", "forms"), FORMS)
def test_forms_of_a_move(fen, uci, forms):
    assert [form for form in forms if read(fen, form) != uci] == []


@pytest.mark.parametrize(
    ("fen", "moves"),
    [
        (PAWN, ["f8", "f7f8", "f7-f8"]),
        (BISHOPS, ["Bd3", "B1d3"]),
        (KNIGHT, ["B1C3", "Nc3 or a bishop move", {"from": "b1", "to": None}]),
        (
            ROOK,
            ["Kd6 or Ra7", "Kd6/Ra7", "Kd6, Ra7", ["Kd6", "Ra7"], "1. Kd6 2. Ra7", "Kd6 or Kd7"],
        ),
        (ROOK, ["", "<your move>", "resign", "Ra9", "Ra", "Kd66", "Kd6 is bad", None, 7, {}, []]),
    ],
)
def test_an_ambiguous_or_missing_move_is_unreadable(fen, moves):
    assert [move for move in moves if read(fen, move) is not None] == []


@pytest.mark.parametrize(
    ("fen", "moves"),
    [
        (ROOK, ["Ke7", "Rb2", "Qa8", "a1b2", "Ka1a2", "d6", "O-O", "Ra8=Q", "e8d8", "Kf8"]),
        (PAWN, ["f8=K", "g8=Q", "f6"]),
        ("8/8/8/8/8/1P6/8/K6k w", ["Bb4", "b5"]),
    ],
)
def test_an_illegal_move_is_read_as_written(fen, moves):
    assert [read(fen, move) for move in moves] == moves
    assert all(GAME.play(at(fen), move).rejected == (move,) for move in moves)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Kd6", "e5d6"),
        ("**1. Kd6**", "e5d6"),
        ("1.Kd6 Kf8 2.Ra8#", "e5d6"),
        ("Ra8+ lets him out.\nMove: Kd6", "e5d6"),
        (r"So $\boxed{\text{Kd6}}$", "e5d6"),
        ("Ra8+ is slow. The best move is **Kd6**, which takes the opposition.", "e5d6"),
        ("I'll play Kd6 because it is safe.", "e5d6"),
        ("The king must come closer.\n\n**Kd6**\n", "e5d6"),
        ('{"move": "Ra7"} Wait, that is wrong. {"move": "Kd6"}', "e5d6"),
        ('{"move": "Kd6"} After Kf8, I play Ra8#.', "e5d6"),
        ("I play Kd6. After Kf8 I play Ra8#.", None),
        ("The best move is Kd6. Ra7 would be a mistake.", "e5d6"),
        ("After I play Ra7, Black has Kf8.", None),
        ("I would play Ra7, but the king escapes.", None),
        ("Candidates:\nKd6\nRa7", None),
        ("The rook on a1 could go to a8, or the king to d6.", None),
        (f"The best move is Kd6, unless{CUT}", None),
        (f'{{"move": "Kd6{CUT}', None),
    ],
)
def test_whole_replies(reply, expected):
    assert GAME.read(at(ROOK), reply) == expected


def test_a_line_may_repeat_the_moves_so_far():
    state = episode(ROOK, "Kd6").end
    assert GAME.view(state)["last_reply"] == "Kf7"
    for line in ("1. Kd6 Kf7 2. Rg1", "1...Kf7 2.Rg1 Kf6", "2. Rg1"):
        assert GAME.read(state, line) == "a1g1"


@pytest.mark.parametrize("ending", MEN)
def test_every_legal_move_as_python_chess_writes_it(ending):
    rng, signs = Random(ending), set()
    for board in [*legal_boards(rng, MEN[ending], 3), *boards_before_mate(rng, ending, 2)]:
        state = at(board.fen())
        for move in board.legal_moves:
            forms = board.san(move), move.uci(), board.lan(move), board.variation_san([move])
            assert {GAME.read(state, form) for form in forms} == {move.uci()}, board.fen()
            signs.update(board.san(move))
    assert {"#", "=" if ending == "KPK" else "+"} <= signs


@reaches(legal=0.1, illegal=0.02, unreadable=0.1)
@given(damaged(st.sampled_from(["Kd6", "a1a8", "1. Ra7+ Kf8", "Ke5-f6"]), [*"Ka18x+#. -", ""], 2))
def test_a_damaged_move_is_legal_illegal_or_unreadable(text):
    state, legal = at(ROOK), {move.uci() for move in chess.Board(ROOK).legal_moves}
    answer = read(ROOK, text)
    reached("unreadable", answer is None)
    if reached("legal", answer in legal):
        assert answer[2:] in text
    if reached("illegal", answer not in (None, *legal)):
        assert GAME.play(state, answer).position == state.position


@pytest.mark.parametrize("piece", ["I play Kd6 ", "Kd6\n", "1. ", "king to ", "\n", "Move: Kd6\n"])
def test_a_looping_reply_is_read_to_its_end(piece):
    assert GAME.read(at(ROOK), piece * 1000 + '\n{"move": "Ra7"}') == "a1a7"
    assert GAME.read(at(ROOK), piece * 1000) in (None, "e5d6")


@pytest.mark.parametrize(
    ("fen", "reply", "move"),
    [
        (
            "7k/8/6K1/8/8/8/8/R7 w - - 0 1",
            '{"reasoning": "This is best.", "move": "Rook moves to a8"}',
            "a1a8",
        ),
        (
            "4k3/8/8/8/3r4/8/8/K2Q4 w - - 0 1",
            '{"reasoning": "This is best.", "move": "Queen takes rook on d4"}',
            "d1d4",
        ),
        (
            "7k/8/6K1/8/8/8/8/R7 w - - 0 1",
            '{"reasoning": "This is best.", "move": "Ra8 #"}',
            "a1a8",
        ),
        (
            "7k/8/6K1/8/8/8/8/R7 w - - 0 1",
            '{"reasoning": "This is best.", "move": "**Ra8#**"}',
            "a1a8",
        ),
        (
            "7k/8/6K1/8/8/8/8/R7 w - - 0 1",
            '{"reasoning": "This is best.", "move": "a1, a8"}',
            "a1a8",
        ),
        ("8/5P1k/8/7K/8/8/8/8 w - - 0 1", '{"move": "f7f8", "promotion": "r"}', "f7f8r"),
        ("8/5P1k/8/7K/8/8/8/8 w - - 0 1", "The answer is f8=R.", "f7f8r"),
        ("7k/8/6K1/8/8/8/8/R7 w - - 0 1", "The best move in this position is **Ra8#**.", "a1a8"),
        ("7k/8/6K1/8/8/8/8/R7 w - - 0 1", "Final Answer: Ra8# delivers checkmate.", "a1a8"),
        ("4k3/8/8/8/3r4/8/8/K2Q4 w - - 0 1", "\\boxed{Q\\times d4}", "d1d4"),
        (
            "7k/8/6K1/8/8/8/8/R7 w - - 0 1",
            "If I play Ra7, the king escapes. So Ra8# it is.",
            "a1a8",
        ),
        (
            "7k/8/6K1/8/8/8/8/R7 w - - 0 1",
            "Suppose I play Rh1+. Then Kg8 escapes. Instead Ra8# mates.",
            None,
        ),
        ("7k/8/6K1/8/8/8/8/R7 w - - 0 1", "I play Ra7. Wait, that lets the king out.", None),
        (
            "7k/8/6K1/8/8/8/8/R7 w - - 0 1",
            "If I play Ra7, the king escapes. I will play rook to a8.",
            "a1a8",
        ),
        (
            "7k/8/6K1/8/8/8/8/R7 w - - 0 1",
            "I would have played Ra7, but the best move is Ra8#.",
            "a1a8",
        ),
        ("7k/8/6K1/8/8/8/8/R7 w - - 0 1", '{"move": "Move the rook from a1 to a8"}', "a1a8"),
        ("7k/8/6K1/8/8/8/8/R7 w - - 0 1", '{"move": "Ra7"} That is a blunder.', None),
        ("8/5P1k/8/7K/8/8/8/8 w - - 0 1", '{"move": "f8=Q", "promotion": "rook"}', None),
    ],
)
def test_a_move_in_words_is_read_and_a_supposed_one_is_not(fen, reply, move):
    assert GAME.read(at(fen), reply) == move
