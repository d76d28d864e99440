"""A very small game that offers every kind of variation: walk along a path to a flag."""

from collections.abc import Mapping
from random import Random
from typing import Any, NamedTuple

from puzzlebench import api

CELLS, TURNS, STEPS = 20, 5, (-3, -2, -1, 1, 2, 3)


class State(NamedTuple):
    at: int
    flag: int
    turns: int = 0


def read_step(fields: Mapping[str, Any]) -> int | None:
    return int(fields["step"]) if fields["step"] in STEPS else None


class Walk(api.Game[State]):
    name = "walk"
    tiers = ("path",)
    retries = 1

    def levels(self, tier: str, options: api.Options) -> api.Levels:
        return api.Levels(lambda k: api.Level([2, 7 + k]), 10)

    def start(self, level: api.Level, options: api.Options) -> State:
        return State(*level.data)

    def view(self, state: State) -> Mapping[str, Any]:
        return {"path": self.picture(state).rows[0], "turn": state.turns + 1}

    def read(self, state: State, reply: str) -> int | None:
        return api.last_answer(reply, "step", read_step)

    def play(self, state: State, answer: int) -> State:
        return self.simulate(state, answer)._replace(turns=state.turns + 1)

    def outcome(self, state: State) -> str | None:
        if state.at == state.flag:
            return "solved"
        return "out_of_budget" if state.turns == TURNS else None

    def reference(self, state: State) -> str:
        return f'{{"step": {max(-3, min(3, state.flag - state.at))}}}'

    def random(self, state: State, rng: Random) -> str:
        return f'{{"step": {rng.choice(STEPS)}}}'

    def picture(self, state: State) -> api.Picture:
        marks = {state.flag: "F", state.at: "@"}
        return api.Picture(["".join(marks.get(cell, ".") for cell in range(CELLS))])

    def simulate(self, state: State, answer: int) -> State:
        return state._replace(at=max(0, min(CELLS - 1, state.at + answer)))

    def turned(self, level: api.Level, rng: Random) -> api.Level:
        return api.Level([CELLS - 1 - cell for cell in level.data])


RULES = 'Walk from @ to F. Answer {"step": N}, where N is from -3 (left) to 3 (right).'
PROMPT = api.Prompt(name="standard", system=RULES, user="Turn {{ turn }}: {{ path }}")


@api.hookimpl
def puzzlebench_games() -> list[Walk]:
    return [Walk()]


@api.hookimpl
def puzzlebench_conditions() -> list[api.Condition]:
    settings = api.Settings(thinking=False, max_tokens=100)
    standard = api.Condition(game="walk", name="standard", prompt=PROMPT, settings=settings)
    example = api.Example(level=[9, 11], reply='{"step": 2}')
    tries = api.Extras(tries=2, tried="That gives {{ path }}. Tries left: {{ tries_left }}.")
    how_to_try = ' Add "try": true to see where a step leads, up to {{ tries_left }} times a turn.'
    return [
        standard,
        api.variation(standard, "history", api.Extras(history=True)),
        api.variation(standard, "turned", api.Extras(turned=0)),
        api.variation(standard, "few-shot", api.Extras(examples=[example])),
        api.variation(standard, "image", api.Extras(image=True), user="Turn {{ turn }}."),
        api.variation(standard, "try-first", tries, system=RULES + how_to_try),
    ]
