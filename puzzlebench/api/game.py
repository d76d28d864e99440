"""A game: its levels, its rules as pure functions over frozen states, and its reader."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from types import MappingProxyType
from typing import Any, Generic, Protocol, TypeVar, runtime_checkable

from puzzlebench.api.picture import Frame, Picture
from puzzlebench.api.user_input import Options, UserError

State = TypeVar("State")

# What a reply asks for, in plain JSON values (never None), since it is stored and replayed.
Answer = Any


@dataclass(frozen=True)
class Level:
    """One puzzle. `data` is all that `Game.start` needs, in plain JSON values (no tuples).

    It is stored and hashed into the case's key, so replay never needs the level's source.
    """

    data: Any
    title: str = ""


@dataclass(frozen=True)
class Levels:
    """A tier's levels. `load(k)` is called only when level k is needed."""

    load: Callable[[int], Level]
    available: int | None = None  # None: no end
    default: int = 10  # how many are played unless the user says otherwise
    stems: Sequence[str] = ()  # of the levels' own files, by which `puzzlebench grade` knows them


@dataclass(frozen=True)
class Anchor(Generic[State]):
    """A scripted player that gives the tables a floor or a ceiling."""

    name: str
    description: str
    reply: Callable[[State, Random], str | None]  # None: it cannot play this level
    options: Mapping[str, Any] = field(default_factory=dict)  # tier options changed for it alone


class Game(ABC, Generic[State]):
    """The base class of a game plugin.

    Each turn the harness shows `view`, passes the reply to `read` and the answer to `play`,
    until `outcome` gives one. Budgets belong to the rules: count turns in the state.
    """

    name: str
    tiers: Sequence[str]
    description: str = ""  # the method in a few sentences, for the report
    tier_descriptions: Mapping[str, str] = MappingProxyType({})  # a sentence on each tier
    fixed_tiers: Sequence[str] = ()  # those that the option `set` does not generate
    version: int = 1  # raise it when rules, levels or view change: a new row starts
    reader_version: int = 1  # raise it when `read` changes: rows go on, and stored turns stand
    suite: Path | None = None  # the `*.suite.toml` that `puzzlebench run` plays

    # The keys of a suite's `[tiers.NAME]`. A `Path` field (optional, and resolved against the
    # suite's folder) names a file of levels, and lets the tier have any name. All other fields
    # count as rules: results under different values never merge.
    options: type[Options] = Options

    # The options that grading and training change, so that one reply can hold a whole solution.
    one_turn_options: Mapping[str, Any] = MappingProxyType({})

    retries: int = 0  # further calls after an unreadable reply
    win: str | None = "solved"  # the outcome that counts as success; None if there is none
    unreadable: str = "no_answer"  # the outcome when no reply can be read and `fallback` gives None
    frame_value: str = ""  # what `Frame.value` measures
    # True if a level may be loaded and started on another thread while other levels are played.
    starts_on_any_thread: bool = False

    @abstractmethod
    def levels(self, tier: str, options: Any) -> Levels:
        """Return the tier's levels, the same on every machine. Leave any slow work to `load`."""

    @abstractmethod
    def start(self, level: Level, options: Any) -> State:
        """Return the state before the first turn."""

    @abstractmethod
    def view(self, state: State) -> Mapping[str, Any]:
        """Return all that a prompt may show, as its template's variables. Never the solution."""

    @abstractmethod
    def read(self, state: State, reply: str) -> Answer | None:
        """Read the answer in a reply whose thinking is removed, or return None. Never raises.

        Use `api.last_answer`. A reply that was cut off in mid-flow ends in `api.CUT`.
        """

    @abstractmethod
    def play(self, state: State, answer: Answer) -> State:
        """Return the state after one turn."""

    @abstractmethod
    def outcome(self, state: State) -> str | None:
        """Say how the level ended, or return None while it goes on."""

    @abstractmethod
    def reference(self, state: State) -> str | None:
        """Write the best reply known from any state, as a model would. None if there is none."""

    @abstractmethod
    def random(self, state: State, rng: Random) -> str:
        """Write a readable reply at random."""

    def fallback(self, state: State, rng: Random) -> Answer | None:
        """Choose what to play when no reply can be read. None ends the level as `unreadable`."""
        return None

    def anchors(self) -> Sequence[Anchor[State]]:
        return (
            Anchor("solver", "Plays the reference answer.", lambda state, _: self.reference(state)),
            Anchor("random", "Answers at random.", self.random),
        )

    def sets_can_overlap(self, tier: str, options: Any) -> bool:
        """Return False if the tier has so many levels that two sets will never share one.

        Training then need not make the benchmark's first thousand levels, to leave them out.
        """
        return True

    def explain(self, state: State) -> Iterable[str]:
        """Return the true steps that lead to `reference`, for a demonstration to reason in."""
        return ()

    def progress(self, state: State) -> str:
        """Give a few words for the live display, such as "distance 12"."""
        return ""

    def picture(self, state: State) -> Picture | None:
        """Draw the state. A game with no pictures gets a text replay.

        A person who plays sees it, so until the level ends it must not show the solution.
        """
        return None

    def frames(self, before: State, after: State) -> Sequence[Frame]:
        """Return the steps of one turn in a replay. `frames(start, start)` opens it."""
        picture = self.picture(after)
        return [] if picture is None else [Frame(picture)]


