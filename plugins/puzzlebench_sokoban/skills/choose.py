"""The tier `choose`: which of these pushes begins a shortest solution?"""

import re
from collections.abc import Mapping
from itertools import combinations
from random import Random
from typing import Any

from puzzlebench.api import Defects, Metrics, Skill, last_answer
from puzzlebench_sokoban import mock_player
from puzzlebench_sokoban.pushes import Push, gap_to_targets, pushes_from
from puzzlebench_sokoban.skills.question import Fields, Question
from puzzlebench_sokoban.skills.sampling import Dice, Sample, balanced, samples
from puzzlebench_sokoban.skills.squares import square_of, written

OPTIONS = 4
DIRECTIONS = {"U": "up", "D": "down", "L": "left", "R": "right"}

_NUMBER = rf"(?:option|push|choice)?\s*+[#(]?(?P<number>[1-{OPTIONS}])[.)]?"
_IN_WORDS = r"(?:push )?(?:the )?box at [(\[](?P<box>\d++, ?\d++)[)\]] (?:to the )?(?P<way>[a-z]++)"
_OPTION = re.compile(rf"(?:{_NUMBER})?[\s:,(-]*+(?:{_IN_WORDS}\)?\.?)?")


class Choose(Question):
    skill = Skill(
        tier="choose",
        ability="choose a push",
        defect="does not look far enough ahead to choose a push",
        chance=1 / OPTIONS,
        levels=40,
    )
    description = (
        f"Pick the one of {OPTIONS} pushes that begins a shortest solution. None of them loses the "
        f"level. A guess scores {1 / OPTIONS:.0%}."
    )
    needs = f'It needs "push", as a number from 1 to {OPTIONS}.'

    @classmethod
    def make(cls, set_name: str, index: int) -> Fields:
        dice = Dice(set_name, "choose", index)
        place = balanced(range(OPTIONS), index, set_name, "place")
        # Both vary evenly, so that judging by looks or by nearness scores no better than a guess.
        better_looking = balanced(range(OPTIONS), index, set_name, "looks")
        nearest = balanced(range(OPTIONS), index, set_name, "nearest") == 0
        sample, (best, *others) = next(
            (sample, pushes)
            for sample in samples(set_name, index, dice)
            if (pushes := _options(sample, better_looking, nearest, dice))
        )
        options = dice.shuffled(others)
        options.insert(place, best)
        return {
            "rows": sample.solver.board.draw(sample.position),
            "pushes": [[push.box, push.letter] for push in options],
            "extra_moves": [_extra_moves(sample, push) for push in options],
            "distance": sample.solver.distance(sample.position),
            "answer": {"push": place + 1},
        }

    def view(self) -> Mapping[str, Any]:
        return {
            "pushes": [
                {"box": written([square_of(self.board, box)]), "direction": DIRECTIONS[letter]}
                for box, letter in self.data["pushes"]
            ]
        }

    def read(self, reply: str) -> Fields | None:
        return last_answer(reply, "push", self._answer_in)

    def _answer_in(self, fields: Mapping[str, Any]) -> Fields | None:
        """Read a push's number, its words as the question has them, or both if they agree."""
        option = _OPTION.fullmatch(str(fields["push"]).strip().lower())
        if not option or not (option["number"] or option["box"]):
            return None
        for number, push in enumerate(self.view()["pushes"], 1):
            words = (re.sub(r"[^\d,]", "", push["box"]), push["direction"])
            described = (
                not option["box"] or (option["box"].replace(" ", ""), option["way"]) == words
            )
            if described and option["number"] in (None, str(number)):
                return {"push": number}
        return None

    def guess(self, rng: Random) -> Fields:
        return {"push": rng.randint(1, OPTIONS)}

    def mock_answer(self, defects: Defects, rng: Random) -> Fields:
        seen = mock_player.as_seen(self.board, self.board.start, defects, rng)
        costs = {
            self.data["pushes"].index(option) + 1: mock_player.cost_of(self.board, push, defects)
            for push in pushes_from(self.board, seen)
            if (option := [push.box, push.letter]) in self.data["pushes"]
        }
        return {"push": min(costs, key=costs.__getitem__)} if costs else self.guess(rng)

    def difficulty(self) -> float:
        return mock_player.difficulty(self.data["distance"])

    def in_words(self, answer: Fields) -> str:
        push = self.view()["pushes"][answer["push"] - 1]
        return f"push {answer['push']}, the box at {push['box']} {push['direction']}"

    def metrics(self, given: Fields | None) -> Metrics:
        return {"extra_moves": self.data["extra_moves"][given["push"] - 1] if given else None}


def _options(sample: Sample, better_looking: int, nearest: bool, dice: Dice) -> list[Push]:
    """List a best push and then the wrong ones, or nothing if there is no such choice.

    `better_looking` of the wrong ones seem better than the best, whose walk is the shortest only if
    `nearest`. Every push keeps the level solvable, so that seeing dead ends is no help.
    """
    board, distance = sample.solver.board, sample.solver.distance
    live = dice.shuffled(push for push in sample.pushes if distance(push.after) > 0)
    looks = {push: (gap_to_targets(board, push.after), len(push.moves)) for push in live}
    wrong = [push for push in live if _extra_moves(sample, push)]
    for best in (push for push in live if push not in wrong):
        for others in combinations([p for p in wrong if looks[p] != looks[best]], OPTIONS - 1):
            has_shortest_walk = all(len(best.moves) <= len(push.moves) for push in others)
            seeming_better = sum(looks[push] < looks[best] for push in others)
            if (seeming_better, has_shortest_walk) == (better_looking, nearest):
                return [best, *others]
    return []


def _extra_moves(sample: Sample, push: Push) -> int:
    """Count the moves that starting with this push adds to the shortest solution."""
    distance = sample.solver.distance
    return len(push.moves) + distance(push.after) - distance(sample.position)
