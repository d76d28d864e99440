"""Grades replies that were made elsewhere, each as the only turn of its level.

The lines of the file are first put in a temporary table and sorted by level. So each level is
started once, whatever their order, and memory does not grow with the file.
"""

import json
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from puzzlebench.api import Call, CallFailed, Level, Reply, UserError
from puzzlebench.play.loop import Opening
from puzzlebench.play.scoring import Scoring
from puzzlebench.play.scripted import IMPORTED, anchor_result, play_imported
from puzzlebench.store.database import Database, StoreFailed, lock
from puzzlebench.store.episodes import BLANK_CALL, new_episode
from puzzlebench.store.rows import record_game, record_rows, record_run_without_calls, stored_row
from puzzlebench.store.schema import CALLS, EPISODES, EpisodeRecord, LevelRecord
from puzzlebench.study import identity
from puzzlebench.study.canonical import digest
from puzzlebench.study.config import Config
from puzzlebench.study.config_tables import MAX_LEVELS
from puzzlebench.study.identity import Fields
from puzzlebench.study.plugins import explained
from puzzlebench.study.redaction import Redactor
from puzzlebench.study.suites import Tier
from puzzlebench.study.text import counted, with_progress
from puzzlebench.study.validation import suggestion

_FIELDS = ("model", "tier", "level", "reply")
_LONGEST_LINE = 20_000_000  # characters
_LONGEST_NAME = 200
_COMMIT_SECONDS = 1
_MOST_UNCOMMITTED = 200
_GRADING_LOCK = 0x67726164

_IMPORTED_CALL = BLANK_CALL | {
    "turn": 1,
    "attempt": 1,
    "seconds": 0,
    "stop_reason": "done",
    "batch_key": IMPORTED,
    "messages": [],
}

_SCRATCH = "CREATE TABLE lines (number INTEGER PRIMARY KEY, tier, position, model, digest, reply)"
_ADD_LINE = "INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?)"
_REPLY = "SELECT reply FROM lines WHERE number = ?"
# The last column identifies a reply. It counts equal ones, as two samples may be the same text.
_BY_LEVEL = """
    SELECT tier, position, model, number, digest || '/' ||
        row_number() OVER (PARTITION BY tier, position, model, digest ORDER BY number)
    FROM lines ORDER BY tier, position, model, number
"""
_GRADED = (
    sa.select(EPISODES.c.key, EPISODES.c.status)
    .join_from(CALLS, EPISODES)
    .where(CALLS.c.key == sa.bindparam("call"))
)
_EPISODE = sa.select(EPISODES.c.key).where(EPISODES.c.key == sa.bindparam("episode"))
_REGRADE = sa.update(EPISODES).where(EPISODES.c.key == sa.bindparam("episode"))


@dataclass
class Graded:
    """What grading a file did."""

    outcomes: dict[str, Counter[str]] = field(default_factory=dict)  # by row and tier
    known: int = 0  # replies that were graded before
    repeats: int = 0  # replies to a level that their model had answered already
    bad: int = 0
    notices: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        for place, outcomes in sorted(self.outcomes.items()):
            counts = (f"{n} {name.replace('_', ' ')}" for name, n in outcomes.most_common())
            yield f"{place}: {', '.join(counts)}"
        new = sum(outcomes.total() for outcomes in self.outcomes.values())
        yield (
            f"Graded {counted(new, 'line')}."
            + f" Already in the database: {self.known}." * bool(self.known)
            + f" Could not be graded: {self.bad}." * bool(self.bad)
        )
        yield from self.notices
        if self.repeats:
            yield f"Stored as repeats, since their models had answered the level: {self.repeats}."


