"""The tier `read`: what is on these squares, and where is each box?"""

import re
from collections.abc import Mapping
from operator import eq
from random import Random
from typing import Any

from puzzlebench.api import Defects, Metrics, Skill, last_answer
from puzzlebench_sokoban.mock_player import as_seen
from puzzlebench_sokoban.pictures import TILES
from puzzlebench_sokoban.prompts import coordinates
from puzzlebench_sokoban.skills.question import Fields, Question
from puzzlebench_sokoban.skills.sampling import Dice, samples
from puzzlebench_sokoban.skills.squares import read_squares, squares_of, with_json_pairs, written

SQUARES = 6
CONTENTS = {character: tile.meaning for character, tile in TILES.items()}

_SYNONYMS = {"space": "floor", "empty": "floor", "empty floor": "floor", "space floor": "floor"}
_NAMES = _SYNONYMS | {name.replace(" a ", " "): name for name in CONTENTS.values()}


class Read(Question):
    skill = Skill(
        tier="read", ability="read the board", defect="misreads the board", chance=0, levels=30
    )
    description = (
        f"Name what is on {SQUARES} squares, and say where each box is, from the drawn board "
        "alone. All of it must be right, so a guess scores 0%."
    )
    needs = (
        f'It needs "squares", with exactly {SQUARES} of these names: '
        f'{", ".join(CONTENTS.values())}. It also needs "boxes", as [row, column] pairs.'
    )

    @classmethod
    def make(cls, set_name: str, index: int) -> Fields:
        dice = Dice(set_name, "read", index)
        solver, position, _ = next(samples(set_name, index, dice))
        board = solver.board
        rows = board.draw(position)
        drawn = "".join(rows)
        inside = [
            row * board.width + column
            for row in range(1, len(rows) - 1)
            for column in range(1, board.width - 1)
        ]
        cells: list[int] = []
        while len(cells) < SQUARES:
            # A kind of square is drawn first, or nearly all would be wall or floor.
            left = [cell for cell in inside if cell not in cells]
            kind = dice.pick(sorted({drawn[cell] for cell in left}))
            cells.append(dice.pick([cell for cell in left if drawn[cell] == kind]))
        contents = [CONTENTS[drawn[cell]] for cell in cells]
        answer = {"squares": contents, "boxes": squares_of(board, position.boxes)}
        return {"rows": rows, "cells": cells, "answer": answer}

    def view(self) -> Mapping[str, Any]:
        return {"squares": coordinates(self.board, self.data["cells"])}

    def read(self, reply: str) -> Fields | None:
        return last_answer(with_json_pairs(reply), "boxes", self._answer_in)

    def _answer_in(self, fields: Mapping[str, Any]) -> Fields | None:
        listed, boxes = fields.get("squares"), read_squares(fields["boxes"])
        if isinstance(listed, dict):  # keyed by square
            by_square = {str(read_squares(square)): name for square, name in listed.items()}
            asked = (squares_of(self.board, [cell]) for cell in self.data["cells"])
            listed = [by_square.get(str(square)) for square in asked]
        elif isinstance(listed, str):
            listed = listed.split(",")
        if not isinstance(listed, list) or len(listed) != SQUARES or boxes is None:
            return None
        contents = [_content(name) for name in listed]
        return {"squares": contents, "boxes": boxes} if all(contents) else None

    def guess(self, rng: Random) -> Fields:
        cells = rng.sample(range(len(self.board.cells)), len(self.board.targets))
        contents = rng.choices(list(CONTENTS.values()), k=SQUARES)
        return {"squares": contents, "boxes": squares_of(self.board, cells)}

    def mock_answer(self, defects: Defects, rng: Random) -> Fields:
        def seen(name: str) -> str:
            others = [other for other in CONTENTS.values() if other != name]
            return rng.choice(others) if rng.random() < defects.misreads else name

        boxes = as_seen(self.board, self.board.start, defects, rng).boxes
        contents = [seen(name) for name in self.answer["squares"]]
        return {"squares": contents, "boxes": squares_of(self.board, boxes)}

    def difficulty(self) -> float:
        return 0

    def in_words(self, answer: Fields) -> str:
        squares = self.view()["squares"]
        return f"{', '.join(answer['squares'])} at {squares}; boxes at {written(answer['boxes'])}"

    def metrics(self, given: Fields | None) -> Metrics:
        if given is None:
            return {"squares_right": None, "boxes_right": None}
        return {
            "squares_right": sum(map(eq, given["squares"], self.answer["squares"])) / SQUARES,
            "boxes_right": given["boxes"] == self.answer["boxes"],
        }


def _content(name: object) -> str | None:
    """Return the legend's name for a square, from that name or the square's character."""
    if not isinstance(name, str):
        return None
    words = [word for word in re.split(r"[\s_-]+", name.lower()) if word not in ("", "a", "the")]
    return CONTENTS.get(name.strip() or name) or _NAMES.get(" ".join(words))
