"""Reads a reply of Ollama's native API."""

from puzzlebench import api
from puzzlebench_providers.events import Event, count, table
from puzzlebench_providers.transcript import Transcript


class OllamaTranscript(Transcript):
    def take(self, event: Event) -> None:
        message = table(event.get("message"))
        self.add(message.get("content"), message.get("thinking"))
        self.served_model = event.get("model") or self.served_model
        self.is_over = bool(event.get("done"))
        # Any other reason (`load`, `unload`, none) means that the model never finished.
        if self.is_over and event.get("done_reason") in ("stop", "length"):
            self.stop_reason = "cap" if event["done_reason"] == "length" else "done"
            self.load_seconds = seconds(event.get("load_duration")) or 0
            self.usage = api.Usage(
                input_tokens=count(event.get("prompt_eval_count")),
                cached_tokens=count(event.get("prompt_eval_cached_count")),
                output_tokens=count(event.get("eval_count")),
            )

    def unexplained_end(self) -> api.StopReason | None:
        # This is how servers before September 2026 give up on a model that repeats itself.
        return "loop" if not self.is_over and self.ends_in_repeats() else None


def seconds(nanoseconds: object) -> float | None:
    return nanoseconds / 1e9 if isinstance(nanoseconds, int | float) and nanoseconds > 0 else None
