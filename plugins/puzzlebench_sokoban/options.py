"""The keys of a Sokoban tier in a suite."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from puzzlebench.api import Options
from puzzlebench_sokoban.solver import MOVE_NODES

PLAN_MOVES = 20
UNLIMITED = 1_000_000
DEFAULT_SET = "v1"

Limit = Annotated[int, Field(strict=True, ge=1, le=UNLIMITED)]


class SokobanOptions(Options):
    file: Path | None = None
    set: str = DEFAULT_SET
    stop_when: Literal["unsolvable", "cornered"] = "unsolvable"
    max_turns: Limit | None = None  # None: the level's own budget
    max_moves: Limit | None = None
    max_plan: Limit = PLAN_MOVES
    search_nodes: Annotated[int, Field(strict=True, ge=1, le=10**9)] = MOVE_NODES
