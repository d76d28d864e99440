"""The `.non` format: lines of `key value`, with a clue a line under `rows` and `columns`.

A `.nonpack` is several of these, with a line of `====` between them.
"""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from puzzlebench_nonogram.clue_lines import COMMENT_MARKS, Line, read_clues, written
from puzzlebench_nonogram.listing import BadPuzzle, check_size, number
from puzzlebench_nonogram.puzzle import EMPTY, FILLED, Clue, Grid, Puzzle, clue_text

_KEY = re.compile(r"([^\W\d]\w*+)[\s:=,;]*+(.*)")
_BETWEEN_PUZZLES = re.compile(r"\s*+====++[\s,;]*+")
_GOAL_CELLS = str.maketrans("10", FILLED + EMPTY, ' \t"')


@dataclass
class _Field:
    """A key's value, and the lines under it."""

    line: int
    value: str
    body: list[Line] = field(default_factory=list)


class NonEntry:
    """One puzzle's part of a file."""

    def __init__(self, lines: list[Line]) -> None:
        self._fields: dict[str, list[_Field]] = {}
        current = _Field(0, "")
        for position, line in lines:
            if key := _KEY.fullmatch(line):
                current = _Field(position, key[2].rstrip(",; \t"))
                self._fields.setdefault(key[1].lower(), []).append(current)
            elif not line.startswith(COMMENT_MARKS):
                current.body.append((position, line))

    @property
    def title(self) -> str:
        titles = self._fields.get("title")
        return html.unescape(titles[0].value.strip('"')) if titles else ""

    def puzzle(self) -> Puzzle:
        height, width = self._size("height"), self._size("width")
        check_size(height, width)
        return Puzzle(self._clues("rows", "height", height), self._clues("columns", "width", width))

    def goal(self) -> str | None:
        if "goal" not in self._fields:
            return None
        goal = self._field("goal")
        cells = goal.value + "".join(line for _, line in goal.body)
        return cells.translate(_GOAL_CELLS) or None

    def _field(self, key: str) -> _Field:
        found = self._fields.get(key)
        if not found:
            raise BadPuzzle(f"no `{key}` line; a puzzle needs width, height, rows and columns")
        if len(found) > 1:
            raise BadPuzzle(
                f"line {found[1].line}: a second `{key}`; put a line of ==== between two puzzles"
            )
        return found[0]

    def _size(self, key: str) -> int:
        size = self._field(key)
        try:
            return number(size.value.strip('"'))
        except BadPuzzle as cause:
            raise BadPuzzle(f"line {size.line}: {key}: {cause}") from None

    def _clues(self, key: str, size_key: str, expected: int) -> list[Clue]:
        section = self._field(key)
        clues = read_clues(section.body, expected)
        if clues is None:
            last = section.body[-1][0] if section.body else section.line
            raise BadPuzzle(
                f"lines {section.line} to {last}: `{key}` has {len(written(section.body))} clues, "
                f"but the {size_key} is {expected}; write one clue a line, and 0 for an empty one"
            )
        return clues


def non_entries(text: str) -> Iterator[NonEntry]:
    lines: list[Line] = []
    for position, line in enumerate([*text.removesuffix("\n").split("\n"), "===="], 1):
        if not _BETWEEN_PUZZLES.fullmatch(line):
            # A pack joined from files can hold the byte-order mark of each.
            lines.append((position, line.removeprefix("\ufeff").strip()))
            continue
        if any(line for _, line in lines):
            yield NonEntry(lines)
        lines = []


def non_text(title: str, solution: Grid) -> str:
    puzzle = Puzzle.of(solution)
    goal = "".join(solution).replace(FILLED, "1").replace(EMPTY, "0")
    lines = [
        f'title "{html.escape(" ".join(title.split()))}"',
        f"width {puzzle.width}",
        f"height {puzzle.height}",
        "\nrows",
        *(clue_text(clue, ",") for clue in puzzle.rows),
        "\ncolumns",
        *(clue_text(clue, ",") for clue in puzzle.columns),
        f'\ngoal "{goal}"\n',
    ]
    return "\n".join(lines)
