"""Short ways to set up and play a level."""

from itertools import product

import chess

from puzzlebench.api import Episode, Level, Turn
from puzzlebench_chess.fen import write_fen
from puzzlebench_chess.game import Chess
from puzzlebench_chess.rules import ChessOptions
from puzzlebench_chess.solver import count_wins, nth_win

GAME = Chess()
MEN = {"KQK": "KQk", "KRK": "KRk", "KPK": "KPk", "KBBK": "KBBk", "KBNK": "KBNk", "KQKR": "KQkr"}


def start(fen, **options):
    return GAME.start(Level({"fen": fen}), ChessOptions(**options))


def episode(fen, *replies, **options):
    first = state = start(fen, **options)
    turns = []
    for number, reply in enumerate(replies, 1):
        assert GAME.outcome(state) is None
        answer = GAME.read(state, reply)
        before, state = state, state if answer is None else GAME.play(state, answer)
        turns.append(Turn(number=number, before=before, answer=answer, after=state))
    level, outcome = Level({"fen": fen}), GAME.outcome(state)
    return Episode(tier="t", level=level, options=None, start=first, turns=turns, outcome=outcome)


def random_board(rng, men):
    """A python-chess board with these men anywhere, in either colour. It may be illegal."""
    board = chess.Board.empty()
    for square, man in zip(rng.sample(chess.SQUARES, len(men)), men, strict=True):
        board.set_piece_at(square, chess.Piece.from_symbol(man))
    board.turn = rng.random() < 0.5
    return board.mirror() if rng.random() < 0.5 else board


def legal_boards(rng, men, count):
    boards = []
    while len(boards) < count:
        if (board := random_board(rng, men)).is_valid():
            boards.append(board)
    return boards


def boards_before_mate(rng, ending, count):
    """Random boards almost never offer a mate, a stalemate or a promotion. These do."""
    numbers = rng.sample(range(count_wins(ending, 1)), count)
    boards = [chess.Board(write_fen(nth_win(ending, 1, number))) for number in numbers]
    return [board.mirror() if index % 2 else board for index, board in enumerate(boards)]


def least_image(fen):
    """The same for positions that differ only by mirroring or by swapping colours."""
    board = chess.Board(fen)
    board = board if board.turn else board.mirror()
    flips = [chess.flip_horizontal]
    if not board.pawns:
        flips += [chess.flip_vertical, chess.flip_diagonal]
    images = []
    for chosen in product((False, True), repeat=len(flips)):
        image = board
        for flip, wanted in zip(flips, chosen, strict=True):
            image = image.transform(flip) if wanted else image
        images.append(image.board_fen())
    return min(images)
