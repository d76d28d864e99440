from tests.core.conftest import location, project, registry, serve  # noqa: F401
