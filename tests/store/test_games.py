import sqlalchemy as sa

from puzzlebench.api import Column, Scorer
from puzzlebench.play.scoring import Scoring
from puzzlebench.store.database import Database
from puzzlebench.store.rows import record_game
from puzzlebench.store.schema import GAMES
from tests.support.countdown import Countdown


class Style(Scorer):
    name = "style"
    columns = (
        Column(name="style", label="", description="", role="rank", tiers=("easy",)),
        Column(name="flair", label="", description="", role="partial"),
        Column(name="overall", label="", description="", kind="score", tiers=("easy",)),
    )

    def metrics(self, episode):
        return {}


def test_a_removed_scorers_columns_stay_but_rank_nothing_until_it_is_back(tmp_path):
    database = Database(tmp_path / "a.db", create=True)

    def roles_with(*scorers):
        record_game(database, Scoring(Countdown(), scorers).description())
        with database.read() as connection:
            columns = connection.execute(sa.select(GAMES.c["columns"])).scalar_one()
        return {one["name"]: one["role"] for one in columns}

    before, without, after = roles_with(Style()), roles_with(), roles_with(Style())
    database.close()
    assert {name: role for name, role in without.items() if role} == {"solved": "rank"}
    assert before.keys() - without.keys() == {"overall"}
    assert after == before
    assert before["style"] == "rank"
