"""A scorer: metrics from a recorded episode, and how they add up into table columns."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from puzzlebench.api.episode import Episode, Turn

# None means "does not apply": the episode is then left out of columns made from that metric.
Metrics = Mapping[str, bool | int | float | str | None]


@dataclass(frozen=True, kw_only=True)
class Column:
    """A table column. It is data, stored with the results, so tables outlive the plugin.

    The level is always the unit: repeats are averaged within a level first.

    | kind      | figure                                                          | one for each |
    |-----------|-----------------------------------------------------------------|--------------|
    | `rate`    | mean of a 0-to-1 metric, or sum(metric) / sum(per); a percentage | tier         |
    | `mean`    | mean of the metric, or sum(metric) / sum(per)                   | tier         |
    | `total`   | sum of the metric                                               | tier         |
    | `score`   | 0 to 100: the mean over `tiers` of the metric's rate            | game         |
    | `horizon` | the value of `per` at which the metric's rate falls to 50%      | game         |
    """

    name: str
    label: str
    description: str
    kind: Literal["rate", "mean", "total", "score", "horizon"] = "mean"
    metric: str = ""  # defaults to `name`
    per: str | None = None
    tiers: Sequence[str] = ()  # if given, the column exists for these tiers only
    min_levels: int = 0  # a `score` is ranked once the first so many of each tier are answered
    better: Literal["higher", "lower"] | None = None
    # `rank` orders a tier's rows and is what `compare` tests; `partial` is charted beside it;
    # `confidence` (0 to 100) is plotted against success for calibration.
    role: Literal["rank", "partial", "confidence"] | None = None
    digits: int = 1  # decimals shown
    unit: Literal["", "usd", "seconds"] = ""
    brief: bool = False  # also in the terminal leaderboard


class Scorer(ABC):
    """Scorers never make a call, so `puzzlebench rescore` can apply a new one to old episodes."""

    name: str
    game: str | None = None  # None: every game
    columns: Sequence[Column] = ()
    # Set on the built-in scorers: another scorer's metric takes the name of one of theirs, which is
    # then stored as "built-in NAME".
    metrics_give_way: bool = False

    @abstractmethod
    def metrics(self, episode: Episode[Any]) -> Metrics:
        """Named figures of a finished episode. Each is a field of `export episodes`."""

    def turn_metrics(self, turn: Turn[Any]) -> Metrics:
        """Named figures of one turn. Each is a field of `export turns`."""
        return {}