def grade_file(
    path: Path,
    tiers: Sequence[Tier],
    config: Config,
    open_database: Callable[[], Database],
    say: Callable[[str], None],
) -> Graded:
    """Grade each line that is not graded yet. `say` is told of bad lines, and of progress."""
    graded = Graded()

    def refuse(number: int, problem: Exception) -> None:
        graded.bad += 1
        why = problem if isinstance(problem, UserError | CallFailed) else explained(problem)
        say(f"{path}, line {number}: {why}")

    with closing(sqlite3.connect("")) as scratch:
        scratch.execute(_SCRATCH)
        scratch.executemany(_ADD_LINE, _sound_lines(path, tiers, config.redactor(), refuse))
        total = scratch.total_changes
        if not total:
            if not graded.bad:
                raise UserError(f"{path} has no line to grade")
            return graded
        grader = _Grader(open_database(), config, graded)
        level, lines = None, scratch.execute(_BY_LEVEL)
        for tier, position, model, number, reply_id in with_progress(lines, total, "lines", say):
            if level is None or (level.tier, level.position) != (tiers[tier], position):
                level = _Level(tiers[tier], position)
            [reply] = scratch.execute(_REPLY, [number]).fetchone()
            try:
                grader.grade(level, model, reply, reply_id)
            except StoreFailed:
                raise
            except Exception as problem:
                refuse(number, problem)
            grader.commit_if_due()
        grader.commit()
    return graded


