"""The folder that a report is written to: `index.html`, and all else in `report-files/`.

A file that is slow to make is named by a digest of what it is made from. So one that exists is up
to date, whichever database or interrupted build it came from, and there is no cache to go wrong.
"""

import base64
import fcntl
import hashlib
import json
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

import puzzlebench
from puzzlebench.api import UserError

FILES = "report-files"
SIGNATURE = '<meta name="generator" content="puzzlebench">'
_COMPRESSION = 5  # higher levels take twice the time to save a twentieth
_PACKAGE = Path(puzzlebench.__file__)
# The files that a build removes if it does not use them. Group 1 is a name less its part numbers.
_GENERATED = re.compile(
    r"((?:game|tier|diagnosis|level|episode|chart|section)-[0-9a-f]{16}|levels-\d+|replay(?=\.html))"
    r"(?:-\d+)*\.\w+"
)


def digest(*parts: object) -> str:
    """Stand in for names in files and links, since a user's text may hold anything."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def as_json(data: object) -> str:
    return json.dumps(data, separators=(",", ":"), default=str)


@cache
def source_digest(source: Path) -> str:
    """Hash the code in a file's package, so that an edited drawing shows at once."""
    alone = source.name == "conftest.py" or not source.with_name("__init__.py").exists()
    files = [source] if alone else source.parent.rglob("*")
    code = (file for file in files if file.suffix in (".py", ".html") and file.is_file())
    return hashlib.sha256(b"".join(sorted(file.read_bytes() for file in code))).hexdigest()


def stamp(*inputs: object) -> str:
    """Name a file that this copy of puzzlebench makes from these inputs."""
    return digest(source_digest(_PACKAGE), *inputs)


class Folder:
    def __init__(self, root: Path) -> None:
        self.index = root / "index.html"
        self._files = root / FILES
        self._found = {path.name for path in self._files.iterdir()}
        self._used: set[str] = set()

    def reuse(self, name: str) -> bool:
        """Keep this file and its numbered parts, and say whether an earlier build wrote it."""
        if generated := _GENERATED.fullmatch(name):
            self._used.add(generated[1])
        return name in self._found

    def read(self, name: str) -> str:
        """Keep this file, and return its text. One that is not there is empty."""
        found = self.reuse(name)
        return (self._files / name).read_bytes().decode(errors="replace") if found else ""

    def write(self, name: str, text: str) -> None:
        content = text.encode(errors="replace")
        if not (self.reuse(name) and (self._files / name).read_bytes() == content):
            self._replace(self._files / name, content)
            self._found.add(name)

    def write_data(self, name: str, json_text: str) -> None:
        """Write data for a page to load on demand: a script, since `file://` allows no fetch."""
        packed = base64.b64encode(zlib.compress(json_text.encode(), _COMPRESSION))
        self.write(name, f'receive("{packed.decode()}");\n')

    def scratch_file(self) -> IO[bytes]:
        """Open a file with no name, on the folder's disk."""
        return tempfile.TemporaryFile(dir=self._files)

    def finish(self, front_page: str) -> None:
        """Write the front page, then remove what earlier builds wrote and this one does not use."""
        self._replace(self.index, front_page.encode(errors="replace"))
        for name in self._found:
            if (generated := _GENERATED.fullmatch(name)) and generated[1] not in self._used:
                (self._files / name).unlink(missing_ok=True)

    def _replace(self, path: Path, content: bytes) -> None:
        partial = self._files / ".partial"
        partial.write_bytes(content)
        partial.replace(path)


@contextmanager
def open_folder(root: Path) -> Iterator[Folder]:
    """Hold the folder for one build. A second build waits its turn."""
    index = root / "index.html"
    try:
        if index.exists() and SIGNATURE.encode() not in index.read_bytes():
            raise UserError(f"{index} is not a puzzlebench report; move it or use another folder")
        (root / FILES).mkdir(parents=True, exist_ok=True)
        with (root / FILES / ".lock").open("w") as lock:
            with suppress(OSError):  # some cluster file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield Folder(root)
    except OSError as error:
        raise UserError(f"cannot write the report to {root}: {error.strerror}") from error
