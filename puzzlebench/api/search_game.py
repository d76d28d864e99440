"""Makes a whole game of five short methods, by searching its positions for their distances."""

import json
import math
from abc import abstractmethod
from collections import deque
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from random import Random
from types import MappingProxyType
from typing import Annotated, Any

from pydantic import Field

from puzzlebench.api.condition import (
    PRESET_TEMPERATURE,
    Condition,
    Extras,
    Prompt,
    Settings,
    native,
    thinking_conditions,
    variation,
)
from puzzlebench.api.distance import Distance, DistanceGame, Move
from puzzlebench.api.game import Anchor, Level, Levels
from puzzlebench.api.named_moves import read_plan
from puzzlebench.api.state_space import Graph, Routes, StateSpace, Successors
from puzzlebench.api.user_input import Options, UserError

_RUNGS = 30
_LONGEST_RUNG = 128
_UNLIMITED = 1_000_000
_MOST_MOVES_LISTED = 60
_MOST_DRAWS = 100  # of a start from which a win can be reached
_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2

_Limit = Annotated[int, Field(ge=1, le=_UNLIMITED)]


class SearchOptions(Options):
    set: str = "v1"
    max_turns: _Limit | None = None  # None: by the level's distance
    max_moves: _Limit | None = None


@dataclass(frozen=True, kw_only=True)
class SearchState:
    space: StateSpace
    position: Any
    turns_left: int
    moves_left: int
    # The last turn:
    steps: Sequence[tuple[str, Any]] = ()  # each move that ran, with where it led
    illegal: str = ""  # the move that stopped it


