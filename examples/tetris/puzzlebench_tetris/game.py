"""Two tiers: `survival` plays piece after piece, and `heights` only asks what a board shows."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from puzzlebench import api
from puzzlebench_tetris import well

PIECES = 250
_PIECES_IN_A_HEIGHTS_BOARD = 10
_TILES = {"#": api.Tile("block", fill="blue"), ".": api.Tile("empty")}


@dataclass(frozen=True)
class State:
    rows: well.Rows
    queue: str  # the pieces to come; empty in `heights`
    asks_heights: bool = False
    placed: int = 0
    lines: int = 0
    topped_out: bool = False
    stated: list[int] | None = None


class Tetris(api.Game[State]):
    name = "tetris"
    tiers = ("survival", "heights")
    description = (
        f"In survival the model gives a rotation and a column for each of up to {PIECES} pieces. "
        "In heights it only reads a board's column heights, to tell misreading from misplanning."
    )
    suite = Path(__file__).with_name("tetris.suite.toml")
    retries = 2
    win = None

    def levels(self, tier: str, options: api.Options) -> api.Levels:
        return api.Levels(lambda k: _level(tier, Random(f"{tier}/{k}")))

    def start(self, level: api.Level, options: api.Options) -> State:
        queue = level.data["pieces"]
        return State(tuple(level.data["rows"]), queue, asks_heights=not queue)

    def view(self, state: State) -> dict[str, Any]:
        return {
            "rows": state.rows,
            "asks_heights": state.asks_heights,
            "rotations": well.ROTATIONS.get(state.queue[:1]),
            "next": state.queue[1:2],
        }

    def read(self, state: State, reply: str) -> list[int] | None:
        if state.asks_heights:
            return api.last_answer(reply, "heights", _heights)
        return api.last_answer(reply, "column", partial(_placement, state.queue[0]))

    def play(self, state: State, answer: list[int]) -> State:
        if state.asks_heights:
            return replace(state, stated=answer)
        after = well.drop(state.rows, state.queue[0], *answer)
        if after is None:
            return replace(state, topped_out=True)
        return State(
            after[0], state.queue[1:], placed=state.placed + 1, lines=state.lines + after[1]
        )

    def outcome(self, state: State) -> str | None:
        if state.asks_heights:
            return "answered" if state.stated else None
        if state.topped_out:
            return "topped_out"
        return None if state.queue else "survived"

    def reference(self, state: State) -> str:
        if state.asks_heights:
            return json.dumps({"heights": well.heights(state.rows)})
        return _placement_reply(*well.best_placement(state.rows, state.queue[0]))

    def random(self, state: State, rng: Random) -> str:
        if state.asks_heights:
            return json.dumps({"heights": rng.choices(range(well.HEIGHT + 1), k=well.WIDTH)})
        return _placement_reply(*rng.choice(list(well.placements(state.queue[0]))))

    def fallback(self, state: State, rng: Random) -> list[int] | None:
        return self.read(state, self.random(state, rng))

    def anchors(self) -> list[api.Anchor[State]]:
        return [
            api.Anchor(
                "heuristic", "Keeps the stack low and flat.", lambda s, _: self.reference(s)
            ),
            api.Anchor("random", "Answers at random.", self.random),
        ]

    def progress(self, state: State) -> str:
        return f"{state.lines} lines"

    def picture(self, state: State) -> api.Picture:
        return api.Picture(state.rows, _TILES)


def _level(tier: str, rng: Random) -> api.Level:
    if tier == "survival":
        return api.Level({"rows": well.EMPTY, "pieces": well.deal(rng, PIECES)})
    rows = well.EMPTY
    for piece in well.deal(rng, _PIECES_IN_A_HEIGHTS_BOARD):
        placement = min(well.placements(piece), key=lambda _: rng.random())
        rows, _ = well.drop(rows, piece, *placement) or (rows, 0)
    return api.Level({"rows": rows, "pieces": ""})


def _heights(fields: Mapping[str, Any]) -> list[int] | None:
    stated = _integers(fields["heights"])
    return stated if len(stated) == well.WIDTH and max(stated) <= well.HEIGHT else None


def _placement(piece: str, fields: Mapping[str, Any]) -> list[int] | None:
    placement = _integers([fields.get("rotation"), fields["column"]])
    return placement if tuple(placement) in set(well.placements(piece)) else None


def _integers(values: object) -> list[int]:
    """Empty unless every value is a small whole number, written as a number or as text."""
    words = [str(value) for value in values] if isinstance(values, list) else []
    return list(map(int, words)) if all(w.isdecimal() and len(w) < 3 for w in words) else []


def _placement_reply(rotation: int, column: int) -> str:
    return json.dumps({"rotation": rotation, "column": column})
