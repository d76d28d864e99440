"""Creating the tables, and bringing an older database up to date."""

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from puzzlebench.api import UserError
from puzzlebench.store.schema import FORMAT_VERSION, metadata

if TYPE_CHECKING:
    from alembic.config import Config

VERSION_TABLE = "puzzlebench_version"
_VERSION = sa.Table(
    VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)
_UPGRADE_LOCK = 0x70757A7A


class NoResults(UserError):
    """The database is empty."""


def is_current(connection: sa.Connection, name: str, create: bool) -> bool:
    """Raises if this is no database that we may write to."""
    version = stored_version(connection)
    if version is None and sa.inspect(connection).get_table_names():
        raise UserError(f"{name} holds another program's tables; name an empty database")
    if version is None and not create:
        raise NoResults(f"{name} holds no results; run a benchmark first")
    if version is not None and version > FORMAT_VERSION:
        raise UserError(f"{name} was written by a newer puzzlebench (format {version}); upgrade")
    return version == FORMAT_VERSION


def upgrade(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_UPGRADE_LOCK)))
    version = stored_version(connection)  # again: another process may have been quicker
    if version is None:
        # The same tables as the migrations give (a test holds them equal), without their import.
        metadata.create_all(connection, checkfirst=False)
        _VERSION.create(connection)
        connection.execute(sa.insert(_VERSION).values(version_num=FORMAT_VERSION))
    elif version != FORMAT_VERSION:
        from alembic import command

        command.upgrade(alembic_config(connection), "head")


def alembic_config(connection: sa.Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config


def stored_version(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return None
    version: str | None = connection.scalar(sa.select(_VERSION.c.version_num))
    return version
