"""Suite files: a game, and the tiers of it to play."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from os.path import expanduser
from pathlib import Path
from typing import Any

from pydantic import Field

from puzzlebench.api import Game, Level, Levels, Options, read_text
from puzzlebench.study.canonical import canonical, sorted_sets
from puzzlebench.study.config_tables import TierKeys
from puzzlebench.study.plugins import Registry
from puzzlebench.study.validation import Place, parse_toml, suggestion, validate, validate_shared

_LONGEST_PATH = 1000
_KEPT_LEVELS = 1024  # of each tier


class SuiteKeys(Options):
    game: str
    tiers: dict[str, dict[str, Any]] = Field(min_length=1)


@dataclass(frozen=True, eq=False)
class Tier:
    """One tier of a game, with the rules that it is played under."""

    game: Game[Any]
    name: str
    options: Options
    wanted: int | None = None  # how many levels the suite asks for
    written: Mapping[str, Any] = field(default_factory=dict)  # its table in the suite

    @cached_property
    def rules(self) -> dict[str, Any]:
        """The options that decide how a level is played, as they go into a row's key."""
        files = set(_files(self.options))
        dumped = self.options.model_dump(mode="json", exclude_defaults=True, exclude=files)
        return dict(sorted_sets(dumped, self.options))

    @property
    def from_file(self) -> bool:
        return self.name not in self.game.tiers

    @property
    def takes_a_set(self) -> bool:
        """Whether its levels are generated from the name in the option `set`."""
        generated = not self.from_file and self.name not in self.game.fixed_tiers
        return generated and "set" in self.game.options.model_fields

    @cached_property
    def levels(self) -> Levels:
        return self.game.levels(self.name, self.options)

    def size(self, wanted: int | None = None) -> int:
        count = wanted or self.wanted or self.levels.default
        return count if self.levels.available is None else min(count, self.levels.available)

    def level(self, position: int) -> Level:
        """Give a level as the database will give it back, so that play and replay cannot differ."""
        text, title = self._made(position)
        return Level(json.loads(text), title)

    @cached_property
    def _made(self) -> Callable[[int], tuple[str, str]]:
        """Keep the latest levels, since every row asks for them and some are slow to make."""

        def make(position: int) -> tuple[str, str]:
            level = self.levels.load(position)
            return json.dumps(canonical(level.data), allow_nan=False), level.title

        return lru_cache(_KEPT_LEVELS)(make)

    def level_name(self, position: int) -> str:
        return f"{self.name}-{position:03}"


def load_suite(path: Path, registry: Registry) -> list[Tier]:
    if path.resolve() in registry.unused_suites:
        return []
    place = Place(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))
    return make_suite(parse_toml(read_text(path, limit_mb=1), place), registry, place, path.parent)


def installed_tiers(game: Game[Any], registry: Registry, also: Collection[str]) -> list[Tier]:
    """List the tiers of a game's own suite, and those in `also` that the suite leaves out."""
    listed = load_suite(game.suite, registry) if game.suite else []
    others = [name for name in game.tiers if name in also or not game.suite]
    others = [name for name in others if all(name != tier.name for tier in listed)]
    return listed + [make_tier(game, name, {}, Place("tier")) for name in others]


def make_suite(
    table: Mapping[str, Any], registry: Registry, place: Place, folder: Path = Path()
) -> list[Tier]:
    """Make the tiers of a suite given as Python values, with files relative to `folder`."""
    keys = validate(SuiteKeys, table, place)
    if registry.skip_if_plugin_failed(place.source, "game", keys.game):
        return []
    if keys.game not in registry.games:
        raise place.at("game").unknown("game", keys.game, registry.games)
    return [
        make_tier(registry.games[keys.game], name, tier, place.at("tiers", name), folder)
        for name, tier in keys.tiers.items()
    ]


def make_tier(
    game: Game[Any], name: str, table: Mapping[str, Any], place: Place, folder: Path = Path()
) -> Tier:
    keys, options = validate_shared(TierKeys, game.options, table, place)
    for key, path in _files(options).items():
        if "\0" in str(path) or len(str(path)) > _LONGEST_PATH:
            raise place.at(key).error("this is not a file's name")
    files = {key: folder / expanduser(path) for key, path in _files(options).items()}
    if name not in game.tiers and not files:
        own = " For levels of your own, set file." if "file" in game.options.model_fields else ""
        raise place.error(f"{game.name} has no tier {name!r}; {suggestion(name, game.tiers)}{own}")
    if name in game.tiers and files:
        raise place.error(f"{name!r} is a built-in tier; give your own levels another name")
    return Tier(game, name, options.model_copy(update=files), keys.levels, table)


def _files(options: Options) -> dict[str, Path]:
    return {key: value for key, value in options if isinstance(value, Path)}
