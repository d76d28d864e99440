"""Copies the results of another database into this one."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import sqlalchemy as sa

from puzzlebench.curate.rows import lock_idle_rows, refuse_rows_in_use
from puzzlebench.play.scripted import ANCHOR
from puzzlebench.store import schema
from puzzlebench.store.database import Database
from puzzlebench.store.episodes import PLAYED_TWICE
from puzzlebench.store.rows import hidden_notice
from puzzlebench.store.schema import CALLS, EPISODES, GAMES, ROWS
from puzzlebench.store.upgrade import RECORDS_AT_ONCE
from puzzlebench.study.text import counted, with_progress

_EPISODES_AT_ONCE = 200


@dataclass
class Merged:
    """What a merge did. `added` to `kept_unfinished` count the other database's cases."""

    rows: int = 0
    calls: int = 0
    added: int = 0
    continued: int = 0  # unfinished here, and played further there
    same: int = 0  # merged before, or an anchor's, which is the same wherever it is played
    kept: int = 0  # played separately in both
    kept_unfinished: int = 0  # those of `kept` that are finished only in the other database
    set_aside: int = 0  # their calls in the cases of `kept`
    notices: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        episodes, calls = counted(self.added, "episode"), counted(self.calls, "call")
        yield f"Took in {episodes}, {calls} and {counted(self.rows, 'new row')}."
        if self.continued:
            yield f"Brought {counted(self.continued, 'unfinished episode')} up to date."
        if self.same:
            yield f"Already here: {counted(self.same, 'episode')}."
        if self.kept:
            yield f"Both databases played {counted(self.kept, 'case')}: kept ours."
        if self.kept_unfinished:
            yield f"Of those, unfinished here and finished there: {self.kept_unfinished}."
        if self.set_aside:
            calls = counted(self.set_aside, "call")
            yield f"Set aside {calls} of theirs, which count only toward the money spent."
        yield from self.notices


def merge_databases(database: Database, other: Database) -> Merged:
    """Merge in one transaction, a few records at a time. Where both played a case, ours stays."""
    with other.read() as theirs, database.write() as ours:
        played = ROWS.c.key.in_(sa.select(EPISODES.c.row_key))
        kinds = dict(theirs.execute(sa.select(ROWS.c.key, ROWS.c.kind).where(played)).all())
        models = {key for key, kind in kinds.items() if kind != ANCHOR}
        refuse_rows_in_use(other, theirs, models)
        lock_idle_rows(database, ours, models)
        merger = _Merger(database, ours, theirs, models)
        merger.merged.rows = len(models - set(ours.scalars(sa.select(ROWS.c.key))))
        merger.copy_games()
        for record in (schema.RowRecord, schema.LevelRecord, schema.RunRecord, schema.ProbeRecord):
            merger.copy(record)
        merger.copy(schema.AccountRecord)  # so that the budget counts their spending too
        merger.copy(schema.ReservationRecord)
        # As in a run: a row that was given a price shows its spending from then on.
        paid = [key for key, kind in kinds.items() if kind == "paid"]
        ours.execute(sa.update(ROWS).where(ROWS.c.key.in_(paid)).values(kind="paid"))
        episodes = sa.select(EPISODES).execution_options(yield_per=_EPISODES_AT_ONCE)
        total = theirs.scalar(sa.select(sa.func.count()).select_from(EPISODES))
        found = with_progress(theirs.execute(episodes), total, "episodes")
        while page := list(islice(found, _EPISODES_AT_ONCE)):
            merger.copy_episodes(page)
        hidden = sa.select(ROWS).where(ROWS.c.hidden, ROWS.c.key.in_(models))
        merger.merged.notices = [
            hidden_notice(dict(row)) for row in ours.execute(hidden).mappings()
        ]
    return merger.merged


