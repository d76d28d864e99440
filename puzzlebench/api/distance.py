"""Games that know how far each state is from a win, and the one scorer that grades their moves."""

import math
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, Generic, NamedTuple

from puzzlebench.api.game import Game, State
from puzzlebench.api.picture import Frame
from puzzlebench.api.scorer import Column, Episode, Metrics, Scorer, Turn

# The fewest moves that win: 0 for a win, `math.inf` if there are none, and None if it is not known.
Distance = float | None


@dataclass(frozen=True)
class Move(Generic[State]):
    """One move that a turn tried."""

    name: str  # opens its caption in a replay, such as "Step 3, (stack a b)"
    state: State  # where it led. After an illegal move, where play stood
    illegal: str = ""  # why it could not be played, such as "a is not clear"


class DistanceGame(Game[State]):
    """A game whose every move is graded by its distance to a win.

    Give `distance_to_win`. If a turn can hold several moves, or an illegal one, give
    `moves_played` too. It is scored by a `DistanceScorer`, unless its plugin gives one.
    """

    frame_value = "Distance"
    horizon_tiers: Sequence[str] = ()  # the tiers to which the horizon is fitted; empty: all
    # What `cause_of_loss` calls each value of `fatal_kind`.
    fatal_causes: Mapping[str, str] = MappingProxyType({})

    @abstractmethod
    def distance_to_win(self, state: State) -> Distance:
        """Return the fewest moves that win, `math.inf` if none do, or None if it is not known."""

    def moves_played(self, before: State, after: State) -> Sequence[Move[State]]:
        """Return the moves of the turn that led from `before` to `after`, in order."""
        return [Move("", after)]

    def fatal_kind(self, state: State) -> str | None:
        """Name the kind of dead end that a fatal move has just led into."""
        return None

    def as_text(self, state: State) -> str:
        """Write the state out for the replays of a game that has no picture."""
        return ""

    def explain(self, state: State) -> Iterable[str]:
        """Give each move of the reference reply, and the state after it."""
        answer = self.read(state, self.reference(state) or "")
        if answer is None:
            return
        for move in self.moves_played(state, self.play(state, answer)):
            picture = self.picture(move.state)
            shown = self.as_text(move.state) or "\n".join(picture.rows if picture else ())
            yield f"After {move.name or 'this move'}:\n{shown}"

    def progress(self, state: State) -> str:
        return _describe(self.distance_to_win(state))

    def frames(self, before: State, after: State) -> Sequence[Frame]:
        if before is after:  # the start, or a turn with no answer
            return [self._frame(after, _describe(self.distance_to_win(after)).capitalize())]
        return [
            self._frame(graded.move.state, graded.caption, graded.mark)
            for graded in _grade(self, before, after)
        ]

    def _frame(self, state: State, caption: str, mark: str | None = None) -> Frame:
        picture, distance = self.picture(state), _finite(self.distance_to_win(state))
        return Frame(picture, caption, distance, mark, "" if picture else self.as_text(state))

    def cause_of_loss(self, outcome: str, metrics: Metrics) -> str:
        """Say in a few words what lost a level, from its stored outcome and metrics.

        A level lost by the fallback moves that stand in for replies is put down to those replies.
        """

        def count(metric: str) -> int:
            return int(metrics.get(metric) or 0)

        fallbacks, illegal = count("fallback_turns"), count("illegal_moves")
        half = count("turns") / 2
        mostly_capped = 2 * count("cap_hits") >= count("unreadable_calls")
        no_reply = "token cap" if mostly_capped else "unreadable replies"
        if metrics.get("fatal_move"):
            # An episode that was stored without this metric is judged by most of its turns.
            if metrics.get("fatal_by_fallback", fallbacks > half):
                return no_reply
            kind = str(metrics.get("fatal_kind") or "")
            plain = f"fatal move: {kind.replace('_', ' ')}" if kind else "fatal move"
            return self.fatal_causes.get(kind, plain)
        if outcome == self.unreadable:
            return no_reply
        if fallbacks + illegal <= half:
            return outcome.replace("_", " ")
        return no_reply if fallbacks >= illegal else "illegal moves"


