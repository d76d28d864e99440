from tests.support.fixtures import location, project, registry, serve  # noqa: F401
