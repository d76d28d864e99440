"""A Gymnasium environment over the turn loop."""

import string
from functools import lru_cache
from typing import Any

import gymnasium

from puzzlebench.api import UserError
from puzzlebench.play.loop import Opening, Play
from puzzlebench.rl.rewards import RewardKind, Rewards
from puzzlebench.rl.task import ConfigSource, as_chat, as_response, make_task

_OUT_OF_BUDGET = "out_of_budget"
_KEPT_LEVELS = 10_000
_KEPT_OPENINGS = 128  # each may hold a solver's table
_LONGEST_SAMPLE = 4096

Info = dict[str, Any]


class AnyText(gymnasium.spaces.Text):
    """Holds every string, since prompts and replies may be in any script. Samples are ASCII."""

    def __init__(self) -> None:
        super().__init__(_LONGEST_SAMPLE, min_length=0, charset=string.printable)

    def contains(self, x: object) -> bool:
        return isinstance(x, str)


class Env(gymnasium.Env[str, str]):
    """One tier of a game. An observation is a prompt, and an action is the text of a reply.

    `info["messages"]` has the prompt as chat messages. `levels` limits training to so many levels.
    Other keywords are the tier's keys in a suite, such as `set` or `file`.
    """

    def __init__(
        self,
        game: str,
        tier: str,
        condition: str = "standard",
        *,
        reward: RewardKind = "win",
        levels: int | None = None,
        benchmark_levels: bool = False,
        config: ConfigSource = None,
        **options: Any,
    ) -> None:
        self._task = make_task(game, tier, condition, reward, benchmark_levels, config, options)
        self._size = self._task.size(levels, "levels")
        self._level = lru_cache(_KEPT_LEVELS)(self._task.levels.load)
        self._opening = lru_cache(_KEPT_OPENINGS)(self._start)
        self._current: tuple[int, Play, Rewards] | None = None
        self.observation_space, self.action_space = AnyText(), AnyText()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, Info]:
        """Start a level that is drawn at random, or the one in `options={"level": NUMBER}`."""
        super().reset(seed=seed)
        index = (options or {}).get("level", int(self.np_random.integers(self._size)))
        if index not in range(self._size):
            raise UserError(f"level: {index!r} is not a whole number from 0 to {self._size - 1:,}")
        play = Play(self._opening(int(index)), self._task.prompt, seed=str(self.np_random.random()))
        if play.question is None:
            raise UserError(f"level {index} of {self._task.tier.name} is over before it starts")
        self._current = int(index), play, Rewards(self._task.reward, self._task.scoring, play)
        return _observe(int(index), play)

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:
        """Answer the prompt. After an unreadable reply the game asks again, as in the benchmark."""
        if not isinstance(action, str):
            raise TypeError(f"an action is the text of a reply, not {type(action).__name__}")
        if self._current is None or self._current[1].question is None:
            raise gymnasium.error.ResetNeeded("no level is being played; call reset()")
        index, play, rewards = self._current
        play.respond(as_response(action))
        observation, info = _observe(index, play)
        truncated = info.get("outcome") == _OUT_OF_BUDGET
        return observation, rewards.take(), "outcome" in info and not truncated, truncated, info

    def reference(self) -> str | None:
        """The best reply that the game knows to the present prompt, as for supervised training."""
        play = self._current[1] if self._current else None
        return play.opening.game.reference(play.state) if play and play.question else None

    def _start(self, index: int) -> Opening:
        return self._task.opening(self._level(index))


def _observe(index: int, play: Play) -> tuple[str, Info]:
    info: Info = {"level": index, "turns": len(play.turns)}
    if (question := play.question) is None:
        return "", info | {"messages": [], "outcome": play.episode().outcome}
    new = question.messages[question.repeated :]
    text = "\n\n".join(message.text for message in new)
    return text, info | {"messages": as_chat(question.messages)}
