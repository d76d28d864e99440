"""Reading the files that users write."""

from pathlib import Path

from puzzlebench.api.errors import UserError

MEGABYTE = 1_000_000


def read_text(path: Path, *, limit_mb: int = 20) -> str:
    """Return a UTF-8 file's text with `\\n` line ends, or raise a UserError that says why not."""
    try:
        if path.stat().st_size > limit_mb * MEGABYTE:
            raise UserError(f"{path}: larger than the limit of {limit_mb} MB; split it")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
