"""Reads a database of any released format without changing it."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import sqlalchemy as sa

from puzzlebench.store.database import Database
from puzzlebench.store.schema import FORMAT_VERSION
from puzzlebench.store.upgrade import VERSION_TABLE, alembic_config, stored_version

# Few enough that long transcripts take little memory.
RECORDS_AT_ONCE = 20


@contextmanager
def open_untouched(location: str | None) -> Iterator[Database]:
    """Opens the database for reading. One of an older format is read from an upgraded copy."""
    with closing(Database(location, read_only=True)) as original:
        with original.read() as connection:
            version = stored_version(connection)
        if version in (None, FORMAT_VERSION):
            yield original
            return
        with tempfile.TemporaryDirectory(prefix="puzzlebench-") as folder:
            path = Path(folder, "copy.db")
            _copy(original, str(version), path)
            with closing(Database(path)) as copy:
                copy.name = original.name
                yield copy


def _copy(original: Database, version: str, path: Path) -> None:
    """Copies a database from SQLite or PostgreSQL to an SQLite file of the same format."""
    from alembic import command

    engine = sa.create_engine(sa.URL.create("sqlite", database=str(path)), poolclass=sa.NullPool)
    with original.read() as source, engine.begin() as target:
        command.upgrade(alembic_config(target), version)
        tables = sa.MetaData()
        tables.reflect(target, only=lambda name, _: name != VERSION_TABLE)
        for table in tables.sorted_tables:
            query = sa.select(table).execution_options(yield_per=RECORDS_AT_ONCE)
            for records in source.execute(query).mappings().partitions():
                target.execute(sa.insert(table), list(map(dict, records)))
