"""Replies of the kinds that break readers: nonsense, and sound replies with something wrong."""

import json
from collections.abc import Iterator
from itertools import product
from random import Random

from puzzlebench.api import Reply, last_object

_NONSENSE = (
    "",
    " \n",
    "{}",
    "[]",
    "null",
    "{",
    "-1",
    "9" * 5000,
    "²٣é🙂",
    "%s {0} {{ x }}",
    "#" * 9999,
)
_ODD_VALUES: tuple[object, ...] = (
    None,
    True,
    -1,
    0.5,
    10**30,
    "",
    "x",
    "²",
    [],
    [None],
    [[]],
    ["x"],
    {},
    {"a": 1},
)
# The forms, other than a JSON object, in which the shared reading rules find a value.
_FORMS = ("\\boxed{{{value}}}", "<answer>{value}</answer>", "{key}: {value}")
_EDITS = 60


def odd_replies(sound: str, rng: Random) -> Iterator[Reply]:
    """Make replies from a sound one. A game may call any unreadable, but must not raise."""
    for text in _odd_texts(sound, rng):
        yield Reply(text=text)
    for length in range(0, len(sound), 1 + len(sound) // _EDITS):
        yield Reply(text=sound[:length], stop_reason="cap")


def _odd_texts(sound: str, rng: Random) -> Iterator[str]:
    yield from _NONSENSE
    for _ in range(_EDITS):
        at = rng.randrange(len(sound) + 1)
        yield sound[:at] + rng.choice(("", *'0-9.,"[]{}\nx²')) + sound[at + rng.randint(0, 2) :]
    yield sound[: len(sound) // 2]

    first_key = sound.partition("{")[2].partition(":")[0].strip("\"' \n").lower()
    fields = last_object(sound, first_key) or {}
    for key, value in fields.items():
        yield json.dumps({other: fields[other] for other in fields if other != key})
        for form, odd in product(_FORMS, (value, *_ODD_VALUES)):
            yield form.format(key=key, value=json.dumps(odd))
        for odd in _ODD_VALUES:
            yield json.dumps(fields | {key: odd})
            if isinstance(value, list):
                yield json.dumps(fields | {key: [odd, *value[1:]]})
