import shutil

import pytest

from tests.results.store import Store
from tests.support.parts import Database


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("results") / "empty.db"
    Database(path, create=True).close()
    return path


@pytest.fixture
def store(empty_database, tmp_path):
    database = Database(shutil.copy(empty_database, tmp_path))
    yield Store(database)
    database.close()
