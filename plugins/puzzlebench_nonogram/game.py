"""Nonograms as a game of one turn."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from types import MappingProxyType
from typing import Any

import puzzlebench_suites

from puzzlebench.api import Anchor, Answer, Frame, Game, Level, Levels, Painting, Picture, UserError
from puzzlebench_nonogram import controls
from puzzlebench_nonogram.files import SUFFIXES, solve_puzzles
from puzzlebench_nonogram.generator import RECIPES, describe
from puzzlebench_nonogram.levels import NonogramOptions, tier_levels
from puzzlebench_nonogram.non_format import non_text
from puzzlebench_nonogram.pictures import frames_of, picture_of
from puzzlebench_nonogram.puzzle import EMPTY, FILLED, UNKNOWN, Grid, clue_text
from puzzlebench_nonogram.reader import read_reply, write_reply
from puzzlebench_nonogram.rules import State, start_of
from puzzlebench_nonogram.solver import deductions, line_logic

_WRONG_CELL = 5


class Nonogram(Game[State]):
    name = "nonogram"
    tiers = tuple(RECIPES)
    description = (
        "The model sees every row and column clue once, and answers with the whole grid and its "
        "confidence that the grid is right. It gets no hints, and one retry only if no grid of the "
        "right size can be read. Every puzzle has exactly one solution. The tiers grow in size and "
        "in the rounds of line logic that they need; on the last, line logic alone stalls."
    )
    tier_descriptions = MappingProxyType({tier: describe(tier) for tier in RECIPES})
    suite = Path(puzzlebench_suites.__file__).parent / "nonogram.suite.toml"
    options = NonogramOptions
    reader_version = 2
    starts_on_any_thread = True
    retries = 1
    unreadable = "no_grid"
    hand_protocol = controls.PROTOCOL
    hand_options: Mapping[str, Any] = MappingProxyType({})
    suffixes: Sequence[str] = SUFFIXES

    def levels(self, tier: str, options: NonogramOptions) -> Levels:
        return tier_levels(tier, options)

    def start(self, level: Level, options: NonogramOptions) -> State:
        return start_of(level)

    def view(self, state: State) -> Mapping[str, Any]:
        return {
            "height": state.puzzle.height,
            "width": state.puzzle.width,
            "rows": list(map(clue_text, state.puzzle.rows)),
            "columns": list(map(clue_text, state.puzzle.columns)),
        }

    def read(self, state: State, reply: str) -> Answer | None:
        reading = read_reply(reply, state.puzzle.height, state.puzzle.width)
        return None if reading is None else reading._asdict()

    def play(self, state: State, answer: Answer) -> State:
        return replace(state, grid=answer["grid"], confidence=answer["confidence"])

    def outcome(self, state: State) -> str | None:
        return state.outcome

    def most_turns_left(self, state: State) -> int:
        return 1

    def distance_to_win(self, state: State) -> float:
        """Count the cells left to settle. A wrong one counts for several, so guesses do not pay."""
        if state.grid is None:
            return state.puzzle.height * state.puzzle.width
        return state.unknown_cells + _WRONG_CELL * state.wrong_cells

    def explain(self, state: State) -> Iterable[str]:
        return deductions(state.puzzle, state.solution)

    def reference(self, state: State) -> str:
        return write_reply(state.solution, 100)

    def random(self, state: State, rng: Random) -> str:
        return write_reply(_random_grid(state, rng), int(rng.random() * 101))

    def mock_difficulty(self, state: State) -> float:
        if UNKNOWN in "".join(line_logic(state.puzzle)):
            return 1
        return (state.lines - 10) / 50  # 0 for 5x5, and 0.8 for 25x25

    def anchors(self) -> Sequence[Anchor[State]]:
        return (
            Anchor("solver", "Gives the solution.", lambda state, _: self.reference(state)),
            Anchor("line-logic", "Reasons a line at a time, and leaves the rest as ?.", _by_lines),
            Anchor(
                "random",
                "Tosses a coin for each cell.",
                lambda state, rng: write_reply(_random_grid(state, rng), 0),
            ),
        )

    def picture(self, state: State) -> Picture:
        return picture_of(state)

    def frames(self, before: State, after: State) -> Sequence[Frame]:
        return frames_of(after)

    def hand_controls(self, state: State) -> Painting:
        return controls.CONTROLS

    def solve(self, path: Path) -> Iterator[Mapping[str, Any] | UserError]:
        return solve_puzzles(path)

    def write(self, tier: str, levels: Mapping[str, Level]) -> Iterator[tuple[str, str]]:
        for name, level in levels.items():
            yield f"{name}.non", non_text(level.title or name, start_of(level).solution)


def _by_lines(state: State, rng: Random) -> str:
    grid = line_logic(state.puzzle)
    return write_reply(grid, 0 if UNKNOWN in "".join(grid) else 100)


def _random_grid(state: State, rng: Random) -> Grid:
    return ["".join(rng.choices(FILLED + EMPTY, k=len(row))) for row in state.solution]
