import shutil
from contextlib import ExitStack, closing

import pytest

from tests.results.conftest import empty_database, store  # noqa: F401
from tests.results.store import Store
from tests.support.parts import Database


@pytest.fixture
def new_store(empty_database, tmp_path):  # noqa: F811
    """Makes a store, with the made-up game, in a file of the given name or at a URL."""
    with ExitStack() as stack:

        def make(name):
            location = name if "://" in name else shutil.copy(empty_database, tmp_path / name)
            made = Store(stack.enter_context(closing(Database(location, create=True))))
            made.game()
            return made

        yield make


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def ours(request, new_store):
    on_server = request.param == "postgres"
    return new_store(request.getfixturevalue("postgres") if on_server else "ours.db")
