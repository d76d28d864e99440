"""Turns the arguments of `Env` and `dataset` into a tier, a prompt and levels."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from puzzlebench.api import Call, Level, Levels, Message, Prompt, Reply, UserError
from puzzlebench.play.loop import Opening, Response
from puzzlebench.play.scoring import Scoring
from puzzlebench.rl.levels import own_levels, training_levels
from puzzlebench.rl.rewards import RewardKind, check_reward
from puzzlebench.study.config import Config, ConfigFile, load_config, make_config
from puzzlebench.study.config_tables import MAX_LEVELS
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.suites import Tier, make_tier
from puzzlebench.study.validation import Place

ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None
ChatMessage = dict[str, str]


@dataclass(frozen=True)
class Task:
    tier: Tier
    prompt: Prompt
    levels: Levels
    reward: RewardKind
    scoring: Scoring

    def size(self, wanted: int | None, name: str) -> int:
        """How many levels to use. `name` is the argument that gave `wanted`."""
        most = min(self.levels.available or MAX_LEVELS, MAX_LEVELS)
        if wanted is not None and (not isinstance(wanted, int) or not 1 <= wanted <= most):
            raise UserError(f"{name}: {wanted!r} is not a whole number from 1 to {most:,}")
        return wanted or most

    def opening(self, level: Level) -> Opening:
        tier = self.tier
        return Opening.of(tier.game, tier.name, level, tier.options, self.prompt.extras)


def make_task(
    game: str,
    tier: str,
    condition: str,
    reward: RewardKind,
    benchmark_levels: bool,
    config: ConfigSource,
    options: Mapping[str, Any],
) -> Task:
    """Raises a UserError for a mistake in the arguments."""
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
    table = {**study.tier_keys.get(game, {}).get(tier, {}), **written}
    chosen = make_tier(games[game], tier, table, Place("tier"))
    scoring = Scoring(games[game], study.registry.scorers_for(game))
    check_reward(reward, scoring, tier)
    if benchmark_levels or chosen.from_file or "set" in options:
        return Task(chosen, found.prompt, own_levels(chosen), reward, scoring)
    benchmark = [chosen]
    if "set" in table:  # the config's private set, beside the public one
        benchmark.append(make_tier(games[game], tier, {}, Place("tier")))
    return Task(chosen, found.prompt, training_levels(chosen, benchmark), reward, scoring)


def as_chat(messages: Sequence[Message]) -> list[ChatMessage]:
    return [{"role": message.role, "content": message.text} for message in messages]


def as_response(text: str) -> Response:
    return Response([Call(Reply(text=text), 0)])


def _read_config(source: ConfigSource) -> Config:
    if isinstance(source, Mapping):
        return make_config(source, load_registry())
    return load_config(ConfigFile.read(None if source is None else Path(source)), load_registry())
