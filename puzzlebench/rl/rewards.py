"""Turns the turns of an episode into rewards."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from puzzlebench.api import Anchor, Column, Episode, MeasuresDistance, UserError
from puzzlebench.play.loop import Play
from puzzlebench.play.scoring import Scoring
from puzzlebench.play.scripted import play_anchor

RewardKind = Literal["win", "progress"]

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
        self._scoring, self._play = scoring, play
        game = play.opening.game
        self._measured = game if kind == "progress" and isinstance(game, MeasuresDistance) else None
        self._distance = self._measured.distance_to_win(play.state) if self._measured else None
        self._wants_credit = kind == "progress"

    def take(self, *, last: bool = False, gave_up: bool = False) -> float:
        """What the latest reply earned. `last` ends an unfinished episode with this reply."""
        play = self._play
        if self._measured:
            gave_up = gave_up or (bool(play.turns) and play.turns[-1].answer is None)
            return self._fall(math.inf if gave_up else self._measured.distance_to_win(play.state))
        if play.question and not last:
            return 0.0
        episode = play.episode(play.opening.game.unreadable if gave_up else _UNFINISHED)
        column = _credit(self._scoring, episode.tier) if self._wants_credit else None
        if column is None:
            return float(episode.outcome == play.opening.game.win)
        credit = self._figure(column, episode)
        if column.better != "lower":
            return credit or 0.0
        # Here 0 is the best, so an episode with no figure is scored as random play.
        if credit is None and (guessed := play_anchor(play.opening, self._random(), "")):
            credit = self._figure(column, guessed)
        return -(credit or 0.0)

    def _random(self) -> Anchor[Any]:
        return Anchor("random", "Answers at random.", self._scoring.game.random)

    def _figure(self, column: Column, episode: Episode[Any]) -> float | None:
        metrics = self._scoring.metrics(episode, cost=None, anchor=False)
        value, per = metrics.get(column.metric or column.name), metrics.get(column.per or "", 1)
        return float(value / per) if value is not None and per else None

    def _fall(self, distance: float | None) -> float:
        before = self._distance
        if distance is None or before == math.inf:
            return 0.0
        self._distance = distance
        if before is None:
            return 0.0
        # A lost level has no distance. It counts as twice as far from the win as it was.
        return float(-before if distance == math.inf else before - distance)


def _credit(scoring: Scoring, tier: str) -> Column | None:
    """The column of partial credit; in a game with nothing to win, the one that ranks the tier."""
    roles: Sequence[str] = ("rank", "partial") if scoring.game.win is None else ("partial",)
    columns = [
        column
        for scorer in scoring.scorers
        for column in scorer.columns
        if column.kind in ("rate", "mean") and (not column.tiers or tier in column.tiers)
    ]
    return next((column for role in roles for column in columns if column.role == role), None)
