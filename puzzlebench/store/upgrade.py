"""Creates the tables, and brings a database of an older format up to date."""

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

# Few enough that long transcripts take little memory.
RECORDS_AT_ONCE = 20


class NoResults(UserError):
    """The database is empty."""


def checked_version(connection: sa.Connection, name: str, create: bool) -> str | None:
    """Return the format, or None for an empty database. Raise if it is not ours to open."""
    version = stored_version(connection)
    if version is None and sa.inspect(connection).get_table_names():
        raise UserError(f"{name} holds another program's tables; name an empty database")
    if version is None and not create:
        raise NoResults(f"{name} holds no results; run a benchmark first")
    if version is not None and version > FORMAT_VERSION:
        raise UserError(f"{name} was written by a newer puzzlebench (format {version}); upgrade")
    return version


def upgrade(connection: sa.Connection) -> None:
    """Create the tables, or migrate them to the current format."""
    version = stored_version(connection)
    if version is None:
        # The same tables as the migrations give (a test holds them equal), without their import.
        metadata.create_all(connection, checkfirst=False)
        _VERSION.create(connection)
        connection.execute(sa.insert(_VERSION).values(version_num=FORMAT_VERSION))
    elif version != FORMAT_VERSION:
        from alembic import command

        command.upgrade(alembic_config(connection), "head")


def copy_tables(source: sa.Connection, target: sa.Connection) -> None:
    """Fill an empty database with another's records, in the format that they have."""
    from alembic import command

    command.upgrade(alembic_config(target), str(stored_version(source)))
    tables = sa.MetaData()
    tables.reflect(target, only=lambda name, _: name != VERSION_TABLE)
    for table in tables.sorted_tables:
        query = sa.select(table).execution_options(yield_per=RECORDS_AT_ONCE)
        for records in source.execute(query).mappings().partitions():
            target.execute(sa.insert(table), list(map(dict, records)))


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
