"""A turn: a plan runs until its first illegal step. No outcome depends on a search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated

from pydantic import Field

from puzzlebench.api import Level, Options, UserError
from puzzlebench_pddl.native import Distance, Facts
from puzzlebench_pddl.reader import Source, read_task
from puzzlebench_pddl.replies import parse_step
from puzzlebench_pddl.solver import SEARCH_STATES, Solver
from puzzlebench_pddl.task import Illegal, Task

DEFAULT_SET = "v1"


class PddlOptions(Options):
    file: Path | None = None
    set: str = DEFAULT_SET
    max_turns: Annotated[int, Field(strict=True, ge=1, le=1000)] = 1  # above 1: with feedback
    max_moves: Annotated[int, Field(strict=True, ge=1, le=100_000)] = 2000
    search_states: Annotated[int, Field(strict=True, ge=1, le=10**7)] = SEARCH_STATES


class Trail:
    """The states that a plan passed through. Their distances are found when one is asked for."""

    def __init__(
        self, solver: Solver, states: Sequence[Facts], distances: Sequence[Distance] = ()
    ) -> None:
        self.solver, self.states, self._distances = solver, states, distances

    # Python 3.11's `cached_property` would hold one lock, for all trails, throughout the search.
    @property
    def distances(self) -> Sequence[Distance]:
        self._distances = self._distances or self.solver.distances(self.states)
        return self._distances


@dataclass(frozen=True)
class State:
    options: PddlOptions
    trail: Trail
    place: int = 0  # on the trail
    turns: int = 0
    history: tuple[str, ...] = ()  # every step that ran
    # The last turn:
    plan: Sequence[str] = ()
    played: int = 0  # how many of its steps ran
    illegal: Illegal | None = None  # what was wrong with the next one

    @property
    def moves(self) -> int:
        return len(self.history)

    @property
    def solver(self) -> Solver:
        return self.trail.solver

    @property
    def task(self) -> Task:
        return self.solver.task

    @property
    def facts(self) -> Facts:
        return self.trail.states[self.place]

    @property
    def distance(self) -> Distance:
        return self.trail.distances[self.place]

    @property
    def has_feedback(self) -> bool:
        return self.options.max_turns > 1


def task_of(level: Level) -> Task:
    return read_task(
        Source("domain", level.data["domain"]), Source("problem", level.data["problem"])
    )


@lru_cache(maxsize=16)  # a level is started for each player in turn
def _solver(domain: str, problem: str, shortest: str | None, budget: int) -> Solver:
    task = task_of(Level({"domain": domain, "problem": problem}))
    return Solver(task, budget, list(map(parse_step, shortest.split("\n"))) if shortest else None)


def start(level: Level, options: PddlOptions) -> State:
    data = level.data
    solver = _solver(data["domain"], data["problem"], data.get("shortest"), options.search_states)
    if solver.best.distance == math.inf:
        raise UserError(f"the problem {level.title} has no plan; mend it or take it out")
    return State(options, Trail(solver, [solver.task.start], [solver.best.distance]))


def play(state: State, plan: Sequence[str]) -> State:
    """Run the plan. With feedback it stops at the goal; a whole plan is run to its end."""
    task, states, illegal = state.task, [state.facts], None
    for step in plan[: state.options.max_moves - state.moves]:
        result = task.after(states[-1], parse_step(step))
        if isinstance(result, Illegal):
            illegal = result
            break
        states.append(result)
        if state.has_feedback and task.is_goal(result):
            break
    played = len(states) - 1
    if played:
        state = replace(state, trail=Trail(state.solver, states), place=played)
    turns, history = state.turns + 1, (*state.history, *plan[:played])
    return replace(state, turns=turns, history=history, plan=plan, played=played, illegal=illegal)


def outcome(state: State) -> str | None:
    if not state.turns:
        return None
    is_goal = state.task.is_goal(state.facts)
    if not state.has_feedback:
        if state.played < len(state.plan):
            return "illegal_step" if state.illegal else "out_of_budget"
        return "solved" if is_goal else "goal_unmet"
    if is_goal:
        return "solved"
    if state.solver.is_plainly_lost(state.facts):
        return "dead_end"
    is_spent = state.turns >= state.options.max_turns or state.moves >= state.options.max_moves
    return "out_of_budget" if is_spent else None