class _Graded(NamedTuple):
    """A move, with the distances on both sides of it."""

    move: Move[Any]
    before: Distance
    after: Distance
    fallback: bool

    @property
    def wasted(self) -> Distance:
        """Return the moves that it added to the shortest win: `math.inf` if it was fatal."""
        if self.before is None or self.after is None or self.before == math.inf:
            return None
        return self.after - self.before + 1

    @property
    def mark(self) -> str | None:
        if self.move.illegal:
            return "illegal move"
        if self.after == math.inf != self.before:
            return "fatal move"
        return "wasted move" if self.wasted else None

    @property
    def caption(self) -> str:
        if self.move.illegal:
            return f"{self.move.name or 'The move'} is illegal: {self.move.illegal}"
        words = _describe(self.after)
        if _finite(self.wasted) is not None:
            words += f" ({self.wasted:g} wasted)" if self.wasted else " (optimal)"
        return f"{self.move.name}: {words}" if self.move.name else words.capitalize()


def _grade(
    game: DistanceGame[State], before: State, after: State, *, fallback: bool = False
) -> Iterator[_Graded]:
    distance = game.distance_to_win(before)
    for move in game.moves_played(before, after):
        previous, distance = distance, game.distance_to_win(move.state)
        yield _Graded(move, previous, distance, fallback)


def _finite(distance: Distance) -> Distance:
    return None if distance == math.inf else distance


def _describe(distance: Distance) -> str:
    if distance is None:
        return "distance unknown"
    return "no win is left" if distance == math.inf else f"distance {distance:g}"


def _in_metrics(distance: Distance) -> str:
    if distance is None:
        return "unknown"
    return "unsolvable" if distance == math.inf else str(distance)


class SolverBug(Exception):
    """Play has contradicted the game's distances, so none of them can be trusted."""


class DistanceScorer(Scorer, Generic[State]):
    """Grades every move of a `DistanceGame`. A subclass may add metrics and choose its columns."""

    left_out: Collection[str] = ()  # metrics that say nothing in this game

    def __init__(self, game: DistanceGame[State]) -> None:
        self.name = self.game = game.name
        self.graded_game = game
        self.columns = [
            self.column(column.name)
            for column in _COLUMNS
            if not {column.metric or column.name, column.per} & set(self.left_out)
        ]

    def column(self, name: str, **changes: Any) -> Column:
        """Return one of the usual columns, with any of its fields changed."""
        [column] = [column for column in _COLUMNS if column.name == name]
        if column.kind == "horizon":
            column = replace(column, tiers=tuple(self.graded_game.horizon_tiers))
        return replace(column, **changes)

    def metrics(self, episode: Episode[State]) -> Metrics:
        turns = [(turn, self._moves(turn)) for turn in episode.turns if turn.answer is not None]
        played = [each for _, moves in turns for each in moves if not each.move.illegal]
        optimal = _finite(self.graded_game.distance_to_win(episode.start))
        return self._kept(
            {
                **self._length(episode, len(played), optimal),
                **_grades(played, optimal),
                **self._fatal_move(played),
                **_legality([moves for turn, moves in turns if not turn.fallback]),
            }
        )

    def turn_metrics(self, turn: Turn[State]) -> Metrics:
        played = [each for each in self._moves(turn) if not each.move.illegal]
        return self._kept(
            {
                "distance_before": _finite(self.graded_game.distance_to_win(turn.before)),
                "distance_after": _finite(self.graded_game.distance_to_win(turn.after)),
                "distances": " ".join([_in_metrics(each.after) for each in played]),
            }
        )

    def _kept(self, metrics: Metrics) -> Metrics:
        return {name: value for name, value in metrics.items() if name not in self.left_out}

    def _moves(self, turn: Turn[State]) -> list[_Graded]:
        if turn.answer is None:
            return []
        return list(_grade(self.graded_game, turn.before, turn.after, fallback=turn.fallback))

    def _length(self, episode: Episode[State], moves: int, optimal: Distance) -> Metrics:
        solved = episode.outcome == self.graded_game.win
        if solved and optimal and moves < optimal:
            raise SolverBug(
                f"{self.name}: {episode.level.data} was solved in {moves} moves, "
                f"but the solver's optimum is {optimal}"
            )
        return {
            "optimal": optimal,
            "moves": moves,
            "at_optimal": (solved and moves == optimal) if optimal else None,
            "length_ratio": moves / optimal if solved and optimal else None,
        }

    def _fatal_move(self, played: Sequence[_Graded]) -> Metrics:
        for number, each in enumerate(played, 1):
            if each.after == math.inf:
                return {
                    "fatal_move": number,
                    "fatal_kind": self.graded_game.fatal_kind(each.move.state),
                    "fatal_by_fallback": each.fallback,
                }
        return {"fatal_move": None, "fatal_kind": None, "fatal_by_fallback": None}


