"""The `hf` provider, on a real model and on tiny random ones that borrow its tokenizer."""

import json
import os
import shutil
import sqlite3
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

import puzzlebench
from puzzlebench import api
from tests.plugins.providers.routes import route
from tests.support import countdown
from tests.support.needs import needed_path

pytestmark = pytest.mark.slow

GREEDY = api.Settings(max_tokens=12, temperature=0)
SMALL = {
    "vocab_size": 49152,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "initializer_range": 1.0,  # so that every token of the prompt matters
    "eos_token_id": 2,
}
# Plain attention, which calls can join at any token, and two caches that they cannot.
KINDS = {
    "llama": {},
    "mistral": {"sliding_window": 8},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


@pytest.fixture(scope="module")
def smol():
    folder = needed_path("PUZZLEBENCH_TEST_HF", "the extra `hf` and a model from .ci/hf")
    import torch

    torch.set_num_threads(1)
    return folder


@pytest.fixture
def save(smol, tmp_path):
    import torch
    import transformers

    def save(name, kind="llama"):
        torch.manual_seed(len(list(tmp_path.rglob("config.json"))))
        config = transformers.AutoConfig.for_model(kind, **SMALL, **KINDS[kind])
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path / name)
        for file in smol.glob("tokenizer*"):
            shutil.copy(file, tmp_path / name)
        return tmp_path / name

    return save


@pytest.fixture
def play(tmp_path):
    config = {"conditions": {"brief": {"max_tokens": 3}}}
    arguments = {"game": "countdown", "tier": "easy", "condition": "brief", "levels": 2}
    return partial(
        puzzlebench.run, **arguments, config=config, db=tmp_path / "hf.db", plugins=[countdown]
    )


def asking(text):
    return [api.Message("user", text)]


def generated(folder, prompts, most):
    """Return what transformers' own greedy `generate` writes for each prompt alone."""
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    texts = []
    for prompt, cap in zip(prompts, most, strict=True):
        chat = [{"role": "user", "content": prompt}]
        given = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**given, max_new_tokens=cap, do_sample=False)[0]
        texts.append(tokenizer.decode(tokens[given.input_ids.shape[1] :], skip_special_tokens=True))
    return texts


def together(way, requests):
    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(way.provider.call, requests))


@pytest.fixture
def on_forward(smol):
    """Register a function that sees the number of rows whenever a model reads tokens."""
    import torch

    hooks = []

    def register(function):
        def hook(module, arguments):
            if isinstance(module, torch.nn.Embedding):
                function(len(arguments[0]))

        hooks.append(torch.nn.modules.module.register_module_forward_pre_hook(hook))

    yield register
    for hook in hooks:
        hook.remove()


def test_a_real_model_answers_through_its_chat_template(smol):
    way = route("hf", str(smol))
    question = asking("What is the capital of France?")
    whole, cut = together(
        way, [way.request(replace(GREEDY, max_tokens=cap), question) for cap in (20, 3)]
    )
    assert (whole.text, whole.stop_reason) == ("The capital of France is Paris.", "done")
    assert (cut.text, cut.stop_reason) == ("The capital of", "cap")
    assert whole.usage == api.Usage(input_tokens=37, output_tokens=8)


def test_a_real_model_plays_a_level(smol, play):
    results = play({"smol": {"provider": "hf", "id": str(smol)}}, levels=1)
    (episode,) = results.episodes(model="smol")
    assert episode["outcome"] == "won_by_fallback"  # three tokens hold no answer
    assert episode["output_tokens"] == 3 * episode["calls"]


