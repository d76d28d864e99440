"""Generates the replies of all calls in flight on one device, a token of each at a time.

`generate` cannot do this: it gives a batch one seed and one set of settings, and holds every reply
until the longest has ended. Here a reply leaves the batch when it ends. A new call joins at once
if the model's cache is one of plain attention, and otherwise waits for the next batch.
"""

import gc
import inspect
import time
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import torch
import transformers
from torch.nn.functional import pad
from transformers.cache_utils import DynamicLayer

from puzzlebench import api
from puzzlebench_providers import failures, wire
from puzzlebench_providers.hf.checkpoint import Checkpoint

_LINGER_SECONDS = 0.05  # for the other calls of a round to arrive
_WARPERS = {  # in the order in which `generate` applies them, each with the value that does nothing
    "repetition_penalty": (transformers.RepetitionPenaltyLogitsProcessor, float, 1),
    "temperature": (transformers.TemperatureLogitsWarper, float, 1),
    "top_k": (transformers.TopKLogitsWarper, int, 0),
    "top_p": (transformers.TopPLogitsWarper, float, 1),
    "min_p": (transformers.MinPLogitsWarper, float, 0),
}
_THINKING_MARKS = {
    "<think>": "</think>",
    "[THINK]": "[/THINK]",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}


@dataclass(eq=False)
class Call:
    """A request, and what has been generated for it."""

    request: api.Request
    sent: Mapping[str, Any]
    result: Future[api.Reply] = field(default_factory=Future)
    prompt: str = ""
    tokens: list[int] = field(default_factory=list)  # the prompt's, and then the reply's
    prompt_tokens: int = 0
    most_tokens: int = 0
    warpers: Sequence[Any] = ()
    generator: Any = None  # its own, so that a seed's draws do not depend on the other calls
    load_seconds: float = 0

    @property
    def source(self) -> tuple[str | None, str | None]:
        """Return what decides whether two calls can share a loaded model."""
        return self.request.facts.weights, self.request.model.options.dtype

    def end(self, result: api.Reply | Exception) -> None:
        with suppress(InvalidStateError):  # it was cancelled
            if isinstance(result, Exception):
                self.result.set_exception(result)
            else:
                self.result.set_result(result)

    def draw(self, logits: Any) -> int:
        scores = logits[None].float()
        if scores.max().isnan():
            raise api.ModelUnavailable(
                "the model gave NaN; check its weights, or set another dtype"
            )
        # Only a penalty reads the earlier tokens, which are slow to copy at every step.
        is_penalised = self.sent.get("repetition_penalty", 1) != 1
        so_far = torch.tensor([self.tokens if is_penalised else []], device=scores.device)
        for warp in self.warpers:
            scores = warp(so_far, scores)
        if not self.sent["temperature"]:
            return int(scores.argmax())
        return int(torch.multinomial(scores.softmax(-1), 1, generator=self.generator))


