"""The `puzzlebench` command, run in this process."""

import json

import sqlalchemy as sa
from typer.testing import CliRunner

from puzzlebench.api import UserError
from puzzlebench.cli import make_app
from puzzlebench.store.schema import metadata
from tests.support.bench import Finished


def cli(store, *arguments, answer=None):
    words = [*map(str, arguments), *(["--db", store.database.location] if store else [])]
    result = CliRunner().invoke(make_app(words[0]), words, input=answer)
    if isinstance(result.exception, UserError):
        assert "\n" not in str(result.exception)
        return Finished(1, result.stdout, str(result.exception))
    if not isinstance(result.exception, SystemExit | None):
        raise result.exception
    return Finished(result.exit_code, result.stdout, result.stderr)


def refused(store, *arguments, answer=None):
    """The message of a command that must fail and change nothing."""
    before = everything(store)
    result = cli(store, *arguments, answer=answer)
    assert (result.code, everything(store)) == (1, before)
    return result.stderr


def exported(store, what, *options):
    lines = cli(store, "export", what, "--format=jsonl", *options).ok().stdout.splitlines()
    return [json.loads(line) for line in lines]


def everything(store):
    """Every record, but for the heartbeats of workers."""
    with store.database.read() as connection:
        return {
            name: connection.execute(sa.select(table).order_by(*table.primary_key)).all()
            for name, table in metadata.tables.items()
            if name != "workers"
        }
