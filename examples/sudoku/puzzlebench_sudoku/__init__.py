"""Sudoku for puzzlebench: one answer, to a puzzle with one solution."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

from puzzlebench import api
from puzzlebench_sudoku.grids import DIGITS, make_puzzle, rows, solutions

BLANKS = {"gentle": 30, "tough": 48}


@dataclass(frozen=True)
class State:
    puzzle: str
    solution: str
    answer: str | None = None


def read_digits(fields: Mapping[str, Any]) -> str | None:
    digits = re.sub(r"""[][\s,'"|]""", "", str(fields["grid"]))
    return digits if re.fullmatch("[1-9]{81}", digits) else None


class Sudoku(api.Game[State]):
    name = "sudoku"
    tiers = tuple(BLANKS)
    description = "The model sees a puzzle with one solution, and answers with the whole grid."
    suite = Path(__file__).with_name("sudoku.suite.toml")
    retries = 1

    def levels(self, tier: str, options: api.Options) -> api.Levels:
        return api.Levels(lambda k: api.Level(make_puzzle(f"{tier}/{k}", BLANKS[tier])))

    def sets_can_overlap(self, tier: str, options: api.Options) -> bool:
        return False  # there are too many puzzles for training to meet one of the benchmark's

    def start(self, level: api.Level, options: api.Options) -> State:
        return State(level.data, next(solutions(level.data)))

    def view(self, state: State) -> dict[str, Any]:
        return {"rows": rows(state.puzzle)}

    def read(self, state: State, reply: str) -> str | None:
        return api.last_answer(reply, "grid", read_digits)

    def play(self, state: State, answer: str) -> State:
        return replace(state, answer=answer)

    def outcome(self, state: State) -> str | None:
        if state.answer is None:
            return None
        return "solved" if state.answer == state.solution else "wrong"

    def reference(self, state: State) -> str:
        return json.dumps({"grid": rows(state.solution)})

    def random(self, state: State, rng: Random) -> str:
        guess = "".join(rng.choice(DIGITS) if cell == "." else cell for cell in state.puzzle)
        return json.dumps({"grid": rows(guess)})

    def picture(self, state: State) -> api.Picture:
        return api.Picture(rows(state.answer or state.puzzle))


class BlanksRight(api.Scorer):
    name = "blanks-right"
    game = "sudoku"
    columns = (
        api.Column(
            name="blanks_right",
            label="Blanks right",
            description="Blank cells given their right digit.",
            kind="rate",
            per="blanks",
            better="higher",
            role="partial",
            brief=True,
        ),
    )

    def metrics(self, episode: api.Episode[State]) -> api.Metrics:
        end = episode.end
        blanks = [cell for cell in range(81) if end.puzzle[cell] == "."]
        answer = end.answer or end.puzzle
        right = sum(answer[cell] == end.solution[cell] for cell in blanks)
        return {"blanks": len(blanks), "blanks_right": right}


PROMPT = api.Prompt(
    name="standard",
    system="Solve the Sudoku: each row, column and 3x3 box holds the digits 1 to 9 once. "
    'Answer with one JSON object, {"grid": [...]}, holding nine rows of nine digits.',
    user="A dot is a blank.\n\n{{ rows | join('\n') }}",
)


@api.hookimpl
def puzzlebench_games() -> list[Sudoku]:
    return [Sudoku()]


@api.hookimpl
def puzzlebench_conditions() -> list[api.Condition]:
    settings = api.Settings(thinking=False, max_tokens=3000, temperature=api.PRESET_TEMPERATURE)
    standard = api.Condition(game="sudoku", name="standard", prompt=PROMPT, settings=settings)
    return [standard, *api.thinking_conditions("sudoku", PROMPT)]


@api.hookimpl
def puzzlebench_scorers() -> list[BlanksRight]:
    return [BlanksRight()]
