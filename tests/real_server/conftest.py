"""A real Ollama server with a real, tiny model. `.ci/ollama DIR` installs both."""

import pytest

from puzzlebench_providers.ollama import Ollama
from tests.support.needs import needed_path


@pytest.fixture(scope="package")
def ollama_variables(tmp_path_factory):
    folder = needed_path("PUZZLEBENCH_TEST_OLLAMA", "Ollama and a model (see .ci/ollama)").resolve()
    return {
        "PATH": str(folder / "env/bin"),  # no nvidia-smi, so that any GPU numbers will do
        "OLLAMA_MODELS": str(folder / "models"),
        "HOME": str(tmp_path_factory.mktemp("home")),
    }


@pytest.fixture(scope="package")
def ollama_url(ollama_variables):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ollama_variables.items():
            patch.setenv(name, value)
        with Ollama().servers([0]) as (endpoint,):
            patch.undo()
            yield endpoint.url
