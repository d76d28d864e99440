"""Reads the manual, and follows a page's examples as a reader would.

A fenced block with `title="NAME"` is saved as that file. In a `console` block, each command after
`$` is run, and must print the lines below it. There, `...` stands for any text.
"""

import re
import shlex
import signal
from pathlib import Path
from typing import NamedTuple

from tests.support.bench import wait_until

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
FENCE = re.compile(r'^```(\w+)(?: title="(\S+)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
READERS_FOLDER = "/home/you/study"


class Block(NamedTuple):
    language: str
    file: str
    text: str


def blocks(page):
    return [Block(*found) for found in FENCE.findall((DOCS / page).read_text())]


def programs(page):
    return [block.text for block in blocks(page) if block.language == "python"]


def is_shown(shown, output):
    """The width of a space does not matter."""
    pieces = (r"\s+".join(map(re.escape, piece.split())) for piece in shown.split("..."))
    return bool(re.fullmatch(".*?".join(pieces), output.strip(), re.DOTALL))


def follow(bench, page):
    for block in blocks(page):
        if block.file:
            bench.write(block.file, block.text)
        if block.language != "console":
            continue
        for example in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
            command, _, shown = example.partition("\n")
            output = _output(bench, command, shown).replace(str(bench.folder), READERS_FOLDER)
            assert is_shown(shown, output), f"$ {command}\n{output}"


def _output(bench, command, shown):
    program, *arguments = shlex.split(command)
    assert program == "puzzlebench", command
    if arguments[0] == "play":
        return _served(bench, arguments)
    if arguments[0] == "run":
        no_report = [] if "report: " in shown else ["--no-report"]
        return bench.cli(*arguments, *no_report).ok().output
    return bench.cli(*arguments).output


def _served(bench, arguments):
    server = bench.start(*arguments, "--no-browser", "--port=0", module="puzzlebench")
    wait_until(lambda: "Ctrl-C" in server.logs[0].read_text() or server.process.poll() is not None)
    printed = server.logs[0].read_text()
    server.signal_group(signal.SIGKILL)
    return re.sub(r"127\.0\.0\.1:\d+", "127.0.0.1:8642", printed)
