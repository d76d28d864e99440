"""The tier `simulate`: where is everything after these moves, or which is the first illegal one?"""

import re
from collections.abc import Mapping
from math import log
from random import Random
from typing import Any

from puzzlebench.api import Defects, Metrics, Skill, last_answer
from puzzlebench_sokoban import fresh
from puzzlebench_sokoban.board import LETTERS, Board, Position
from puzzlebench_sokoban.mock_player import as_followed, as_seen
from puzzlebench_sokoban.skills.question import Fields, Question
from puzzlebench_sokoban.skills.sampling import Dice, balanced, samples
from puzzlebench_sokoban.skills.squares import (
    read_squares,
    square_of,
    squares_of,
    with_json_pairs,
    written,
)

MOST_MOVES = 64
# Thirty geometric steps from 1 to 64, in the ladder's order, so that any first few are spread out.
LENGTHS = tuple(round(MOST_MOVES ** (rung / (len(fresh.RUNGS) - 1))) for rung in fresh.RUNGS)

_HAS_ILLEGAL_MOVE = (True, False, False, False)
_FEWEST_WITH_ILLEGAL = 4  # among fewer moves, it could be guessed
_PUSH_WEIGHT = 3
_TOP_DIFFICULTY = 0.5  # following moves is easier than finding as many
_BACK = dict(zip("UDLR", "DURL", strict=True))
# The second form passes over a field's text, such as reasoning that speaks of "boxes: ...".
_KEY = re.compile(r'(illegal_move|boxes)\W{0,3}:|:\s*+"(?:[^"\\\n]|\\.)*+"')
_MOVE_NUMBER = re.compile(r"(?:move\s*+)?#?([1-9]\d{0,3})\.?")
_ALL_LEGAL = ("none", "null", "false", "0", "", "n/a")


class Simulate(Question):
    skill = Skill(
        tier="simulate",
        ability="follow moves",
        defect="loses track of moves",
        chance=0.01,
        levels=len(LENGTHS),
    )
    description = (
        f"Say where the player and the boxes are after 1 to {MOST_MOVES} given moves, or which "
        "move is the first illegal one. A guess scores about 1%."
    )
    needs = (
        'It needs either "illegal_move", as the number of a move, or both "player", as one '
        '[row, column] pair, and "boxes", as a list of them.'
    )

    @classmethod
    def make(cls, set_name: str, index: int) -> Fields:
        dice, length = Dice(set_name, "simulate", index), LENGTHS[index % len(LENGTHS)]
        illegal_at = None
        if length >= _FEWEST_WITH_ILLEGAL and balanced(_HAS_ILLEGAL_MOVE, index, set_name, "legal"):
            illegal_at = dice.pick(range(length // 2 + 1, length + 1))
        return next(
            {
                "rows": solver.board.draw(position),
                "moves": moves,
                "answer": _result(solver.board, position, moves),
            }
            for solver, position, _ in samples(set_name, index, dice)
            if (moves := _random_moves(solver.board, position, length, illegal_at, dice))
        )

    @property
    def moves_to_follow(self) -> int:
        return int(self.answer["illegal_move"] or len(self.data["moves"]))

    @property
    def last_legal_position(self) -> Position:
        position = self.board.start
        for letter in self.data["moves"][: self.moves_to_follow]:
            position = self.board.move(position, letter) or position
        return position

    def view(self) -> Mapping[str, Any]:
        return {"moves": self.data["moves"]}

    def read(self, reply: str) -> Fields | None:
        # A reply may leave out the field that does not apply, so the last one named is the key.
        key = ["illegal_move", *filter(None, _KEY.findall(reply.lower()))][-1]
        return last_answer(with_json_pairs(reply), key, _answer_in)

    def guess(self, rng: Random) -> Fields:
        length = len(self.data["moves"])
        if rng.choice(_HAS_ILLEGAL_MOVE):
            return {"illegal_move": rng.randint(length // 2 + 1, length)}
        player, *boxes = rng.sample(range(len(self.board.cells)), 1 + len(self.board.targets))
        return _result(self.board, Position(tuple(boxes), player), "")

    def mock_answer(self, defects: Defects, rng: Random) -> Fields:
        start = as_seen(self.board, self.board.start, defects, rng)
        return _result(self.board, start, as_followed(self.data["moves"], defects, rng))

    def difficulty(self) -> float:
        return _TOP_DIFFICULTY * log(self.moves_to_follow, MOST_MOVES)

    def in_words(self, answer: Fields) -> str:
        if answer["illegal_move"]:
            return f"move {answer['illegal_move']} of {self.data['moves']} is illegal"
        player, boxes = written([answer["player"]]), written(answer["boxes"])
        return f"{self.data['moves']} leaves the player at {player} and boxes at {boxes}"

    def metrics(self, given: Fields | None) -> Metrics:
        return {
            "moves_to_follow": self.moves_to_follow,
            "has_illegal_move": self.answer["illegal_move"] is not None,
        }


def _result(board: Board, position: Position, moves: str) -> Fields:
    for number, letter in enumerate(moves, 1):
        moved = board.move(position, letter)
        if moved is None:
            return {"illegal_move": number}
        position = moved
    return {
        "illegal_move": None,
        "player": square_of(board, position.player),
        "boxes": squares_of(board, position.boxes),
    }


def _random_moves(
    board: Board, start: Position, length: int, illegal_at: int | None, dice: Dice
) -> str | None:
    """Make a walk that favours pushes and seldom turns back. None if it makes no question."""
    position, moves = start, ""
    for number in range(1, length + 1):
        results = {letter: board.move(position, letter) for letter in LETTERS}
        choices = [
            letter
            for letter, after in results.items()
            if (after is None) == (number == illegal_at)
            for _ in range(_PUSH_WEIGHT if after and after.boxes != position.boxes else 1)
        ]
        if not choices or (number == illegal_at and position.boxes == start.boxes):
            return None
        onward = [letter for letter in choices if not moves.endswith(_BACK[letter])]
        moves += dice.pick(onward or choices)
        position = results[moves[-1]] or position
    # With no box moved, adding up the letters would do.
    return moves if position.boxes != start.boxes else None


def _answer_in(fields: Mapping[str, Any]) -> Fields | None:
    illegal = str(fields.get("illegal_move")).strip().lower()
    if number := _MOVE_NUMBER.fullmatch(illegal):
        return {"illegal_move": int(number[1])}
    player, boxes = read_squares(fields.get("player")), read_squares(fields.get("boxes"))
    if illegal not in _ALL_LEGAL or not player or len(player) > 1 or not boxes:
        return None
    return {"illegal_move": None, "player": player[0], "boxes": boxes}
