"""How a call's messages are stored.

A call that continues a conversation stores only what it adds, after one entry that stands for the
rest. Otherwise an episode's size would grow with the square of its turns.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from puzzlebench.play.loop import Question
from puzzlebench.study.identity import Fields, message_data

# It is stored, and compared when a case resumes, so it must never change.
SO_FAR = {"role": "history", "text": "(the messages of the previous call, and its reply)"}

StoredCall = Mapping[str, Any]


def stored_messages(question: Question) -> list[Fields]:
    new = [message_data(message) for message in question.messages[question.repeated :]]
    return [dict(SO_FAR), *new] if question.repeated else new


def with_whole_messages(calls: Iterable[StoredCall]) -> Iterator[StoredCall]:
    """Yields each call with all the messages that it sent. `calls` are one episode's, in order."""
    replied: list[tuple[StoredCall, list[Fields]]] = []
    for call in calls:
        messages = call["messages"]
        if messages[:1] == [SO_FAR] and (so_far := _so_far(call, replied)):
            messages = [*so_far, *messages[1:]]
        if call["stop_reason"]:
            replied.append((call, [*messages, {"role": "assistant", "text": call["text"]}]))
        yield {**call, "messages": messages}


def _so_far(call: StoredCall, replied: Sequence[tuple[StoredCall, list[Fields]]]) -> list[Fields]:
    """The conversation that a call continued. A reply that was set aside is marked as failed."""
    if call["failure"] is None:
        return next((said for one, said in reversed(replied) if one["failure"] is None), [])
    earlier = {
        one["started"]: said
        for one, said in replied
        if one["started"] <= call["started"]
        and (one["turn"], one["attempt"]) < (call["turn"], call["attempt"])
    }
    return earlier[max(earlier)] if earlier else []
