"""How each API writes a streamed reply and an error."""

import json


def pieces(say):
    """The reply as (is it thinking, text), a few pieces to each."""
    for thinking, text in ((True, say.thinking), (False, say.text)):
        half = len(text) // 2
        yield from ((thinking, piece) for piece in (text[:half], text[half:]) if piece)
    if say.stop == "loop":
        yield from [(False, "0")] * 31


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
            return json.dumps({"model": call.model, "message": message, **fields}) + "\n"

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
            head = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": call.model}
            return event({**head, "choices": choices, **fields})

        for thinking, piece in pieces(say):
            delta = {"reasoning_content" if thinking else "content": piece}
            yield chunk([{"index": 0, "delta": delta, "finish_reason": None}])
        if say.fault == "error":
            yield event({"error": {"message": "overloaded", "code": say.code or "server_error"}})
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
            error = {"code": say.code or "server_error", "message": "overloaded"}
            yield typed("response.failed", response={"status": "failed", "error": error})
        if finishes(say):
            status = "incomplete" if say.stop == "cap" else "completed"
            field = "refusal" if say.stop == "refusal" else "text"
            message = {"type": "message", "content": [{"type": answer, field: say.text}]}
            response = {
                "status": status,
                "output": [message] if say.text else [],
                "incomplete_details": {"reason": "max_output_tokens"}
                if say.stop == "cap"
                else None,
                "usage": openai_usage(say, "input", "output") if say.reports_usage else None,
            }
            yield typed(f"response.{status}", response=response)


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

    def stream(self, call, say, _):
        usage = {
            "input_tokens": say.input_tokens - say.cached_tokens - say.cache_write_tokens,
            "cache_read_input_tokens": say.cached_tokens,
            "cache_creation_input_tokens": say.cache_write_tokens,
            "output_tokens": 1,
        }
        message = {"id": "1", "role": "assistant", "model": call.model, "content": []}
        yield typed("message_start", message={**message, "usage": usage})
        for index, kind in enumerate(("thinking", "text")):
            block = [piece for thinking, piece in pieces(say) if thinking == (kind == "thinking")]
            if block:
                start = {"type": kind, kind: ""}
                yield typed("content_block_start", index=index, content_block=start)
                for piece in block:
                    delta = {"type": f"{kind}_delta", kind: piece}
                    yield typed("content_block_delta", index=index, delta=delta)
                yield typed("content_block_stop", index=index)
        if say.fault == "error":
            yield typed("error", error={"type": say.code or "overloaded_error", "message": "busy"})
        if finishes(say):
            reason = {"done": "end_turn", "cap": "max_tokens"}.get(say.stop, say.stop)
            details = {"thinking_tokens": say.reasoning_tokens}
            usage = {"output_tokens": say.output_tokens, "output_tokens_details": details}
            yield typed("message_delta", delta={"stop_reason": reason}, usage=usage)
            yield typed("message_stop")


DIALECTS = {
    "/api/chat": Ollama(),
    "/chat/completions": Chat(),
    "/responses": Responses(),
    "/messages": Messages(),
}
