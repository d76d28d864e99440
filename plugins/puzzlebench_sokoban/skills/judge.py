"""The tier `judge`: can this position still be solved?"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from math import inf
from random import Random
from typing import Any

from puzzlebench.api import Defects, Metrics, Skill, last_answer
from puzzlebench_sokoban.board import Board, Position
from puzzlebench_sokoban.mock_player import as_seen, moves_left
from puzzlebench_sokoban.pushes import pushes_from, walks_from
from puzzlebench_sokoban.skills.question import Fields, Question
from puzzlebench_sokoban.skills.sampling import Dice, Sample, balanced, samples

# The values of Sokoban's `fatal_kind`, with how hard a mock finds each.
KINDS = {"corner": 0.1, "dead_square": 0.3, "frozen": 0.4, "search": 0.8}

_LIVE_DIFFICULTY = 0.3
_YES_OR_NO = re.compile(r"(?:(?P<yes>true|yes)|false|no)(?:\Z|[,.!:;]| [-—])")
_IN_WORDS = re.compile(
    r"(?P<no>\bun|\bnot |n't |\bcannot |\bno longer )?(?:still )?(?:solvable|be solved)\b"
)
_DOUBT = re.compile(r"\b(?:if|unless|wait|actually|maybe|perhaps|but)\b|\?")
_ONLY_WORDS = re.compile(
    rf"(?:(?:it|this|the)(?: position| level)?(?: is|'s| can|(?= can))(?: |(?=n't)))?"
    rf"(?:can(?=n't))?{_IN_WORDS.pattern}"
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
        "of dead end. Live and dead positions are matched in all that can be counted at a glance."
    )
    needs = 'It needs "solvable", as true or false.'

    @classmethod
    def make(cls, set_name: str, index: int) -> Fields:
        dice = Dice(set_name, "judge", index)
        kind = balanced(list(KINDS), index // 2, set_name, "kind")
        solvable = balanced((True, False), index, set_name, "solvable")
        board, live, dead = _look_alikes(samples(set_name, index, dice), kind, dice)
        return {
            "rows": board.draw(_anywhere(board, live if solvable else dead, dice)),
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


def _look_alikes(
    found: Iterable[Sample], kind: str, dice: Dice
) -> tuple[Board, Position, Position]:
    """Find a live position and a dead end of this kind that look alike."""
    alike: dict[object, dict[Position, bool]] = {}  # whether each is live
    pushable, looks = cache(_pushable_boxes), cache(_looks)
    seen: dict[Board, set[Position]] = {}
    for solver, _, pushes in found:
        board = solver.board
        judged = seen.setdefault(board, set())
        for _, _, after in pushes:
            if after in judged:
                continue
            judged.add(after)
            distance = solver.distance(after)
            live = distance > 0
            if not live and (solver.deadlock(after) or "search") != kind:
                continue
            if distance == 0:
                continue
            group = alike.setdefault((board, looks(board, after.boxes)), {})
            group[after] = live
            for other in (one for one in group if group[one] != live):
                if pushable(board, other) == pushable(board, after):
                    return (board, after, other) if live else (board, other, after)
    raise AssertionError("the samples never end")


def _looks(board: Board, boxes: Sequence[int]) -> tuple[int, ...]:
    """Count what can be seen of the boxes without reasoning about them."""
    steps = board.steps.values()
    loose = [box for box in boxes if box not in board.targets]
    walls = [[board.cells[box + step] for step in steps].count("#") for box in loose]
    rim = (1, board.width - 2)  # the boards are square
    return (
        len(loose),
        *sorted(walls),
        sum(box + step in boxes for box in boxes for step in (1, board.width)),
        sum(box // board.width in rim or box % board.width in rim for box in loose),
    )


def _pushable_boxes(board: Board, position: Position) -> int:
    return len({push.box for push in pushes_from(board, position)})


def _anywhere(board: Board, position: Position, dice: Dice) -> Position:
    """Let the player wander off, since where a push leaves it, it points at any stuck box."""
    return position._replace(player=dice.pick(sorted(walks_from(board, position))))


def _answer_in(fields: Mapping[str, Any]) -> Fields | None:
    """Read a yes or no, with any remark that agrees, or a sentence that says nothing else."""
    text = str(fields["solvable"]).lower().strip(" .")
    opening = _YES_OR_NO.match(text)
    if not opening and not _ONLY_WORDS.fullmatch(text):
        return None
    said = {not words["no"] for words in _IN_WORDS.finditer(text)}
    if opening:
        said.add(bool(opening["yes"]))
    return {"solvable": said.pop()} if len(said) == 1 and not _DOUBT.search(text) else None
