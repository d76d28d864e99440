import os
import re
import signal
import socket

import pytest

from tests.support.bench import bench  # noqa: F401
from tests.support.needs import needed_path
from tests.support.postgres import pgbouncer, postgres, postgres_server  # noqa: F401

MODEL_VARIABLES = re.compile(
    r"^(?!PUZZLEBENCH_TEST_).*(ANTHROPIC|OPENAI|OLLAMA|CLAUDE|CODEX|AZURE|LITELLM|OPENROUTER"
    r"|_API_KEY|PYTEST_XDIST|PYTEST_CURRENT|PYTEST_ADDOPTS|PUZZLEBENCH_)"
)


def pytest_collectstart():
    # Not at import: pytest loads this file after a mistyped `pytest puzzles/` too, and
    # `make demo` installs no test tools.
    try:
        from hypothesis import settings
    except ImportError:
        pytest.exit("for the tests, run `make test`; for a benchmark, `pytest puzzles/`", 4)
    settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
    settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_real_keys(tmp_path_factory):
    """No test may see a real key, model server or cache."""
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(MODEL_VARIABLES.search, list(os.environ)):
            patch.delenv(name)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        # Bound and not listening, so a default address is refused at once.
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            for name in ("OLLAMA_HOST", "PUZZLEBENCH_BOXOBAN_URL"):
                patch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
            yield


@pytest.fixture(scope="session", autouse=True)
def children_obey_ctrl_c():
    """A shell's background job ignores SIGINT, and so would every command that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    return needed_path("PUZZLEBENCH_TEST_DATA", "third-party puzzle files")


@pytest.fixture
def boxoban(shared_data, monkeypatch):
    monkeypatch.setenv("PUZZLEBENCH_BOXOBAN_DIR", str(shared_data / "boxoban"))
    return shared_data / "boxoban"
