"""Reads the options and files that users write, and reports their mistakes."""

import io
from pathlib import Path

from pydantic import BaseModel, ConfigDict


class UserError(Exception):
    """Shown as one line, with no traceback. Say what happened, where, and what to do next."""


class LevelsUnavailable(UserError):
    """A tier's data is not on this machine. Its cases skip with this message."""


class Options(BaseModel):
    """Subclass with a typed field for each key. Misspelt keys and bad values are reported for you.

    Values left at their default stay out of a row's key, so a new option never orphans results.
    If you change a default, raise the plugin's `version`.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


MEGABYTE = 1_000_000


def read_bytes(path: Path, *, limit_mb: int = 20) -> bytes:
    """Return a file's bytes, for a format that declares its own encoding, or raise a UserError."""
    try:
        with path.open("rb") as file:
            content = file.read(limit_mb * MEGABYTE + 1)  # a device or a pipe has no size to ask
    except OSError as error:
        raise UserError(f"{str(path)[:300]}: {error.strerror}") from None
    except ValueError:
        raise UserError(f"{str(path)[:300]!r} is not a possible name for a file") from None
    if len(content) > limit_mb * MEGABYTE:
        raise UserError(f"{path}: larger than the limit of {limit_mb} MB; split it")
    return content


def read_text(path: Path, *, limit_mb: int = 20) -> str:
    """Return a UTF-8 file's text with `\\n` line ends, or raise a UserError that says why not."""
    content = io.BytesIO(read_bytes(path, limit_mb=limit_mb))
    try:
        return io.TextIOWrapper(content, encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
