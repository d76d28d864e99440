"""The levels to train on, which are kept apart from the benchmark's."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from puzzlebench.api import DealsTrainingLevels, Level, Levels, UserError
from puzzlebench.study.config_tables import MAX_LEVELS
from puzzlebench.study.suites import Tier

_TRAINING_SET = "training"
_MOST_COMPARED = 1000  # levels of a benchmark's tier
_MOST_DRAWS = 100
_REMEDY = "to train on the benchmark's own levels, pass benchmark_levels=True"


def own_levels(tier: Tier) -> Levels:
    return replace(tier.levels, load=tier.level)


def training_levels(tier: Tier, benchmark: Sequence[Tier]) -> Levels:
    """Levels like the tier's, without end, less any that one of the `benchmark` tiers holds."""
    draw = _source(tier)

    @cache
    def taken() -> set[str]:
        return {_text(one.level(k)) for one in benchmark for k in range(_compared(one))}

    def load(index: int) -> Level:
        for attempt in range(_MOST_DRAWS):
            if _text(level := draw(index + attempt * MAX_LEVELS)) not in taken():
                return level
        raise UserError(f"every level drawn for {tier.name} is the benchmark's; {_REMEDY}")

    return Levels(load)


def _source(tier: Tier) -> Callable[[int], Level]:
    game, size = tier.game, tier.levels.available
    if isinstance(game, DealsTrainingLevels):
        return partial(game.training_level, tier.name)
    if isinstance(getattr(tier.options, "set", None), str) and _has_sets(tier):
        if size is None:
            return _in_set(tier, _TRAINING_SET).level
        return lambda k: _in_set(tier, f"{_TRAINING_SET}-{k // size}").level(k % size)
    if size is None:
        return lambda k: tier.level(MAX_LEVELS + k)  # no run goes this far
    raise UserError(
        f"{tier.name} is a fixed list of levels, all of them the benchmark's; "
        f"choose a generated tier or, {_REMEDY}"
    )


def _in_set(tier: Tier, name: str) -> Tier:
    return replace(tier, options=tier.options.model_copy(update={"set": name}))


def _has_sets(tier: Tier) -> bool:
    """A game may have the option, and refuse it for a tier that is not generated."""
    try:
        _in_set(tier, _TRAINING_SET).size()
    except UserError:
        return False
    return True


def _compared(tier: Tier) -> int:
    """All the levels of a tier that has an end, and those that are played of one that has none."""
    return min(tier.levels.available or tier.size(), _MOST_COMPARED)


def _text(level: Level) -> str:
    return json.dumps(level.data, sort_keys=True)
