"""A tiny game for testing the core, copied into a project as its conftest.py.

Level k starts at 3 + k. A step takes off 1 to 3, and the player has five turns to reach 0.
"""

from dataclasses import dataclass, replace

from puzzlebench.api import (
    Condition,
    Game,
    Level,
    Levels,
    Options,
    Prompt,
    Settings,
    hookimpl,
    last_object,
    thinking_conditions,
)


class Rules(Options):
    turns: int = 5


@dataclass(frozen=True)
class Count:
    size: int
    left: int
    turn: int
    turns: int


class Countdown(Game):
    name = "countdown"
    tiers = ("easy", "long")
    options = Rules
    retries = 1

    def levels(self, tier, options):
        return Levels(lambda k: Level((3 if tier == "easy" else 100) + k), default=2)

    def start(self, level, options):
        return Count(level.data, level.data, 1, options.turns)

    def view(self, state):
        return vars(state)

    def read(self, state, reply):
        step = (last_object(reply, "step") or {}).get("step")
        return step if step in (1, 2, 3) else None

    def play(self, state, answer):
        return replace(state, left=max(0, state.left - answer), turn=state.turn + 1)

    def outcome(self, state):
        if state.left == 0:
            return "solved"
        return "out_of_budget" if state.turn > state.turns else None

    def reference(self, state):
        return '{"step": 3}'

    def random(self, state, rng):
        return f'{{"step": {rng.randint(1, 3)}}}'

    def fallback(self, state, rng):
        return 1

    def progress(self, state):
        return f"distance {state.left}"


PROMPT = Prompt(name="standard", user="From {{ size }}, turn {{ turn }}: {{ left }} left.")


@hookimpl
def puzzlebench_games():
    return [Countdown()]


@hookimpl
def puzzlebench_conditions():
    settings = Settings(thinking=False, max_tokens=100, temperature=0.2)
    standard = Condition(game="countdown", name="standard", prompt=PROMPT, settings=settings)
    return [standard, *thinking_conditions("countdown", PROMPT)]
