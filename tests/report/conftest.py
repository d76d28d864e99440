import json
import shutil
from pathlib import Path

import pytest

from puzzlebench.study.plugins import Registry
from tests.report import games
from tests.report.browsing import Reader, chromium
from tests.results.store import Store
from tests.support.bench import Bench
from tests.support.parts import Database

# Its optimal solution is RR.
LEVEL = "#######\n#     #\n#@$ . #\n#     #\n#######\n"
# Move 2 of the first plan is illegal. The second plan pushes the box against the top wall.
CLUMSY = ['{"moves": "DD"}', '{"moves": "RUU"}']
CONFIG = f"""
[models.perfect]
provider = "mock"

[models.{json.dumps(games.HOSTILE)}]
provider = "mock"
replies = {json.dumps([games.HOSTILE, *CLUMSY])}
skill = 0

[models.garbled]
provider = "mock"
garbage = 1

[models.doubtful]
provider = "mock"
replies = ['{{"grid": ["#????", ".????", "?????", "?????", "?????"], "confidence": 30}}']
"""


@pytest.fixture(scope="session")
def played(tmp_path_factory):
    """A project in which four mocks have played four games, with the report that the run wrote."""
    project = Bench(tmp_path_factory.mktemp("played"))
    shutil.copy(games.__file__, project.folder / "conftest.py")
    project.config(CONFIG)
    project.write("own.xsb", LEVEL)
    tiers = {
        "sokoban": '[tiers.own]\nfile = "own.xsb"',
        "nonogram": "[tiers.5x5]\nlevels = 2",
        "stack": "[tiers.endless]\nlevels = 1\n[tiers.guess]\nlevels = 7",
        "countdown": "[tiers.three]",
    }
    suites = [project.write(f"{g}.suite.toml", f'game = "{g}"\n{t}\n') for g, t in tiers.items()]
    project.output = project.pytest(*suites, report=True).ok().output
    project.report = project.folder / "reports"
    yield project
    project.close()


@pytest.fixture
def store(tmp_path):
    """Made-up results of a game that is not installed."""
    database = Database(tmp_path / "made-up.db", create=True)
    yield Store(database)
    database.close()


@pytest.fixture
def build(store, tmp_path):
    from puzzlebench.report import build_report

    def build(**options) -> Path:
        return build_report(store.database, Registry(), tmp_path / "report", **options).parent

    return build


# Not for the session: Playwright keeps an event loop running in this thread.
@pytest.fixture(scope="module")
def shared_reader():
    with chromium() as browser:
        yield Reader(browser.new_context(offline=True).new_page())


@pytest.fixture
def reader(shared_reader):
    """Fails the test if a page logs an error or asks for anything that is not a file."""
    shared_reader.reset()
    yield shared_reader
    assert shared_reader.problems == []
