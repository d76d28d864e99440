"""A user's problems: one file or a folder of them, each with its domain beside it."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from puzzlebench.api import Level, Levels, UserError, read_text
from puzzlebench_pddl.native import Grounded
from puzzlebench_pddl.reader import Source, read_task
from puzzlebench_pddl.solver import SEARCH_STATES, Solver
from puzzlebench_pddl.task import COSTS_NOTE, Task, write_atom, write_domain, write_problem

SUFFIX = ".pddl"
_LIMIT_MB = 2
_SOLVE_STATES = 20 * SEARCH_STATES  # one search that the user asked for, and not one of thousands


def as_level(task: Task, title: str, **more: str) -> Level:
    """Store the task in our own layout, so that a file's comments and spacing do not matter."""
    return Level(
        {"domain": write_domain(task.domain), "problem": write_problem(task), **more}, title
    )


def levels(path: Path) -> Levels:
    problems = _problems(path)

    def load(index: int) -> Level:
        problem, domain = problems[index]
        task = _read(problem, domain)
        try:
            Grounded(task)
        except UserError as error:
            raise UserError(f"{problem}: {error}") from None
        if task.is_goal(task.start):
            raise UserError(f"{problem}: the goal holds at the start; mend it or take it out")
        return as_level(task, problem.stem)

    stems = [problem.stem for problem, _ in problems]
    return Levels(load, available=len(problems), default=len(problems), stems=stems)


def solve(path: Path) -> Iterator[Mapping[str, Any] | UserError]:
    for index, (problem, domain) in enumerate(_problems(path)):
        try:
            yield {"index": index, "title": problem.stem, **_solution(problem, domain)}
        except UserError as error:
            yield error


def _solution(problem: Path, domain: Path | None) -> Mapping[str, Any]:
    task = _read(problem, domain)
    try:
        distance, plan = Solver(task, _SOLVE_STATES).best
    except UserError as error:
        raise UserError(f"{problem}: {error}") from None
    return {
        "status": {None: "unknown", math.inf: "unsolvable"}.get(distance, "solvable"),
        "optimal": None if plan is None else len(plan),
        "plan": None if plan is None else list(map(write_atom, plan)),
        "note": COSTS_NOTE if task.domain.has_costs else None,
    }


def write(tier: str, named: Mapping[str, Level]) -> Iterator[tuple[str, str]]:
    """Yield a folder that a tier's `file` can name."""
    for level in list(named.values())[:1]:
        yield f"{tier}/domain{SUFFIX}", level.data["domain"]
    for name, level in named.items():
        yield f"{tier}/{name}{SUFFIX}", level.data["problem"]


def _read(problem: Path, domain: Path | None) -> Task:
    source = Source(str(problem), read_text(problem, limit_mb=_LIMIT_MB))
    if domain is None:
        raise UserError(
            f"{problem}: it needs its domain beside it, as domain{SUFFIX} or "
            f"{problem.stem}-domain{SUFFIX}"
        )
    return read_task(Source(str(domain), read_text(domain, limit_mb=_LIMIT_MB)), source)


def _problems(path: Path) -> list[tuple[Path, Path | None]]:
    """Return each problem with its domain, if it has one, with p2 before p10."""
    try:
        is_folder = path.is_dir()
        beside = sorted((path if is_folder else path.parent).iterdir())
    except (OSError, ValueError) as error:
        raise UserError(f"{str(path)[:300]}: {getattr(error, 'strerror', error)}") from None
    files = [one for one in beside if one.suffix.lower() == SUFFIX and one.name[0] != "."]
    domains = {one.stem.lower(): one for one in files if _is_domain(one)}
    problems = [one for one in files if not _is_domain(one)] if is_folder else [path]
    if not problems:
        raise UserError(f"{path}: the folder holds no problem; name each NAME{SUFFIX}")
    return [
        (one, domains.get(f"{one.stem.lower()}-domain") or domains.get("domain"))
        for one in sorted(problems, key=_in_natural_order)
    ]


def _is_domain(path: Path) -> bool:
    return path.stem.lower().rpartition("-")[2] == "domain"


def _in_natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.stem.lower())
