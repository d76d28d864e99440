"""Configs, scripted servers and queries for tests that make real runs."""

import json
import socket
import threading
from collections import Counter

from tests.support.model_server import Say

ONE_STEP = Say('{"step": 1}')


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def ollama(*servers, models=("tiny",), gpus=None, more=""):
    """A config with an endpoint for each server."""
    endpoints = [
        f'[endpoints.e{n}]\nurl = "{server.url}"\ngpus = {gpus[n] if gpus else [n]}\n'
        for n, server in enumerate(servers)
    ]
    return "".join([*endpoints, *(f'[models.{m}]\nprovider = "ollama"\n{more}\n' for m in models)])


def cloud(server, name="tiny", more=""):
    """A paid model, at a dollar for each thousand output tokens."""
    return (
        f'[models.{name}]\nprovider = "openai-chat"\nbase_url = "{server.url}/v1"\n'
        f"price = {{ input = 10, output = 1000 }}\n{more}\n"
    )


def episodes(project):
    """The models' episodes by level name, as (status, outcome, metrics)."""
    rows = project.query(
        "SELECT name, status, outcome, CAST(metrics AS TEXT) FROM episodes"
        " JOIN levels ON levels.key = level_key JOIN result_rows ON result_rows.key = row_key"
        " WHERE kind != 'anchor'"
    )
    return {name: (status, outcome, json.loads(text)) for name, status, outcome, text in rows}


def repeats(*servers):
    """The prompts that a model was sent more than once."""
    sent = Counter((call.model, call.prompt) for server in servers for call in server.calls)
    return {prompt: count for (_, prompt), count in sent.items() if count > 1}


class Gate:
    """Answers one step at a time, but holds the calls whose prompt has `words` until opened."""

    def __init__(self, words):
        self.words = words
        self.held = 0
        self._open = threading.Event()

    def __call__(self, call):
        if self.words in call.prompt and not self._open.is_set():
            self.held += 1
            self._open.wait(120)
        return ONE_STEP

    def open(self):
        self._open.set()
