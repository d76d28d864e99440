"""Connects to PostgreSQL, with a limit on how long the server may stay silent."""

from collections.abc import Callable
from typing import Any

import psycopg
import sqlalchemy as sa

from puzzlebench.api import UserError

_CONNECT_SECONDS = 10
_LASTING_STATES = ("53100", "54")  # a full disk, and a value past one of the server's limits


def postgres_engine(url: sa.URL, patience: Callable[[], float], **options: Any) -> sa.Engine:
    """Make an engine whose queries fail after `patience()` seconds with no answer."""

    class Connection(psycopg.Connection[Any]):
        # The server's own timeouts cannot help when it is the server that has stopped.
        def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
            try:
                return super().wait(gen, interval, timeout or patience())
            except psycopg.errors._WaitTimeout:
                self.pgconn.finish()
                raise psycopg.OperationalError(f"no answer in {patience():g} s") from None

    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,  # a connection may have idled through an hour-long call
        pool_size=1,
        connect_args={
            "connect_timeout": _CONNECT_SECONDS,
            "client_encoding": "utf8",
            # A pooler such as PgBouncer may give each transaction another server connection.
            "prepare_threshold": None,
        },
        **options,
    )
    sa.event.listen(
        engine, "do_connect", lambda _, __, words, named: Connection.connect(*words, **named)
    )
    return engine


def require_unicode(connection: sa.Connection, name: str) -> None:
    """Refuse a database that would reject some replies, after they were paid for."""
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding not in ("UTF8", "SQL_ASCII"):  # the second stores any bytes as they come
        raise UserError(
            f"database {name} is in {encoding}, which cannot hold every reply. Make one in UTF-8 "
            "with `createdb -E UTF8 -T template0 --locale=C NAME`, and `merge` any results into it"
        )


def may_pass(error: BaseException) -> bool:
    """Tell whether to try again, as after a restart, a lost connection or a deadlock."""
    if not isinstance(error, psycopg.OperationalError | psycopg.InterfaceError):
        return False
    return not (error.sqlstate or "").startswith(_LASTING_STATES)
