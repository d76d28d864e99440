import pytest


@pytest.fixture
def boxoban(shared_data, monkeypatch):
    monkeypatch.setenv("PUZZLEBENCH_BOXOBAN_DIR", str(shared_data / "boxoban"))
    return shared_data / "boxoban"
