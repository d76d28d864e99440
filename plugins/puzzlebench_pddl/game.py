"""The PDDL game: connects its rules, prompts, files and grades to the plugin API."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from random import Random
from types import MappingProxyType
from typing import Any

import puzzlebench_suites

from puzzlebench.api import (
    Column,
    DistanceGame,
    DistanceScorer,
    Episode,
    EpisodeText,
    Level,
    Levels,
    Metrics,
    Move,
    Turn,
    UserError,
)
from puzzlebench_pddl import files, generator, prompts, rules
from puzzlebench_pddl.native import Distance
from puzzlebench_pddl.replies import parse_step, read_plan, write_plan
from puzzlebench_pddl.rules import DEFAULT_SET, PddlOptions, State
from puzzlebench_pddl.task import (
    Atom,
    Illegal,
    Scrambled,
    renamed,
    renamed_atom,
    write_atom,
    write_domain,
    write_problem,
)

_RANDOM_STEPS = 10
_REPLAY_WIDTH = 36  # characters, so that four replays fit side by side


class Pddl(DistanceGame[State]):
    name = "pddl"
    tiers = tuple(generator.TIERS)
    description = (
        "The model is shown a planning domain and a problem in PDDL, and by default gives one "
        "whole plan, which is valid if every step is legal and the goal holds at its end. A search "
        "gives each step's distance to the goal, as far as its budget of states allows. Every step "
        "counts as one, and action costs are left out."
    )
    tier_descriptions = MappingProxyType(
        {name: tier.description for name, tier in generator.TIERS.items()}
    )
    suite = Path(puzzlebench_suites.__file__).parent / "pddl.suite.toml"
    options = PddlOptions
    retries = 1
    starts_on_any_thread = True
    horizon_tiers = (generator.STAIRS,)
    turned_note = "Every name is scrambled, as the model saw it."
    suffixes: Sequence[str] = (files.SUFFIX,)

    def levels(self, tier: str, options: PddlOptions) -> Levels:
        if options.file is None:
            return generator.levels(tier, options.set)
        if options.set != DEFAULT_SET:
            raise UserError(f"tier {tier}: `set` has no effect on a file's levels; take it out")
        return files.levels(options.file)

    def turned(self, level: Level, rng: Random) -> Level:
        """Return the same problem with every name scrambled."""
        names = Scrambled(rng)
        task, more = renamed(rules.task_of(level), names), {}
        if "shortest" in level.data:
            steps = map(parse_step, level.data["shortest"].split("\n"))
            more["shortest"] = "\n".join(write_atom(renamed_atom(step, names)) for step in steps)
        return files.as_level(task, level.title, **more)

    def start(self, level: Level, options: PddlOptions) -> State:
        return rules.start(level, options)

    def view(self, state: State) -> Mapping[str, Any]:
        return prompts.view(state)

    def read(self, state: State, reply: str) -> list[str] | None:
        return read_plan(state.task, reply)

    def play(self, state: State, answer: list[str]) -> State:
        return rules.play(state, answer)

    simulate = play  # it asks no solver

    def outcome(self, state: State) -> str | None:
        return rules.outcome(state)

    def most_turns_left(self, state: State) -> int:
        return state.options.max_turns - state.turns

    def distance_to_win(self, state: State) -> Distance:
        return state.distance

    def moves_played(self, before: State, after: State) -> Sequence[Move[State]]:
        moves = [
            Move(f"Step {before.moves + place}, {step}", replace(after, place=place))
            for place, step in enumerate(after.plan[: after.played], 1)
        ]
        if after.illegal:
            name = f"Step {after.moves + 1}, {after.plan[after.played]},"
            moves.append(Move(name, after, after.illegal.reason))
        return moves

    def as_text(self, state: State) -> str:
        """List the goals that are still to be met, and the facts that can change."""
        unmet = _in_lines(map(str, state.task.unmet(state.task.goal, state.facts)))
        by_predicate = groupby(sorted(state.facts), itemgetter(0))
        facts = "\n".join(_in_lines(map(write_atom, atoms)) for _, atoms in by_predicate)
        return f"Goals not met:\n{unmet or 'none'}\n\nState:\n{facts}"

    def episode_text(self, state: State) -> EpisodeText:
        steps = "".join(f"; {step}\n" for step in state.history)
        parts = write_domain(state.task.domain), write_problem(state.task), steps
        return EpisodeText("PDDL", files.SUFFIX, "{}\n{}\n; The steps that ran:\n{}".format(*parts))

    def reference(self, state: State) -> str | None:
        plan = state.solver.solve(state.facts).plan
        return None if plan is None else write_plan(plan, "A shortest plan.")

    def random(self, state: State, rng: Random) -> str:
        plan: list[Atom] = []
        facts = state.facts
        while len(plan) < _RANDOM_STEPS and not state.task.is_goal(facts):
            legal = state.solver.grounded.legal_steps(facts)
            if not legal:
                break
            plan.append(generator.pick(rng, legal))
            result = state.task.after(facts, plan[-1])
            assert not isinstance(result, Illegal)
            facts = result
        return write_plan(plan, "Random legal steps.")

    def mock_difficulty(self, state: State) -> float:
        longest = max(generator.RUNGS)
        return math.log(max(1, min(state.distance or longest, longest)), longest)

    def solve(self, path: Path) -> Iterator[Mapping[str, Any] | UserError]:
        return files.solve(path)

    def write(self, tier: str, levels: Mapping[str, Level]) -> Iterator[tuple[str, str]]:
        return files.write(tier, levels)


def _in_lines(facts: Iterable[str]) -> str:
    lines: list[str] = []
    for fact in facts:
        if lines and len(lines[-1]) + len(fact) < _REPLAY_WIDTH:
            lines[-1] += f" {fact}"
        else:
            lines.append(fact)
    return "\n".join(lines)


_OWN_COLUMNS = (
    Column(
        name="first_wasted",
        label="First wasted move",
        description="The number of the first step that led no closer to the goal, where one did.",
        lowest=1,
    ),
    Column(
        name="optimum_known",
        label="Optimum known",
        description="Levels whose optimal length the search found. Only they count in the columns "
        "that compare a plan with it, and they are the easier ones.",
        kind="rate",
        digits=0,
    ),
    Column(
        name="fully_graded",
        label="Fully graded",
        description="Episodes in which the search found the distance of every state. Only they "
        "count in the share of optimal moves.",
        kind="rate",
        digits=0,
        brief=True,
    ),
)


class PddlScorer(DistanceScorer[State]):
    """Leaves out each grade that a distance beyond the search's budget could change."""

    left_out = ("fatal_kind", "fatal_by_fallback")

    def __init__(self) -> None:
        super().__init__(Pddl())
        brief = ("horizon", "illegal_plan_rate", "at_optimal")
        usual = [replace(column, brief=column.name in brief) for column in self.columns]
        self.columns = (*usual, *_OWN_COLUMNS)

    def metrics(self, episode: Episode[State]) -> Metrics:
        ends = [turn.after for turn in episode.turns if turn.answer is not None]
        distances = [episode.start.distance]
        distances += [d for end in ends if end.played for d in end.trail.distances[1:]]
        illegal = [end for end in ends if end.illegal][:1]
        metrics = {
            **super().metrics(episode),
            "wasted_moves": _wasted(distances),
            "first_wasted": _first_wasted(distances),
            "optimum_known": distances[0] is not None,
            "fully_graded": None not in distances if ends else None,
            "reached_goal": 0 in distances,
            "illegal_kind": next((end.illegal.kind for end in illegal if end.illegal), None),
        }
        if None in distances:
            metrics["optimal_share"] = None
            if 0 not in distances:
                metrics["closest_approach"] = None
            if math.inf in distances and distances[distances.index(math.inf) - 1] is None:
                metrics["fatal_move"] = None
        return metrics

    def turn_metrics(self, turn: Turn[State]) -> Metrics:
        after, has_answer = turn.after, turn.answer is not None
        illegal = after.illegal if has_answer else None
        return {
            "plan": " ".join(after.plan) if has_answer else None,
            "illegal_move": after.played + 1 if illegal else None,
            "illegal_reason": illegal.reason if illegal else None,
            **super().turn_metrics(turn),
        }


def _wasted(distances: Sequence[Distance]) -> float | None:
    """Count the steps wasted before any dead end, which needs only the distances at both ends."""
    alive = distances[: distances.index(math.inf)] if math.inf in distances else distances
    first, last = alive[0], alive[-1]
    if first is None or last is None or len(distances) == 1:
        return None
    return len(alive) - 1 + last - first


def _first_wasted(distances: Sequence[Distance]) -> int | None:
    for number, (before, after) in enumerate(pairwise(distances), 1):
        if before is None or after is None:
            return None
        if after != before - 1:
            return number
    return None
