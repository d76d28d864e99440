"""The `skills` game, in which each level is one question and takes one answer."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import puzzlebench_suites

from puzzlebench.api import Defects, Diagnosis, Frame, Game, Level, Levels, Options, Picture
from puzzlebench_sokoban import fresh
from puzzlebench_sokoban.board import Board
from puzzlebench_sokoban.game import Sokoban
from puzzlebench_sokoban.options import DEFAULT_SET
from puzzlebench_sokoban.pictures import TILES
from puzzlebench_sokoban.prompts import position_view
from puzzlebench_sokoban.skills.choose import Choose
from puzzlebench_sokoban.skills.judge import Judge
from puzzlebench_sokoban.skills.pictures import frame
from puzzlebench_sokoban.skills.question import Fields, Question
from puzzlebench_sokoban.skills.read import Read
from puzzlebench_sokoban.skills.simulate import Simulate

_KINDS: Sequence[type[Question]] = (Read, Simulate, Judge, Choose)
QUESTIONS = {kind.skill.tier: kind for kind in _KINDS}


class SkillsOptions(Options):
    set: str = DEFAULT_SET  # the set of the ladder that gives the boards


class State(NamedTuple):
    question: Question
    given: Fields | None = None


class Skills(Game[State]):
    name = "skills"
    tiers = tuple(QUESTIONS)
    description = (
        "Each level is one question about a position from Sokoban's ladder, written as Sokoban's "
        "standard prompt writes it and graded exactly. Each tier tests one thing that planning "
        "needs. An unreadable reply is asked for again, once."
    )
    tier_descriptions: Mapping[str, str] = {tier: q.description for tier, q in QUESTIONS.items()}
    suite = Path(puzzlebench_suites.__file__).parent / "skills.suite.toml"
    options = SkillsOptions
    reader_version = 2
    retries = 1
    diagnosis = Diagnosis(
        skills=[kind.skill for kind in _KINDS],
        planning_game="sokoban",
        planning_tier="ladder",
        planning_levels=len(fresh.RUNGS),
        cause_of_loss=Sokoban().cause_of_loss,
    )

    def levels(self, tier: str, options: SkillsOptions) -> Levels:
        kind = QUESTIONS[tier]

        def load(index: int) -> Level:
            return Level({"tier": tier, **kind.make(options.set, index)}, fresh.title(options.set))

        return Levels(load, default=kind.skill.levels)

    def start(self, level: Level, options: SkillsOptions) -> State:
        return State(QUESTIONS[level.data["tier"]](Board.from_rows(level.data["rows"]), level.data))

    def view(self, state: State) -> Mapping[str, Any]:
        question, board = state.question, state.question.board
        # Every tier has every variable, so that one template can serve them all.
        asked = {"squares": "", "moves": "", "pushes": [], **question.view()}
        return {"tier": question.skill.tier, **position_view(board, board.start), **asked}

    def read(self, state: State, reply: str) -> Fields | None:
        return state.question.read(reply)

    def play(self, state: State, answer: Fields) -> State:
        return State(state.question, answer)

    def outcome(self, state: State) -> str | None:
        if state.given is None:
            return None
        return "solved" if state.given == state.question.answer else "wrong"

    def sets_can_overlap(self, tier: str, options: SkillsOptions) -> bool:
        return False

    def most_turns_left(self, state: State) -> int:
        return 1

    def reference(self, state: State) -> str:
        return _reply("The right answer.", state.question.answer)

    def random(self, state: State, rng: Random) -> str:
        return _reply("A guess.", state.question.guess(rng))

    def mock_reply(self, state: State, defects: Defects, rng: Random) -> str:
        return _reply("This is how I see it.", state.question.mock_answer(defects, rng))

    def mock_difficulty(self, state: State) -> float:
        return state.question.difficulty()

    def picture(self, state: State) -> Picture:
        return Picture(state.question.data["rows"], TILES)

    def frames(self, before: State, after: State) -> Sequence[Frame]:
        return [frame(after.question, after.given)]

    def why_unreadable(self, state: State, reply: str) -> str:
        return state.question.needs


def _reply(reasoning: str, answer: Fields) -> str:
    return json.dumps({"reasoning": reasoning, **answer})
