"""`puzzlebench doctor`."""

from collections.abc import Iterator
from pathlib import Path

from puzzlebench.api import CallFailed, NeedsData, UserError
from puzzlebench.cli.output import say
from puzzlebench.engine.plan import check_access
from puzzlebench.store.database import Database, database_location
from puzzlebench.study.cases import Contestant, resolve_settings
from puzzlebench.study.config import Config
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.pricing import NO_PRICE, has_price
from puzzlebench.study.suites import load_suite

# `ok`, `note` (worth knowing) or `FAIL`, with the line to show.
Finding = tuple[str, str]


def examine(config: Config, db: str | None) -> bool:
    location = database_location(db)
    redactor = config.redactor(location)
    healthy = True
    for verdict, line in _findings(config, location):
        say(f"{verdict:5} {redactor.message(line)}")
        healthy &= verdict != "FAIL"
    return healthy


def _findings(config: Config, location: str) -> Iterator[Finding]:
    yield from (("FAIL", problem) for problem in config.registry.problems)
    yield _database(location)
    yield from _games(config)
    if not config.models:
        yield "note", "no model is configured; `puzzlebench init` writes a starter config"
    for entry in config.models.values():
        try:
            yield from _model(entry, config)
        except (CallFailed, UserError) as problem:
            yield "FAIL", f"model {entry.name}: {problem}"


def _database(location: str) -> Finding:
    if "://" not in location and not Path(location).exists():
        return "ok", f"database {location}: the first run will create it"
    try:
        Database(location, create=True).close()
    except UserError as problem:
        return "FAIL", str(problem)
    return "ok", f"database {location}"


def _games(config: Config) -> Iterator[Finding]:
    for name, game in config.registry.games.items():
        try:
            if game.suite:
                load_suite(game.suite, config.registry)
        except UserError as problem:
            yield "FAIL", str(problem)
            continue
        yield "ok", f"game {name}"
        if isinstance(game, NeedsData):
            for tier in game.tiers:
                if lack := game.data_problem(tier):
                    yield "note", f"game {name}, tier {tier}: {lack}"


def _model(entry: ModelConfig, config: Config) -> Iterator[Finding]:
    access = check_access(entry, config)
    if entry.kind == "paid" and not has_price(entry):
        raise UserError(NO_PRICE)
    nearest: dict[str, None] = {}
    for game in config.registry.games:
        for condition in filter(
            None, (config.condition(game, one) for one in entry.keys.conditions)
        ):
            _, notes = resolve_settings(Contestant(entry, condition), access.facts, config)
            if notes:
                nearest[f"{game} {condition.name} runs with: {', '.join(notes)}"] = None
    where = ", ".join(endpoint.name for endpoint in access.endpoints)
    yield "ok", f"model {entry.name}: {entry.kind}" + (f", on {where}" if where else "")
    for endpoint, why in access.passed_over.items():
        yield "FAIL", f"model {entry.name}, endpoint {endpoint}: {why}"
    for line in nearest:
        yield "note", f"model {entry.name}: {line}"
