"""A plugin written for the first release may have members whose names we have since used."""

import pytest

from puzzlebench.api import Outage, Provider, Reply
from puzzlebench.library.running import run
from puzzlebench.report import build_report
from puzzlebench.store.database import Database
from puzzlebench.study.registry import load_registry
from tests.study.test_names import plugin
from tests.support import countdown

GAME_MEMBERS = (
    *("tier_descriptions", "reader_version", "starts_on_any_thread", "episode_text", "diagnosis"),
    *("distance", "variations", "controls", "image", "simulate", "turned", "mock_reply"),
)
PROVIDER_MEMBERS = ("thread_safe", "request_features", "key_settings")


def played(folder, members):
    """The row keys, readers and replays of a run in which every such member has this value."""
    game = type("Old", (countdown.Countdown,), dict.fromkeys(GAME_MEMBERS * len(members), *members))
    provider = type(
        "Old",
        (Provider,),
        {"name": "old", "billing": "local", "call": lambda *_: Reply(text='{"step": 3}')}
        | dict.fromkeys(PROVIDER_MEMBERS * len(members), *members),
    )
    old = plugin(
        games=[game()], providers=[provider()], conditions=countdown.puzzlebench_conditions()
    )
    results = run("old/m", game="countdown", tier="easy", config={}, db=folder / "d", plugins=[old])
    registry = load_registry()
    registry.load("old", lambda: old)
    database = Database(folder / "d")
    build_report(database, registry, folder / "report")
    database.close()
    files = [file for file in (folder / "report").rglob("*") if file.is_file()]
    assert not any(b"could not draw" in file.read_bytes() for file in files)
    return [(one["row"], one["outcome"], one["readers"]) for one in results.episodes(model="m")]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return played(tmp_path_factory.mktemp("plain"), [])


@pytest.mark.parametrize("member", [lambda self: 1 / 0, ["own", "list"], {"easy": object()}])
def test_a_member_of_another_kind_is_left_to_its_plugin(tmp_path, plain, member):
    assert played(tmp_path, [member]) == plain


def test_a_failure_keeps_its_own_body():
    class Refused(Outage):
        partial = property(lambda self: True)

        def __init__(self, body):
            self.body = body
            super().__init__("refused")

    assert (Refused("why").body, Refused("why").partial) == ("why", True)
