"""Every `console` block of the manual gives the output that it shows."""

import pytest

from tests.support.examples import put_on_path
from tests.support.manual import DOCS, blocks, follow, programs

pytestmark = pytest.mark.slow

PRICE = "price = { input = 1, output = 5 }"
WITH_A_TEST_OF_THEIR_OWN = {"getting-started.md", "plugins.md", "results.md", "library.md"}
SELF_CONTAINED = sorted(
    page.name
    for page in DOCS.glob("*.md")
    if page.name not in WITH_A_TEST_OF_THEIR_OWN
    and any(block.language == "console" for block in blocks(page))
)


def mocks(**models):
    return "".join(f'[models.mock-{n}]\nprovider = "mock"\n{keys}\n' for n, keys in models.items())


@pytest.mark.parametrize("page", SELF_CONTAINED)
def test_a_page_works_in_an_empty_folder(bench, page):
    follow(bench, page)


def test_the_first_study_ends_in_a_report_that_keeps_it_private(bench):
    follow(bench, "getting-started.md")
    files = [path for path in (bench.folder / "site").rglob("*") if path.is_file()]
    published = "".join(path.read_text() for path in files)
    assert "Does a terse prompt help?" in published
    assert "mock/terse" in published
    for private in ("cannot pull a box", "### .##$@#", "An optimal solution"):
        assert private not in published


def test_the_tutorials_games(bench):
    put_on_path(bench, "sudoku")
    follow(bench, "plugins.md")


def test_the_pages_on_a_database_of_results(bench, monkeypatch, capsys):
    run = ("run", "-k", "5x5 or 10x10", "--levels=10", "--no-report")
    bench.config(mocks(other="skill = 0.7"))
    bench.cli(*run, "--db=gpu-box.db").ok()
    config = mocks(
        strong=f"skill = 0.9\n{PRICE}", weak="skill = 0.2", trial=f"skill = 0.5\n{PRICE}"
    )
    bench.config(config)
    bench.cli(*run).ok()
    bench.config(config.replace(PRICE, "price = { input = 2, output = 10 }", 1))
    follow(bench, "results.md")
    follow(bench, "library.md")

    # Last, since one of them adds episodes.
    monkeypatch.chdir(bench.folder)
    for program in programs("library.md"):
        exec(program, {})
    printed = capsys.readouterr().out
    assert "all these tiers" in printed
    assert printed.endswith("\nsolved\n")
