"""Draws a question for replays: a numbered board, marked where an answer differs from the truth."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from puzzlebench.api import Frame, Label, Picture, Tile
from puzzlebench_sokoban.pictures import TILES
from puzzlebench_sokoban.skills.question import Fields, Question
from puzzlebench_sokoban.skills.read import Read
from puzzlebench_sokoban.skills.simulate import Simulate
from puzzlebench_sokoban.skills.squares import Square, written

_CLEAR = Tile("", "blank")
_NOT_THERE = Tile("said to be here, but is not", "blank", "cross", ink="red")
_MISSED = Tile("is here, but was not said to be", "blank", "ring", ink="red")

Marks = dict[tuple[int, ...], Tile]  # by row and column


def frame(question: Question, given: Fields | None) -> Frame:
    """Show the right answer, and how `given` differs from it if there is one."""
    truth, rows, marks = question.answer, question.data["rows"], Marks()
    lines = [f"The answer: {question.in_words(truth)}"]
    if given is not None and isinstance(question, Simulate):
        rows = question.board.draw(question.last_legal_position)
    if isinstance(question, Read):
        lines = list(_squares_compared(question, given or truth, marks))
    if given is None:
        return Frame(_picture(rows, marks), "\n".join(lines))
    if given == truth:
        return Frame(_picture(rows, marks), "\n".join(["Right.", *lines]))
    if "boxes" in given and "boxes" in truth:
        lines += _places_compared("Boxes", given["boxes"], truth["boxes"], marks)
        if "player" in truth:
            lines += _places_compared("Player", [given["player"]], [truth["player"]], marks)
    else:
        lines.append(f"It said: {question.in_words(given)}")
    return Frame(_picture(rows, marks), "\n".join(lines), mark="wrong answer")


def _squares_compared(question: Read, given: Fields, marks: Marks) -> Iterator[str]:
    """Number the squares that were asked about, in red where the answer is wrong."""
    truth = question.answer
    asked = zip(question.data["cells"], truth["squares"], given["squares"], strict=True)
    yield f"The answer: boxes at {written(truth['boxes'])}"
    for number, (cell, right, said) in enumerate(asked, 1):
        square = divmod(cell, question.board.width)
        marks[square] = replace(_CLEAR, text=str(number), ink="dark" if said == right else "red")
        yield f"{number}. {square}: {right}" + ("" if said == right else f", not {said}")


def _places_compared(
    what: str, said: Sequence[Square], right: Sequence[Square], marks: Marks
) -> Iterator[str]:
    for squares, others, tile, words in (
        (said, right, _NOT_THERE, "wrongly said to be at"),
        (right, said, _MISSED, "missed at"),
    ):
        if differing := [square for square in squares if square not in others]:
            yield f"{what} {words} {written(differing)}"
        for square in map(tuple, differing):
            marks[square] = replace(tile, text=marks.get(square, _CLEAR).text)


def _picture(rows: Sequence[str], marks: Mapping[tuple[int, ...], Tile]) -> Picture:
    """Lay the marks over the board. Each kind of mark gets a character that no square has."""
    kinds = {
        tile: chr(0x100 + k) for k, tile in enumerate(dict.fromkeys([_CLEAR, *marks.values()]))
    }
    height, width = range(len(rows)), range(len(rows[0]))
    return Picture(
        ["".join(kinds[marks.get((r, c), _CLEAR)] for c in width) for r in height],
        TILES | {character: tile for tile, character in kinds.items()},
        [Label(str(row)) for row in height],
        [Label(str(column)) for column in width],
        ground=rows,
    )
