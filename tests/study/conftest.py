from tests.core.conftest import project, registry, serve  # noqa: F401
