"""The manual's walk-through works as it is written, in an empty folder."""

import re
import shlex
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
FILES = {"toml": "puzzlebench.toml", "jinja": "terse.txt"}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)


def commands(block):
    return [part.partition("\n")[::2] for part in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]]


def is_shown(shown, output):
    """`...` stands for any text, and the width of a space does not matter."""
    pieces = (r"\s+".join(map(re.escape, piece.split())) for piece in shown.split("..."))
    return re.fullmatch(".*?".join(pieces), output.strip(), re.DOTALL)


@pytest.mark.slow
def test_the_walk_through_goes_from_a_question_to_a_public_report(bench):
    outputs = []
    for language, block in blocks("walk-through.md"):
        if language in FILES:
            bench.write(FILES[language], block)
            continue
        for command, shown in commands(block):
            assert bench.db.exists() == (len(outputs) > 1)  # the first estimate makes none
            outputs.append(bench.cli(*shlex.split(command)[1:]).ok().stdout)
            assert is_shown(shown, outputs[-1]), f"{command}\n{outputs[-1]}"
    assert len(outputs) == 9

    [(_, estimate)] = commands(dict(blocks("spending.md"))["console"])
    assert is_shown(re.sub(r"\d+ s-\d+ s", "...", estimate), outputs[2])

    files = [path for path in (bench.folder / "site").rglob("*") if path.is_file()]
    published = "".join(path.read_text() for path in files)
    assert "Does a terse prompt help?" in published
    assert "wording 2" in published
    for private in ("wording 1", "cannot pull a box", "### .##$@#", "An optimal solution"):
        assert private not in published