class SearchGame(DistanceGame[SearchState]):
    """A game of one player in which each turn is a plan, graded move by move.

    Give `name`, `rules` and the five abstract methods. A position is any hashable value, and a
    move is anything whose `str` is its name.
    """

    rules: str  # the goal and the moves, as the model is told them
    search_limit = 200_000  # positions

    tiers: Sequence[str] = ("rungs",)
    tier_descriptions: Mapping[str, str] = MappingProxyType(
        {"rungs": "Positions from one move to as far from a win as the game goes."}
    )
    description = (
        "Each turn the model is shown the position and answers with a plan, which runs until its "
        "first illegal move. A search gives the distance to a win after every move."
    )
    options: type[Options] = SearchOptions
    retries = 2

    @abstractmethod
    def first_position(self, rng: Random) -> Any:
        """Return a start. The levels are drawn from the positions that can be reached from it."""

    @abstractmethod
    def legal_moves(self, position: Any) -> Iterable[Any]: ...

    @abstractmethod
    def after(self, position: Any, move: Any) -> Any:
        """Return the position that a legal move leads to."""

    @abstractmethod
    def is_won(self, position: Any) -> bool: ...

    @abstractmethod
    def show(self, position: Any) -> str:
        """Write the position out for the model."""

    def levels(self, tier: str, options: SearchOptions) -> Levels:
        return Levels(lambda index: self._rung(options.set, index), default=_RUNGS)

    def start(self, level: Level, options: SearchOptions) -> SearchState:
        position = self.first_position(Random(level.data["seed"] or 0))
        for name in level.data["way"]:
            position = self._successors(position).get(name, position)
        if self.show(position) != level.data["shown"]:
            raise UserError(f"{self.name} has changed since this level was made; raise its version")
        space = self._search.around(position).space
        distance = space.distance(position)
        optimal = int(distance) if distance and distance < math.inf else 60
        return SearchState(
            space=space,
            position=position,
            turns_left=options.max_turns or max(10, optimal // 2),
            moves_left=options.max_moves or max(30, 3 * optimal),
        )

    def view(self, state: SearchState) -> Mapping[str, Any]:
        legal = list(self._successors(state.position))
        more = ["and others"] if len(legal) > _MOST_MOVES_LISTED else []
        return {
            "position": self.show(state.position),
            "legal_moves": "; ".join(legal[:_MOST_MOVES_LISTED] + more),
            "moves_run": len(state.steps),
            "illegal_move": state.illegal,
        }

    def read(self, state: SearchState, reply: str) -> list[str] | None:
        return read_plan(reply, state.space, state.position)

    def play(self, state: SearchState, answer: Sequence[str]) -> SearchState:
        after = self._run(state, answer[: state.moves_left], stop_at_dead_end=True)
        moves_left = state.moves_left - len(after.steps)
        return replace(after, turns_left=state.turns_left - 1, moves_left=moves_left)

    def simulate(self, state: SearchState, answer: Sequence[str]) -> SearchState:
        return self._run(state, answer[: state.moves_left], stop_at_dead_end=False)

    def outcome(self, state: SearchState) -> str | None:
        if self.is_won(state.position):
            return self.win
        if self.distance_to_win(state) == math.inf or not self._successors(state.position):
            return "dead_end"
        return None if state.turns_left and state.moves_left else "out_of_budget"

    def distance_to_win(self, state: SearchState) -> Distance:
        return state.space.distance(state.position)

    def moves_played(self, before: SearchState, after: SearchState) -> list[Move[SearchState]]:
        moves = [Move(name, replace(after, position=there)) for name, there in after.steps]
        if after.illegal:
            moves.append(Move(after.illegal, after, illegal="the rules do not allow it here"))
        return moves

    def as_text(self, state: SearchState) -> str:
        return self.show(state.position)

    def most_turns_left(self, state: SearchState) -> int:
        return state.turns_left

    def budget_left(self, state: SearchState) -> Mapping[str, int]:
        return {"Turns": state.turns_left, "Moves": state.moves_left}

    def reference(self, state: SearchState) -> str | None:
        moves = state.space.solution(state.position)
        return json.dumps({"moves": moves}) if moves else None

    def random(self, state: SearchState, rng: Random) -> str:
        legal = list(self._successors(state.position))
        return json.dumps({"moves": [legal[int(rng.random() * len(legal))]]})

    def mock_difficulty(self, state: SearchState) -> float:
        return min(1, math.log(self.distance_to_win(state) or _LONGEST_RUNG, _LONGEST_RUNG))

    def anchors(self) -> Sequence[Anchor[SearchState]]:
        solver, guesser = super().anchors()
        return solver, replace(guesser, options={"max_turns": _UNLIMITED})

    def default_conditions(self) -> Sequence[Condition]:
        rules = "{% raw %}" + self.rules.strip() + "{% endraw %}\n\n" + _TURN_RULE
        prompt = Prompt(name="standard", system=rules + _FORMAT, user=_TURN, retry=_RETRY + _FORMAT)
        settings = Settings(thinking=False, max_tokens=3000, temperature=PRESET_TEMPERATURE)
        standard = Condition(game=self.name, name="standard", prompt=prompt, settings=settings)
        return [
            standard,
            native(standard),
            *thinking_conditions(self.name, prompt),
            variation(standard, "history", Extras(history=True)),
            variation(
                standard, "try-first", Extras(tries=5, tried=_TRIED), system=prompt.system + _TRY
            ),
        ]

    @cached_property
    def _search(self) -> "_Search":
        return _Search(self)

    def _successors(self, position: Any) -> Mapping[str, Any]:
        return self._search.successors(position)

    def _rung(self, set_name: str, index: int) -> Level:
        """Make a level, stored as the way to it, since a position need not be JSON."""
        seed, root, routes = self._winnable_start(Random(f"{set_name}/{index}"))
        groups, position, way = routes.by_distance, root, list[str]()
        if lengths := _rung_lengths(groups.keys()):
            lap, rung = divmod(index, len(lengths))
            shuffle = Random(f"{set_name}/{seed}/{rung}")
            group = sorted(groups[lengths[rung]], key=lambda _: shuffle.random())
            position, way = routes.way_to(group[lap % len(group)])
        return Level({"seed": seed, "way": way, "shown": self.show(position)})

    def _winnable_start(self, seeds: Random) -> tuple[int | None, Any, Routes]:
        """Draw starts until one may lead to a win. The seed is None if the start is not random."""
        for _ in range(_MOST_DRAWS):
            seed = int(seeds.random() * 2**53)
            rng = Random(seed)
            root = self.first_position(rng)
            is_random = rng.getstate() != Random(seed).getstate()
            routes = self._search.routes_from(_hashable(root, self.name))
            if routes.by_distance or not routes.is_complete:
                return seed if is_random else None, root, routes
            if not is_random:
                break
        raise UserError(f"{self.name}: no win can be reached from\n{self.show(root)}")

    def _run(
        self, state: SearchState, plan: Sequence[str], *, stop_at_dead_end: bool
    ) -> SearchState:
        position, steps = state.position, list[tuple[str, Any]]()
        for name in plan:
            onward = self._successors(position)
            if name not in onward:
                return replace(state, position=position, steps=steps, illegal=name)
            position = onward[name]
            steps.append((name, position))
            if self.is_won(position):
                break
            if stop_at_dead_end and state.space.distance(position) == math.inf:
                break
        return replace(state, position=position, steps=steps, illegal="")


class _Search:
    """One game's searches. A graph that is complete serves every level that starts inside it."""

    def __init__(self, game: SearchGame) -> None:
        self._game = game
        self.successors: Successors = lru_cache(game.search_limit)(self._successors)
        self.routes_from = lru_cache(maxsize=1)(self._routes_from)  # a start that is not random
        self._latest: deque[Graph] = deque(maxlen=2)  # half of a sliding puzzle cannot be won

    def around(self, root: Hashable) -> Graph:
        graph = next((one for one in self._latest if one.serves(root)), None)
        if graph is None:
            graph = Graph(root, self.successors, self._game.is_won, self._game.search_limit)
            self._latest.append(graph)
        return graph

    def _routes_from(self, root: Hashable) -> Routes:
        return self.around(root).routes_from(root)

    def _successors(self, position: Hashable) -> Mapping[str, Hashable]:
        # Sorted, so that levels are the same whatever the order of a set.
        moves = sorted(self._game.legal_moves(position), key=str)
        return {
            str(move): _hashable(self._game.after(position, move), self._game.name)
            for move in moves
        }


def _hashable(position: Any, game: str) -> Any:
    try:
        hash(position)
    except TypeError as error:
        remedy = "use a tuple for a list, and a frozenset for a set"
        raise UserError(f"{game}: a position must be hashable ({error}); {remedy}") from None
    return position


def _rung_lengths(distances: Collection[int]) -> list[int]:
    """Spread lengths geometrically, in an order that leaves any first few spread out too."""
    top = min(max(distances, default=0), _LONGEST_RUNG)
    steps = (max(rung + 1, round(top ** (rung / (_RUNGS - 1)))) for rung in range(_RUNGS))
    lengths = sorted({length for length in steps if length in distances})
    order = sorted(range(len(lengths)), key=lambda rung: (rung + 1) * _GOLDEN_SECTION % 1)
    return [lengths[rung] for rung in order]


# Stored calls hold this wording, so it must not change.
_TURN_RULE = """\
Each turn you give a plan of one or more moves. They run in order and stop at the first illegal \
one. Then you see the new position and plan again. Win in as few moves as you can.

"""
_FORMAT = """\
End your reply with this JSON object, writing each move as the list of legal moves does:
{"moves": ["<move>", "<move>", ...]}"""
_RETRY = "Your last reply could not be read. "
_TURN = """\
{{ position }}

Legal moves now: {{ legal_moves }}
{% if illegal_move %}
Move {{ moves_run + 1 }} of your last plan ({{ illegal_move }}) was illegal, so the plan stopped \
before it.
{% endif %}"""
_TRY = """

Before you play a plan, you may try up to {{ tries_left }} plans a turn on a simulator, which \
shows where a plan leads and changes nothing. To try a plan, add "try": true to the object."""
_TRIED = f"""\
That was a try, so nothing was played. It would lead to this position.

{_TURN}
Tries left in this turn: {{{{ tries_left }}}}. Your next plan starts from the position before this \
try."""
