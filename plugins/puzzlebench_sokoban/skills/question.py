"""What the four kinds of question have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Any, ClassVar

from puzzlebench.api import Defects, Metrics, Skill
from puzzlebench_sokoban.board import Board

# The fields of an answer, as a model writes them in JSON.
Fields = dict[str, Any]


@dataclass(frozen=True)
class Question(ABC):
    """One level of the `skills` game. Each tier is a subclass."""

    skill: ClassVar[Skill]
    description: ClassVar[str]
    needs: ClassVar[str]  # what an answer must have to be read, as a person is told

    board: Board  # the position asked about is `board.start`
    data: Mapping[str, Any]  # as `make` gave it

    @classmethod
    @abstractmethod
    def make(cls, set_name: str, index: int) -> Fields:
        """Make a level's data: its `rows`, the right `answer`, and what the question needs."""

    @property
    def answer(self) -> Fields:
        return dict(self.data["answer"])

    def view(self) -> Mapping[str, Any]:
        """Return what the prompt shows besides the position."""
        return {}

    @abstractmethod
    def read(self, reply: str) -> Fields | None:
        """Read the reply's answer, in a form that equals `answer` exactly when it is right."""

    @abstractmethod
    def guess(self, rng: Random) -> Fields:
        """Answer at random."""

    @abstractmethod
    def mock_answer(self, defects: Defects, rng: Random) -> Fields:
        """Answer as a player with these defects would."""

    @abstractmethod
    def difficulty(self) -> float:
        """Rate it from 0 to 1, for a mock whose skill falls with it."""

    @abstractmethod
    def in_words(self, answer: Fields) -> str:
        """Put an answer in words, for a replay's caption."""

    @abstractmethod
    def metrics(self, given: Fields | None) -> Metrics:
        """Return the tier's own metrics. `given` is None if no reply could be read."""
