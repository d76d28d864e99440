"""The tier `judge`: can this position still be solved?"""

from collections.abc import Iterator, Mapping
from math import inf
from random import Random
from typing import Any

from puzzlebench.api import Defects, Metrics, Skill, last_answer
from puzzlebench_sokoban.board import Position
from puzzlebench_sokoban.mock_player import as_seen, moves_left
from puzzlebench_sokoban.skills.question import Fields, Question
from puzzlebench_sokoban.skills.sampling import Dice, Sample, balanced, samples
from puzzlebench_sokoban.solver import UNSOLVABLE

# The values of Sokoban's `fatal_kind`, with how hard a mock finds each.
KINDS = {"corner": 0.1, "dead_square": 0.3, "frozen": 0.4, "search": 0.8}

_LIVE_DIFFICULTY = 0.3
_VERDICTS = dict.fromkeys(("true", "yes", "solvable"), True) | dict.fromkeys(
    ("false", "no", "unsolvable", "not solvable"), False
)


class Judge(Question):
    skill = Skill(
        tier="judge",
        ability="see a dead end",
        defect="cannot tell a dead end from a live position",
        chance=0.5,
        levels=40,
    )
    description = (
        "Say whether a position can still be solved. Half can, so a guess scores 50%. Each of the "
        "others is one push from a solvable position, and they are spread evenly over four kinds "
        "of dead end."
    )

    @classmethod
    def make(cls, set_name: str, index: int) -> Fields:
        dice = Dice(set_name, "judge", index)
        kind = balanced(list(KINDS), index // 2, set_name, "kind")
        solvable = balanced((True, False), index, set_name, "solvable")
        for sample in samples(set_name, index, dice):
            # Live and dead questions come from positions that offer both, so that they look alike.
            live = [p.after for p in sample.pushes if sample.solver.distance(p.after) > 0]
            dead = list(_dead_ends(sample, kind))
            if live and dead:
                break
        return {
            "rows": sample.solver.board.draw(dice.pick(live if solvable else dead)),
            "kind": None if solvable else kind,
            "answer": {"solvable": solvable},
        }

    def read(self, reply: str) -> Fields | None:
        return last_answer(reply, "solvable", _answer_in)

    def guess(self, rng: Random) -> Fields:
        return {"solvable": rng.random() < self.skill.chance}

    def mock_answer(self, defects: Defects, rng: Random) -> Fields:
        seen = as_seen(self.board, self.board.start, defects, rng)
        return {"solvable": moves_left(self.board, seen, defects) < inf}

    def difficulty(self) -> float:
        return KINDS.get(self.data["kind"], _LIVE_DIFFICULTY)

    def in_words(self, answer: Fields) -> str:
        return "solvable" if answer["solvable"] else "unsolvable"

    def metrics(self, given: Fields | None) -> Metrics:
        kind = self.data["kind"]
        right = None if given is None else given == self.answer
        return {
            "dead_end": kind,
            "live_right": right if kind is None else None,
            **{f"{other}_right": right if kind == other else None for other in KINDS},
        }


def _dead_ends(sample: Sample, kind: str) -> Iterator[Position]:
    solver = sample.solver
    for _, _, after in sample.pushes:
        if solver.distance(after) == UNSOLVABLE and (solver.deadlock(after) or "search") == kind:
            yield after


def _answer_in(fields: Mapping[str, Any]) -> Fields | None:
    verdict = _VERDICTS.get(str(fields["solvable"]).lower().strip(" ."))
    return None if verdict is None else {"solvable": verdict}
