"""`puzzlebench init` and `puzzlebench list`."""

from pathlib import Path

from puzzlebench.api import UserError
from puzzlebench.cli.output import say
from puzzlebench.study.config import DEFAULT_CONFIG, Config
from puzzlebench.study.plugins import Registry

_HEADING = "# The models to benchmark. Check them with `puzzlebench doctor`.\n"


def write_starter(path: Path | None, registry: Registry) -> None:
    path = path or DEFAULT_CONFIG
    examples = [provider.starter.strip() for provider in registry.providers.values()]
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join([_HEADING, *(f"{text}\n" for text in examples if text)]))
    except FileExistsError:
        raise UserError(f"{path} exists already; edit it, or name another with --config") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    say(f"Wrote {path}. Try it with: puzzlebench run -k mock --bench-levels 2")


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
    for name, entry in config.models.items():
        route = f"{entry.provider.name}/{entry.model.id}"
        say(f"  {name}: {route}, {entry.kind}; {', '.join(entry.keys.conditions)}")
    if config.endpoints:
        say("endpoints")
    for name, endpoint in config.endpoints.items():
        gpus = f", GPUs {','.join(map(str, endpoint.gpus))}" if endpoint.gpus else ""
        say(config.redactor().message(f"  {name}: {endpoint.url}{gpus}"))
    for notice in config.registry.notices:
        say(f"note: {notice}")
    say(f"packages: {', '.join(f'{name} {number}' for name, number in registry.versions.items())}")
