"""`--bench-gpus`, with stand-ins for `ollama` and `nvidia-smi`. See also tests/real_server."""

import json
import os
import signal
import subprocess
import sys
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from puzzlebench import api
from puzzlebench_providers.ollama import Ollama, servers
from tests.plugins.providers.routes import route
from tests.support.processes import await_gone

SERVER = f"""#!{sys.executable} -IS
import json, os, socket

listener = socket.create_server(("127.0.0.1", int(os.environ["OLLAMA_HOST"].split(":")[1])))
page = json.dumps(dict(version="1", models=[], pid=os.getpid(), environment=dict(os.environ)))
while connection := listener.accept()[0]:
    connection.recv(65536)
    connection.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\n" + page.encode())
    connection.close()
"""
TWO_CARDS = "#!/bin/sh\necho '0, GPU-aaa, 24576'; echo '1, GPU-bbb, 49152'"


@pytest.fixture
def serve():
    """The servers here are child processes, on ports that the product picks."""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(name, text):
        (tmp_path / "bin" / name).write_text(text)
        (tmp_path / "bin" / name).chmod(0o755)

    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "models"))
    write("ollama", SERVER)
    return write


def about(url):
    with build_opener(ProxyHandler({})).open(url) as page:
        return json.load(page)


def test_a_pinned_server_for_each_card_and_one_over_all(install):
    install("nvidia-smi", TWO_CARDS)
    with Ollama().servers([0, 1]) as endpoints:
        running = [about(endpoint.url) for endpoint in endpoints]
    assert {one["environment"]["OLLAMA_VULKAN"] for one in running} == {"0"}
    assert [(one.name, one.gpus, one.memory) for one in endpoints] == [
        ("gpu0", (0,), 24 * 2**30),
        ("gpu1", (1,), 48 * 2**30),
        ("all-gpus", (0, 1), 72 * 2**30),
    ]
    pins = [one["environment"]["CUDA_VISIBLE_DEVICES"] for one in running]
    assert pins == ["GPU-aaa", "GPU-bbb", "GPU-aaa,GPU-bbb"]
    assert not any(psutil.pid_exists(one["pid"]) for one in running)


def test_one_card_and_no_nvidia_smi(install, tmp_path):
    provider = Ollama()
    with provider.servers([3]) as (endpoint,):
        assert (endpoint.name, endpoint.memory) == ("gpu3", None)
        assert about(endpoint.url)["environment"]["CUDA_VISIBLE_DEVICES"] == "3"
        with pytest.raises(api.ModelUnavailable, match=f"{tmp_path}/models.*OLLAMA_MODELS"):
            provider.inspect(route("ollama", "tiny", base_url=endpoint.url).model)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("nvidia-smi", TWO_CARDS, "no GPU 2; this machine has 0,1"),
        ("ollama", "#!/bin/sh\necho 'Error: denied' >&2; exit 1", "for gpu2: Error: denied"),
    ],
)
def test_what_stops_a_start_is_named(install, name, text, message):
    install(name, text)
    with pytest.raises(api.UserError, match=message), Ollama().servers([2]):
        pass


def test_no_ollama_program(monkeypatch, tmp_path):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    with pytest.raises(api.UserError, match="install Ollama"), Ollama().servers([0]):
        pass


def test_the_folder_with_the_models_is_found(install, monkeypatch, tmp_path):
    def pull(folder, count):
        for number in range(count):
            (folder / f"manifests/registry/library/model{number}/latest").mkdir(parents=True)
        return folder

    monkeypatch.delenv("OLLAMA_MODELS")
    monkeypatch.setattr(servers, "SERVICE_FOLDERS", [tmp_path / "service"])
    with pytest.raises(api.UserError, match="set OLLAMA_MODELS"):
        servers.models_folder()
    assert pull(tmp_path / ".ollama/models", 1) == servers.models_folder()
    assert pull(tmp_path / "service", 2) == servers.models_folder()
    install("systemctl", f"""#!/bin/sh\necho 'A=b "OLLAMA_MODELS={tmp_path}/big disk"'""")
    assert pull(tmp_path / "big disk", 3) == servers.models_folder()


def test_servers_outlive_a_ctrl_c_but_not_a_kill_9(install):
    code = """
import os, signal, time
from puzzlebench_providers.ollama import Ollama
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted\\n"))
with Ollama().servers([0]) as endpoints:
    print(endpoints[0].url, flush=True)
    for _ in range(1200):  # a signal just before one long wait would be handled only after it
        time.sleep(0.05)
"""
    pipes = {"stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True, **pipes) as run:
        url = run.stdout.readline().strip()
        os.killpg(run.pid, signal.SIGINT)
        assert run.stdout.readline() == "interrupted\n"
        server = about(url)["pid"]
        os.killpg(run.pid, signal.SIGKILL)
    await_gone([server])


@pytest.mark.parametrize(("asked", "slots"), [("", 1), ("0", 1), ("4", 4)])
def test_a_server_has_the_slots_that_the_user_asks_for(install, monkeypatch, asked, slots):
    monkeypatch.setenv("OLLAMA_NUM_PARALLEL", asked)
    with Ollama().servers([0]) as (endpoint,):
        given = about(endpoint.url)["environment"]["OLLAMA_NUM_PARALLEL"]
    assert (endpoint.slots, given) == (slots, str(slots))
