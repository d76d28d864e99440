"""Replies of the kinds that break readers: nonsense, and sound replies with something wrong."""

import json
from collections.abc import Iterator
from random import Random

from puzzlebench.api import last_object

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
_EDITS = 60


def odd_replies(sound: str, rng: Random) -> Iterator[str]:
    yield from _NONSENSE
    for _ in range(_EDITS):
        at = rng.randrange(len(sound) + 1)
        yield sound[:at] + rng.choice(("", *'0-9.,"[]{}\nx²')) + sound[at + rng.randint(0, 2) :]
    yield sound[: len(sound) // 2]

    first_key = sound.partition("{")[2].partition(":")[0].strip("\"' \n").lower()
    fields = last_object(sound, first_key) or {}
    for key, value in fields.items():
        yield json.dumps({other: fields[other] for other in fields if other != key})
        for odd in _ODD_VALUES:
            yield json.dumps(fields | {key: odd})
            if isinstance(value, list):
                yield json.dumps(fields | {key: [odd, *value[1:]]})
