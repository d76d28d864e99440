"""Crosses models, conditions and levels into cases, and works out the settings of each."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from puzzlebench.api import Anchor, Condition, ModelFacts, Settings, UserError
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.study import raw
from puzzlebench.study.canonical import is_our_field
from puzzlebench.study.config import Config
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.suites import Tier, installed_tiers, load_suite
from puzzlebench.study.validation import Place

MAX_CASES = 500_000  # selected for one run


@dataclass(frozen=True, eq=False)
class Contestant:
    """A model under one condition."""

    model: ModelConfig
    condition: Condition
    is_chosen: bool = True  # False if the user named no condition, and it got the default


Player = Contestant | Anchor[Any]


@dataclass(frozen=True, slots=True)
class Case:
    """One player on one level. There may be 500,000, so it holds only references and numbers."""

    tier: Tier
    position: int
    player: Player
    repeat: int

    @property
    def level_name(self) -> str:
        return self.tier.level_name(self.position)

    @property
    def model_and_condition(self) -> tuple[str, str]:
        if isinstance(self.player, Anchor):
            return self.player.name, ANCHOR
        return self.player.model.name, self.player.condition.name

    @property
    def name(self) -> str:
        repeat = f"/repeat-{self.repeat}" if self.repeat > 1 else ""
        return f"{self.level_name}[{'/'.join(self.model_and_condition)}{repeat}]"


@dataclass(frozen=True)
class Breadth:
    """What the command line changes about the cases that a suite gives."""

    conditions: Sequence[str] = ()
    levels: int | None = None
    repeats: int = 1


# Of some positions of a tier, gives those that are wanted of this player in this repeat.
Selector = Callable[[Tier, Player, int, Sequence[int]], Sequence[int]]


def suite_cases(
    tiers: Sequence[Tier], config: Config, breadth: Breadth, selector: Selector | None = None
) -> Iterator[Case]:
    """Yield the cases of one suite's tiers. No level is loaded."""
    tiers = [config.adjusted(tier) for tier in tiers]
    for player, played in _players(tiers, config, breadth):
        offered = {tier: range(tier.size(breadth.levels)) for tier in played}
        for repeat in range(1, breadth.repeats + 1):
            wanted = [
                selector(tier, player, repeat, positions) if selector else positions
                for tier, positions in offered.items()
            ]
            # Go round the tiers, so that an interrupted run stays balanced.
            for positions in zip_longest(*wanted):
                for tier, position in zip(played, positions, strict=True):
                    if position is not None:
                        yield Case(tier, position, player, repeat)


def offered_tiers(config: Config, suites: Sequence[Path]) -> list[Tier]:
    """Load the tiers of these suites, or else of every game, under the config's rules."""
    registry = config.registry
    found = [load_suite(path, registry) for path in suites] or [
        installed_tiers(game, registry, game.tiers) for game in registry.games.values()
    ]
    if not any(found):
        raise UserError("there is no tier to play; `puzzlebench list` shows the games that load")
    return [config.adjusted(tier) for tiers in found for tier in tiers]


def named_tiers(
    offered: Sequence[Tier],
    games: Sequence[str],
    tiers: Sequence[str],
    spelled: Callable[[str], str] = str,
) -> list[Tier]:
    """Keep the tiers of these games that have these names. No names keep all.

    `spelled` gives the name of the option "game" or "tier", for the error on an unknown name.
    """
    of_games = [tier for tier in offered if not games or tier.game.name in games]
    for kind, names, known in (
        ("game", games, dict.fromkeys(tier.game.name for tier in offered)),
        ("tier", tiers, dict.fromkeys(tier.name for tier in of_games)),
    ):
        for name in names:
            if name not in known:
                raise Place(spelled(kind)).unknown(kind, name, known)
    return [tier for tier in of_games if not tiers or tier.name in tiers]


def within_limit(cases: Iterable[Case], earlier: int = 0) -> list[Case]:
    """List the cases. Raises a UserError if, with `earlier` others, there are too many."""
    listed = list(islice(cases, MAX_CASES - earlier + 1))
    if earlier + len(listed) > MAX_CASES:
        raise UserError(f"more than {MAX_CASES:,} cases; ask for fewer levels or repeats")
    return listed


def _players(
    tiers: Sequence[Tier], config: Config, breadth: Breadth
) -> Iterator[tuple[Player, list[Tier]]]:
    """Yield each model under each condition, and then each anchor, with the tiers it plays."""
    if not tiers:
        return
    game = tiers[0].game
    in_study = set() if config.models else set(tiers)
    for model in config.models.values():
        is_chosen = bool(breadth.conditions) or "conditions" in model.keys.model_fields_set
        for name in dict.fromkeys(breadth.conditions or model.keys.conditions):
            played = [tier for tier in tiers if config.plays(model, name, game.name, tier.name)]
            if condition := config.condition(game.name, name):
                in_study.update(played)
                yield Contestant(model, condition, is_chosen), played
    for anchor in game.anchors():
        yield anchor, [tier for tier in tiers if tier in in_study]


