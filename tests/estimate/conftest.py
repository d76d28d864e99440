from tests.support.fixtures import location, play, project, serve  # noqa: F401
