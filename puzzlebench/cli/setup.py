"""The commands that write and check the config: `init`, `list`, `doctor` and `probe`.

The engine and the database are imported where they are used, since `init` and `list` need neither.
"""

import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Annotated

import typer

from puzzlebench.api import CallFailed, Endpoint, NeedsData, Probes, Speed, UserError
from puzzlebench.cli.common import (
    ConfigPath,
    Db,
    complain,
    read_config,
    registry_with_complaints,
    say,
)
from puzzlebench.study.cases import Contestant, resolve_settings
from puzzlebench.study.config import DEFAULT_CONFIG, Config
from puzzlebench.study.models import ModelConfig
from puzzlebench.study.pricing import NO_PRICE, has_price
from puzzlebench.study.suites import load_suite

Models = Annotated[
    list[str] | None,
    typer.Argument(help="Names in the config, or PROVIDER/ID. Default: all in the config."),
]
# `ok`, `note` (worth knowing) or `FAIL`, with the line to show.
Finding = tuple[str, str]

_HEADING = """\
# The models to benchmark. Check them with `puzzlebench doctor`.
# Give a real model `conditions = ["native"]`: it then thinks and samples as its maker set it.

# For levels that no model can have seen, choose a name and keep it secret:
# set = "a-name-that-nobody-can-guess"
"""


def init(config: ConfigPath = None) -> None:
    path = config or DEFAULT_CONFIG
    examples = [one.starter.strip() for one in registry_with_complaints().providers.values()]
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join([_HEADING, *(f"{text}\n" for text in examples if text)]))
    except FileExistsError:
        raise UserError(f"{path} exists already; edit it, or name another with --config") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    say(f"Wrote {path}. Try it with: puzzlebench run -k mock --levels 2")


def list_(config: ConfigPath = None) -> None:
    list_everything(read_config(config))


def list_everything(config: Config) -> None:
    registry = config.registry
    say("games")
    for name, game in registry.games.items():
        conditions = [one for one in config.condition_names() if config.condition(name, one)]
        say(f"  {name}")
        say(f"    tiers: {', '.join(game.tiers)}")
        say(f"    conditions: {', '.join(conditions)}")
        say(f"    anchors: {', '.join(anchor.name for anchor in game.anchors())}")
        say(f"    scorers: {', '.join(one.name for one in registry.scorers_for(name)) or 'none'}")
        say(f"    suite: {game.suite or 'none installed'}")
    say(f"providers: {', '.join(registry.providers)}")
    say("models" if config.models else "models: none; `puzzlebench init` writes a starter config")
    for name, configured in config.models.items():
        route = f"{configured.provider.name}/{configured.model.id}"
        say(f"  {name}: {route}, {configured.kind}; {', '.join(configured.keys.conditions)}")
    if config.endpoints:
        say("endpoints")
    for name, endpoint in config.endpoints.items():
        gpus = f", GPUs {','.join(map(str, endpoint.gpus))}" if endpoint.gpus else ""
        say(config.redactor().message(f"  {name}: {endpoint.url}{gpus}"))
    for notice in config.registry.notices:
        say(f"note: {notice}")
    say(f"packages: {', '.join(f'{name} {number}' for name, number in registry.versions.items())}")


def doctor(models: Models = None, config: ConfigPath = None, db: Db = None) -> None:
    from puzzlebench.store.database import database_location

    study, location = read_config(config, models), database_location(db)
    redactor = study.redactor(location)
    healthy = True
    for grade, line in _findings(study, location):
        say(f"{grade:5} {redactor.message(line)}")
        healthy &= grade != "FAIL"
    raise typer.Exit(0 if healthy else 1)


def _findings(config: Config, location: str) -> Iterator[Finding]:
    yield from (("FAIL", problem) for problem in config.registry.problems)
    yield _database(location)
    yield from _games(config)
    if not config.models:
        yield "note", "no model is configured; `puzzlebench init` writes a starter config"
    for configured in config.models.values():
        try:
            yield from _model(configured, config)
        except (CallFailed, UserError) as problem:
            yield "FAIL", f"model {configured.name}: {problem}"


def _database(location: str) -> Finding:
    from puzzlebench.store.database import Database, may_exist
    from puzzlebench.store.upgrade import NoResults

    if not may_exist(location):
        return "ok", f"database {location}: the first run will create it"
    try:
        with suppress(NoResults), closing(Database(location)) as database:
            database.require_writable()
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


def _model(configured: ModelConfig, config: Config) -> Iterator[Finding]:
    from puzzlebench.engine.plan import check_access

    access = check_access(configured, config)
    if configured.kind == "paid" and not has_price(configured):
        raise UserError(NO_PRICE)
    nearest: dict[str, None] = {}
    for game in config.registry.games:
        for condition in filter(
            None, (config.condition(game, one) for one in configured.keys.conditions)
        ):
            _, notes = resolve_settings(Contestant(configured, condition), access.facts, config)
            if notes:
                nearest[f"{game} {condition.name} runs with: {', '.join(notes)}"] = None
    where = ", ".join(endpoint.name for endpoint in access.endpoints)
    yield "ok", f"model {configured.name}: {configured.kind}" + (f", on {where}" if where else "")
    for endpoint, why in access.passed_over.items():
        yield "FAIL", f"model {configured.name}, endpoint {endpoint}: {why}"
    for line in nearest:
        yield "note", f"model {configured.name}: {line}"


def probe(models: Models = None, config: ConfigPath = None, db: Db = None) -> None:
    study = read_config(config, models)
    local = [
        (configured, configured.provider)
        for configured in study.models.values()
        if configured.kind == "local" and isinstance(configured.provider, Probes)
    ]
    if not local:
        able = [name for name, one in study.registry.providers.items() if isinstance(one, Probes)]
        raise UserError(f"no model to probe: name a local one, with provider {' or '.join(able)}")
    measured = False
    for configured, provider in local:
        try:
            _probe(configured, provider, study, db)
            measured = True
        except CallFailed as failure:
            complain(study.redactor().message(f"{configured.name}: {failure}"))
    raise typer.Exit(0 if measured else 1)


def _probe(configured: ModelConfig, provider: Probes, config: Config, db: str | None) -> None:
    import sqlalchemy as sa

    from puzzlebench.engine.plan import check_access
    from puzzlebench.store.database import Database
    from puzzlebench.store.schema import PROBES

    access = check_access(configured, config)
    endpoints: Sequence[Endpoint | None] = access.endpoints or (None,)
    with closing(Database(db, create=True)) as database:
        for endpoint in endpoints:
            speed = provider.probe(configured.at(endpoint), access.facts)
            where = endpoint.name if endpoint else configured.provider.name
            record = sa.insert(PROBES).values(
                key=uuid.uuid4().hex,
                model=configured.name,
                weights=access.facts.weights,
                endpoint=where,
                measured=time.time(),
                **vars(speed),
            )
            with database.write() as connection:
                connection.execute(record)
            say(f"{configured.name} on {where}: {_described(speed)}")


def _described(speed: Speed) -> str:
    figures = (
        ("generation", speed.output_tokens_per_second, "{:.1f} tokens/s"),
        ("prompt", speed.prompt_tokens_per_second, "{:.0f} tokens/s"),
        ("cold load", speed.load_seconds, "{:.1f} s"),
        ("in GPU memory", speed.gpu_share, "{:.0%}"),
    )
    return ", ".join(
        f"{name} {'n/a' if value is None else form.format(value)}" for name, value, form in figures
    )