def _grades(played: Sequence[_Graded], optimal: Distance) -> Metrics:
    """Grade the moves that start at a known distance and whose result is known."""
    graded = [each for each in played if each.wasted is not None]
    own = [each.wasted == 0 for each in graded if not each.fallback]
    reached = [each.after for each in played if each.after is not None]
    return {
        "graded_moves": len(own),
        "optimal_moves": sum(own),
        "optimal_share": sum(own) / len(own) if own else None,
        "wasted_moves": sum(_finite(each.wasted) or 0 for each in graded) if graded else None,
        "closest_approach": min([optimal, *reached]) / optimal if optimal else None,
    }


def _legality(plans: Sequence[Sequence[_Graded]]) -> Metrics:
    illegal = [[bool(each.move.illegal) for each in plan] for plan in plans]
    runs = [plan.index(True) for plan in illegal if any(plan)]
    return {
        "plans": len(plans),
        "tried_moves": sum(map(len, plans)),
        "illegal_moves": sum(map(sum, illegal)),
        "moves_before_illegal": sum(runs) / len(runs) if runs else None,
    }


_COLUMNS = (
    Column(
        name="horizon",
        label="Horizon",
        description="The optimal length, in moves, at which the solve rate falls to 50%.",
        kind="horizon",
        metric="solved",
        per="optimal",
        better="higher",
        brief=True,
    ),
    Column(
        name="at_optimal",
        label="At optimal",
        description="Solved in exactly the optimal number of moves.",
        kind="rate",
        better="higher",
    ),
    Column(
        name="length_ratio",
        label="Length / optimal",
        description="Moves played over the optimal number, on solved levels.",
        better="lower",
        digits=2,
        lowest=1,
    ),
    Column(
        name="optimal_share",
        label="Optimal moves",
        description="The share of moves that led closer to a solution, up to the fatal move. "
        "Fallback moves are left out.",
        kind="rate",
        better="higher",
        role="partial",
        brief=True,
    ),
    Column(
        name="wasted_moves",
        label="Wasted moves",
        description="Moves that detours added to a level, before any fatal move. "
        "A model that loses early wastes few.",
        lowest=0,
    ),
    Column(
        name="closest_approach",
        label="Closest approach",
        description="The least distance reached, as a share of the starting one: 0% is solved.",
        kind="rate",
        better="lower",
    ),
    Column(
        name="fatal_move",
        label="Fatal move",
        description="The number of the move that made the level unsolvable, where one did.",
        lowest=1,
    ),
    Column(
        name="illegal_rate",
        label="Illegal moves",
        description="Illegal moves, out of all that were tried. A plan stops at its first.",
        kind="rate",
        metric="illegal_moves",
        per="tried_moves",
        better="lower",
    ),
    Column(
        name="illegal_plan_rate",
        label="Illegal plans",
        description="The share of plans that an illegal move stopped.",
        kind="rate",
        metric="illegal_moves",
        per="plans",
        better="lower",
    ),
    Column(
        name="moves_before_illegal",
        label="Moves before illegal",
        description="How many moves ran, in the plans that an illegal move stopped.",
        lowest=0,
    ),
)
