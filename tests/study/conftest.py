from tests.support.fixtures import project, registry, serve  # noqa: F401