@pytest.mark.parametrize("kind", KINDS)
def test_calls_that_come_and_go_get_what_generate_gives_each_alone(save, on_forward, kind):
    folder = save("model", kind)
    prompts, caps = [f"Count {'on ' * n}" for n in (9, 1, 14, 4)], [4, 14, 7, 12]
    expected, way = generated(folder, prompts, caps), route("hf", str(folder))
    requests = [
        way.request(replace(GREEDY, max_tokens=cap), asking(prompt))
        for prompt, cap in zip(prompts, caps, strict=True)
    ]
    sizes, late = [], []
    with ThreadPoolExecutor(2) as pool:

        def send_two_more(rows):
            sizes.append(rows)
            if len(sizes) == 2:
                late.extend(pool.submit(way.provider.call, one) for one in requests[2:])
                threading.Event().wait(0.2)

        on_forward(send_two_more)
        replies = together(way, requests[:2]) + [one.result() for one in late]
    assert [reply.text for reply in replies] == expected
    assert max(sizes) == (4 if kind == "llama" else 2)


def test_a_seed_fixes_a_reply_whatever_else_is_in_flight(save):
    way = route("hf", str(save("model")))
    sampled = api.Settings(max_tokens=8, temperature=5, top_p=0.9)
    requests = [way.request(sampled, asking("Go"), seed=seed) for seed in (1, 2)]
    only_the_best = way.request(replace(sampled, top_k=1), asking("Go"))
    greedy = way.request(replace(sampled, temperature=0), asking("Go"))
    one, two, best, plain = (it.text for it in together(way, [*requests, only_the_best, greedy]))
    assert way.provider.call(requests[0]).text == one
    assert len({one, two, best}) == 3
    assert best == plain


def test_what_a_condition_leaves_open_is_as_the_maker_set_it(save):
    folder = save("model")
    makers = {"do_sample": True, "temperature": 0.6, "top_k": 20, "eos_token_id": 2}
    (folder / "generation_config.json").write_text(json.dumps(makers))
    way = route("hf", str(folder))
    sent = way.call(api.Settings(max_tokens=1, top_k=5)).sent
    assert (sent["temperature"], sent["top_k"]) == (0.6, 5)
    assert way.adapt(api.Settings(max_tokens=32768)).max_tokens == 192
    with pytest.raises(api.Rejected, match="the model takes 256"):
        way.call(GREEDY, messages=asking("long " * 300))


def test_thinking_is_switched_through_the_template_and_kept_out_of_the_text(save):
    template = "{{ messages[-1].content }}{% if enable_thinking %}<think>{% endif %}"
    way = route("hf", str(save("model")), chat_template=template)
    on, off = (way.call(replace(GREEDY, thinking=it)) for it in (True, False))
    assert (bool(on.thinking), on.text) == (True, "")
    assert (off.thinking, bool(off.text)) == ("", True)


def test_when_memory_runs_out_fewer_calls_run_at_once_and_none_is_lost(save, on_forward):
    import torch

    folder, prompts = save("model"), ["a", "b b", "c c c", "d"]
    expected, way, sizes = generated(folder, prompts, [12] * 4), route("hf", str(folder)), []

    def run_out(rows):
        sizes.append(rows)
        if rows > 1 and len(sizes) > 3:
            raise torch.OutOfMemoryError

    on_forward(run_out)
    replies = together(way, [way.request(GREEDY, asking(prompt)) for prompt in prompts])
    assert [reply.text for reply in replies] == expected
    assert (max(sizes), sizes[-1]) == (4, 1)


def test_a_cancelled_call_ends_and_leaves_the_others(save, on_forward):
    way = route("hf", str(save("model")))
    cancelled, other = (way.request(GREEDY, asking(text)) for text in "ab")
    on_forward(lambda _: cancelled.live.tokens == 2 and cancelled.live.cancel())
    with ThreadPoolExecutor(2) as pool:
        first, second = (pool.submit(way.provider.call, one) for one in (cancelled, other))
    assert isinstance(first.exception(), api.Outage)
    assert second.result().usage.output_tokens == 12


