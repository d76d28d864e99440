"""Turns the arguments of `Env` and `dataset` into a tier, a prompt, and levels to train on.

Those levels are kept apart from the benchmark's.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from numbers import Integral
from pathlib import Path
from typing import Any

from puzzlebench.api import (
    DealsTrainingLevels,
    Level,
    Levels,
    Message,
    Prompt,
    SearchGame,
    UserError,
)
from puzzlebench.play.loop import Opening
from puzzlebench.play.scoring import Scoring
from puzzlebench.rl.rewards import RewardKind, check_reward
from puzzlebench.study.config import Config, ConfigFile, load_config, make_config
from puzzlebench.study.config_tables import MAX_LEVELS
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.suites import Tier, make_tier
from puzzlebench.study.text import with_progress
from puzzlebench.study.validation import Place

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None
ChatMessage = dict[str, str]

_TRAINING_SET = "training"
_MOST_COMPARED = 1000  # levels of a benchmark's tier
_MOST_DRAWS = 100
_REMEDY = "to train on the benchmark's own levels, pass benchmark_levels=True"


@dataclass(frozen=True)
class Task:
    tier: Tier
    prompt: Prompt
    may_think: bool
    levels: Levels
    reward: RewardKind
    scoring: Scoring

    def size(self, wanted: object, name: str) -> int:
        """Return how many levels to use. `name` is the argument that gave `wanted`."""
        most = min(self.levels.available or MAX_LEVELS, MAX_LEVELS)
        if wanted is None:
            return most
        if not isinstance(wanted, Integral) or not 1 <= int(wanted) <= most:
            raise UserError(f"{name}: {wanted!r} is not a whole number from 1 to {most:,}")
        return int(wanted)

    def opening(self, level: Level) -> Opening:
        tier = self.tier
        return Opening.of(tier.game, tier.name, level, tier.options, self.prompt.extras)


def make_task(
    game: str,
    tier: str,
    condition: str,
    *,
    reward: RewardKind = "win",
    benchmark_levels: bool = False,
    config: ConfigSource = None,
    **options: Any,
) -> Task:
    """Raise a UserError for a mistake in the arguments. `options` are the tier's keys."""
    study = _read_config(config)
    games = study.registry.games
    if game not in games:
        raise Place("game").unknown("game", game, games)
    offered = [name for name in study.condition_names() if study.condition(game, name)]
    if (found := study.condition(game, condition)) is None:
        raise Place("condition").unknown("condition", condition, offered)
    if found.prompt.extras.image:
        raise UserError(f"condition: {condition!r} sends images, and training is on text alone")

    written = {k: os.fspath(v) if isinstance(v, Path) else v for k, v in options.items()}
    public = make_tier(games[game], tier, written, Place("tier"))
    configured = study.adjusted(public)
    chosen = make_tier(games[game], tier, {**configured.written, **written}, Place("tier"))
    scoring = Scoring(games[game], study.registry.scorers_for(game))
    check_reward(reward, scoring, tier)
    if benchmark_levels or chosen.from_file or "set" in options:
        levels = replace(chosen.levels, load=chosen.level)
    else:
        levels = training_levels(chosen, _in_each_set(chosen, public))
    return Task(chosen, found.prompt, found.settings.thinking is not False, levels, reward, scoring)


def as_chat(messages: Sequence[Message]) -> list[ChatMessage]:
    return [{"role": message.role, "content": message.text} for message in messages]


def training_levels(tier: Tier, benchmark: Sequence[Tier]) -> Levels:
    """Give levels like the tier's, without end, less any that a `benchmark` tier holds."""
    draw = _source(tier)

    @cache
    def taken() -> set[str]:
        places = [(one, k) for one in benchmark for k in range(one.size(_MOST_COMPARED))]
        watched = with_progress(places, len(places), "benchmark levels to leave out")
        return {_position(tier, one.level(k)) for one, k in watched}

    def load(index: int) -> Level:
        for attempt in range(_MOST_DRAWS):
            level = draw(index + attempt * (MAX_LEVELS + 1))
            if _position(tier, level) not in taken():
                return level
        raise UserError(f"every level drawn for {tier.name} is the benchmark's; {_REMEDY}")

    return Levels(load if tier.game.sets_can_overlap(tier.name, tier.options) else draw)


def _in_each_set(chosen: Tier, public: Tier) -> list[Tier]:
    """Return the tier in the config's private set, if it has one, and in the public one."""
    if "set" not in chosen.written:
        return [chosen]
    return [chosen, _in_set(chosen, vars(public.options)["set"])]


def _source(tier: Tier) -> Callable[[int], Level]:
    game = tier.game
    if isinstance(game, DealsTrainingLevels):
        return partial(game.training_level, tier.name)
    size = None if tier.name in game.fixed_tiers else tier.levels.available
    if tier.takes_a_set and size is None:
        return _in_set(tier, _TRAINING_SET).level
    if tier.takes_a_set and size:
        return lambda k: _in_set(tier, f"{_TRAINING_SET}-{k // size}").level(k % size)
    if size is None and tier.name not in game.fixed_tiers:
        return lambda k: tier.level(MAX_LEVELS + k)  # no run goes this far
    raise UserError(
        f"{tier.name} is a fixed list of levels, all of them the benchmark's; "
        f"choose a generated tier or, {_REMEDY}"
    )


def _in_set(tier: Tier, name: str) -> Tier:
    return replace(tier, options=tier.options.model_copy(update={"set": name}))


def _position(tier: Tier, level: Level) -> str:
    """Identify a level. A search game's data is a way to its position, and there are many ways."""
    data = level.data["shown"] if isinstance(tier.game, SearchGame) else level.data
    return json.dumps(data, sort_keys=True)


def _read_config(source: ConfigSource) -> Config:
    if isinstance(source, Mapping):
        return make_config(source, load_registry())
    return load_config(ConfigFile.read(None if source is None else Path(source)), load_registry())
