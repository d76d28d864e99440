"""The commands and programs in the pages on curating and publishing do what the pages show."""

import re
import shlex
from pathlib import Path

import pytest

from tests.curating.commands import cli

DOCS = Path(__file__).parents[2] / "docs"
PRICE = "price = { input = 1, output = 5 }"
MODELS = {
    "strong": f"skill = 0.9\n{PRICE}",
    "weak": "skill = 0.2",
    "trial": f"skill = 0.5\n{PRICE}",
}
RUN = ("run", "-k", "5x5 or 10x10", "--bench-levels=10", "--bench-no-report")

pytestmark = pytest.mark.slow


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def config(**models):
    return "".join(f'[models.mock-{n}]\nprovider = "mock"\n{keys}\n' for n, keys in models.items())


def test_each_example_gives_the_output_shown(bench, monkeypatch, capsys):
    bench.config(config(other="skill = 0.7"))
    bench.cli(*RUN, "--db=gpu-box.db").ok()
    bench.config(config(**MODELS))
    bench.cli(*RUN).ok()
    bench.config(config(**MODELS).replace(PRICE, "price = { input = 2, output = 10 }", 1))
    monkeypatch.chdir(bench.folder)

    pages = ("export.md", "curating.md", "publishing.md")
    examples = [example for page in pages for example in blocks(page, "console")]
    assert len(examples) > len(pages)
    for example in examples:
        command, _, shown = example.partition("\n")
        output = cli(None, *shlex.split(command)[2:]).stdout
        assert output.startswith(shown.removesuffix("...\n").rstrip()), f"{command}\n{output}"

    # Last, since one of them adds episodes.
    programs = blocks("library.md", "python")
    for program in programs:
        exec(program, {})
    assert "all these tiers" in capsys.readouterr().out