@runtime_checkable
class BoundsTurns(Protocol):
    """Optional for a game: gives `--bench-estimate` its worst case."""

    def most_turns_left(self, state: Any) -> int:
        """Return the most turns that can still be played from a state that has no outcome."""


@runtime_checkable
class MeasuresDistance(Protocol):
    """Optional for a game: the training reward `progress` pays for lowering this distance."""

    def distance_to_win(self, state: Any) -> float | None:
        """0 for a win, `math.inf` if no win is possible any more, and None if it is not known."""


@runtime_checkable
class DealsTrainingLevels(Protocol):
    """Optional for a game in which another `set` can repeat the benchmark's levels in disguise."""

    def training_level(self, tier: str, index: int) -> Level:
        """Make a level like those of this built-in tier, but in no tier of the benchmark."""


@runtime_checkable
class SolvesFiles(Protocol):
    """Optional for a game: `puzzlebench solve FILE`."""

    suffixes: Sequence[str]  # in lower case, with the dot

    def solve(self, path: Path) -> Iterator[Mapping[str, Any] | UserError]:
        """JSON fields for each puzzle. Yield a bad puzzle's error, so that the rest are solved."""


@runtime_checkable
class WritesFiles(Protocol):
    """Optional for a game: `puzzlebench generate`. The set's name arrives as the option `set`."""

    def write(self, tier: str, levels: Mapping[str, Level]) -> Iterator[tuple[str, str]]:
        """Yield the names and texts of files that hold these levels in the game's format."""


@runtime_checkable
class NeedsData(Protocol):
    """Optional for a game: tiers that `puzzlebench doctor` should not download just to check."""

    def data_problem(self, tier: str) -> str | None:
        """Say what the tier lacks on this machine and how to mend it, or return None."""


@dataclass(frozen=True, kw_only=True)
class Defects:
    """Faults planted in a mock, to test that a diagnosis finds them. The defaults are no fault."""

    misreads: float = 0  # the chance that it takes a square for something else
    loses_track_after: int | None = None  # moves that it can follow in its head
    blind_to_dead_ends: bool = False
    lookahead: int | None = None  # how many steps of the game's search it looks ahead


@runtime_checkable
class PlaysWithDefects(Protocol):
    """Optional for a game: a mock with planted defects plays through this, not `reference`."""

    def mock_reply(self, state: Any, defects: Defects, rng: Random) -> str:
        """Write the best reply of a player that has these defects, as a model would."""


@runtime_checkable
class RatesDifficulty(Protocol):
    """Optional for a game: lets a mock's skill fall as the levels get harder."""

    def mock_difficulty(self, state: Any) -> float:
        """About 0 on the game's easiest built-in levels, and about 1 on its hardest."""
