"""The state of a level, and how its one answer is judged."""

from dataclasses import dataclass
from operator import ne

from puzzlebench.api import Level
from puzzlebench_nonogram.puzzle import UNKNOWN, Grid, Puzzle


@dataclass(frozen=True)
class State:
    puzzle: Puzzle
    solution: Grid
    grid: Grid | None = None  # the answer, once given
    confidence: float | None = None

    @property
    def lines(self) -> int:
        return self.puzzle.height + self.puzzle.width

    @property
    def lines_right(self) -> int:
        if self.grid is None:
            return 0
        return sum(self.puzzle.rows_met(self.grid)) + sum(self.puzzle.columns_met(self.grid))

    @property
    def unknown_cells(self) -> int:
        return "".join(self.grid or ()).count(UNKNOWN)

    @property
    def wrong_cells(self) -> int:
        return sum(map(ne, "".join(self.grid or ()), "".join(self.solution))) - self.unknown_cells

    @property
    def outcome(self) -> str | None:
        if self.grid is None:
            return None
        if self.wrong_cells:
            return "wrong"
        return "unknown" if self.unknown_cells else "solved"


def level_of(solution: Grid, title: str = "") -> Level:
    """Make a level of a solution alone, since the clues follow from it."""
    return Level({"solution": list(solution)}, title)


def start_of(level: Level) -> State:
    solution = level.data["solution"]
    return State(Puzzle.of(solution), solution)
