"""Rewards an episode's turns, or one completion of a prompt, as trainers such as GRPO need.

`progress` is one formula for every game that can be won: half is for the share of the way to a win
that was ever covered, and half is for winning. It never falls, so nothing is gained by stopping,
and it is measured move by move, so the split of the moves into turns does not matter.
"""

import json
import math
import re
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

from puzzlebench.api import (
    Anchor,
    Call,
    Column,
    DistanceGame,
    Episode,
    Level,
    MeasuresDistance,
    Reply,
    Turn,
    UserError,
    without_thinking,
)
from puzzlebench.play.loop import Opening, Play, Reading, Response
from puzzlebench.play.scoring import Scoring
from puzzlebench.play.scripted import play_anchor
from puzzlebench.study.plugins import load_registry
from puzzlebench.study.validation import Place

RewardKind = Literal["win", "progress"]
Completion = str | Sequence[Mapping[str, Any]]

_FOR_THE_WAY = 0.5
_UNFINISHED = "unfinished"
_KEPT_OPENINGS = 128
# Words of prose at the very end, with nothing to close them.
_IN_MID_SENTENCE = re.compile(r"(?:[a-z] [a-z']++|[,;:(-]) ?\Z")
_TAIL = 80  # characters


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
        if not self._pays_for_the_way or self._measured:
            return 0
        column = _credit(self._scoring, episode.tier)
        if column is None:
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


class _Start(NamedTuple):
    opening: Opening
    scoring: Scoring
    reward: RewardKind
    may_think: bool


def reward(
    completions: Sequence[Completion],
    level: Sequence[str],
    completion_ids: Sequence[Sequence[int]] | None = None,
    **_: Any,
) -> list[float]:
    """Score each completion as the first reply on its `level`, which comes from `dataset`.

    A completion is text, or a list of chat messages. Further keywords are ignored.
    """
    cut = [False] * len(completions) if completion_ids is None else _cut_off(completion_ids)
    return [_score(*each) for each in zip(completions, level, cut, strict=True)]


def as_reply(text: str, *, may_think: bool, thinking: str = "", cut: bool = False) -> Reply:
    """Make a trainer's text a reply. A trainer does not say why it stopped, so that is inferred.

    Many chat templates open the thinking in the prompt. Text that never ends it, and breaks off in
    mid-sentence, is then thinking that the length limit has cut.
    """
    if may_think and not thinking and _IN_MID_SENTENCE.search(text[-_TAIL:]):
        cut = cut or without_thinking(text) == text
    return Reply(text=text, thinking=thinking, stop_reason="cap" if cut else "done")


def _cut_off(ids: Sequence[Sequence[int]]) -> list[bool]:
    """Tell which completions the length limit cut, since the tokenizer's end token is not given.

    Any that is shorter than the longest has ended by itself, and so shows that token.
    """
    longest = max(map(len, ids), default=0)
    last = [int(one[-1]) if len(one) else None for one in ids]
    ends = {token for token, one in zip(last, ids, strict=True) if len(one) < longest}
    if not ends and len(set(last)) == 1:
        ends = set(last)
    return [token not in ends for token in last]


def _score(completion: Completion, level: str, cut: bool) -> float:
    opening, scoring, kind, may_think = _start(level)
    text, thinking = _text_and_thinking(completion)
    reply = as_reply(text, may_think=may_think, thinking=thinking, cut=cut)
    play = Play(opening)
    rewards = Rewards(kind, scoring, play)
    reading = Reading.of(opening.game, play.state, reply, thinking=may_think, tries_left=None)
    # An unreadable completion gets no retry, and no credit for a move that the game makes for it.
    if reading.answer is not None:
        play.respond(Response([Call(reply, 0)], reading))
    return float(rewards.take(last=True, gave_up=reading.answer is None))


@lru_cache(_KEPT_OPENINGS)
def _start(level: str) -> _Start:
    task = json.loads(level)
    scoring = _scoring(task["game"])
    options = scoring.game.options.model_validate(task["rules"])
    opening = Opening.of(scoring.game, task["tier"], Level(task["data"]), options)
    return _Start(opening, scoring, task["reward"], task.get("may_think", False))


@cache
def _scoring(game: str) -> Scoring:
    registry = load_registry()
    if game not in registry.games:
        raise Place("level").unknown("game", game, registry.games)
    return Scoring(registry.games[game], registry.scorers_for(game))


def _text_and_thinking(completion: Completion) -> tuple[str, str]:
    if isinstance(completion, str):
        return completion, ""
    said = next((one for one in reversed(completion) if one["role"] == "assistant"), {})
    content = said.get("content") or ""
    text = content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
    return text, said.get("reasoning_content") or said.get("thinking") or ""
