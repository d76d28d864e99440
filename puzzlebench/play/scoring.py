"""Runs a game's scorers, and gives their results in the form in which they are stored."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

from puzzlebench.api import Column, Episode, Game, Metrics, Reply, Scorer, Turn, without_thinking
from puzzlebench.play.reading import FIRST_READER

# Exports put these beside the metrics.
_RESERVED = frozenset(("game", "tier", "level", "model", "condition", "repeat", "outcome", "turn"))
# Stored episodes of format 0002 can hold a built-in metric under this prefix, beside a plugin's.
_DISPLACED = "built-in "
_PLAIN = frozenset((bool, int, str, type(None)))


@dataclass(frozen=True)
class Scoring:
    game: Game[Any]
    scorers: Sequence[Scorer]

    def metrics(self, episode: Episode[Any], *, cost: float | None, anchor: bool) -> dict[str, Any]:
        metrics: dict[str, Any] = {"turns": len(episode.turns)}
        if self.game.win is not None:
            metrics["solved"] = episode.outcome == self.game.win
        if not anchor:
            metrics |= usage_metrics(episode.turns, cost)
        metrics = self._gather(metrics, lambda scorer: scorer.metrics(episode))
        readers = {turn.reader or FIRST_READER for turn in episode.turns}
        if not anchor and readers - {FIRST_READER}:
            metrics.setdefault("readers", ", ".join(sorted(readers)))
        if tries := [len(turn.tries) for turn in episode.turns if turn.tries is not None]:
            metrics.setdefault("tries", sum(tries))
        return metrics

    def turns(self, turns: Iterable[Turn[Any]]) -> list[dict[str, Any]]:
        return [self._turn(turn) for turn in turns]

    def result_without_calls(self, episode: Episode[Any]) -> dict[str, Any]:
        """Return what is stored of an anchor's or a person's episode: no usage and no cost."""
        return {
            "outcome": episode.outcome,
            "metrics": self.metrics(episode, cost=None, anchor=True),
            "turns": self.turns(episode.turns),
        }

    def description(self) -> dict[str, Any]:
        """Return the fields of the game's record."""
        columns = [column for scorer in self.scorers for column in scorer.columns]
        if self.game.win is not None:
            outranked = any(
                column.role == "rank" and not column.tiers and column.kind in ("rate", "mean")
                for column in columns
            )
            columns.insert(0, replace(SOLVED, role=None) if outranked else SOLVED)
        columns += usage_columns(falls_back=type(self.game).fallback is not Game.fallback)
        return {
            "name": self.game.name,
            "description": self.game.description,
            "win": self.game.win,
            "tiers": list(self.game.tiers),
            "tier_descriptions": dict(self.game.tier_descriptions),
            "anchors": {anchor.name: anchor.description for anchor in self.game.anchors()},
            "columns": [asdict(column) for column in columns],
        }

    def _turn(self, turn: Turn[Any]) -> dict[str, Any]:
        metrics = self._gather({}, lambda scorer: scorer.turn_metrics(turn))
        record = {"answer": turn.answer, "fallback": turn.fallback, "metrics": metrics}
        if turn.reader not in (None, FIRST_READER):
            record["reader"] = turn.reader
        if turn.tries is not None:
            record["tries"] = [asdict(one) for one in turn.tries]
            metrics.setdefault("tries", len(turn.tries))
            metrics.setdefault("tried", json.dumps([one.answer for one in turn.tries]))
        return record

    def _gather(
        self, metrics: dict[str, Any], measure: Callable[[Scorer], Metrics]
    ) -> dict[str, Any]:
        owners: dict[str, Scorer] = {}
        for scorer in self.scorers:
            for name, value in measure(scorer).items():
                if name in metrics or name in _RESERVED:
                    holder = (
                        f"the scorer {owners[name].name!r}" if name in owners else "puzzlebench"
                    )
                    raise ValueError(
                        f"the metric {name!r} is given by both {holder} and the scorer "
                        f"{scorer.name!r}; rename it"
                    )
                if type(value) not in _PLAIN and not _storable(value):
                    raise TypeError(
                        f"scorer {scorer.name!r}: the metric {name!r} is {value!r}; "
                        "give a finite number, a bool, a str or None"
                    )
                metrics[name], owners[name] = value, scorer
        return metrics


def as_columns_read(metrics: dict[str, Any]) -> dict[str, Any]:
    """Stored metrics, with each displaced built-in one back under its own name."""
    return dict(zip(_names_read(tuple(metrics)), metrics.values(), strict=True))


@lru_cache(maxsize=1024)  # so that all episodes share one copy of each name
def _names_read(stored: tuple[str, ...]) -> list[str]:
    return [
        f"plugin's {name}" if _DISPLACED + name in stored else name.removeprefix(_DISPLACED)
        for name in stored
    ]


