"""The person at the page: the levels on offer, and the attempts at them.

An attempt drives the turn loop with the person's replies. A first attempt stores each turn.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from puzzlebench.api import Anchor, ExplainsUnreadable, Level, Reply, UserError
from puzzlebench.play.loop import Opening, Play, Reading, Response, as_stored
from puzzlebench.play.reading import read_reply, reader_name
from puzzlebench.play.replay import StoredTurn, stored_reading
from puzzlebench.play.scoring import Scoring
from puzzlebench.play.scripted import anchor_result, hand_options
from puzzlebench.store.database import Database
from puzzlebench.store.episodes import (
    PlayedElsewhere,
    StoredAttempt,
    add_anchors,
    attempt_outcomes,
    first_attempt,
)
from puzzlebench.store.rows import record_game, record_rows, record_run_without_calls, stored_row
from puzzlebench.study import identity
from puzzlebench.study.config import Config
from puzzlebench.study.identity import Fields
from puzzlebench.study.suites import Tier
from puzzlebench.study.text import escape_controls, plain

LONGEST_NAME = 60


class Place(NamedTuple):
    """What the page's address names: a level, and whether it is its practice that is meant."""

    tier: str
    position: int
    practice: bool = False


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
        """Return the anchor's result, as a run would store it, or None if it cannot play here."""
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
            reason = "Write it in the format that the question asks for."
            if isinstance(game, ExplainsUnreadable):
                reason = game.why_unreadable(self.play.state, text)
            raise Unreadable(f"No answer could be read in that, so it was not counted. {reason}")
        self._respond(Reading(as_stored(answer), reader_name(game)))

    def give_up(self) -> None:
        """End the level as a model does that gives no answer."""
        self._respond(Reading(None, reader_name(self.puzzle.tier.game), fallback=True))

    def result(self) -> Fields:
        """Return the outcome, metrics and turns of an attempt that is over."""
        return self.puzzle.scoring.result_without_calls(self.play.episode())

    def _respond(self, reading: Reading) -> None:
        """Play a turn and store it.

        The turn counts only once it is stored: seeing its result first would be a free try.
        """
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


def checked_name(name: str) -> str:
    """Return the name as it is stored, the same however its accents and spaces were typed."""
    if plain(name) != name or escape_controls(name) != name:
        raise UserError("--name: a name cannot hold control characters, or text that is not UTF-8")
    name = " ".join(unicodedata.normalize("NFC", name).split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise UserError(f"--name: give 1 to {LONGEST_NAME} characters, or leave it out to practise")
    return name


class Player:
    """With no `name` everything is practice, and `database` only gives the models' results."""

    def __init__(
        self,
        config: Config,
        tiers: Sequence[Tier],
        *,
        name: str | None = None,
        database: Database | None = None,
        levels: int | None = None,
    ) -> None:
        self.registry, self.name, self.database = config.registry, name, database
        self.tiers: Mapping[str, Tier] = _by_id(tiers)
        self._levels = levels
        self._attempts: dict[Place, Attempt] = {}

    def size(self, tier: Tier) -> int:
        return tier.size(self._levels)

    def row(self, tier: Tier) -> Fields:
        return identity.person_row(tier, self.name or "")

    def outcomes(self, tier: Tier, *, only_unfinished: bool = False) -> Mapping[int, str | None]:
        """Return each first attempt's outcome, or None if it is unfinished, by position.

        A level is known by its key, since a file may have been edited since it was played.
        """
        if not (self.name and self.database):
            return {}
        stored = attempt_outcomes(self.database, self.row(tier)["key"], tier.name)
        begun = {one.key: one for one in stored if not (only_unfinished and one.outcome)}
        if not begun:
            return {}
        found, size = dict[int, str | None](), self.size(tier)
        # Where they were comes first, since loading every level of a generated tier is slow.
        were = sorted({one.position for one in begun.values() if one.position < size})
        for position in dict.fromkeys([*were, *range(size)]):
            with suppress(UserError):  # opening that level will say what is wrong with it
                if one := begun.pop(identity.level_key(tier, tier.level(position)), None):
                    found[position] = one.outcome
            if not begun:
                break
        return found

    def tier(self, tier_id: str) -> Tier:
        if tier_id not in self.tiers:
            raise UserError(f"There is no tier {tier_id} here. Choose one from the list.")
        return self.tiers[tier_id]

    def open(self, place: Place) -> Attempt:
        """Return the first attempt, begun or resumed, or the practice that is asked for."""
        known = self._attempts.get(place)
        if known and not known.stored:
            return known
        puzzle = known.puzzle if known else self._puzzle(self.tier(place.tier), place.position)
        attempt = Attempt(puzzle, self._first_attempt(puzzle))
        self._score_if_over(attempt)
        if place.practice and attempt.stored:
            if not attempt.is_over:
                raise UserError("Finish your first attempt, or give it up, before you practise.")
            attempt = Attempt(puzzle)
        self._attempts[place] = attempt
        return attempt

    def take_turn(self, place: Place, turn: int, reply: str | None) -> Attempt:
        """Play a reply.

        `turn` is the one that the person was looking at. A `reply` of None gives up.
        """
        attempt = self._attempts.get(place) or self.open(place)
        if attempt.play.question is None or attempt.play.question.turn != turn:
            raise PlayedElsewhere
        if reply is None:
            attempt.give_up()
        else:
            attempt.answer(reply)
        self._score_if_over(attempt)
        return attempt

    def practise(self, place: Place) -> Attempt:
        """Begin the practice at a level afresh."""
        place = place._replace(practice=True)
        self._attempts.pop(place, None)
        return self.open(place)

    def _puzzle(self, tier: Tier, position: int) -> Puzzle:
        if not 0 <= position < self.size(tier):
            raise UserError(
                f"{tier.level_name(position)} is not on offer. Choose a level from the list, "
                "or start `puzzlebench play` with a higher --levels."
            )
        scoring = Scoring(tier.game, self.registry.scorers_for(tier.game.name))
        return Puzzle(tier, position, tier.level(position), scoring)

    def _first_attempt(self, puzzle: Puzzle) -> StoredAttempt | None:
        """Store the attempt as soon as the level is shown, so that an abandoned one is seen."""
        if not (self.name and self.database):
            return None
        puzzle.opening  # noqa: B018  (a level that cannot be started must leave no trace)
        row = self.row(puzzle.tier)
        record_game(self.database, puzzle.scoring.description())
        record_rows(self.database, [row])
        return first_attempt(self.database, self._run_key, row["key"], puzzle.record)

    def _score_if_over(self, attempt: Attempt) -> None:
        stored, puzzle = attempt.stored, attempt.puzzle
        if stored is None or stored.is_done or not attempt.is_over:
            return
        results = {}
        for anchor in puzzle.tier.game.anchors():
            if result := puzzle.played_by(anchor):
                row = stored_row(stored.database, identity.anchor_row(puzzle.tier, anchor))
                record_rows(stored.database, [row])
                results[row["key"]] = result
        add_anchors(stored.database, self._run_key, puzzle.record, results)
        stored.save(status="done", **attempt.result())

    @cached_property
    def _run_key(self) -> str:
        assert self.database is not None
        return record_run_without_calls(self.database, self.registry.versions)


def _by_id(tiers: Sequence[Tier]) -> dict[str, Tier]:
    """Key the tiers as GAME/TIER, with a number after it if an earlier suite has that tier too."""
    found: dict[str, Tier] = {}
    for tier in tiers:
        name = f"{tier.game.name}/{tier.name}"
        found[f"{name} ({len(found)})" if name in found else name] = tier
    return found