def _sound_lines(
    path: Path, tiers: Sequence[Tier], redactor: Redactor, refuse: Callable[[int, Exception], None]
) -> Iterator[tuple[int, int, int, str, str, str]]:
    """Yield the values for the temporary table of each line that names a level."""
    finder = _LevelFinder(tiers)
    for number, text in _numbered_lines(path):
        try:
            line = _parsed(text)
            tier, position = finder.find(line)
        except Exception as problem:
            refuse(number, problem)
        else:
            reply = redactor.reply(line["reply"])
            yield number, tier, position, line["model"], digest(reply), reply


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank. One that is too long is cut short."""
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for number in count(1):
                text = rest = file.readline(_LONGEST_LINE)
                while len(rest) == _LONGEST_LINE and not rest.endswith("\n"):
                    rest = file.readline(_LONGEST_LINE)
                if not text:
                    return
                if number == 1 and "\0" in text:
                    raise UserError(f"{path}: not UTF-8 text; save it as JSON Lines, in UTF-8")
                if text.strip():
                    yield number, text
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None


def _parsed(text: str) -> dict[str, Any]:
    if len(text) >= _LONGEST_LINE:
        raise UserError(f"it is longer than {_LONGEST_LINE:,} characters")
    try:
        line = json.loads(text.encode())
    except UnicodeError:
        raise UserError("it is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        why = f"{error.msg} at column {error.colno}"
        raise UserError(f"it is not JSON ({why}); write one object on each line") from None
    except (ValueError, RecursionError):
        raise UserError("a number or a nesting in it is too large") from None
    if not isinstance(line, dict):
        raise UserError(f"it is not an object with the fields {', '.join(_FIELDS)}")
    for name in _FIELDS:
        if name not in line:
            raise UserError(f"it has no {name!r}; a line needs {', '.join(_FIELDS)}")
        if not isinstance(line[name], str):
            raise UserError(f"its {name!r} must be a string")
    model = line["model"] = line["model"].strip()
    if not (model and model.isprintable() and len(model) <= _LONGEST_NAME):
        raise UserError(f"its 'model' must be printable text of 1 to {_LONGEST_NAME} characters")
    return line


class _LevelFinder:
    """Finds the level that a line names."""

    def __init__(self, tiers: Sequence[Tier]) -> None:
        self._tiers = tiers
        self._aliases: dict[Tier, dict[str, list[int]]] = {}

    def find(self, line: Mapping[str, Any]) -> tuple[int, int]:
        """Return the index of the line's tier, and the level's position in it."""
        name, level, game = line["tier"].strip(), line["level"].strip(), line.get("game")
        found = [at for at, tier in enumerate(self._tiers) if tier.name == name]
        if not found:
            known = suggestion(name, dict.fromkeys(tier.name for tier in self._tiers))
            raise UserError(f"no tier {name[:60]!r} (for one of your own, name its suite); {known}")
        if len(found) > 1:
            found = [at for at in found if self._tiers[at].game.name == game]
        if len(found) != 1:
            raise UserError(f"several suites have a tier {name!r}; name one, or add a 'game' field")
        return found[0], self._position(self._tiers[found[0]], level)

    def _position(self, tier: Tier, level: str) -> int:
        named = self._by_alias(tier).get(level, []) if tier.from_file else []
        numbered = re.fullmatch(rf"{re.escape(tier.name)}-([0-9]{{1,9}})", level)
        size = tier.size(MAX_LEVELS)
        if numbered and int(numbered[1]) < size:
            named = [*{*named, int(numbered[1])}]
        if len(named) > 1:
            levels = " and ".join(map(tier.level_name, sorted(named)[:2]))
            raise UserError(f"{level!r} could be either of the levels {levels}; rename the files")
        if not named:
            stems = ", or by the stems of their files" * tier.from_file
            raise UserError(
                f"{tier.name} has no level {level[:60]!r}; its levels go by "
                f"{tier.level_name(0)} to {tier.level_name(size - 1)}{stems}"
            )
        return named[0]

    def _by_alias(self, tier: Tier) -> Mapping[str, list[int]]:
        if tier not in self._aliases:
            stems = tier.levels.stems
            if not stems and tier.levels.available == 1:
                stems = [value.stem for _, value in tier.options if isinstance(value, Path)][:1]
            aliases = self._aliases[tier] = {}
            for position, stem in enumerate(stems):
                aliases.setdefault(stem, []).append(position)
        return self._aliases[tier]


class _Level:
    """A level, which is loaded and started only if a reply needs it."""

    def __init__(self, tier: Tier, position: int) -> None:
        self.tier, self.position = tier, position
        self.has_anchors = False
        self.free_repeats: dict[str, int] = {}  # by row: no lower repeat is free
        self._failure: Exception | None = None

    @cached_property
    def content(self) -> Level:
        if self._failure:  # a download or a search is not tried again for each reply
            raise self._failure.with_traceback(None)
        try:
            return self.tier.level(self.position)
        except (UserError, CallFailed) as failure:
            self._failure = failure
            raise

    @cached_property
    def record(self) -> Fields:
        return identity.level_record(self.tier, self.position, self.content)

    @cached_property
    def opening(self) -> Opening:
        return Opening.of(self.tier.game, self.tier.name, self.content, self.tier.options)

    @cached_property
    def opening_for_one_turn(self) -> Opening:
        return self.opening.with_options(self.tier.game.one_turn_options)


@dataclass(frozen=True)
class _Played:
    """A graded reply that is not stored yet."""

    level: _Level
    row: Fields
    call_key: str
    reply: str
    result: Fields


class _Grader:
    """Plays replies, and stores them a few at a time."""

    def __init__(self, database: Database, config: Config, graded: Graded) -> None:
        self._database, self._registry, self._graded = database, config.registry, graded
        self._rows: dict[tuple[Tier, str], Fields] = {}
        self._anchor_rows: dict[Tier, list[Fields]] = {}
        self._stored_keys: set[str] = set()  # of rows, and the names of games
        self._played: list[_Played] = []
        self._anchors: list[tuple[_Level, Fields, Fields]] = []  # with the row and the result
        self._due = 0.0

    def grade(self, level: _Level, model: str, reply: str, reply_id: str) -> None:
        tier = level.tier
        if (tier, model) not in self._rows:
            self._rows[tier, model] = identity.imported_row(tier, model)
        row = self._rows[tier, model]
        call_key = digest(row["key"], level.record["key"], reply_id)
        with self._database.read() as connection:
            stored = connection.execute(_GRADED, {"call": call_key}).first()
        if stored and stored.status == "done":
            self._graded.known += 1
            return
        scoring = self._scoring(tier)
        # As from a batch, since nobody timed it.
        episode = play_imported(
            level.opening_for_one_turn, Call(Reply(text=reply), 0, batched=True)
        )
        result = {
            "outcome": episode.outcome,
            "metrics": scoring.metrics(episode, cost=None, anchor=False),
            "turns": scoring.turns(episode.turns),
        }
        if not level.has_anchors:
            self._play_anchors(level, scoring)
        self._played.append(_Played(level, row, call_key, reply, result))

    def commit_if_due(self) -> None:
        if len(self._played) >= _MOST_UNCOMMITTED or time.monotonic() > self._due:
            self.commit()

    def commit(self) -> None:
        played, anchors, database = self._played, self._anchors, self._database
        if not played:
            return
        self._record_games_and_rows()
        run_key = self._run_key
        with database.write() as connection:
            lock(connection, _GRADING_LOCK)
            levels = {one.level.record["key"]: one.level.record for one in played}
            connection.execute(database.insert_if_new(LevelRecord), list(levels.values()))
            for level, row, result in anchors:
                episode = new_episode(run_key, row["key"], level.record, 1, status="done", **result)
                connection.execute(database.insert_if_new(EpisodeRecord), episode)
            for one in played:
                self._store(connection, one)
        self._played, self._anchors = [], []
        self._due = time.monotonic() + _COMMIT_SECONDS

    def _store(self, connection: sa.Connection, one: _Played) -> None:
        level, row, done = one.level, one.row, {"status": "done", **one.result}
        stored = connection.execute(_GRADED, {"call": one.call_key}).first()
        if stored and stored.status == "done":  # by another process, just now
            self._graded.known += 1
            return
        if stored:  # `reopen` has asked for it to be read again
            values = {"episode": stored.key, "problem": None, "updated": time.time(), **done}
            connection.execute(_REGRADE, values)
        else:
            repeat = self._free_repeat(connection, level, row["key"])
            episode = new_episode(self._run_key, row["key"], level.record, repeat, **done)
            call = {"key": one.call_key, "episode_key": episode["key"], "run_key": self._run_key}
            connection.execute(sa.insert(EPISODES), episode)
            call |= {"started": time.time(), "text": one.reply}
            connection.execute(sa.insert(CALLS), _IMPORTED_CALL | call)
            self._graded.repeats += repeat > 1
        place = f"{row['model']}/{IMPORTED} on {row['game']} {level.tier.name}"
        self._graded.outcomes.setdefault(place, Counter())[one.result["outcome"]] += 1

    def _free_repeat(self, connection: sa.Connection, level: _Level, row_key: str) -> int:
        repeat = level.free_repeats.get(row_key, 1)
        while connection.scalar(
            _EPISODE, {"episode": identity.case_key(row_key, level.record["key"], repeat)}
        ):
            repeat += 1
        level.free_repeats[row_key] = repeat + 1
        return repeat

    def _play_anchors(self, level: _Level, scoring: Scoring) -> None:
        tier, anchors = level.tier, level.tier.game.anchors()
        if tier not in self._anchor_rows:
            rows = (identity.anchor_row(tier, anchor) for anchor in anchors)
            self._anchor_rows[tier] = [stored_row(self._database, row) for row in rows]
        results = []
        for row, anchor in zip(self._anchor_rows[tier], anchors, strict=True):
            key = identity.case_key(row["key"], level.record["key"], 1)
            with self._database.read() as connection:
                if connection.scalar(_EPISODE, {"episode": key}):
                    continue
            if result := anchor_result(level.opening, anchor, key, scoring):
                results.append((level, row, result))
        self._anchors += results
        level.has_anchors = True

    def _record_games_and_rows(self) -> None:
        for tier in {one.level.tier for one in self._played}:
            if tier.game.name not in self._stored_keys:
                record_game(self._database, self._scoring(tier).description())
                self._stored_keys.add(tier.game.name)
        rows = [*(one.row for one in self._played), *(row for _, row, _ in self._anchors)]
        new = {row["key"]: row for row in rows if row["key"] not in self._stored_keys}
        self._graded.notices += record_rows(self._database, new.values())
        self._stored_keys.update(new)

    def _scoring(self, tier: Tier) -> Scoring:
        return Scoring(tier.game, self._registry.scorers_for(tier.game.name))

    @cached_property
    def _run_key(self) -> str:
        return record_run_without_calls(self._database, self._registry.versions)
