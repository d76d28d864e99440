"""The keys of a Sokoban tier in a suite."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from puzzlebench.api import Options
from puzzlebench_sokoban.solver import MOVE_NODES

PLAN_MOVES = 20
UNLIMITED = 1_000_000
DEFAULT_SET = "v1"
USUAL_SIZE, USUAL_BOXES = 10, 4

Limit = Annotated[int, Field(strict=True, ge=1, le=UNLIMITED)]
Length = Annotated[int, Field(strict=True, ge=1, le=128)]


def _as_range(value: Any) -> Any:
    if isinstance(value, int):
        return value, value
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("must be the fewest and the most moves, such as [4, 12]")
    if all(isinstance(end, int) for end in value) and value[0] > value[1]:
        raise ValueError("the fewest moves come first")
    return value


class SokobanOptions(Options):
    file: Path | None = None
    set: str = DEFAULT_SET
    # Of a generated tier's levels:
    length: Annotated[tuple[Length, Length], BeforeValidator(_as_range)] | None = None
    size: Annotated[int, Field(strict=True, ge=6, le=12)] = USUAL_SIZE
    boxes: Annotated[int, Field(strict=True, ge=1, le=4)] = USUAL_BOXES
    stop_when: Literal["unsolvable", "cornered"] = "unsolvable"
    max_turns: Limit | None = None  # None: the level's own budget
    max_moves: Limit | None = None
    max_plan: Limit = PLAN_MOVES
    search_nodes: Annotated[int, Field(strict=True, ge=1, le=10**9)] = MOVE_NODES

    @property
    def is_an_order(self) -> bool:
        """Whether it asks for other levels than a generated tier's own."""
        return (self.length, self.size, self.boxes) != (None, USUAL_SIZE, USUAL_BOXES)
