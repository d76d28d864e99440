"""Turns the turns of an episode into rewards.

`progress` is one formula for every game that can be won: half is for the share of the way to a win
that was ever covered, and half is for winning. It never falls, so nothing is gained by stopping,
and it is measured move by move, so the split of the moves into turns does not matter.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal

from puzzlebench.api import Anchor, Column, DistanceGame, Episode, MeasuresDistance, Turn, UserError
from puzzlebench.play.loop import Play
from puzzlebench.play.scoring import Scoring
from puzzlebench.play.scripted import play_anchor

RewardKind = Literal["win", "progress"]

_FOR_THE_WAY = 0.5
_UNFINISHED = "unfinished"


def check_reward(kind: object, scoring: Scoring, tier: str) -> None:
    game = scoring.game
    if kind not in ("win", "progress"):
        raise UserError(f'reward: {kind!r} is neither "win" nor "progress"')
    if game.win is None and kind == "win":
        raise UserError(f'{game.name} has nothing to win; pass reward="progress"')
    if game.win is None and not isinstance(game, MeasuresDistance) and not _credit(scoring, tier):
        raise UserError(f"{game.name} has no win, distance or ranking column to reward on {tier}")


class Rewards:
    """The rewards of one episode. Call `take` after each reply."""

    def __init__(self, kind: RewardKind, scoring: Scoring, play: Play) -> None:
        self._scoring, self._play, self._game = scoring, play, play.opening.game
        self._pays_for_the_way = kind == "progress"
        self._measured = _has_distance(type(self._game))
        self._start = self._nearest = self._distance(play.state)
        self._turns_seen = 0
        self._paid = 0.0
        self.fall: float | None = 0  # in the distance, by the latest reply

    def take(self, *, last: bool = False, gave_up: bool = False) -> float:
        """Return what the latest reply earned. `last` ends an unfinished episode with it."""
        play, game = self._play, self._game
        self.fall = 0 if self._measured else None
        earned = sum(map(self._covered, play.turns[self._turns_seen :])) * self._pays_for_the_way
        self._turns_seen = len(play.turns)
        if play.question is None or last:
            episode = play.episode(game.unreadable if gave_up else _UNFINISHED)
            earned += self._at_the_end(episode, self._paid + earned)
        self._paid += earned
        return earned

    def _distance(self, state: Any) -> float | None:
        game: Any = self._game
        return game.distance_to_win(state) if self._measured else None

    def _covered(self, turn: Turn[Any]) -> float:
        """Pay for a turn's new closest approach, unless the game played it for lack of a reply."""
        if turn.answer is None or not self._measured:
            return 0
        before, after = self._distance(turn.before), self._distance(turn.after)
        self.fall = (
            None if before is None or after is None or before == math.inf else before - after
        )
        if not self._start or self._start == math.inf or self._nearest is None:
            return 0
        reached = [after]
        if isinstance(self._game, DistanceGame):
            moves = self._game.moves_played(turn.before, turn.after)
            reached += [self._distance(move.state) for move in moves]
        nearest = min([self._nearest, *(one for one in reached if one is not None)])
        gain, self._nearest = self._nearest - nearest, nearest
        return 0 if turn.fallback else _FOR_THE_WAY * gain / self._start

    def _at_the_end(self, episode: Episode[Any], paid: float) -> float:
        if episode.outcome == self._game.win:
            own = [not turn.fallback for turn in episode.turns]
            if not self._pays_for_the_way:
                return float(any(own))
            return 1 - paid if all(own) else (1 - _FOR_THE_WAY) * any(own)
        column = _credit(self._scoring, episode.tier)
        if not self._pays_for_the_way or self._measured or column is None:
            return 0
        figure = self._figure(column, episode)
        if self._game.win is None:
            if column.better != "lower":
                return figure or 0
            # Here 0 is the best, so an episode with no figure is scored as random play.
            return -((self._scripted(column, self._game.random) if figure is None else figure) or 0)
        floor = self._scripted(column, self._game.random)
        ceiling = self._scripted(column, lambda state, _: self._game.reference(state))
        if figure is None or floor is None or ceiling is None or floor == ceiling:
            return 0
        return _FOR_THE_WAY * min(1, max(0, (figure - floor) / (ceiling - floor)))

    def _scripted(self, column: Column, reply: Any) -> float | None:
        episode = play_anchor(self._play.opening, Anchor("scripted", "", reply), "")
        return self._figure(column, episode) if episode else None

    def _figure(self, column: Column, episode: Episode[Any]) -> float | None:
        metrics = self._scoring.metrics(episode, cost=None, anchor=False)
        value, per = metrics.get(column.metric or column.name), metrics.get(column.per or "", 1)
        return float(value / per) if value is not None and per else None


def _credit(scoring: Scoring, tier: str) -> Column | None:
    """Find the column of partial credit; in a game with nothing to win, the one that ranks."""
    roles: Sequence[str] = ("rank", "partial") if scoring.game.win is None else ("partial",)
    columns = [
        column
        for scorer in scoring.scorers
        for column in scorer.columns
        if column.kind in ("rate", "mean") and (not column.tiers or tier in column.tiers)
    ]
    return next((column for role in roles for column in columns if column.role == role), None)


@cache  # checking a protocol costs as much as a step
def _has_distance(kind: type) -> bool:
    return issubclass(kind, MeasuresDistance)
