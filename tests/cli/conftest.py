from tests.curate.conftest import empty_database, new_store, ours, store  # noqa: F401
