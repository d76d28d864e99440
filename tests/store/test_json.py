"""A JSON column gives back what was stored, in each kind of database."""

import json
from contextlib import closing
from random import Random

import sqlalchemy as sa

from puzzlebench.store.schema import RUNS
from tests.support.parts import Database


def test_every_value_comes_back_exactly(location):
    rng, deep = Random(0), []
    for _ in range(300):
        deep = [deep]
    values = [
        [rng.random() * 10 ** rng.randint(-320, 300) for _ in range(2000)],
        [-0.0, 1.0, 1e22, 5e-324, 2**64, -(10**40), True, None],
        ["".join(chr(rng.randrange(1, 0xD800)) for _ in range(50)), "\N{GRINNING FACE}"],
        ["half a pair: \ud83d"],
        deep,
    ]
    runs = [{"key": str(n), "started": n, "versions": {"v": v}} for n, v in enumerate(values)]
    with closing(Database(location, create=True)) as database:
        with database.write() as connection:
            connection.execute(sa.insert(RUNS), runs)
        with database.read() as connection:
            found = connection.scalars(sa.select(RUNS.c.versions).order_by(RUNS.c.started)).all()
    assert json.dumps(found) == json.dumps([run["versions"] for run in runs])
