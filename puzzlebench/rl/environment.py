"""A Gymnasium environment over the turn loop."""

import multiprocessing
import operator
import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import gymnasium
from gymnasium.vector import utils as vector

from puzzlebench.api import Call, UserError
from puzzlebench.play.loop import Opening, Play, Response
from puzzlebench.rl.rewards import RewardKind, Rewards, as_reply
from puzzlebench.rl.task import ConfigSource, as_chat, make_task

_OUT_OF_BUDGET = "out_of_budget"
_KEPT_LEVELS = 10_000
_KEPT_OPENINGS = 128  # each may hold a solver's table
_LONGEST_SAMPLE = 4096
_SHARED_BYTES = 1_000_000  # for one observation of a vector environment

Info = dict[str, Any]


class AnyText(gymnasium.spaces.Text):
    """Holds every string, since prompts and replies may be in any script. Samples are ASCII."""

    def __init__(self) -> None:
        super().__init__(_LONGEST_SAMPLE, min_length=0, charset=string.printable)

    def contains(self, x: object) -> bool:
        return isinstance(x, str)


class _SharedTexts(Sequence[str]):
    """The observations of an `AsyncVectorEnv`, which keeps this view and copies it at each step."""

    def __init__(self, buffers: Sequence[Any]) -> None:
        self._buffers = buffers

    def __len__(self) -> int:
        return len(self._buffers)

    def __getitem__(self, index: Any) -> Any:
        return tuple(buffer.value.decode() for buffer in self._buffers)[index]

    def __deepcopy__(self, memo: object) -> tuple[str, ...]:
        return tuple(self[:])


@vector.create_shared_memory.register(AnyText)
def _create_shared(space: AnyText, n: int = 1, ctx: Any = multiprocessing) -> list[Any]:
    return [ctx.Array("c", _SHARED_BYTES) for _ in range(n)]


@vector.read_from_shared_memory.register(AnyText)
def _read_shared(space: AnyText, shared_memory: Sequence[Any], n: int = 1) -> _SharedTexts:
    return _SharedTexts(shared_memory)


@vector.write_to_shared_memory.register(AnyText)
def _write_shared(space: AnyText, index: int, value: str, shared_memory: Sequence[Any]) -> None:
    content = value.encode()
    if len(content) >= _SHARED_BYTES or b"\0" in content:
        raise UserError("this prompt does not fit in shared memory; pass shared_memory=False")
    shared_memory[index].value = content


@dataclass
class _Episode:
    level: int
    seed: str
    play: Play
    rewards: Rewards
    actions: list[str] = field(default_factory=list)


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
        given = {"reward": reward, "benchmark_levels": benchmark_levels, "config": config}
        self._arguments = {"game": game, "tier": tier, "condition": condition, **given, **options}
        self._prepare()
        self._size = self._task.size(levels, "levels")
        self.observation_space, self.action_space = AnyText(), AnyText()

    def _prepare(self) -> None:
        self._task = make_task(**self._arguments)
        self._level = lru_cache(_KEPT_LEVELS)(self._task.levels.load)
        self._opening = lru_cache(_KEPT_OPENINGS)(self._start)
        self._current: _Episode | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Keep an episode as its actions, since a game's states may hold a solver."""
        rebuilt = ("_task", "_level", "_opening", "_current")
        state = {name: value for name, value in vars(self).items() if name not in rebuilt}
        now = self._current
        return state | {"played": now and (now.level, now.seed, now.actions)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        played = state.pop("played")
        vars(self).update(state)
        self._prepare()
        if played:
            level, seed, actions = played
            self._begin(level, seed)
            for action in actions:
                self.step(action)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, Info]:
        """Start a level that is drawn at random, or the one in `options={"level": NUMBER}`."""
        super().reset(seed=None if seed is None else operator.index(seed))  # it may be NumPy's
        index = (options or {}).get("level", int(self.np_random.integers(self._size)))
        if index not in range(self._size):
            raise UserError(f"level: {index!r} is not a whole number from 0 to {self._size - 1:,}")
        return _observe(self._begin(int(index), str(self.np_random.random())))

    def _begin(self, index: int, seed: str) -> _Episode:
        task = self._task
        play = Play(self._opening(index), task.prompt, seed=seed, thinking=task.may_think)
        if play.question is None:
            raise UserError(f"level {index} of {task.tier.name} is over before it starts")
        self._current = _Episode(index, seed, play, Rewards(task.reward, task.scoring, play))
        return self._current

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:
        """Answer the prompt. After an unreadable reply the game asks again, as in the benchmark."""
        if not isinstance(action, str):
            raise TypeError(f"an action is the text of a reply, not {type(action).__name__}")
        episode = self._current
        if episode is None or episode.play.question is None:
            raise gymnasium.error.ResetNeeded("no level is being played; call reset()")
        episode.actions.append(action)
        episode.play.respond(Response([Call(as_reply(action, may_think=self._task.may_think), 0)]))
        reward = float(episode.rewards.take())
        observation, info = _observe(episode)
        if episode.rewards.fall is not None:
            info["distance_fall"] = float(episode.rewards.fall)
        truncated = info.get("outcome") == _OUT_OF_BUDGET
        return observation, reward, "outcome" in info and not truncated, truncated, info

    def reference(self) -> str | None:
        """Return the best reply that the game knows to the present prompt."""
        play = self._current.play if self._current else None
        return play.opening.game.reference(play.state) if play and play.question else None

    def _start(self, index: int) -> Opening:
        return self._task.opening(self._level(index))


def _observe(episode: _Episode) -> tuple[str, Info]:
    play = episode.play
    info: Info = {"level": episode.level, "turns": len(play.turns)}
    if (question := play.question) is None:
        return "", info | {"messages": [], "outcome": play.episode().outcome}
    new = question.messages[question.repeated :]
    text = "\n\n".join(message.text for message in new)
    return text, info | {"messages": as_chat(question.messages)}