class Loaded:
    """A model and its tokenizer, on a device."""

    def __init__(self, call: Call, device: str) -> None:
        facts, dtype = call.request.facts, call.request.model.options.dtype
        self.source, self.device = call.source, _torch_device(device)
        folder = Path(facts.details["folder"])
        if Checkpoint(folder).digest() != facts.weights:
            raise api.ModelUnavailable(f"{folder} has changed since the run began; run again")
        transformers.logging.disable_progress_bar()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        # Most processors have no fast way to multiply in 16 bits.
        dtype = dtype or ("float32" if self.device == "cpu" else "auto")
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
            folder, dtype=dtype, trust_remote_code=False, output_loading_info=True
        )
        if missing := sorted(report["missing_keys"]):  # transformers fills them with noise
            raise api.ModelUnavailable(
                f"{folder} lacks weights such as {missing[0]}; save it again"
            )
        self.model = model.to(self.device)
        ends = model.generation_config.eos_token_id
        self.ends = {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        added = self.tokenizer.added_tokens_decoder.values()
        self._specials = [token.content for token in added if token.special]
        self._takes = inspect.signature(model.forward).parameters

    def begin(self, call: Call) -> None:
        """Turn a call's messages into tokens, and set up its sampling."""
        request, sent = call.request, call.sent
        try:
            call.prompt = self.tokenizer.apply_chat_template(
                wire.chat_messages(request),
                chat_template=request.model.options.chat_template,
                add_generation_prompt=True,
                tokenize=False,
                **sent.get("chat_template_kwargs", {}),
            )
        except jinja2.TemplateError as error:
            remedy = "give the model another chat_template, or use another prompt"
            raise api.Rejected(
                f"the chat template refuses the messages ({error}); {remedy}"
            ) from None
        call.tokens = self.tokenizer.encode(call.prompt, add_special_tokens=False, verbose=False)
        call.prompt_tokens, context = len(call.tokens), request.facts.context
        if context and call.prompt_tokens >= context:
            raise api.Rejected(
                f"the prompt has {call.prompt_tokens:,} tokens, and the model takes {context:,}; "
                "use smaller levels or a condition without history"
            )
        most = call.prompt_tokens + sent["max_new_tokens"]
        call.most_tokens = min(most, context or most)
        call.generator = torch.Generator(self.device).manual_seed(sent["seed"])
        call.warpers = [
            warper(kind(sent[name]))
            for name, (warper, kind, neutral) in _WARPERS.items()
            if sent.get(name, 0) > 0 and sent[name] != neutral
        ]

    def forward(self, tokens: Any, mask: Any, cache: Any) -> tuple[Any, Any]:
        """Return each row's logits for its next token, and the cache."""
        positions = (mask.cumsum(-1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        optional = {"position_ids": positions, "logits_to_keep": 1}
        output = self.model(
            input_ids=tokens,
            attention_mask=mask,
            cache=cache,
            use_cache=True,
            **{name: value for name, value in optional.items() if name in self._takes},
        )
        return output.logits[:, -1], output.cache

    def reply(self, call: Call) -> api.Reply:
        written = call.tokens[call.prompt_tokens :]
        is_done = written[-1] in self.ends
        whole = self.tokenizer.decode(
            written[:-1] if is_done else written, clean_up_tokenization_spaces=False
        )
        thinking, text = _split_thinking(call.prompt, whole)
        for special in self._specials:
            thinking, text = thinking.replace(special, ""), text.replace(special, "")
        return api.Reply(
            text=text,
            thinking=thinking,
            stop_reason="done" if is_done else "cap",
            usage=api.Usage(input_tokens=call.prompt_tokens, output_tokens=len(written)),
            load_seconds=call.load_seconds,
            sent=call.sent,
        )


class Rows:
    """The calls that are generated together, padded on the left to one length."""

    def __init__(self, loaded: Loaded, calls: list[Call]) -> None:
        self.loaded, self.calls = loaded, calls
        width = max(len(call.tokens) for call in calls)
        tokens = [[0] * (width - len(call.tokens)) + call.tokens for call in calls]
        mask = [[0] * (width - len(call.tokens)) + [1] * len(call.tokens) for call in calls]
        self.mask = self._tensor(mask)
        self.logits, self.cache = loaded.forward(self._tensor(tokens), self.mask, None)

    @property
    def can_be_joined(self) -> bool:
        return all(type(layer) is DynamicLayer for layer in self.cache.layers)

    def join(self, other: "Rows") -> None:
        self.calls += other.calls
        self.logits = torch.cat([self.logits, other.logits])
        self.mask = _stacked(self.mask[..., None], other.mask[..., None])[..., 0]
        for ours, theirs in zip(self.cache.layers, other.cache.layers, strict=True):
            ours.keys = _stacked(ours.keys, theirs.keys)
            ours.values = _stacked(ours.values, theirs.values)

    def step(self) -> None:
        """Add a token to each reply, let go of those that have ended, and run the model."""
        for call, logits in zip(self.calls, self.logits, strict=True):
            call.tokens.append(call.draw(logits))
            call.request.live.tokens += 1
            if call.tokens[-1] in self.loaded.ends or len(call.tokens) >= call.most_tokens:
                call.end(self.loaded.reply(call))
        kept = [row for row, call in enumerate(self.calls) if not call.result.done()]
        has_shrunk, self.calls = len(kept) < len(self.calls), [self.calls[row] for row in kept]
        if not kept:
            return
        if has_shrunk:
            self._keep(self._tensor(kept))
        self.mask = pad(self.mask, (0, 1), value=1)
        newest = self._tensor([call.tokens[-1:] for call in self.calls])
        self.logits, self.cache = self.loaded.forward(newest, self.mask, self.cache)

    def _keep(self, rows: Any) -> None:
        self.mask = self.mask[rows]
        self.cache.reorder_cache(rows)
        if self.can_be_joined:  # else the padding would grow for as long as calls keep joining
            start = int(self.mask.any(0).int().argmax())
            self.mask = self.mask[:, start:]
            for layer in self.cache.layers:
                layer.keys, layer.values = layer.keys[..., start:, :], layer.values[..., start:, :]

    def _tensor(self, values: Sequence[Any]) -> Any:
        return torch.tensor(values, device=self.loaded.device)


class Device:
    """A GPU or the CPU, which holds one model at a time and runs it on a thread of its own."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._thread = ThreadPoolExecutor(1, "puzzlebench-hf")
        self._arrived: deque[Call] = deque()  # all that other threads touch
        self._calls: list[Call] = []  # in order of arrival, whether they are in `_rows` or wait
        self._loaded: Loaded | None = None
        self._rows: Rows | None = None
        self._most_rows = 2**31  # lowered when the memory runs out

    def answer(self, request: api.Request, sent: Mapping[str, Any]) -> api.Reply:
        call = Call(request, sent)
        request.live.on_cancel(lambda: call.end(api.Outage("the call was cancelled")))
        self._arrived.append(call)
        self._thread.submit(self._work)
        return call.result.result()

    def _work(self) -> None:
        if self._arrived:
            time.sleep(_LINGER_SECONDS)
        while waiting := self._update_calls():
            first = waiting[0]
            try:
                with torch.inference_mode():
                    self._advance(first)
            except torch.OutOfMemoryError:
                self._make_room(first)
            except Exception as error:
                self._fail(first, error)
        self._rows = None

    def _update_calls(self) -> list[Call]:
        self._calls += [self._arrived.popleft() for _ in range(len(self._arrived))]
        self._calls = [call for call in self._calls if not call.result.done()]
        return self._calls

    def _advance(self, first: Call) -> None:
        """Load the model of the oldest call, or else generate a token of each of its calls."""
        if self._loaded is None or self._loaded.source != first.source:
            self._load(first)
            return
        rows = self._rows = self._rows if self._rows and self._rows.calls else None
        if (rows is None or rows.can_be_joined) and (new := self._admitted(self._loaded)):
            if rows is None:
                rows = self._rows = Rows(self._loaded, new)
            else:
                rows.join(Rows(self._loaded, new))
        if rows:
            rows.step()

    def _load(self, first: Call) -> None:
        self._loaded, self._most_rows, started = None, 2**31, time.monotonic()
        self._free_memory()
        self._loaded = Loaded(first, self._name)
        seconds = time.monotonic() - started
        for call in self._update_calls():
            call.load_seconds += seconds

    def _admitted(self, loaded: Loaded) -> list[Call]:
        running = self._rows.calls if self._rows else []
        waiting = [one for one in self._calls if one.source == loaded.source and one not in running]
        new = waiting[: self._most_rows - len(running)]
        for call in new:
            try:
                if not call.tokens:
                    loaded.begin(call)
            except api.Rejected as failure:
                call.end(failure)
        return [call for call in new if not call.result.done()]

    def _make_room(self, first: Call) -> None:
        """Go on with half as many calls at once. Each keeps the tokens that it has."""
        at_once = min(self._most_rows, sum(call.source == first.source for call in self._calls))
        self._free_memory()
        if self._loaded is None:
            remedy = "free it, or serve the model with vLLM and use openai-chat"
            self._fail(first, api.ModelUnavailable(f"it does not fit the GPU's memory; {remedy}"))
        elif at_once == 1:
            remedy = "free it, or set the model's output_limit"
            first.end(api.Rejected(f"even one reply does not fit the GPU's memory; {remedy}"))
        self._most_rows = max(1, at_once // 2)

    def _fail(self, first: Call, error: Exception) -> None:
        self._rows = None
        said = f"transformers cannot run it ({type(error).__name__}: {failures.brief(error)})"
        for call in self._update_calls():
            if call.source == first.source:
                call.end(
                    api.ModelUnavailable(str(error) if isinstance(error, api.CallFailed) else said)
                )

    def _free_memory(self) -> None:
        self._rows = None
        gc.collect()
        torch.cuda.empty_cache()


def _torch_device(name: str) -> str:
    if name == "auto":
        found = torch.accelerator.current_accelerator(check_available=True)
        return str(found or "cpu")
    if torch.device(name).index >= (count := torch.cuda.device_count()):
        raise api.ModelUnavailable(
            f"--bench-gpus names {name}, but torch {torch.__version__} sees {count} GPUs"
        )
    return name


def _stacked(one: Any, other: Any) -> Any:
    """Join two batches whose last dimension but one is the position, padding on the left."""
    width = max(one.shape[-2], other.shape[-2])
    return torch.cat([pad(each, (0, 0, width - each.shape[-2], 0)) for each in (one, other)])


def _split_thinking(prompt: str, written: str) -> tuple[str, str]:
    """Return the thinking and the text. A template may have opened the thinking itself."""
    for opening, closing in _THINKING_MARKS.items():
        if prompt.rstrip().endswith(opening) or written.lstrip().startswith(opening):
            thinking, _, text = written.lstrip().removeprefix(opening).partition(closing)
            return thinking.strip(), text.lstrip()
    return "", written
