"""`puzzlebench probe`."""

import time
import uuid
from collections.abc import Sequence
from contextlib import closing

import sqlalchemy as sa

from puzzlebench.api import CallFailed, Endpoint, Probes, Speed, UserError
from puzzlebench.cli.output import complain, say
from puzzlebench.engine.plan import check_access
from puzzlebench.store.database import Database
from puzzlebench.store.schema import PROBES
from puzzlebench.study.config import Config
from puzzlebench.study.models import ModelConfig


def probe_models(config: Config, db: str | None) -> bool:
    """Whether any model could be measured."""
    local = [
        (entry, entry.provider)
        for entry in config.models.values()
        if entry.kind == "local" and isinstance(entry.provider, Probes)
    ]
    if not local:
        able = [name for name, one in config.registry.providers.items() if isinstance(one, Probes)]
        raise UserError(f"no model to probe: name a local one, with provider {' or '.join(able)}")
    measured = False
    for entry, provider in local:
        try:
            _probe(entry, provider, config, db)
            measured = True
        except CallFailed as failure:
            complain(config.redactor().message(f"{entry.name}: {failure}"))
    return measured


def _probe(entry: ModelConfig, provider: Probes, config: Config, db: str | None) -> None:
    access = check_access(entry, config)
    endpoints: Sequence[Endpoint | None] = access.endpoints or (None,)
    with closing(Database(db, create=True)) as database:
        for endpoint in endpoints:
            speed = provider.probe(entry.at(endpoint), access.facts)
            where = endpoint.name if endpoint else entry.provider.name
            record = sa.insert(PROBES).values(
                key=uuid.uuid4().hex,
                model=entry.name,
                weights=access.facts.weights,
                endpoint=where,
                measured=time.time(),
                **vars(speed),
            )
            with database.write() as connection:
                connection.execute(record)
            say(f"{entry.name} on {where}: {_described(speed)}")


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
