import re
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

from puzzlebench.cli import execute
from puzzlebench.cli.run import run
from puzzlebench.pytest_plugin import pytest_addoption
from tests.curating.command_reference import PAGE, reference


def test_the_command_reference_is_up_to_date():
    assert PAGE.read_text() == reference(), "run: python -m tests.curating.command_reference"


def test_the_help_of_run_is_one_screen_with_each_of_our_options(capsys):
    options = set()
    group = SimpleNamespace(addoption=lambda name, **_: options.add(name))
    pytest_addoption(SimpleNamespace(getgroup=lambda *_: group))
    assert run(["-k", "mock", "--help"]) == 0
    text = capsys.readouterr().out
    shown = {*re.findall(r"--bench-[a-z-]+", text)}
    assert options - shown == {"--bench-config", "--bench-db", "--bench-installed"}
    assert shown <= options
    assert len(text.splitlines()) <= 40
    assert max(map(len, text.splitlines())) <= 80


def test_the_version_is_the_package_s_and_the_citation_s(capsys):
    assert execute(["--version"]) == 0
    assert capsys.readouterr().out == f"puzzlebench {version('puzzlebench')}\n"
    citation = (Path(__file__).parents[2] / "CITATION.cff").read_text()
    assert f"\nversion: {version('puzzlebench')}\n" in citation
