"""A scorer: turns a recorded episode into metrics, and says how they add up into columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal

from puzzlebench.api.game import Answer, Level, State
from puzzlebench.api.provider import Reply


@dataclass(frozen=True)
class Call:
    """One answered request."""

    reply: Reply
    seconds: float
    batched: bool = False  # it went through a batch API, so it has no latency and `seconds` is 0


@dataclass(frozen=True)
class Try:
    """An answer that was only tried on the game's simulator."""

    attempt: int  # which of the turn's calls gave it, from 1
    answer: Answer


@dataclass(frozen=True, kw_only=True)
class Turn(Generic[State]):
    number: int  # from 1
    before: State
    answer: Answer | None  # None: nothing could be read, and the level ended there
    after: State
    fallback: bool = False
    calls: Sequence[Call] = ()  # an anchor makes none
    reader: str | None = None  # the version of the rules that read its replies
    tries: Sequence[Try] | None = None  # None if the prompt allows none


@dataclass(frozen=True, kw_only=True)
class Episode(Generic[State]):
    tier: str
    level: Level
    options: Any
    start: State
    turns: Sequence[Turn[State]]
    outcome: str

    @property
    def end(self) -> State:
        return self.turns[-1].after if self.turns else self.start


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
    # The least and the greatest value that a `mean` can take. Its interval stays between them.
    lowest: float | None = None
    highest: float | None = None
    answered_only: bool = False  # leave out the episodes in which no reply could be read


class Scorer(ABC):
    """Scorers never make a call, so `puzzlebench rescore` can apply a new one to old episodes."""

    name: str
    game: str | None = None  # None: every game
    columns: Sequence[Column] = ()

    @abstractmethod
    def metrics(self, episode: Episode[Any]) -> Metrics:
        """Named figures of a finished episode. Each is a field of `export episodes`."""

    def turn_metrics(self, turn: Turn[Any]) -> Metrics:
        """Named figures of one turn. Each is a field of `export turns`."""
        return {}


@dataclass(frozen=True, kw_only=True)
class Skill:
    """A tier of questions that tests one thing which planning needs."""

    tier: str
    ability: str  # completes "It can ...": "read the board"
    defect: str  # completes "It ...": "misreads the board"
    chance: float  # the share of its levels that a guess gets right
    levels: int  # how many levels a diagnosis should have


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """Give it as the attribute `diagnosis` of the game whose tiers are the skills."""

    skills: Sequence[Skill]  # each may rest on those before it
    planning_game: str
    planning_tier: str  # the tier whose boards the questions are about
    planning_levels: int  # how many of its levels a diagnosis should have
    # From the outcome and metrics of a lost level of that game, a few words on what lost it.
    cause_of_loss: Callable[[str, Metrics], str]
