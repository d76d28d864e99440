"""Drives the turn loop with a person's replies, and stores each turn of a first attempt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from puzzlebench.api import Anchor, Level, Reply, UserError
from puzzlebench.play.loop import Opening, Play, Reading, Response, as_stored
from puzzlebench.play.reading import read_reply, reader_name
from puzzlebench.play.replay import StoredTurn, stored_reading
from puzzlebench.play.scoring import Scoring
from puzzlebench.play.scripted import anchor_result, hand_options
from puzzlebench.store.attempts import StoredAttempt
from puzzlebench.study import identity
from puzzlebench.study.identity import Fields
from puzzlebench.study.suites import Tier


class Unreadable(UserError):
    """A person's typing mistake, which costs them nothing."""


@dataclass(frozen=True)
class Puzzle:
    """A level of a tier, loaded."""

    tier: Tier
    position: int
    level: Level
    scoring: Scoring

    @cached_property
    def record(self) -> Fields:
        return identity.level_record(self.tier, self.position, self.level)

    @cached_property
    def opening(self) -> Opening:
        """The start of the level, under a person's rules."""
        options = self.tier.options.model_copy(update=hand_options(self.tier.game))
        return Opening.of(self.tier.game, self.tier.name, self.level, options)

    def seed(self, row: Fields) -> str:
        return identity.case_key(row["key"], self.record["key"], 1)

    def played_by(self, anchor: Anchor[Any]) -> Fields | None:
        """The anchor's result, just as a run would store it. None if it cannot play the level."""
        tier = self.tier
        opening = Opening.of(tier.game, tier.name, self.level, tier.options)
        seed = self.seed(identity.anchor_row(tier, anchor))
        return anchor_result(opening, anchor, seed, self.scoring)


class Attempt:
    """One go at a puzzle. Without `stored` it is practice, and lasts as long as the process."""

    def __init__(self, puzzle: Puzzle, stored: StoredAttempt | None = None) -> None:
        self.puzzle, self.stored = puzzle, stored
        self._turns: Sequence[StoredTurn] = stored.turns if stored else []
        self.play = self._replayed()

    @property
    def is_over(self) -> bool:
        return self.play.question is None

    def answer(self, text: str) -> None:
        game = self.puzzle.tier.game
        answer = read_reply(game, self.play.state, Reply(text=text), thinking=False)
        if answer is None:
            raise Unreadable(
                "No answer could be read in that, so it was not counted. "
                "Write it in the format that the question asks for."
            )
        self._respond(Reading(as_stored(answer), reader_name(game)))

    def give_up(self) -> None:
        """End the level as a model does that gives no answer."""
        self._respond(Reading(None, reader_name(self.puzzle.tier.game), fallback=True))

    def result(self) -> Fields:
        """The outcome, metrics and turns of an attempt that is over."""
        return self.puzzle.scoring.result_without_calls(self.play.episode())

    def _respond(self, reading: Reading) -> None:
        """The turn counts only once it is stored: seeing its result first would be a free try."""
        try:
            self.play.respond(Response((), reading))
            ungraded = Scoring(self.puzzle.tier.game, ())
            turns = [*self._turns, *ungraded.turns(self.play.turns[-1:])]
            if self.stored:
                self.stored.save(turns)
        except Exception:
            self.play = self._replayed()
            raise
        self._turns = turns

    def _replayed(self) -> Play:
        play = Play(self.puzzle.opening)
        for turn in self._turns:
            play.respond(Response((), stored_reading(turn)))
        return play
