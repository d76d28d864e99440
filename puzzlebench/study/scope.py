"""The `games` and `tiers` keys, which limit where a model or a condition is played."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from puzzlebench.study.config_keys import ScopeKeys
from puzzlebench.study.registry import Registry
from puzzlebench.study.validation import Place, suggestion


@dataclass(frozen=True)
class Scope:
    # For each game, its tiers, or an empty set for all of them. None means every game.
    games: Mapping[str, frozenset[str]] | None = None

    def includes(self, game: str, tier: str) -> bool:
        if self.games is None:
            return True
        return game in self.games and (not self.games[game] or tier in self.games[game])


def overlap(scopes: Sequence[Scope]) -> bool:
    """Whether some tier of some game is in all of them. At least one must name its games."""
    return any(
        all(scope.includes(game, tier) for scope in scopes)
        for named in scopes
        for game, tiers in (named.games or {}).items()
        for tier in tiers or ("any tier",)
    )


def make_scope(keys: ScopeKeys, place: Place, registry: Registry) -> Scope:
    """A tier is written `TIER`, or `GAME/TIER`. Only the second form can name a suite's own tier,
    so that a misspelt name is an error, and not a study that silently plays nothing."""
    if keys.games is None and keys.tiers is None:
        return Scope()
    chosen: dict[str, set[str]] = {game: set() for game in keys.games or ()}
    for game in chosen:
        if game not in registry.games and not registry.problems:
            raise place.at("games").unknown("game", game, registry.games)
    candidates = [
        game for game in registry.games.values() if game.name in (keys.games or registry.games)
    ]
    for name in keys.tiers or ():
        found = [(game.name, name) for game in candidates if name in game.tiers] or [
            (game.name, name.removeprefix(f"{game.name}/"))
            for game in candidates
            if name.startswith(f"{game.name}/")
        ]
        if not found and not registry.problems:
            known = [tier for game in candidates for tier in game.tiers]
            raise place.at("tiers").error(
                f"unknown tier {name[:80]!r}; {suggestion(name, known)} "
                "(write a tier of your own as GAME/TIER)"
            )
        for game, tier in found:
            chosen.setdefault(game, set()).add(tier)
    return Scope({game: frozenset(tiers) for game, tiers in chosen.items()})
