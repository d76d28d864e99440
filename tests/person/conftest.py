import pytest

from puzzlebench.person.player import Player
from puzzlebench.person.server import make_app
from puzzlebench.study.cases import offered_tiers
from puzzlebench.study.config import make_config
from tests.support import countdown
from tests.support.parts import Database, load_registry

TOKEN = "secret-token"
# Its optimal solution is RR.
CORRIDOR = "#######\n#     #\n#@$ . #\n#     #\n#######\n"
# White mates with c8=Q or c8=R. In the second, Black mates in two.
POSITIONS = 'k7/2P5/1K6/8/8/8/8/8 w - - id "mate in one";\n8/8/8/8/8/2k5/7r/K7 b - - 0 1\n'
SUITES = {
    "sokoban": '[tiers.own]\nfile = "own.xsb"',
    "chess": '[tiers.own]\nfile = "own.epd"',
    "nonogram": "[tiers.5x5]\nlevels = 2",
    "skills": "[tiers.judge]\nlevels = 1",
}


@pytest.fixture
def suites(bench):
    bench.write("own.xsb", CORRIDOR)
    bench.write("own.epd", POSITIONS)
    return [bench.write(f"{g}.suite.toml", f'game = "{g}"\n{t}\n') for g, t in SUITES.items()]


class Visitor:
    """Makes the page's requests to the real application, with no socket."""

    def __init__(self, player, config):
        self.player = player
        self.client = make_app(player, TOKEN, lambda work: work(), config.redactor()).test_client()
        self.place, self.screen = {}, {}

    def post(self, action, **body):
        return self.client.post(f"/{TOKEN}/api/{action}", json=self.place | body)

    def ask(self, action, **body):
        self.place |= {"practice": True} if action == "practise" else {}
        response = self.post(action, **body)
        assert response.status_code == 200, response.text
        self.screen = response.json
        return self.screen

    def open(self, tier, position=0):
        self.place = {"tier": tier, "position": position}
        return self.ask("open")

    def reply(self, text):
        return self.ask("turn", turn=self.screen["turn"], reply=text)

    def walk(self, *directions):
        for direction in directions:
            self.reply(self.screen["controls"][direction])
        return self.screen


@pytest.fixture
def visit(bench, suites):
    """Each call is a fresh start of the command, on the same database."""
    database = Database(bench.db, create=True)
    counting = bench.write("countdown.suite.toml", 'game = "countdown"\n[tiers.easy]\n')

    def visit(name="Ada", *, config=None, database=database):
        config = make_config(config or {}, load_registry([countdown]))
        tiers = offered_tiers(config, [*suites, counting])
        return Visitor(Player(config, tiers, name=name, database=database), config)

    yield visit
    database.close()
