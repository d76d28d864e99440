"""Cases: every model, under each of its conditions, on each level."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from puzzlebench.api import Anchor, Condition
from puzzlebench.study.config import Config, ModelConfig
from puzzlebench.study.registry import ANCHOR
from puzzlebench.study.suites import Tier


@dataclass(frozen=True, eq=False)
class Contestant:
    """A model under one condition."""

    model: ModelConfig
    condition: Condition


Player = Contestant | Anchor[Any]


@dataclass(frozen=True, slots=True)
class Case:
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


def suite_cases(tiers: Sequence[Tier], config: Config, breadth: Breadth) -> Iterator[Case]:
    if not tiers:
        return
    sizes = {tier: tier.size(breadth.levels) for tier in tiers}
    for player in _players(tiers[0], config, breadth):
        for repeat in range(1, breadth.repeats + 1):
            # Round the tiers, so that an interrupted run stays balanced.
            for position in range(max(sizes.values())):
                for tier in tiers:
                    if position < sizes[tier]:
                        yield Case(tier, position, player, repeat)


def _players(tier: Tier, config: Config, breadth: Breadth) -> Iterator[Player]:
    for model in config.models.values():
        for name in dict.fromkeys(breadth.conditions or model.keys.conditions):
            if condition := config.condition(tier.game.name, name):
                yield Contestant(model, condition)
    yield from tier.game.anchors()


def name_clashes(tiers: Iterable[Tier], config: Config) -> Iterator[str]:
    """`-k` matches parts of names, so a tier's name inside another name selects too much."""
    words = dict.fromkeys(tier.name for tier in tiers)
    others = {"tier": words, "model": config.models, "condition": config.conditions}
    for word in words:
        for kind, names in others.items():
            for name in names:
                if word.lower() in name.lower() and (kind, name) != ("tier", word):
                    yield (
                        f"-k {word} also selects the {kind} {name!r}; "
                        f"""for the tier alone use -m 'case(tier="{word}")'"""
                    )
