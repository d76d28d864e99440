"""Reads the members that `Game` and `Provider` gained after the first release.

An older plugin may use one of their names for something else. A value of another kind is therefore
left to the plugin, and our default stands in for it.
"""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

from puzzlebench.api import Game, Model, ModelFacts, Provider, Settings


def tier_descriptions(game: Game[Any]) -> dict[str, str]:
    given: object = game.tier_descriptions
    pairs = given.items() if isinstance(given, Mapping) else ()
    return {tier: text for tier, text in pairs if isinstance(tier, str) and isinstance(text, str)}


def reader_version(game: Game[Any]) -> int:
    return game.reader_version if isinstance(game.reader_version, int) else Game.reader_version


def starts_on_any_thread(game: Game[Any]) -> bool:
    return game.starts_on_any_thread is True


def is_thread_safe(provider: Provider) -> bool:
    return provider.thread_safe is True


def request_features(provider: Provider) -> Collection[str]:
    return provider.request_features if isinstance(provider.request_features, Collection) else ()


def key_settings(
    provider: Provider, model: Model, facts: ModelFacts, asked: Settings, settings: Settings
) -> Settings:
    try:
        inspect.signature(provider.key_settings).bind(model, facts, asked, settings)
    except TypeError:
        return settings
    return provider.key_settings(model, facts, asked, settings)
