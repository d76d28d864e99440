"""Limits the memory that distance tables take when many levels are under way at once."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

from puzzlebench_sokoban.native import Table, WideTable

MAX_BYTES = 200_000_000  # of all tables in the process, unless the newest alone is larger

AnyTable = TypeVar("AnyTable", Table, WideTable)


class TableSlot(Generic[AnyTable]):
    """Holds one table, which may be dropped to make room for newer ones and is then made again."""

    def __init__(self) -> None:
        self._table: AnyTable | None = None
        self._impossible = False

    def get(self, make: Callable[[], AnyTable | None]) -> AnyTable | None:
        """Return the table, or None if `make` cannot make one."""
        table = self._table
        if table is None and not self._impossible:
            table = self._table = make()
            self._impossible = table is None
            if table is not None:
                _admit(self, table.size)
        return table

    def drop(self) -> None:
        self._table = None


_sizes: WeakKeyDictionary[TableSlot[Any], int] = WeakKeyDictionary()  # the oldest first
_admitting = threading.Lock()


def _admit(newest: TableSlot[Any], size: int) -> None:
    with _admitting:
        _sizes.pop(newest, None)
        excess = sum(_sizes.values()) + size - MAX_BYTES
        while excess > 0 and (oldest := next(iter(_sizes), None)):
            excess -= _sizes.pop(oldest)
            oldest.drop()
        _sizes[newest] = size
