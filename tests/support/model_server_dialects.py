"""How each API writes a streamed reply and an error."""

import json


def pieces(say):
    """The reply as (is it thinking, text), a few pieces to each."""
    for thinking, text in ((True, say.thinking), (False, say.text)):
        half = len(text) // 2
        yield from ((thinking, piece) for piece in (text[:half], text[half:]) if piece)
    if say.stop == "loop":
        yield from [(False, "0")] * 31


def served(call, say):
    return say.served_model or call.model


def finishes(say):
    return say.fault is None and say.stop != "loop"


def event(data, name=None):
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


def typed(kind, **fields):
    return event({"type": kind, **fields}, kind)


class Ollama:
    content_type = "application/x-ndjson"

    def error(self, say):
        return {"error": say.text}

    def stream(self, call, say, load_seconds):
        def line(message, **fields):
            message = {"role": "assistant", "content": "", **message}
            return json.dumps({"model": served(call, say), "message": message, **fields}) + "\n"

        for thinking, piece in pieces(say):
            yield line({"thinking" if thinking else "content": piece}, done=False)
        if say.fault == "error":
            yield json.dumps({"error": "the runner stopped"}) + "\n"
        if finishes(say):
            counts = {
                "prompt_eval_count": say.input_tokens,
                "prompt_eval_duration": 10**8,
                "eval_count": say.output_tokens,
                "eval_duration": 5 * 10**8,
                "load_duration": int(load_seconds * 1e9),
            }
            reason = "length" if say.stop == "cap" else "stop"
            yield line({}, done=True, done_reason=reason, **(counts if say.reports_usage else {}))


class Chat:
    content_type = "text/event-stream"

    def error(self, say):
        return {"error": {"message": say.text, "type": say.code, "code": say.code}}

    def stream(self, call, say, _):
        def chunk(choices, **fields):
            head = {
                "id": "1",
                "object": "chat.completion.chunk",
                "created": 1,
                "model": served(call, say),
            }
            return event(
                {**head, "system_fingerprint": say.fingerprint, "choices": choices, **fields}
            )

        for thinking, piece in pieces(say):
            delta = {"reasoning_content" if thinking else "content": piece}
            yield chunk([{"index": 0, "delta": delta, "finish_reason": None}])
        if say.fault == "error":
            yield event({"error": {"message": "it crashed", "code": say.code or "server_error"}})
        if finishes(say):
            reason = {"done": "stop", "cap": "length", "refusal": "content_filter"}[say.stop]
            yield chunk([{"index": 0, "delta": {}, "finish_reason": reason}])
            if say.reports_usage and call.body.get("stream_options", {}).get("include_usage"):
                yield chunk([], usage=openai_usage(say, "prompt", "completion"))
            yield "data: [DONE]\n\n"


class Responses(Chat):
    def stream(self, call, say, _):
        yield typed("response.created", response={"id": "1", "status": "in_progress"})
        answer = "refusal" if say.stop == "refusal" else "output_text"
        for thinking, piece in pieces(say):
            kind = "reasoning_summary_text" if thinking else answer
            yield typed(f"response.{kind}.delta", delta=piece)
        if say.fault == "error":
            error = {"code": say.code or "server_error", "message": "it crashed"}
            yield typed("response.failed", response={"status": "failed", "error": error})
        if finishes(say):
            response = self.whole(call, say)
            for item in response["output"]:
                yield typed("response.output_item.done", item=item)
            yield typed(f"response.{response['status']}", response=response)

    def whole(self, call, say):
        kind, field = ("refusal", "refusal") if say.stop == "refusal" else ("output_text", "text")
        message = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": kind, field: say.text}],
        }
        summary = [{"type": "summary_text", "text": say.thinking}]
        reasoning = {"type": "reasoning", "summary": summary, "encrypted_content": "sealed"}
        return {
            "object": "response",
            "model": served(call, say),
            "status": "incomplete" if say.stop == "cap" else "completed",
            "output": [reasoning] * bool(say.thinking) + [message] * bool(say.text),
            "incomplete_details": {"reason": "max_output_tokens"} if say.stop == "cap" else None,
            "usage": openai_usage(say, "input", "output") if say.reports_usage else None,
        }


def openai_usage(say, sent, received):
    cache = {"cached_tokens": say.cached_tokens, "cache_write_tokens": say.cache_write_tokens}
    return {
        f"{sent}_tokens": say.input_tokens,
        f"{sent}_tokens_details": cache,
        f"{received}_tokens": say.output_tokens,
        f"{received}_tokens_details": {"reasoning_tokens": say.reasoning_tokens},
        "total_tokens": say.input_tokens + say.output_tokens,
    }


class Messages:
    content_type = "text/event-stream"

    def error(self, say):
        return {"type": "error", "error": {"type": say.code or "api_error", "message": say.text}}

    def whole(self, call, say):
        thinking = {"type": "thinking", "thinking": say.thinking, "signature": "signed"}
        text = {"type": "text", "text": say.text}
        return {
            "id": "1",
            "type": "message",
            "role": "assistant",
            "model": served(call, say),
            "content": [thinking] * bool(say.thinking) + [text] * bool(say.text),
            "stop_reason": {"done": "end_turn", "cap": "max_tokens"}.get(say.stop, say.stop),
            "stop_details": say.category and {"category": say.category, "explanation": "Declined."},
            "usage": {
                "input_tokens": say.input_tokens - say.cached_tokens - say.cache_write_tokens,
                "cache_read_input_tokens": say.cached_tokens,
                "cache_creation_input_tokens": say.cache_write_tokens,
                "output_tokens": say.output_tokens,
                "output_tokens_details": {"thinking_tokens": say.reasoning_tokens},
            },
        }

    def stream(self, call, say, _):
        message = self.whole(call, say)
        ending = {name: message.pop(name) for name in ("stop_reason", "stop_details")}
        usage = message["usage"]
        output = {name: usage.pop(name) for name in ("output_tokens", "output_tokens_details")}
        message |= {"content": [], "usage": {**usage, "output_tokens": 1}}
        yield typed("message_start", message=message)
        for index, kind in enumerate(("thinking", "text")):
            block = [piece for thinking, piece in pieces(say) if thinking == (kind == "thinking")]
            if block:
                start = {"type": kind, kind: ""}
                yield typed("content_block_start", index=index, content_block=start)
                for piece in block:
                    delta = {"type": f"{kind}_delta", kind: piece}
                    yield typed("content_block_delta", index=index, delta=delta)
                if kind == "thinking":
                    delta = {"type": "signature_delta", "signature": "signed"}
                    yield typed("content_block_delta", index=index, delta=delta)
                yield typed("content_block_stop", index=index)
        if say.fault == "error":
            yield typed("error", error={"type": say.code or "api_error", "message": "it crashed"})
        if finishes(say):
            yield typed("message_delta", delta=ending, usage=output)
            yield typed("message_stop")


DIALECTS = {
    "/api/chat": Ollama(),
    "/chat/completions": Chat(),
    "/responses": Responses(),
    "/messages": Messages(),
    ":streamGenerateContent": Chat(),  # Gemini's, for a Say with a `stream` of its own
}
