from tests.support.fixtures import project, serve  # noqa: F401
