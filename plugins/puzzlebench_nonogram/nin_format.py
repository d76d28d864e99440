"""The `.nin` format: the width and height, then a line for each row's clue and each column's."""

import re

from puzzlebench_nonogram.clue_lines import COMMENT_MARKS, Line, read_clues, words, written
from puzzlebench_nonogram.listing import BadPuzzle, check_size, number
from puzzlebench_nonogram.puzzle import Puzzle


class NinEntry:
    """The one puzzle of a file. Lines above the size are a heading, and the first is the title."""

    def __init__(self, lines: list[Line]) -> None:
        numeric = (at for at, (_, line) in enumerate(lines) if _is_numbers(line))
        size_at = next(numeric, len(lines))
        heading = written(lines[:size_at])
        self.title = heading[0][1].strip(',;" \t') if heading else ""
        self._lines = lines[size_at:]

    def puzzle(self) -> Puzzle:
        if not self._lines:
            raise BadPuzzle("no line gives the width and height, such as `5 4`")
        (position, size), *body = self._lines
        if len(sides := words(size)) != 2:
            raise BadPuzzle(f"line {position}: expected the width and height, such as `5 4`")
        width, height = map(number, sides)
        check_size(height, width)
        clues = read_clues(body, height + width)
        if clues is None:
            raise BadPuzzle(
                f"has {len(written(body))} clues, but {height} rows and {width} columns need "
                f"{height + width}; write one clue a line, and 0 for an empty one"
            )
        return Puzzle(clues[:height], clues[height:])

    def goal(self) -> None:
        return None


def nin_entries(text: str) -> list[NinEntry]:
    stripped = enumerate(map(str.strip, text.removesuffix("\n").split("\n")), 1)
    lines = [(position, line) for position, line in stripped if not line.startswith(COMMENT_MARKS)]
    return [NinEntry(lines)] if written(lines) else []


def _is_numbers(line: str) -> bool:
    return bool(re.fullmatch(r'[,;"\s]*+\d[\d,;"\s]*+(?:#.*)?', line))
