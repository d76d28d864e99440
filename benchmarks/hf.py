"""Compares the `hf` provider, with 16 calls in flight, to a plain loop of `generate`.

    python benchmarks/hf.py [MODEL] [--calls 16] [--tokens 128] [--threads 1]

Both answer the first prompts of a Sokoban tier greedily, in the same precision, with the model
already loaded. The time includes reading the prompts.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import torch
import transformers

import puzzlebench
from puzzlebench import api
from puzzlebench_providers.hf import HuggingFace

Chat = list[dict[str, str]]


def first_prompts(count: int) -> list[Chat]:
    chats: dict[str, Chat] = {}

    def note(messages: Chat) -> str:
        chats.setdefault(str(messages), messages)
        raise api.Rejected("only the prompt is wanted")

    with tempfile.TemporaryDirectory() as folder:
        where = {"config": {}, "db": Path(folder) / "prompts.db", "progress": False}
        puzzlebench.run({"note": note}, game="sokoban", tier="fresh-short", levels=count, **where)
    return list(chats.values())


def with_provider(model_id: str, chats: list[Chat], most: int) -> tuple[Callable[[], int], str]:
    provider = HuggingFace()
    model = api.Model(name="hf", id=model_id, options=provider.options())
    facts, settings = provider.inspect(model), api.Settings(max_tokens=most, temperature=0)
    messages = [[api.Message(one["role"], one["content"]) for one in chat] for chat in chats]
    requests = [
        api.Request(model=model, facts=facts, messages=one, settings=settings) for one in messages
    ]
    provider.call(replace(requests[0], settings=replace(settings, max_tokens=1)))

    def answer() -> int:
        with ThreadPoolExecutor(len(requests)) as pool:
            return sum(reply.usage.output_tokens for reply in pool.map(provider.call, requests))

    return answer, facts.details["folder"]


def with_generate(folder: str, chats: list[Chat], most: int) -> Callable[[], int]:
    device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    dtype = "float32" if device == "cpu" else "auto"
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype).to(device)

    def answer(chat: Chat) -> int:
        given = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**given.to(device), max_new_tokens=most, do_sample=False)
        return tokens.shape[1] - given.input_ids.shape[1]

    return lambda: sum(map(answer, chats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--calls", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    chats = first_prompts(options.calls)
    ours, folder = with_provider(options.model, chats, options.tokens)
    for name, answer in (("hf", ours), ("generate", with_generate(folder, chats, options.tokens))):
        started, cpu = time.monotonic(), time.process_time()
        tokens = answer()
        seconds, cpu = time.monotonic() - started, time.process_time() - cpu
        print(
            f"{name:9} {tokens:6,} tokens in {seconds:6.1f} s: {tokens / seconds:6.1f} a second, "
            f"{tokens / cpu:6.1f} a second of CPU",
            flush=True,
        )


if __name__ == "__main__":
    main()
