"""`--preset`: fixed, versioned choices of levels and conditions, installed beside the suites."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import puzzlebench_suites

from puzzlebench.api import Options, read_text
from puzzlebench.study.config import Config
from puzzlebench.study.config_tables import Scope, ScopeKeys, make_scope
from puzzlebench.study.plugins import Item, Registry
from puzzlebench.study.suites import Tier, make_tier
from puzzlebench.study.validation import Place, parse_toml, validate

_ENDING = ".preset.toml"


class PresetKeys(Options):
    version: int
    horizon: str | None = None
    conditions: dict[str, ScopeKeys]
    games: dict[str, dict[str, dict[str, Any]]]  # by game and tier, a tier's table in a suite


@dataclass(frozen=True)
class Preset:
    name: str
    version: int
    # The game whose horizon leads the lines to cite. With none, a run ends in the leaderboard.
    horizon: str | None
    conditions: Mapping[str, Scope]
    tiers: Mapping[str, Sequence[Tier]]  # by game

    def fixing(self, config: Config) -> Config:
        """Return the config without what would change this preset's levels or their rules."""
        scopes = {**config.conditions.scopes, **self.conditions}
        conditions = replace(config.conditions, scopes=scopes)
        return replace(config, conditions=conditions, tier_keys={}, level_set=None)


def load_preset(name: str, registry: Registry, place: Place) -> Preset:
    folder = Path(puzzlebench_suites.__file__).parent
    files = {file.name.removesuffix(_ENDING): file for file in sorted(folder.glob(f"*{_ENDING}"))}
    if name not in files:
        raise place.unknown("preset", name, files)
    keys = validate(PresetKeys, parse_toml(read_text(files[name]), place), place)
    tiers = {}
    for game_name, tables in keys.games.items():
        game = registry.games.get(game_name)
        if game is None:
            raise place.error(f"it needs {game_name}, which is not loaded; see `puzzlebench list`")
        own = registry.conditions[game_name]
        played: list[Item] = [game, *(own[name] for name in keys.conditions if name in own)]
        for item in played:
            if not registry.is_built_in(item):
                source = registry.source_of(item)
                raise place.error(f"it plays the built-in {item.name!r}, which {source} replaces")
        tiers[game_name] = [make_tier(game, tier, tables[tier], place) for tier in tables]
    conditions = {
        condition: make_scope(limits, place, registry.games, lenient=False)
        for condition, limits in keys.conditions.items()
    }
    return Preset(name, keys.version, keys.horizon, conditions, tiers)
