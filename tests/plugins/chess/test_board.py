"""The rules of chess and its notation, against python-chess."""

from collections import Counter
from random import Random

import chess
import pytest

from puzzlebench_chess.fen import BadPosition, read_fen, write_fen
from puzzlebench_chess.notation import san
from tests.plugins.chess.playing import MEN, boards_before_mate, legal_boards, random_board

# A check that no last move could have given is still legal here, as it is in published tables.
UNREACHABLE = chess.STATUS_IMPOSSIBLE_CHECK


@pytest.mark.parametrize("men", [*MEN.values(), "KBBBk", "KPkrn"])
def test_moves_their_names_and_where_they_lead(men):
    rng = Random(men)
    for board in legal_boards(rng, men, 25):
        position = read_fen(board.fen())
        for _ in range(2):
            ours = {move.uci: san(position, move) for move in position.legal_moves}
            assert ours == {move.uci(): board.san(move) for move in board.legal_moves}
            if not ours:
                break
            move = rng.choice(position.legal_moves)
            board.push_uci(move.uci)
            position = position.after(move)
            assert write_fen(position) == board.fen()


@pytest.mark.parametrize("ending", ["KQK", "KPK"])
def test_mate_and_stalemate_leave_no_move_and_only_mate_has_its_sign(ending):
    ends = Counter()
    for board in boards_before_mate(Random(ending), ending, 10):
        position = read_fen(board.fen())
        for move in position.legal_moves:
            assert san(position, move) == board.san(chess.Move.from_uci(move.uci))
            board.push_uci(move.uci)
            assert len(position.after(move).legal_moves) == board.legal_moves.count()
            ends.update(mate=board.is_checkmate(), stalemate=board.is_stalemate())
            board.pop()
    assert ends["mate"] >= 10
    assert ends["stalemate"] >= 2


def test_which_positions_are_legal():
    rng, seen = Random(0), Counter()
    for men in [*MEN.values(), "KQ", "KKk"] * 60:
        board = random_board(rng, men)
        is_legal = not board.status() & ~UNREACHABLE
        seen[is_legal] += 1
        if is_legal:
            assert write_fen(read_fen(board.fen())) == board.fen()
        else:
            with pytest.raises(BadPosition, match="illegal position"):
                read_fen(board.fen())
    assert min(seen[True], seen[False]) > 100
