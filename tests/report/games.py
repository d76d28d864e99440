"""Two games unlike the built-in ones. A test project takes this file as its conftest.py."""

from dataclasses import dataclass, replace
from random import Random

from puzzlebench import api

# In a title, a name or a reply, this must show as it stands.
HOSTILE = "</script><img src=x onerror=alert(1)><b>{{ 7*7 }}{% raw %}$\\frac{$ & ]]>--></svg>"
WIDTH, HEIGHT, MOST_TURNS = 6, 12, 250


@dataclass(frozen=True)
class Pile:
    heights: tuple[int, ...]
    guessing: bool
    turns: int = 0
    error: int | None = None


class Digits(api.Game):
    retries = 1

    def view(self, state):
        return {"state": state}

    def read(self, state, reply):
        last = reply.rpartition(" ")[2]
        return int(last) if last.isdecimal() and len(last) < 3 else None

    def random(self, state, rng):
        return str(rng.randrange(WIDTH))


class Stack(Digits):
    """Endless, with nothing to win. Its second tier is ranked on an error."""

    name = "stack"
    tiers = ("endless", "guess")
    description = "Drop blocks so that rows fill."
    win = None
    frame_value = "tallest column"

    def levels(self, tier, options):
        def load(k):
            heights = Random(k).choices(range(5), k=WIDTH)
            return api.Level([heights, tier == "guess"], HOSTILE)

        return api.Levels(load, default=3)

    def start(self, level, options):
        return Pile(tuple(level.data[0]), level.data[1])

    def play(self, state, answer):
        if state.guessing:
            return replace(state, turns=1, error=abs(answer - sum(state.heights)))
        heights = [height + (x == answer % WIDTH) for x, height in enumerate(state.heights)]
        return Pile(tuple(height - min(heights) for height in heights), False, state.turns + 1)

    def outcome(self, state):
        if state.guessing:
            return "answered" if state.turns else None
        if max(state.heights) >= HEIGHT:
            return "topped_out"
        return "survived" if state.turns == MOST_TURNS else None

    def reference(self, state):
        heights = state.heights
        return str(sum(heights) if state.guessing else heights.index(min(heights)))

    def fallback(self, state, rng):
        return 0

    def frames(self, before, after):
        rows = ["".join(".#"[h > y] for h in after.heights) for y in reversed(range(HEIGHT))]
        tiles = {"#": api.Tile(HOSTILE, "blue"), ".": api.Tile("free")}
        mark = "top" if max(after.heights) >= HEIGHT else None
        return [api.Frame(api.Picture(rows, tiles), HOSTILE, max(after.heights), mark)]


class StackScorer(api.Scorer):
    name = game = "stack"
    columns = (
        api.Column(
            name="blocks",
            label="Blocks",
            description="Blocks dropped.",
            metric="turns",
            tiers=("endless",),
            role="rank",
            better="higher",
        ),
        api.Column(
            name="tallest",
            label="Tallest",
            description="The tallest column at the end.",
            tiers=("endless",),
            role="partial",
            better="lower",
            brief=True,
        ),
        api.Column(
            name="error",
            label="Error",
            description="How far the count was off.",
            tiers=("guess",),
            role="rank",
            better="lower",
        ),
    )

    def metrics(self, episode):
        return {"error": episode.end.error, "tallest": max(episode.end.heights)}


class Countdown(Digits):
    """It has no pictures."""

    name = "countdown"
    tiers = ("three",)

    def levels(self, tier, options):
        return api.Levels(lambda k: api.Level(3 + k), default=2)

    def start(self, level, options):
        return level.data

    def play(self, state, answer):
        return state - 1 if answer == state else -1

    def outcome(self, state):
        return {0: "solved", -1: "slipped"}.get(state)

    def reference(self, state):
        return str(state)


@api.hookimpl
def puzzlebench_games():
    return [Stack(), Countdown()]


@api.hookimpl
def puzzlebench_scorers():
    return [StackScorer()]


@api.hookimpl
def puzzlebench_conditions():
    prompt = api.Prompt(name="standard", user="The state is {{ state }}. Say a number.")
    return [
        api.Condition(game=game, name="standard", prompt=prompt, settings=api.Settings())
        for game in ("stack", "countdown")
    ]
