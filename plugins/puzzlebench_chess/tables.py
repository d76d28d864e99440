"""The distance-to-mate tables: built on first use, and kept in the user's cache folder."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from puzzlebench.api import long_work
from puzzlebench_chess._native import ffi, lib

_LOCK_WAIT_SECONDS = 20


class Ending(NamedTuple):
    number: int  # in the C solver
    longest_mate: int
    digest: str  # the start of the table's SHA-256, which is the same on every machine
    turns_into: tuple[str, ...] = ()


ENDINGS = {
    "KQK": Ending(lib.CHESS_KQK, 10, "c125386668e04c11"),
    "KRK": Ending(lib.CHESS_KRK, 16, "34b9838243356720"),
    "KPK": Ending(lib.CHESS_KPK, 28, "66276419c0fde087", ("KQK", "KRK")),
    "KBBK": Ending(lib.CHESS_KBBK, 19, "31b3e67d39e22d5c"),
    "KBNK": Ending(lib.CHESS_KBNK, 33, "2eee323c2fb322ec"),
    "KQKR": Ending(lib.CHESS_KQKR, 35, "01c3e2b008530629", ("KQK", "KRK")),
}


@cache
def table(name: str) -> bytes:
    """Load an ending's table, or build and save it if it is missing or damaged."""
    import platformdirs

    # With the digest in the name, releases that lay a table out differently can share a cache.
    path = platformdirs.user_cache_path("puzzlebench") / "chess" / f"{name}-{ENDINGS[name].digest}"
    if saved := _read(name, path):
        return saved
    with _locked(path):
        return _read(name, path) or _save(path, build(name))


def build(name: str) -> bytes:
    ending = ENDINGS[name]
    smaller, watch = Loaded(ending.turns_into), cast(Any, ffi.new("chess_watch *"))
    values = ffi.new("uint8_t[]", lib.chess_table_bytes(ending.number))
    status = long_work(
        lambda: lib.chess_build(ending.number, smaller.pointer, values, watch),
        stop=lambda: setattr(watch, "stop", 1),
        describe=lambda: (
            f"building the chess table {name}, which is needed only once: "
            f"at mate in {watch.ply // 2 + 1} of {ending.longest_mate}"
        ),
        quiet_seconds=0.1,
    )
    if status == lib.CHESS_NO_MEMORY:
        raise MemoryError(f"no memory to build the chess table {name}")
    built = ffi.buffer(values)[:]
    if not _is_sound(name, built):
        raise RuntimeError(f"the chess table {name} was built wrongly; reinstall puzzlebench")
    return built


class Loaded:
    """Some tables as the C solver takes them. `pointer` is valid for as long as this object is."""

    def __init__(self, names: Iterable[str]) -> None:
        self._buffers = {name: ffi.from_buffer("uint8_t[]", table(name)) for name in names}
        self.pointer = cast(Any, ffi.new("chess_tables *"))
        for name, buffer in self._buffers.items():
            self.pointer.of[ENDINGS[name].number] = buffer


def _is_sound(name: str, values: bytes) -> bool:
    return hashlib.sha256(values).hexdigest().startswith(ENDINGS[name].digest)


def _read(name: str, path: Path) -> bytes | None:
    with suppress(OSError), path.open("rb") as file:
        values = file.read(lib.chess_table_bytes(ENDINGS[name].number) + 1)
        if _is_sound(name, values):
            return values
    return None


def _save(path: Path, values: bytes) -> bytes:
    # A file that is half written fails its digest, and a full disk only costs another build.
    with suppress(OSError):
        path.write_bytes(values)
    return values


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Let one worker build while the others wait. If the lock cannot be had, each builds."""
    from filelock import FileLock

    with ExitStack() as held:
        with suppress(OSError, NotImplementedError):  # filelock's Timeout is an OSError
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(f"{path}.lock", timeout=_LOCK_WAIT_SECONDS))
        yield
