"""The CPU that reading one long stream takes on each HTTP provider, beside a bare aiohttp client.

    python -m benchmarks.streams [--tokens 30000]

The bare client parses every event and keeps nothing. The server is another process, and sends its
events either one at a time or a hundred together, as a reader that lags behind finds them.
"""

import argparse
import asyncio
import json
import multiprocessing
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection

import aiohttp

from puzzlebench import api
from tests.plugins.providers.routes import SERVED, route
from tests.support.model_server import Call, ModelServer, Say
from tests.support.model_server_dialects import DIALECTS

PATHS = {
    "ollama": "/api/chat",
    "anthropic": "/v1/messages",
    "openai": "/v1/responses",
    "openai-chat": "/v1/chat/completions",
    "litellm-openai": "/v1/chat/completions",
}
ROUNDS = 5


def events(call: Call, tokens: int) -> Iterator[str]:
    dialect = next(one for end, one in DIALECTS.items() if call.path.endswith(end))
    whole = list(dialect.stream(call, Say("Up.", thinking=" hm hm"), 0))
    first = next(place for place, event in enumerate(whole) if " hm" in event)
    yield from (*whole[:first], *[whole[first]] * tokens, *whole[first + 2 :])


def serve(parent: Connection, tokens: int, together: int) -> None:
    def respond(call: Call) -> Say:
        each = list(events(call, tokens))
        return Say(
            pieces=["".join(each[at : at + together]) for at in range(0, len(each), together)]
        )

    with ModelServer([SERVED[name][1].rpartition("/")[2] for name in PATHS], respond) as server:
        parent.send(server.url)
        parent.recv()


async def bare(url: str, model: str) -> None:
    body = {"model": model, "messages": [{"role": "user", "content": "Go."}]}
    async with aiohttp.ClientSession() as session, session.post(url, json=body) as response:
        rest = b""
        async for chunk in response.content.iter_any():
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                if (data := line.removeprefix(b"data: ")).startswith(b"{"):
                    json.loads(data)


async def least_cpu(read: Callable[[], Awaitable[object]]) -> float:
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        await read()
        times.append(time.process_time() - start)
    return min(times)


def compare(name: str, url: str, tokens: int) -> str:
    provider, model, path, _ = SERVED[name]
    way = route(provider, model, base_url=url + path)
    request = way.request(api.Settings(max_tokens=2 * tokens))
    ours = asyncio.run(least_cpu(partial(way.provider.call, request)))
    floor = asyncio.run(least_cpu(partial(bare, url + PATHS[name], model.rpartition("/")[2])))
    return f"{name:15} {ours * 1000:5.0f} ms, bare {floor * 1000:5.0f} ms: {ours / floor:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=30_000)
    tokens = parser.parse_args().tokens
    for together in (1, 100):
        print(f"{tokens:,} tokens, sent {together} at a time")
        ours, theirs = multiprocessing.Pipe()
        server = multiprocessing.Process(target=serve, args=(theirs, tokens, together), daemon=True)
        server.start()
        url = ours.recv()
        for name in PATHS:
            print(" ", compare(name, url, tokens), flush=True)
        ours.send("end")
        server.join()


if __name__ == "__main__":
    main()
