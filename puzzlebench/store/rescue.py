"""An answered call that the database would not take waits in a file until the next run."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs
import sqlalchemy as sa

from puzzlebench.store.database import Database
from puzzlebench.store.schema import CallRecord, RunRecord, table
from puzzlebench.study.canonical import digest

_CALLS, _RUNS = table(CallRecord), table(RunRecord)


def rescue(database: Database, call: Mapping[str, Any]) -> None:
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:
                json.dump(call, file, default=str)
            Path(file.name).rename(folder / f"{_prefix(database)}-{call['key']}.json")
            return


def restore_rescued(database: Database) -> None:
    for folder in _folders():
        for path in folder.glob(f"{_prefix(database)}-*.json"):
            # Another worker may be restoring the same file.
            with suppress(FileNotFoundError):
                if path.stat().st_uid == os.getuid():
                    _restore(database, json.loads(path.read_text()))
                    path.unlink()


def _restore(database: Database, call: dict[str, Any]) -> None:
    same_request = [_CALLS.c[name] == call[name] for name in ("episode_key", "turn", "attempt")]
    with database.write() as connection:
        if not connection.scalar(sa.select(sa.exists().where(_RUNS.c.key == call["run_key"]))):
            return  # the database has been replaced since
        if connection.scalar(
            sa.select(sa.exists().where(*same_request, _CALLS.c.failure.is_(None)))
        ):
            call["failure"] = "answered again elsewhere before this reply could be stored"
        connection.execute(database.insert_if_new(CallRecord), call)


def _folders() -> list[Path]:
    """Often on different disks, of which only one may be full."""
    folders = [platformdirs.user_cache_path("puzzlebench") / "rescued"]
    with suppress(OSError):
        folders.append(Path(tempfile.gettempdir()))
    return folders


def _prefix(database: Database) -> str:
    return f"puzzlebench-{digest(database.name)}"
