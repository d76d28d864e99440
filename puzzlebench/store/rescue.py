"""Keeps an answered call in a file while the database will not take it."""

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
from puzzlebench.store.schema import (
    CALLS,
    EPISODES,
    RUNS,
    CallRecord,
)

_KEY = "[0-9a-f]" * 24 + "*"


def rescue(call: Mapping[str, Any]) -> Path | None:
    """Write the call to a file. None if no folder has room for it."""
    for folder in _folders():
        path = folder / f"puzzlebench-{call['run_key']}-{call['key']}.json"
        partial = path.with_suffix(".partial")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            partial.touch(mode=0o600, exist_ok=False)
            partial.write_text(json.dumps(call, default=str))
            return partial.rename(path)
        except OSError:
            with suppress(OSError):
                partial.unlink()
    return None


def restore_rescued(database: Database) -> None:
    """Store the rescued calls of this database's runs, even if it has been moved since."""
    for folder in _folders():
        for path in folder.glob(f"puzzlebench-{_KEY}-{_KEY}.json"):
            # Another worker may be restoring the same file.
            with suppress(FileNotFoundError, json.JSONDecodeError):
                is_ours = path.stat().st_uid == os.getuid()
                if is_ours and _restore(database, json.loads(path.read_text())):
                    path.unlink()


def _restore(database: Database, call: dict[str, Any]) -> bool:
    """False if the call belongs to another database."""
    same_request = [CALLS.c[name] == call[name] for name in ("episode_key", "turn", "attempt")]
    with database.write() as connection:

        def exists(*conditions: sa.ColumnElement[bool]) -> bool:
            return bool(connection.scalar(sa.select(sa.exists().where(*conditions))))

        if not exists(RUNS.c.key == call["run_key"]):
            return False
        if exists(*same_request, CALLS.c.failure.is_(None)):
            call["failure"] = "answered again elsewhere before this reply could be stored"
        if exists(EPISODES.c.key == call["episode_key"]):  # or else its row was dropped
            connection.execute(database.insert_if_new(CallRecord), call)
    return True


def _folders() -> list[Path]:
    """Often on different disks, of which only one may be full."""
    folders = [platformdirs.user_cache_path("puzzlebench") / "rescued"]
    with suppress(OSError):
        folders.append(Path(tempfile.gettempdir()))
    return folders
