"""Reads a file of FEN or EPD lines, to play it as a tier or to solve it, and writes such files."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from puzzlebench.api import Level, Levels, UserError, read_text
from puzzlebench_chess.board import COLOURS, Position
from puzzlebench_chess.fen import BadPosition, read_fen, write_fen
from puzzlebench_chess.notation import pgn, san, steps
from puzzlebench_chess.solver import best_line, material, value

_COMMENT_SIGNS = ("#", ";", "%", "//")
# The first form passes over the text of any other operation, such as a comment.
_EPD_ID = re.compile(r'"[^"]*+"(?=\s*+(?:;|$))|\b(id)\s++(?:"([^"]*+)"|([^\s;]++))')
_FEN_LABEL = re.compile(r'\A\[?FEN:?\s++"?', re.IGNORECASE)
_PADDING = " \t\xa0\ufeff\"',"


class Line(NamedTuple):
    path: Path
    number: int  # from 1
    text: str

    @property
    def title(self) -> str:
        operations = _EPD_ID.findall(self.text.lstrip(_PADDING))
        return next((quoted or bare for is_id, quoted, bare in operations if is_id), "")

    def position(self) -> Position:
        """Read the position. Raises a UserError unless it is legal and a table covers it."""
        try:
            position = read_fen(_FEN_LABEL.sub("", self.text.strip(_PADDING)))
            value(position)
        except BadPosition as problem:
            raise self.error(str(problem)) from None
        return position

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.path}, line {self.number}: {problem}")


def levels(path: Path) -> Levels:
    lines = _read(path)

    def load(index: int) -> Level:
        line = lines[index]
        position = line.position()
        if (result := value(position).result) != "win":
            raise line.error(
                f"the position is a {result} for {COLOURS[position.white_to_move]}, who is to "
                "move, and a level must be a win; mend it or take it out"
            )
        return Level({"fen": write_fen(position)}, line.title or material(position))

    return Levels(load, available=len(lines), default=len(lines))


def solve(path: Path) -> Iterator[Mapping[str, Any] | UserError]:
    for index, line in enumerate(_read(path)):
        try:
            position = line.position()
        except UserError as error:
            yield error
            continue
        moves = best_line(position)
        yield {
            "index": index,
            "title": line.title,
            "fen": write_fen(position),
            **value(position)._asdict(),
            "best_line": " ".join(san(*step) for step in steps(position, moves)),
            "best_line_uci": " ".join(move.uci for move in moves),
        }


def write_positions(named: Mapping[str, Level]) -> str:
    return "".join(f"{level.data['fen']}\n" for level in named.values())


def write_solutions(named: Mapping[str, Level]) -> str:
    """Write a PGN game for each level, with best play by both sides."""
    games = []
    for name, level in named.items():
        start = read_fen(level.data["fen"])
        tags = {"Event": f"{name} ({level.title})", "White": "Solver", "Black": "Solver"}
        games.append(pgn(start, best_line(start), tags))
    return "\n".join(games)


def _read(path: Path) -> list[Line]:
    lines = [
        Line(path, number, text)
        for number, text in enumerate(read_text(path).split("\n"), 1)
        if (content := text.strip(_PADDING)) and not content.startswith(_COMMENT_SIGNS)
    ]
    if not lines:
        raise UserError(f"{path}: no chess position found; write one FEN or EPD on each line")
    return lines
