"""Reads a reply of the chat API, as the many servers that speak it write one."""

from collections.abc import Mapping, Sequence
from typing import Any

from puzzlebench import api
from puzzlebench_providers import failures
from puzzlebench_providers.openai.common import usage_of
from puzzlebench_providers.stream import DONE, Event, Transcript, table

OLLAMA_FINGERPRINT = "fp_ollama"

_FINISH_REASONS: Mapping[api.StopReason, str] = {
    # Some servers say `tool_calls` at the end of plain text.
    "done": "stop eos eos_token end end_turn endoftext stop_sequence stop_token complete completed "
    "finished normal tool_calls function_call",
    "cap": "length model_length max_length max_tokens max_output_tokens max_new_tokens "
    "token_limit context_length context_length_exceeded model_context_window_exceeded",
    "refusal": "content_filter content_filtered refusal sensitive safety recitation blocklist "
    "prohibited_content spii guardrail_intervened error_toxic",
    "loop": "repetition repetition_detected",
}
_STOP_REASONS = {name: stop for stop, names in _FINISH_REASONS.items() for name in names.split()}
_FAULT_WORDS = ("error", "abort", "cancel", "timeout", "fail", "malformed", "insufficient", "other")


class ChatTranscript(Transcript):
    def __init__(self, sent: Mapping[str, Any], live: api.LiveCall | None = None) -> None:
        super().__init__(sent, live)
        self._is_refused = False
        self._details: list[Event] = []  # the fragments of OpenRouter's `reasoning_details`

    def take(self, event: Event) -> None:
        self.is_over = event is DONE
        self.served_model = event.get("model") or self.served_model
        self.fingerprint = event.get("system_fingerprint") or self.fingerprint
        if counts := event.get("usage") or table(event.get("x_groq")).get("usage"):
            self.usage = usage_of(counts, "prompt", "completion") or self.usage
        for choice in event.get("choices") or ():
            if not choice.get("index"):  # `raw` may ask for several replies
                self._take_choice(choice)

    def unexplained_end(self) -> api.StopReason | None:
        if self.fingerprint == OLLAMA_FINGERPRINT and not self.usage and self.ends_in_repeats():
            return "loop"
        return super().unexplained_end()

    def blocks(self) -> Sequence[Mapping[str, Any]]:
        """Join the fragments of signed or encrypted reasoning, as a signature covers a whole."""
        runs: list[list[Event]] = []
        for fragment in self._details:
            last = runs[-1][-1] if runs else {}
            # Their `index` is 0 throughout a stream, so only a seal or a new type ends a block.
            if _is_sealed(last) or last.get("type") != fragment.get("type"):
                runs.append([])
            runs[-1].append(fragment)
        blocks = [_joined_block(run) for run in runs]
        sound = [one for one in blocks if _is_sealed(one) or one.get("type") != "reasoning.text"]
        return sound if any(map(_is_sealed, sound)) else ()

    def _take_choice(self, choice: Event) -> None:
        if choice.get("error"):
            raise failures.broke_off(choice["error"])
        delta = choice.get("delta")
        if not delta and not self.has_begun and (delta := choice.get("message")):
            self.is_over = True  # the whole reply at once
        delta = delta or {}
        if thinking := delta.get("reasoning") or delta.get("reasoning_content"):
            self.add(thinking=thinking)
        if content := delta.get("content"):
            self._add_content(content)
        if details := delta.get("reasoning_details"):
            self._details += (one for one in details if table(one).get("type"))
        for call in delta.get("tool_calls") or ():
            self.add_tool_call(table(call.get("function")))
        if refusal := delta.get("refusal"):
            self._is_refused = True
            self.add(refusal)
        if (reason := choice.get("finish_reason")) and reason != "null":
            self._finish(str(reason).lower(), choice)

    def _add_content(self, content: Any, *, is_thinking: bool = False) -> None:
        """Content is text or, from Mistral, a list of parts that may hold lists of their own."""
        if isinstance(content, list):
            for part in content:
                self._add_content(part, is_thinking=is_thinking)
        elif isinstance(content, dict):
            is_thinking |= content.get("type") in ("thinking", "reasoning")
            self._add_content(content.get("thinking"), is_thinking=True)
            self._add_content(content.get("text"), is_thinking=is_thinking)
        elif is_thinking:
            self.add(thinking=content)
        else:
            self.add(content)

    def _finish(self, reason: str, choice: Event) -> None:
        # A gateway says `stop` for whatever it does not know, beside the upstream's own reason.
        extra = table(choice.get("provider_specific_fields"))
        native = str(choice.get("native_finish_reason") or extra.get("native_finish_reason") or "")
        is_fault = any(word in native.lower() for word in _FAULT_WORDS)
        if is_fault or _STOP_REASONS.get(native.lower(), "done") != "done":
            reason = native.lower()
        if reason not in _STOP_REASONS:
            raise failures.broke_off(f"it stopped for {reason}")
        # A later chunk's `stop` does not undo a cap hit.
        if self.stop_reason in (None, "done"):
            self.stop_reason = "refusal" if self._is_refused else _STOP_REASONS[reason]
            filters = table(choice.get("content_filter_results"))
            caught = ", ".join(name for name in filters if table(filters[name]).get("filtered"))
            self.refusal = caught or (None if self._is_refused else reason)


def _is_sealed(block: Event) -> bool:
    return bool(block.get("signature") or block.get("data"))


def _joined_block(fragments: Sequence[Event]) -> Event:
    block = {name: value for one in fragments for name, value in one.items() if value is not None}
    for name in block.keys() & {"text", "summary"}:
        block[name] = "".join(str(one.get(name) or "") for one in fragments)
    return block
