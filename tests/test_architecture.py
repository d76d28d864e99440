"""Imports point one way."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CORE = ROOT / "puzzlebench"

# From the top. A folder imports only from itself and from those after it.
LAYERS = [
    *("cli", "pytest_plugin", "person", "library", "rl", "testing", "estimate"),
    *("report", "tables", "curate", "engine"),
    *("results", "stats", "store", "study", "play", "api"),
]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imports(*folders):
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    assert paths
    return {name for path in paths for name in imports_of(path)}


def test_plugins_and_examples_import_only_the_public_api():
    packages = [*ROOT.glob("examples/*/puzzlebench_*"), "plugins"]
    conftests = ["examples/provider", "examples/condition", "examples/scorer"]
    ours = {name for name in imports(*packages, *conftests) if name.startswith("puzzlebench.")}
    assert {name for name in ours if not re.fullmatch(r"puzzlebench\.api(\.\w+)?", name)} == set()


def test_every_module_of_the_core_is_in_a_layer():
    names = {path.stem for path in CORE.glob("*.py")} | {p.parent.name for p in CORE.glob("*/*.py")}
    assert names - {*LAYERS, "__init__", "__main__"} == set()


@pytest.mark.parametrize("layer", [name for name in LAYERS if (CORE / name).is_dir()])
def test_a_layer_knows_nothing_of_those_above_it(layer):
    above = [rf"puzzlebench\.{name}\b" for name in LAYERS[: LAYERS.index(layer)]]
    forbidden = [*above, r"puzzlebench_(?!suites)|ollama|anthropic|openai|litellm|chess"]
    if layer not in ("cli", "pytest_plugin", "testing"):
        forbidden.append(r"_?pytest|xdist")
    if LAYERS.index(layer) >= LAYERS.index("curate"):
        forbidden.append(r"typer|rich\.(console|table)")
    pattern = re.compile("|".join(forbidden))
    assert set(filter(pattern.match, imports(f"puzzlebench/{layer}"))) == set()


def test_no_files_import_each_other_in_a_circle():
    modules = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for root, pattern in ((ROOT, "puzzlebench/**/*.py"), (ROOT / "plugins", "**/*.py"))
        for path in root.glob(pattern)
    }
    graph = {
        module: {name if name in modules else name.rpartition(".")[0] for name in imports_of(path)}
        for module, path in modules.items()
    }
    TopologicalSorter(graph).prepare()  # raises CycleError, which names the circle
    assert "puzzlebench.play.loop" in graph["puzzlebench.engine.case"]


def test_the_core_names_no_game_and_no_vendor():
    names = re.compile(
        r"sokoban|nonogram|boxoban|chess|pddl|sudoku|tetris|ollama|anthropic|openai|claude", re.I
    )
    sources = [
        path for path in CORE.rglob("*") if path.suffix in (".py", ".js", ".css", ".jinja", ".html")
    ]
    assert [path.name for path in sources if names.search(path.read_text())] == []
