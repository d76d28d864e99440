"""The Assignment that a worker is given with a case, and the Result that it reports."""

from dataclasses import dataclass, field
from typing import Literal

from puzzlebench.api import Endpoint, ModelFacts, Settings

# `played` is for a game with nothing to win. A `moved` case is run again, on another endpoint.
# An `unbegun` case was handed out but never started, and is not reported as a test.
Status = Literal[
    "won", "lost", "played", "recorded", "skipped", "aborted", "failed", "moved", "unbegun"
]


@dataclass(frozen=True)
class Result:
    status: Status
    message: str = ""
    stops: Literal["endpoint", "row", "model", "run"] | None = None  # what cannot go on after this
    seconds: float = 0  # that its calls took; the dispatcher uses it to predict the work left
    load_seconds: float = 0  # spent loading the model


@dataclass(frozen=True, kw_only=True)
class Assignment:
    row_key: str = ""
    anchor_rows: tuple[str, ...] = ()  # the row key for each of the game's anchors
    settings: Settings = field(default_factory=Settings)
    facts: ModelFacts = field(default_factory=ModelFacts)
    alone: bool = True  # its worker runs nothing else meanwhile, so its calls need no thread
    endpoint: Endpoint | None = None
    can_move: bool = False
    unload: tuple[tuple[str, Endpoint], ...] = ()  # models that hold this endpoint's GPUs
    verdict: Result | None = None  # known beforehand: report it and play nothing