def name_clashes(tiers: Iterable[Tier], config: Config, keyword: str = "") -> Iterator[str]:
    """Warn of a tier's name inside another name, since `-k` would then select too much.

    A user cannot rename a game's own tiers, so a clash
    between those is mentioned only if `keyword`, the run's `-k` expression, runs into it.
    """
    tiers = list(tiers)
    words = dict.fromkeys(tier.name for tier in tiers)
    own = dict.fromkeys([*config.conditions.prompts, *config.conditions.own])
    typed = re.split(r"[\s()]+", keyword.lower())
    from_files = [tier.name for tier in tiers if tier.from_file]
    for word in words:
        rivals = list(words) if word.lower() in typed or word in from_files else from_files
        others = {"tier": rivals, "model": list(config.models), "condition": list(own)}
        for kind, names in others.items():
            for name in names:
                if word.lower() in name.lower() and (kind, name) != ("tier", word):
                    yield (
                        f"-k {word} also selects the {kind} {name!r}; "
                        f"""for the tier alone use -m 'case(tier="{word}")'"""
                    )


_OPT_IN = ("top_p", "top_k")
_PROMPT_ROOM = 4 * 1024  # tokens
_CONVERSATION_ROOM = 24 * 1024  # tokens: some sixty turns of a small board and a short reply


def resolve_settings(
    contestant: Contestant, facts: ModelFacts, config: Config
) -> tuple[Settings, list[str]]:
    """Return the settings that will run, and notes on how they differ from the condition's."""
    configured, condition = contestant.model, contestant.condition
    problem = raw.cost_problem(
        configured.model.raw, configured.model.id, own_price=configured.price is not None
    )
    if problem and configured.kind == "paid":
        raise configured.place.at("raw").error(problem)
    wanted = asked = condition.settings
    limit = configured.keys.output_limit
    if not limit and condition.name == "native" and facts.context:
        # Its cap only means "generous", so it gives way to the context of the model's server.
        limit = facts.context - min(_PROMPT_ROOM, facts.context // 2)
    if limit:
        asked = replace(wanted, max_tokens=min(limit, wanted.max_tokens or limit))
    # A provider that does not list one of these would ignore it, and the row would claim it.
    unknown = [name for name in _OPT_IN if name not in configured.provider.request_features]
    asked = replace(asked, **{name: None for name in unknown if is_our_field(asked, name)})
    settings = configured.provider.adapt(configured.model, facts, asked)
    if condition.prompt.extras.converses and settings.context and not asked.context:
        # The provider chose that context for a single question.
        asked = replace(asked, context=settings.context + _CONVERSATION_ROOM)
        settings = configured.provider.adapt(configured.model, facts, asked)

    for key, value in config.conditions.written(condition.name).items():
        nearest = asdict(settings)[key]
        if nearest != value:
            remedy = "leave it out" if nearest is None else f"the nearest is {_toml(nearest)}"
            raise config.place.at("conditions", condition.name, key).error(
                f"model {configured.name!r} ({configured.provider.name}) cannot honour "
                f"{_toml(value)}; {remedy}"
            )
    return settings, _notes(wanted, settings) + ["raw override"] * bool(configured.model.raw)


def _notes(wanted: Settings, got: Settings) -> list[str]:
    notes = []
    if wanted.thinking is not None and got.thinking != wanted.thinking:
        state = {None: "model default", False: "off", True: got.effort or "on"}[got.thinking]
        notes.append(f"thinking {state}")
    elif wanted.effort and got.effort not in (None, wanted.effort):
        notes.append(f"effort {got.effort}")
    elif wanted.effort not in (None, "medium") and not got.effort:
        notes.append("no effort levels")  # medium only ever applies where a model has efforts
    if got.thinking_budget and got.thinking_budget != wanted.thinking_budget:
        notes.append(f"thinking budget {got.thinking_budget:,}")
    if wanted.max_tokens and got.max_tokens != wanted.max_tokens:
        notes.append(f"cap {got.max_tokens:,}" if got.max_tokens else "uncapped")
    if wanted.context and got.context != wanted.context:
        notes.append(f"context {got.context:,}" if got.context else "default context")
    if wanted.temperature is not None and got.temperature != wanted.temperature:
        fixed = got.temperature is not None
        notes.append(f"temperature {got.temperature}" if fixed else "default temperature")
    for name in _OPT_IN:
        if getattr(wanted, name) not in (None, value := getattr(got, name)):
            notes.append(f"default {name}" if value is None else f"{name} {value}")
    return notes


def _toml(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else repr(value)
