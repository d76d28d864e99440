"""The manual's links lead somewhere, its configs are valid, and the code that it quotes is real."""

import re

from puzzlebench.study.config import ConfigFile, load_config
from tests.support.manual import DOCS, FENCE, PAGES, ROOT, blocks
from tests.support.parts import load_registry


def prose(page):
    return FENCE.sub("", page.read_text())


def links(page):
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for name, anchor in links(page):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    listed = {name for name, _ in links(ROOT / "README.md")}
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} <= listed


def test_every_page_that_the_source_names_exists():
    folders = ("puzzlebench", "plugins", "puzzles", "examples", "benchmarks")
    sources = [path for name in folders for path in (ROOT / name).rglob("*")]
    named = {
        page
        for path in [*sources, ROOT / "puzzlebench.toml", ROOT / "CHANGELOG.md"]
        if path.suffix in {".py", ".toml", ".html", ".md"}
        for page in re.findall(r"docs/([\w-]+\.md)", path.read_text())
    }
    assert named
    assert named <= {page.name for page in DOCS.glob("*.md")}


def test_code_in_the_manual_is_the_code_that_runs():
    quotes = [
        quote
        for page in PAGES
        for quote in re.findall(
            r"<!-- (examples/\S+) -->\n```.*?\n(.*?)```", page.read_text(), re.S
        )
    ]
    assert len(quotes) >= 6
    for path, code in quotes:
        # Spacing aside, since the formatter takes a quoted method for a function.
        assert "".join(code.split()) in "".join((ROOT / path).read_text().split()), path


def test_every_config_in_the_manual_is_valid(tmp_path):
    configs = [
        block.text
        for page in PAGES
        for block in blocks(page)
        if block.language == "toml" and not block.text.startswith(("game =", "[project"))
    ]
    assert len(configs) >= 8
    (tmp_path / "terse.txt").write_text("{{ board }}")
    registry, path = load_registry(), tmp_path / "puzzlebench.toml"
    for text in configs:
        path.write_text(text)
        load_config(ConfigFile.read(path), registry)
