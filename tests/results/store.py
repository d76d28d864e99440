"""Made-up results in a real database, for a game that is not installed."""

from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from hashlib import sha256
from itertools import count

from sqlalchemy import insert

from puzzlebench.api import Column
from puzzlebench.results import Filters, load_results
from puzzlebench.store import schema


def column(name, **fields):
    return Column(name=name, **{"label": name.capitalize(), "description": name, **fields})


SOLVED = column("solved", kind="rate", role="rank", better="higher", digits=0, brief=True)
COLUMNS = [
    SOLVED,
    column("fallback_rate", kind="rate", metric="fallback_turns", per="turns", label="Fallback"),
    column("cap_rate", kind="rate", metric="cap_hits", per="calls", label="Cap"),
    column("tokens_per_call", metric="output_tokens", per="calls", digits=0),
    column("cost", kind="total", unit="usd", brief=True),
]
SCORE = column("score", kind="score", metric="solved", tiers=["easy", "hard"], min_levels=2)
HORIZON = column("horizon", kind="horizon", metric="solved", per="optimal", tiers=["ladder"])
PLAIN = {"turns": 1, "calls": 1, "fallback_turns": 0, "cap_hits": 0, "thinking_calls": 0}


class Store:
    def __init__(self, database):
        self.database = database
        self._serial = count(1)
        self._levels = set()
        self._connection = None
        self.add(schema.RunRecord, key="run", started=0, versions={})

    def add(self, record, **values):
        with self.together():
            self._connection.execute(insert(schema.table(record)), values)

    @contextmanager
    def together(self):
        """Share one transaction between the records that are added inside."""
        with nullcontext(self._connection) if self._connection else self.database.write() as own:
            outer, self._connection = self._connection, own
            try:
                yield
            finally:
                self._connection = outer

    def game(self, columns=COLUMNS, name="maze", tiers=("easy", "hard", "ladder")):
        self.add(
            schema.GameRecord,
            name=name,
            description="Find the way out.",
            win="solved",
            tiers=list(tiers),
            anchors={"solver": "Takes the shortest way."},
            columns=[c if isinstance(c, dict) else asdict(c) for c in columns],
        )

    def row(self, model, condition="standard", **fields):
        serial = next(self._serial)
        values = {
            "key": sha256(str(serial).encode()).hexdigest(),
            "game": "maze",
            "game_version": 1,
            "rules": {},
            "kind": "local",
            "provider": "server",
            "model_id": model,
            "weights": None,
            "settings": {},
            "notes": [],
            "prompt": {"name": "standard", "user": "Go."},
            "options": {},
            "created": serial,
            **fields,
        }
        self.add(schema.RowRecord, model=model, condition=condition, **values)
        return values["key"]

    def anchor(self, name="solver", **fields):
        return self.row(name, "anchor", kind="anchor", **fields)

    def play(self, row, tier, results, *, first=0, **fields):
        """One episode for each of `results`: 1 or 0 for solved or not, or a dict of metrics."""
        with self.together():
            return [
                self.episode(row, tier, position, result, **fields)
                for position, result in enumerate(results, first)
            ]

    def episode(
        self, row, tier, position, result=1, *, level_set="v1", game="maze", title="", **fields
    ):
        level = f"{game}-{level_set}-{tier}-{position}"
        if level not in self._levels:
            self._levels.add(level)
            name = f"{tier}-{position:03}"
            place = {"game": game, "tier": tier, "position": position}
            self.add(schema.LevelRecord, key=level, name=name, title=title, data=[], **place)
        metrics = {**PLAIN, **(result if isinstance(result, dict) else {"solved": bool(result)})}
        done = fields.get("status", "done") == "done"
        values = {
            "key": f"episode-{next(self._serial)}",
            "repeat": 1,
            "status": "done",
            "outcome": ("solved" if metrics.get("solved") else "lost") if done else None,
            "metrics": metrics if done else {},
            "turns": [],
            "updated": 0,
            "run_key": "run",
            **fields,
        }
        self.add(schema.EpisodeRecord, row_key=row, level_key=level, **values)
        return values["key"]

    def call(self, episode, **fields):
        serial = next(self._serial)
        values = {
            "turn": 1,
            "attempt": 1,
            "started": serial,
            "seconds": 1,
            "price": {},
            "sent": {},
            "messages": [],
            "run_key": "run",
            **fields,
        }
        self.add(schema.CallRecord, key=f"call-{serial}", episode_key=episode, **values)

    def load(self, **filters):
        with self.database.read() as connection:
            return load_results(connection, Filters(**filters))
