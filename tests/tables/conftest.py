from tests.results.conftest import empty_database, store  # noqa: F401