def _storable(value: object) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, int | str)


# Below these a model has only opened and closed its thinking.
_LEAST_THINKING_TOKENS = 16
_LEAST_THINKING_CHARACTERS = 60


def usage_metrics(turns: Sequence[Turn[Any]], cost: float | None) -> Metrics:
    calls = [call for turn in turns for call in turn.calls]
    replies = [call.reply for call in calls]
    stops = [reply.stop_reason for reply in replies]
    read = sum(turn.answer is not None and not turn.fallback for turn in turns)
    read += sum(len(turn.tries or ()) for turn in turns)
    return {
        "calls": len(calls),
        "fallback_turns": sum(turn.fallback for turn in turns),
        "unreadable_calls": len(calls) - read,
        "cap_hits": stops.count("cap"),
        "refusals": stops.count("refusal"),
        "loops": stops.count("loop"),
        "thinking_calls": sum(map(_thought, replies)),
        **{
            name: known_sum(getattr(reply.usage, name) for reply in replies)
            for name in ("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens")
        },
        "seconds": known_sum(None if call.batched else call.seconds for call in calls),
        "cost": cost,
    }


def known_sum(values: Iterable[float | None]) -> float | None:
    """Sum the values, or return None if any is unknown: a part would pass for the whole."""
    total: float = 0
    for value in values:
        if value is None:
            return None
        total += value
    return total


def _thought(reply: Reply) -> bool:
    inline = len(reply.text) - len(without_thinking(reply.text))
    return (
        len(reply.thinking) + inline >= _LEAST_THINKING_CHARACTERS
        or (reply.usage.reasoning_tokens or 0) >= _LEAST_THINKING_TOKENS
    )


SOLVED = Column(
    name="solved",
    label="Solved",
    description="The share of levels solved.",
    kind="rate",
    better="higher",
    role="rank",
    digits=0,
    brief=True,
)


def usage_columns(*, falls_back: bool = True) -> list[Column]:
    """List the columns of usage. With no fallback, its 0% would suggest that all was read."""
    fallback = _rate(
        "fallback_rate",
        "Fallback",
        "Turns in which no reply could be read, so that the game played its fallback.",
        ("fallback_turns", "turns"),
        brief=True,
    )
    return [
        *([fallback] if falls_back else []),
        _rate(
            "cap_rate",
            "Cap hit",
            "Calls cut off by the token cap.",
            ("cap_hits", "calls"),
            brief=True,
        ),
        _rate(
            "unreadable_rate",
            "Unreadable",
            "Calls from which no answer could be read.",
            ("unreadable_calls", "calls"),
            brief=not falls_back,
        ),
        _rate("refusal_rate", "Refused", "Calls that the model declined.", ("refusals", "calls")),
        _rate("loop_rate", "Looped", "Calls stopped for repeating a token.", ("loops", "calls")),
        _tokens("tokens_per_call", "a call", "calls"),
        _tokens("tokens_per_turn", "a turn", "turns"),
        _tokens("tokens_per_level", "a level", None),
        _seconds("seconds_per_turn", "a turn", "turns"),
        replace(_seconds("seconds_per_level", "a level", None), brief=True),
        Column(
            name="wall_time",
            label="Wall time",
            description="Time spent waiting for answered calls, over all episodes.",
            kind="total",
            metric="seconds",
            unit="seconds",
        ),
        Column(
            name="cost_per_level",
            label="Cost a level",
            description="Every request at list price, retries included. n/a if local or unpriced.",
            metric="cost",
            unit="usd",
            digits=4,
            better="lower",
            brief=True,
        ),
        Column(
            name="cost",
            label="Cost",
            description="The cost of all finished episodes. n/a if local or unpriced.",
            kind="total",
            unit="usd",
            digits=2,
        ),
    ]


def _rate(
    name: str, label: str, description: str, ratio: tuple[str, str], *, brief: bool = False
) -> Column:
    return Column(
        name=name,
        label=label,
        description=description,
        kind="rate",
        metric=ratio[0],
        per=ratio[1],
        better="lower",
        digits=0,
        brief=brief,
    )


def _tokens(name: str, each: str, per: str | None) -> Column:
    return Column(
        name=name,
        label=f"Tokens {each}",
        description=f"Output tokens {each}, thinking and retries included.",
        metric="output_tokens",
        lowest=0,
        per=per,
        digits=0,
    )


def _seconds(name: str, each: str, per: str | None) -> Column:
    return Column(
        name=name,
        label=f"Time {each}",
        description=f"The wait for replies {each}, retries included. Compare only within a route.",
        metric="seconds",
        per=per,
        unit="seconds",
    )
