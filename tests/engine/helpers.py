import threading
from random import Random

from tests.support.model_server import Say

PRICE = {"input": 10, "output": 1000}


def chat(server, **keys):
    """The table of a paid model, at a dollar for each thousand output tokens."""
    table = {"provider": "openai-chat", "base_url": f"{server.url}/v1", "price": PRICE}
    return {"tiny": table | keys}


def varied(call):
    """A reply that depends only on the request, and is sometimes unreadable."""
    rng = Random(call.model + call.prompt)
    return Say("no idea" if rng.random() < 0.2 else f'{{"step": {rng.randint(1, 3)}}}')


def played(results, model="tiny"):
    """What must not depend on how the calls travelled."""
    fields = ("level", "repeat", "turn", "answer", "fallback")
    turns = sorted([turn[name] for name in fields] for turn in results.turns(model=model))
    fields = ("level", "repeat", "outcome", "calls", "output_tokens")
    return turns, sorted([one[name] for name in fields] for one in results.episodes(model=model))


def finished(results, model="tiny"):
    """For each of the model's episodes, whether it was played to its end."""
    return [episode["outcome"] != "aborted" for episode in results.episodes(model=model)]


class Crowd:
    """Holds every call until `size` are in flight, and counts the most that ever were."""

    def __init__(self, size, respond=varied):
        self.size, self.respond = size, respond
        self.now = self.peak = 0
        self.full, self._lock = threading.Event(), threading.Lock()

    def __call__(self, call):
        with self._lock:
            self.now += 1
            self.peak = max(self.peak, self.now)
        if self.peak >= self.size:
            self.full.set()
        self.full.wait(30)
        try:
            return self.respond(call)
        finally:
            with self._lock:
                self.now -= 1