def test_the_weights_identify_a_model_and_its_trainers_state_does_not(save, tmp_path):
    folder, other = save("model"), save("other")
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "trainer_state.json").write_text("{}")
    way = route("hf", str(copy))
    before = way.request(GREEDY)
    assert route("hf", str(folder)).inspect().weights == before.facts.weights
    times = (copy / "model.safetensors").stat()
    shutil.copy(other / "model.safetensors", copy)
    os.utime(copy / "model.safetensors", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert way.inspect().weights != before.facts.weights
    with pytest.raises(api.ModelUnavailable, match="has changed"):
        way.provider.call(replace(before, facts=replace(before.facts, weights="not loaded")))


def test_a_folder_that_cannot_be_played_is_refused_with_the_remedy(save, tmp_path):
    def refusal(folder, **keys):
        with pytest.raises(api.ModelUnavailable) as caught:
            route("hf", str(folder), **keys).call(GREEDY)
        return str(caught.value)

    folder = save("run/checkpoint-1")
    assert "run/checkpoint-*" in refusal(tmp_path / "run")
    assert "raw.num_beams" in refusal(folder, raw={"num_beams": 2})
    assert "--bench-gpus names cuda:99" in refusal(folder, base_url="cuda:99")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    assert "lacks weights" in refusal(folder)
    (folder / "tokenizer_config.json").write_text("{}")
    assert "chat_template" in refusal(folder)
    (folder / "adapter_config.json").write_text("{}")
    assert "merge it" in refusal(folder)


def test_checkpoints_get_a_row_each_and_are_loaded_one_at_a_time(save, play, tmp_path, monkeypatch):
    import transformers

    for step in (100, 20):
        save(f"run1/checkpoint-{step}")
    held, most_held, load = [], [], transformers.AutoModelForCausalLM.from_pretrained

    def counted_load(*arguments, **options):
        most_held.append(sum(model() is not None for model in held))
        model, report = load(*arguments, **options)
        held.append(weakref.ref(model))
        return model, report

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", counted_load)
    monkeypatch.chdir(tmp_path)
    play("hf/run1/checkpoint-*", repeats=10)
    assert most_held == [0, 0]
    with closing(sqlite3.connect(tmp_path / "hf.db")) as database:
        rows = database.execute("SELECT model, series, step FROM result_rows WHERE weights != ''")
        assert set(rows) == {
            (f"run1/checkpoint-{step}", "run1/checkpoint-*", step) for step in (20, 100)
        }


PRETENDED_GPUS = """
import os, pathlib
from puzzlebench_providers.hf.provider import HuggingFace

def prepare(self, model, prepare=HuggingFace.prepare):
    from puzzlebench_providers.hf import generation
    generation._torch_device = lambda name: pathlib.Path(f"{name} {os.getpid()}").touch() or "cpu"
    prepare(self, model)

HuggingFace.prepare = prepare
"""


def test_each_worker_holds_a_hub_model_on_a_gpu_of_its_own(save, bench, tmp_path):
    """With no GPU to test on, each device that a worker asks for is noted and is then the CPU."""
    commit = "a" * 40
    save(f"hub/models--org--tiny/snapshots/{commit}")
    (tmp_path / "hub/models--org--tiny/refs").mkdir()
    (tmp_path / "hub/models--org--tiny/refs/main").write_text(commit)
    bench.env |= {
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": "1",
        "OMP_NUM_THREADS": "1",
    }
    bench.write("conftest.py", Path(countdown.__file__).read_text() + PRETENDED_GPUS)
    bench.write("suites/count.suite.toml", 'game = "countdown"\n[tiers.easy]\n')
    bench.config("[conditions.brief]\nmax_tokens = 2")
    options = ("--bench-condition=brief", "--bench-repeats=20", "--bench-gpus=0,1", "-n2")
    bench.pytest("suites", "--bench-model=hf/org/tiny", *options).ok()
    devices, workers = zip(*(one.name.split() for one in bench.folder.glob("cuda:*")), strict=True)
    assert (sorted(devices), len(set(workers))) == (["cuda:0", "cuda:1"], 2)

    missing = bench.pytest("suites", "--bench-model=hf/org/absent")
    assert "could not be fetched from the Hugging Face Hub" in missing.output
