"""Draws the board for replays, with a frame for each side's move."""

from collections.abc import Iterator

from puzzlebench.api import Frame, Label, Picture, Tile
from puzzlebench_chess.board import COLOURS, FILES, KINDS, Move, Position
from puzzlebench_chess.fen import EMPTY, rows
from puzzlebench_chess.notation import move_number, san
from puzzlebench_chess.rules import State, fatal_kind
from puzzlebench_chess.solver import best_move

_BASE = "M24 90V82Q24 78 29 78H71Q76 78 76 82V90Z"
_OUTLINES = {
    "K": "M46 8H54V15H61V23H54V38H46V23H39V15H46Z"
    "M31 78C30 68 15 62 15 48C15 34 38 30 50 44C62 30 85 34 85 48C85 62 70 68 69 78Z"
    "M50 44V78" + _BASE,
    "Q": "M30 78L14 32L33 55L31 21L44 52L50 17L56 52L69 21L67 55L86 32L70 78Z"
    "M9 28a5 5 0 1 0 10 0a5 5 0 1 0-10 0M26 17a5 5 0 1 0 10 0a5 5 0 1 0-10 0"
    "M45 13a5 5 0 1 0 10 0a5 5 0 1 0-10 0M64 17a5 5 0 1 0 10 0a5 5 0 1 0-10 0"
    "M81 28a5 5 0 1 0 10 0a5 5 0 1 0-10 0" + _BASE,
    "R": "M27 16H37V24H45V16H55V24H63V16H73V34L65 41H35L27 34ZM35 41H65L68 78H32Z" + _BASE,
    "B": "M45 14a5 5 0 1 0 10 0a5 5 0 1 0-10 0"
    "M50 19C34 31 26 48 38 62H62C74 48 66 31 50 19ZM59 32L49 46M38 62H62L59 68L66 78H34L41 68Z"
    + _BASE,
    "N": "M32 78C32 64 46 58 48 46C42 50 36 52 31 58C25 61 16 55 17 49L32 27L34 13L43 21L49 12"
    "L53 22C72 26 77 52 72 78ZM35 35L38 32" + _BASE,
    "P": "M39 32a11 11 0 1 0 22 0a11 11 0 1 0-22 0"
    "M37 43H63V50H57C57 62 63 70 67 78H33C37 70 43 62 43 50H37Z" + _BASE,
}
_JUST_LEFT = "*"
_SQUARE_TILES = {
    "-": Tile("", fill="sand"),
    "=": Tile("", fill="brown"),
    EMPTY: Tile("", fill="blank"),
    _JUST_LEFT: Tile("where the last move came from", fill="yellow"),
}
_GROUND = ("-=" * 4, "=-" * 4) * 4
_RANK_LABELS = tuple(map(Label, "87654321"))
_FILE_LABELS = tuple(map(Label, FILES))
_FATAL = {
    "stalemate": "stalemate",
    "piece_lost": "a piece is lost to {reply}",
    "drawn_ending": "the ending is drawn after {reply}",
    "lost_ending": "the ending is lost after {reply}",
}


def describe(mate_in: int | None) -> str:
    return {None: "the win is gone", 0: "checkmate"}.get(mate_in, f"mate in {mate_in}")


def picture(state: State) -> Picture:
    return _picture(state.position, state.history[-1].move if state.history else None)


def frames(before: State, after: State) -> Iterator[Frame]:
    distance = describe(after.mate_in)
    plies = after.history[len(before.history) :]
    if len(after.rejected) > len(before.rejected):
        caption = f"{after.rejected[-1]} is illegal: still {distance}"
        yield Frame(picture(after), caption, after.mate_in, "illegal move")
    elif not plies:
        side = COLOURS[after.position.white_to_move]
        yield Frame(picture(after), f"{side} to move: {distance}", after.mate_in)
    for index, (position, move) in enumerate(plies):
        caption = f"{move_number(position)} {san(position, move)}: {distance}"
        caption += f" ({_grade(before, after) if index == 0 else 'the defender'})"
        mark = "fatal move" if after.mate_in is None else None
        yield Frame(_picture(position.after(move), move), caption, after.mate_in, mark)


def _grade(before: State, after: State) -> str:
    """Grade the model's move in a few words."""
    best = best_move(before.position)
    assert best is not None
    assert before.mate_in is not None
    better = f"{san(before.position, best)} was best"
    if after.mate_in is None:
        reply = best_move(after.position)
        cause = _FATAL[fatal_kind(after.position)]
        return f"{cause.format(reply=reply and san(after.position, reply))}; {better}"
    wasted = after.mate_in - before.mate_in + 1
    return f"{wasted} wasted; {better}" if wasted else "optimal"


def _picture(position: Position, last: Move | None) -> Picture:
    tiles = _SQUARE_TILES | {man: _tile(man) for man in position.men.values()}
    if last is not None:
        position = Position({**position.men, last.origin: _JUST_LEFT}, position.white_to_move)
    return Picture(rows(position), tiles, _RANK_LABELS, _FILE_LABELS, _GROUND)


def _tile(man: str) -> Tile:
    return Tile(
        f"{COLOURS[man.isupper()].lower()} {KINDS[man.upper()]}",
        fill="blank",
        ink="white" if man.isupper() else "black",
        outline=_OUTLINES[man.upper()],
    )
