"""Imports point one way."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def imports(*folders):
    found = set()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                found |= {f"{node.module}.{alias.name}" for alias in node.names}
    assert found
    return found


def test_plugins_and_examples_import_only_the_public_api():
    packages = [*ROOT.glob("examples/*/puzzlebench_*"), "plugins"]
    conftests = ["examples/provider", "examples/condition", "examples/scorer"]
    ours = {name for name in imports(*packages, *conftests) if name.startswith("puzzlebench.")}
    assert {name for name in ours if not re.fullmatch(r"puzzlebench\.api(\.\w+)?", name)} == set()


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("puzzlebench", r"puzzlebench_|ollama|anthropic|openai|litellm"),
        ("puzzlebench/api", r"puzzlebench\.(?!api)"),
        ("puzzlebench/play", r"_?pytest|xdist|puzzlebench\.(pytest_plugin|report|results|cli)"),
        ("puzzlebench/store", r"_?pytest|puzzlebench\.(pytest_plugin|report|results|cli)"),
        ("puzzlebench/stats", r"puzzlebench\.(?!stats)"),
        ("puzzlebench/results", r"_?pytest|puzzlebench\.(pytest_plugin|report|cli)"),
        ("puzzlebench/report", r"_?pytest|puzzlebench\.(pytest_plugin|cli)"),
    ],
)
def test_a_layer_knows_nothing_of_those_above_it(folder, forbidden):
    assert {name for name in imports(folder) if re.match(forbidden, name)} == set()


def test_the_core_names_no_game_and_no_vendor():
    names = re.compile(
        r"sokoban|nonogram|boxoban|sudoku|tetris|ollama|anthropic|openai|claude", re.I
    )
    sources = [
        path
        for path in (ROOT / "puzzlebench").rglob("*")
        if path.suffix in (".py", ".js", ".css", ".jinja", ".html")
    ]
    assert [path.name for path in sources if names.search(path.read_text())] == []
