"""Keeps the answers of long searches in the user's cache folder, in a file for each board.

Processes share a file by appending whole lines, each with a checksum. A damaged line is skipped,
and a cache that cannot be read or written is done without: either only costs a search.
"""

import fcntl
import hashlib
import io
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from puzzlebench_sokoban.board import Board
from puzzlebench_sokoban.native import Solution

VERSION = 1  # raise it when a search can give another answer to the same question


class SearchCache:
    def __init__(self, board: Board) -> None:
        import platformdirs  # slow to import, and the built-in levels never need it

        self._name = _digest(f"{VERSION} {board.width} {board.cells}".encode())
        self._path = platformdirs.user_cache_path("puzzlebench") / "sokoban" / f"{self._name}.txt"
        self._answers: dict[str, Solution] = {}
        self._bytes_read = 0
        self._reading = threading.Lock()
        self._read_new_lines()

    def get(self, question: str) -> Solution | None:
        return self._answers.get(question)

    def put(self, question: str, answer: Solution) -> None:
        self._answers[question] = answer
        record = f"{question}\t{answer.distance}\t{answer.moves or ''}".encode()
        # The first line end closes any line that a killed process left unfinished.
        line = b"\n%s\t%s\n" % (self._checksum(record), record)
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            file.write(line)

    @contextmanager
    def locked(self, wait: Callable[[], None]) -> Iterator[None]:
        """Wait until no other thread or process searches this board, and read what they found.

        `wait` is called between tries. The system drops the lock of a process that dies.
        """
        with ExitStack() as stack:
            with suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                file = stack.enter_context(self._path.open("ab"))
                while not _try_lock(file):
                    wait()
                stack.callback(fcntl.flock, file, fcntl.LOCK_UN)
            self._read_new_lines()
            yield

    def _read_new_lines(self) -> None:
        with self._reading, suppress(OSError), self._path.open("rb") as file:
            was_cleared = file.seek(0, io.SEEK_END) < self._bytes_read
            self._bytes_read = file.seek(0 if was_cleared else self._bytes_read)
            for line in file:
                if not line.endswith(b"\n"):
                    break  # it may still be being written
                self._bytes_read += len(line)
                checksum, _, record = line[:-1].partition(b"\t")
                if record and checksum == self._checksum(record):
                    question, distance, moves = record.decode().split("\t")
                    solvable = int(distance) >= 0
                    self._answers[question] = Solution(int(distance), moves if solvable else None)

    def _checksum(self, record: bytes) -> bytes:
        return _digest(self._name.encode() + record).encode()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def _try_lock(file: io.BufferedWriter) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
