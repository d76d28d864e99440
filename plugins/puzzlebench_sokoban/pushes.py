"""The pushes open to the player, each with the shortest walk that leads to it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from puzzlebench_sokoban.board import Board, Position


class Push(NamedTuple):
    box: int  # the cell that it is pushed from
    moves: str  # the walk, and then the push
    after: Position

    @property
    def letter(self) -> str:
        return self.moves[-1]


def walks_from(board: Board, position: Position) -> dict[int, str]:
    """Return the shortest walk to each cell that the player can reach, the nearest first."""
    walks, cells = {position.player: ""}, [position.player]
    steps, boxes, held = tuple(board.steps.items()), position.boxes, board.cells
    for cell in cells:  # breadth first: the list grows as it is read
        for letter, step in steps:
            ahead = cell + step
            if ahead not in walks and held[ahead] != "#" and ahead not in boxes:
                walks[ahead] = walks[cell] + letter
                cells.append(ahead)
    return walks


def pushes_from(board: Board, position: Position) -> list[Push]:
    """Return every legal push, in order of the length of its walk."""
    beside_a_box = {box + step for box in position.boxes for step in board.steps.values()}
    return [
        Push(cell + step, walk + letter, after)
        for cell, walk in walks_from(board, position).items()
        if cell in beside_a_box
        for letter, step in board.steps.items()
        if cell + step in position.boxes
        and (after := board.move(Position(position.boxes, cell), letter))
    ]


def pushes_in_words(board: Board, position: Position, moves: str) -> Iterator[str]:
    """Say of each push in some legal moves where the player walks, and where it and the box go."""

    def at(cell: int) -> str:
        return str(divmod(cell, board.width))

    walk = ""
    for letter in moves:
        after = board.move(position, letter)
        assert after is not None
        if after.boxes == position.boxes:
            walk += letter
        else:
            box, start = after.player, at(position.player)
            approach = f"Walk {walk} to {start}, then push" if walk else f"From {start}, push"
            beyond = box + board.steps[letter]
            target = ", a target" if beyond in board.targets else ""
            yield (
                f"{approach} {letter}: the player goes to {at(box)}, "
                f"and the box to {at(beyond)}{target}."
            )
            walk = ""
        position = after
    if walk:
        yield f"Walk {walk} to {at(position.player)}."


def gap_to_targets(board: Board, position: Position) -> int:
    """Sum the boxes' distances to their nearest targets, with walls ignored."""
    gaps = _gaps(board)
    return sum(gaps[box] for box in position.boxes)


@lru_cache(maxsize=4)
def _gaps(board: Board) -> list[int]:
    targets = [divmod(target, board.width) for target in board.targets]
    cells = (divmod(cell, board.width) for cell in range(len(board.cells)))
    return [min(abs(row - r) + abs(column - c) for r, c in targets) for row, column in cells]
