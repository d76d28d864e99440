import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from puzzlebench.cli import execute
from puzzlebench.study.run_options import ARGUMENTS
from tests.cli.command_reference import PAGE, reference


def test_the_command_reference_is_up_to_date():
    assert PAGE.read_text() == reference(), "run: python -m tests.cli.command_reference"


def test_the_help_of_run_has_each_option_and_fits_the_screen(capsys):
    assert execute(["run", "-k", "mock", "--help"]) == 0
    text = capsys.readouterr().out
    assert {*ARGUMENTS} - {*re.findall(r"(?m)^  --([a-z-]+)", text)} == {"installed", "suites-only"}
    assert len(text.splitlines()) <= 40
    assert max(map(len, text.splitlines())) <= 80


def test_help_imports_nothing_but_the_table_of_commands():
    script = "from puzzlebench.cli import *; execute(['-h']); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "rescore" in words
    assert not {"typer", "rich", "pydantic", "pytest"} & {*words}


def test_the_version_is_the_package_s_and_the_citation_s(capsys):
    assert execute(["--version"]) == 0
    assert capsys.readouterr().out == f"puzzlebench {version('puzzlebench')}\n"
    citation = (Path(__file__).parents[2] / "CITATION.cff").read_text()
    assert f"\nversion: {version('puzzlebench')}\n" in citation
