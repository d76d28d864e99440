"""Reads a user's file of levels, to play it as a tier or to solve it, and writes such files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from puzzlebench.api import Level, Levels, UserError, read_bytes, read_text
from puzzlebench_sokoban.board import Board
from puzzlebench_sokoban.collection import Entry, split
from puzzlebench_sokoban.drawing import BadDrawing, tidy
from puzzlebench_sokoban.solver import MOVE_NODES, UNKNOWN, UNSOLVABLE, known, solver_for, status

_UNSOLVED = {
    UNSOLVABLE: "it has no solution",
    UNKNOWN: "the search ran out of its budget, so the optimum is unknown",
}


def levels(path: Path, move_nodes: int) -> Levels:
    entries = _read(path)

    def load(index: int) -> Level:
        entry = entries[index]
        rows = _rows(path, entry)
        distance = solver_for(Board.from_rows(rows), move_nodes).best.distance
        if distance in (0, UNSOLVABLE):
            cause = _UNSOLVED.get(distance, "every box starts on a target")
            raise UserError(f"{_where(path, entry)}: {cause}; mend it or take it out")
        return Level({"rows": rows}, entry.title)

    return Levels(load, available=len(entries), default=len(entries))


def solve(path: Path) -> Iterator[Mapping[str, Any] | UserError]:
    for entry in _read(path):
        try:
            best = solver_for(Board.from_rows(_rows(path, entry)), MOVE_NODES).best
        except UserError as error:
            yield error
            continue
        cause = _UNSOLVED.get(best.distance)
        yield {
            "index": entry.index,
            "title": entry.title,
            "status": status(best.distance),
            "optimal": known(best.distance),
            "solution": best.moves,
            "message": cause and f"{_where(path, entry)}: {cause}",
        }


def write(named: Mapping[str, Level]) -> str:
    return "\n".join(
        f"; {name} ({level.title})\n\n" + "\n".join(level.data["rows"]) + "\n"
        for name, level in named.items()
    )


def _read(path: Path) -> list[Entry]:
    is_xml = path.suffix.lower() in (".slc", ".xml")
    entries = _read_xml(path) if is_xml else split(read_text(path))
    if not entries:
        raise UserError(f"{path}: no Sokoban level found; draw each with # @ $ . * + and spaces")
    return entries


def _read_xml(path: Path) -> list[Entry]:
    from puzzlebench_sokoban import slc  # slow to import, and seldom needed

    try:
        return slc.split(read_bytes(path))
    except slc.BadXml as problem:
        raise UserError(f"{path}: {problem}") from None


def _rows(path: Path, entry: Entry) -> list[str]:
    try:
        return tidy(entry.lines)
    except BadDrawing as problem:
        raise UserError(f"{_where(path, entry, problem.line)}: {problem}") from None


def _where(path: Path, entry: Entry, row: int = 0) -> str:
    title = f" ({entry.title!r})" if entry.title else ""
    return f"{path}, level {entry.index + 1}{title}, line {entry.numbers[row]}"
