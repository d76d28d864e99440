"""Checks that a game keeps the promises that the harness relies on."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import product
from random import Random
from typing import Any

from puzzlebench.api import Anchor, Episode, Game, Level, Reply, last_object
from puzzlebench.play.conversation import Conversation
from puzzlebench.play.loop import Opening, as_stored
from puzzlebench.play.reading import read_reply
from puzzlebench.play.replay import replay
from puzzlebench.play.scoring import Scoring, usage_metrics
from puzzlebench.play.scripted import play_anchor
from puzzlebench.store.schema import LevelRecord, RowRecord
from puzzlebench.study.identity import anchor_row, level_key
from puzzlebench.study.plugins import Registry, load_registry
from puzzlebench.study.suites import Tier, load_suite, make_tier
from puzzlebench.study.validation import Place, suggestion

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


def check_game(name: str, *, tiers: Sequence[str] | None = None, levels: int = 2) -> None:
    """Check the first levels of a game that is installed, or in the current folder's conftest.py.

    Raises an AssertionError that names the level and the promise that it breaks.
    """
    registry = load_registry()
    why = "; ".join(registry.problems) or (
        f"{suggestion(name, registry.games)} (is the package installed, and has it an entry point "
        "in the group `puzzlebench`?)"
    )
    _require(name in registry.games, f"no game {name!r} is loaded: {why}")
    game = registry.games[name]
    _check_spelling(game)
    if game.suite is not None:
        load_suite(game.suite, registry)
    names = list(tiers or game.tiers)
    _check_levels(registry, name, names, levels)
    for tier in _tiers(registry, name, names):
        for position in range(tier.size(levels)):
            with _about(tier.level_name(position)):
                _check_level(tier, tier.level(position), registry)


def level_keys(registry: Registry, game: str, tiers: Sequence[str], levels: int) -> list[str]:
    return [
        level_key(tier, tier.level(position))
        for tier in _tiers(registry, game, tiers)
        for position in range(tier.size(levels))
    ]


def _tiers(registry: Registry, game: str, names: Sequence[str]) -> list[Tier]:
    return [make_tier(registry.games[game], name, {}, Place("check_game")) for name in names]


def _check_spelling(game: Game[Any]) -> None:
    """Catch a misspelt optional member, which would otherwise be ignored without a word."""
    members = vars(type(game))
    unused = [name for name in vars(Game) if name not in members and not name.startswith("_")]
    for name in members.keys() - vars(Game).keys():
        for meant in get_close_matches(name, unused, n=1, cutoff=0.9):
            raise AssertionError(f"the game has `{name}`; did you mean `{meant}`?")


def _check_levels(registry: Registry, game: str, tiers: Sequence[str], levels: int) -> None:
    here = level_keys(registry, game, tiers, levels)
    _require(len(set(here)) == len(here), "two levels of a tier have the same data")
    # In another process, since hash() and the order of a set differ from one to the next.
    code = (
        f"from {__name__} import level_keys, load_registry\n"
        f"print(*level_keys(load_registry(), {game!r}, {tiers!r}, {levels}))"
    )
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    there = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
    )
    _require(
        there.split()[-len(here) :] == here,
        "levels are not deterministic: seed a Random with the tier and position, and avoid hash()",
    )


def _check_level(tier: Tier, level: Level, registry: Registry) -> None:
    game = tier.game
    best = _play(tier, level, lambda state, _: game.reference(state))
    _require(
        game.win in (None, best.outcome), f"the reference ends {best.outcome!r}, not {game.win!r}"
    )
    scoring = Scoring(game, registry.scorers_for(game.name))
    for episode in (best, _play(tier, level, game.random)):
        _check_replay(tier, episode)
        _check_columns(tier, episode, scoring)
        _check_views(tier, episode, registry)
    for anchor in game.anchors():
        _play(tier, level, anchor.reply, anchor)
    _check_reader(tier, best)


def _play(
    tier: Tier,
    level: Level,
    reply: Callable[[Any, Random], str | None],
    anchor: Anchor[Any] | None = None,
) -> Episode[Any]:
    opening = Opening.of(tier.game, tier.name, level, tier.options)
    episode = play_anchor(opening, anchor or Anchor("check", "", reply), seed="check")
    _require(episode is not None, "there is no reference answer")
    assert episode is not None
    for turn in episode.turns:
        readable = turn.answer is not None and not turn.fallback
        _require(readable, f"the game cannot read its own reply {turn.calls[0].reply.text!r}")
        _require(
            turn.after is not turn.before, "`play` must return a new state, not change the old"
        )
    return episode


def _check_replay(tier: Tier, episode: Episode[Any]) -> None:
    game = tier.game
    level = LevelRecord(
        key="", game=game.name, tier=tier.name, position=0, name="", **vars(episode.level)
    )
    row = RowRecord(**anchor_row(tier, Anchor("check", "", game.random)))
    again = replay(game, level, row, Scoring(game, ()).turns(episode.turns))
    _require(
        again.outcome == episode.outcome
        and [game.view(turn.after) for turn in again.turns]
        == [game.view(turn.after) for turn in episode.turns],
        "replaying the same answers gives another state: `start` and `play` must be pure",
    )


def _check_columns(tier: Tier, episode: Episode[Any], scoring: Scoring) -> None:
    scoring.turns(episode.turns)
    metrics = {*scoring.metrics(episode, cost=None, anchor=True), *usage_metrics((), None)}
    for column in (column for scorer in scoring.scorers for column in scorer.columns):
        if not column.tiers or tier.name in column.tiers:
            for metric in filter(None, (column.metric or column.name, column.per)):
                _require(metric in metrics, f"column {column.name!r} needs a metric {metric!r}")


def _check_views(tier: Tier, episode: Episode[Any], registry: Registry) -> None:
    game = tier.game
    prompts = {condition.prompt for condition in registry.conditions[game.name].values()}
    game.frames(episode.start, episode.start)
    for turn in episode.turns:
        game.frames(turn.before, turn.after)
        game.progress(turn.before)
        for prompt in prompts:
            conversation = Conversation(game, prompt, episode.level, episode.options)
            tries = prompt.extras.tries
            conversation.ask(turn.before, 2, tries, None)  # a second attempt has the retry note
            if tries:
                conversation.ask(turn.before, 3, tries - 1, turn.answer)
    for prompt in prompts:
        if prompt.extras.turned is not None:
            turned = Opening.of(game, tier.name, episode.level, tier.options, prompt.extras).level
            outcome = _play(tier, turned, lambda state, _: game.reference(state)).outcome
            _require(game.win in (None, outcome), f"once turned, the reference ends {outcome!r}")


def _check_reader(tier: Tier, episode: Episode[Any]) -> None:
    game = tier.game
    for turn in episode.turns[:1]:
        for reply in _odd_replies(turn.calls[0].reply.text, Random(0)):
            with _about(f"on the reply {reply.text[:200]!r}"):
                answer = read_reply(game, turn.before, reply, thinking=False)
                if answer is not None:
                    game.outcome(game.play(turn.before, as_stored(answer)))


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise AssertionError(message)


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        kind = "" if isinstance(error, AssertionError) else f"{type(error).__name__}: "
        raise AssertionError(f"{subject}: {kind}{error}") from error


def _odd_replies(sound: str, rng: Random) -> Iterator[Reply]:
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
