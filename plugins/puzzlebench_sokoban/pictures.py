"""Draws the board for replays, with a frame for each move."""

from collections.abc import Iterator

from puzzlebench.api import Frame, Picture, Tile
from puzzlebench_sokoban.board import Position
from puzzlebench_sokoban.rules import State
from puzzlebench_sokoban.solver import UNKNOWN, UNSOLVABLE, known

TILES = {
    "#": Tile("wall", fill="dark"),
    " ": Tile("floor"),
    ".": Tile("target", shape="ring", ink="green"),
    "$": Tile("box", shape="square", ink="orange"),
    "*": Tile("box on a target", fill="green", shape="square", ink="orange"),
    "@": Tile("player", shape="circle", ink="blue"),
    "+": Tile("player on a target", fill="green", shape="circle", ink="blue"),
}
_FATAL = {
    "corner": "a box is in a corner",
    "dead_square": "a box can reach no target",
    "frozen": "boxes block each other for good",
    None: "search proves that no solution is left",
}


def describe(distance: int) -> str:
    words = {UNSOLVABLE: "unsolvable", UNKNOWN: "distance unknown", 0: "solved"}
    return words.get(distance, f"distance {distance}")


def picture(state: State, position: Position) -> Picture:
    return Picture(state.rules.board.draw(position), TILES)


def frames(before: State, after: State) -> Iterator[Frame]:
    distance = before.distance
    if after.turns == before.turns:
        caption = f"{'No move' if after.turns else 'Start'}: {describe(distance)}"
        yield Frame(picture(after, after.position), caption, known(distance))
        return
    for number, step in enumerate(after.steps, len(before.history) + 1):
        caption, mark = f"Move {number}, {step.letter}: {describe(step.distance)}", None
        if step.distance == UNSOLVABLE != distance:
            caption += f" ({_FATAL[after.rules.solver.deadlock(step.position)]})"
            mark = "fatal move"
        elif min(distance, step.distance) >= 0:
            wasted = step.distance - distance + 1
            caption += f" ({wasted} wasted)" if wasted else " (optimal)"
        distance = step.distance
        yield Frame(picture(after, step.position), caption, known(distance), mark)
    if after.illegal:
        ran = len(after.steps)
        caption = f"Move {ran + 1} of the plan, {after.plan[ran]}, is illegal"
        caption = f"{after.plan} is illegal" if len(after.plan) == 1 else caption
        yield Frame(picture(after, after.position), caption, known(distance), "illegal move")