class _Merger:
    def __init__(
        self,
        database: Database,
        ours: sa.Connection,
        theirs: sa.Connection,
        model_rows: Collection[str],
    ) -> None:
        self.merged = Merged()
        self._database = database
        self._ours = ours
        self._theirs = theirs
        self._model_rows = model_rows

    def copy(self, record: type[schema.Record], *where: sa.ColumnElement[bool]) -> int:
        """Copy the records that we lack, and return how many were offered."""
        query = sa.select(schema.table(record)).where(*where)
        found = self._theirs.execute(query.execution_options(yield_per=RECORDS_AT_ONCE))
        count = 0
        for records in found.mappings().partitions():
            self._ours.execute(self._database.insert_if_new(record), list(map(dict, records)))
            count += len(records)
        return count

    def copy_games(self) -> None:
        """Copy their games. A column that only they have is kept, but ranks nothing here."""
        self.copy(schema.GameRecord)
        columns = GAMES.c["columns"]
        for name, theirs in self._theirs.execute(sa.select(GAMES.c.name, columns)).all():
            this = GAMES.c.name == name
            ours = self._ours.execute(sa.select(columns).where(this)).scalar_one()
            known = {column["name"] for column in ours}
            if new := [one | {"role": None} for one in theirs if one["name"] not in known]:
                self._ours.execute(sa.update(GAMES).where(this).values(columns=ours + new))

    def copy_episodes(self, episodes: Sequence[Any]) -> None:
        query = sa.select(*EPISODES.c["key", "run_key", "status", "turns"])
        found = self._ours.execute(query.where(EPISODES.c.key.in_([e.key for e in episodes])))
        held = {episode.key: episode for episode in found}
        for episode in episodes:
            if episode.key in held:
                self._settle(held[episode.key], episode)
        self._set_aside_calls(list(held))
        if new := [_unclaimed(episode) for episode in episodes if episode.key not in held]:
            self._ours.execute(self._database.insert_if_new(schema.EpisodeRecord), new)
            keys = [episode["key"] for episode in new]
            self.merged.calls += self.copy(schema.CallRecord, CALLS.c.episode_key.in_(keys))
            self.merged.added += len(new)

    def _set_aside_calls(self, episode_keys: Sequence[str]) -> None:
        """Copy the calls that we lack of cases in which our episode stays: they were paid for."""
        keys = sa.select(CALLS.c.key).where(CALLS.c.episode_key.in_(episode_keys))
        lacking = sorted({*self._theirs.scalars(keys)} - {*self._ours.scalars(keys)})
        for start in range(0, len(lacking), RECORDS_AT_ONCE):
            some = CALLS.c.key.in_(lacking[start : start + RECORDS_AT_ONCE])
            calls = self._theirs.execute(sa.select(CALLS).where(some)).mappings()
            set_aside = [{**call, "failure": PLAYED_TWICE} for call in calls]
            self._ours.execute(self._database.insert_if_new(schema.CallRecord), set_aside)
        self.merged.set_aside += len(lacking)

    def _settle(self, ours: Any, theirs: Any) -> None:
        """Decide on a case that both databases hold."""
        same_play = (ours.run_key, ours.status) == (theirs.run_key, theirs.status)
        if ours.status != "done" and self._continue(ours, theirs):
            self.merged.continued += 1
        elif same_play or theirs.row_key not in self._model_rows:
            self.merged.same += 1
        else:
            self.merged.kept += 1
            self.merged.kept_unfinished += ours.status != "done" and theirs.status == "done"

    def _continue(self, ours: Any, theirs: Any) -> bool:
        """Take their episode if it has all of our replies and more calls, so that none is lost.

        A person makes no calls, so their turns are compared instead.
        """
        its_calls = CALLS.c.episode_key == theirs.key
        query = sa.select(CALLS.c.key).where(its_calls)
        our_calls, their_calls = set(self._ours.scalars(query)), set(self._theirs.scalars(query))
        has_reply = CALLS.c.failure.is_(None) | CALLS.c.stop_reason.is_not(None)
        played = query.where(CALLS.c.failure.is_distinct_from(PLAYED_TWICE))
        our_replies = set(self._ours.scalars(played.where(has_reply)))
        their_play = set(self._theirs.scalars(played))
        by_calls = our_replies <= their_play and their_play - {*self._ours.scalars(played)}
        if not (by_calls or (not our_calls | their_calls and _has_more_turns(theirs, ours))):
            return False
        # They may have repriced the calls that we share. Our own failures stay, for their cost.
        self._ours.execute(
            sa.delete(CALLS).where(its_calls, CALLS.c.key.not_in(our_calls - their_calls))
        )
        self.copy(schema.CallRecord, its_calls)
        self.merged.calls += len(their_calls - our_calls)
        this = sa.update(EPISODES).where(EPISODES.c.key == theirs.key)
        self._ours.execute(this.values(_unclaimed(theirs)))
        return True


def _has_more_turns(theirs: Any, ours: Any) -> bool:
    """Tell whether theirs is our attempt, played further."""
    longer, shorter = ([turn["answer"] for turn in one.turns] for one in (theirs, ours))
    goes_on = len(longer) > len(shorter) and longer[: len(shorter)] == shorter
    return goes_on and theirs.run_key == ours.run_key


def _unclaimed(episode: Any) -> dict[str, Any]:
    return {**episode._asdict(), "worker_key": None}
