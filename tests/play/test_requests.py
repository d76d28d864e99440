"""What each kind of variation sends, through the real SDKs and a loopback server."""

import base64
import json
from io import BytesIO
from itertools import pairwise
from types import SimpleNamespace

import pytest
from PIL import Image

from puzzlebench import api
from tests.play.helpers import EVERYTHING, WALK, model, replies_in, scripted, sent
from tests.support.model_server import Held, Say

RIGHT = Say('{"step": 3}')


@pytest.mark.parametrize(
    ("route", "kept"),
    [
        ("openai-chat", '{\\"try\\": true, \\"step\\": -1}'),
        ("ollama", '"thinking": "thought 0"'),
        ("openai", '"encrypted_content": "sealed"'),
        pytest.param("anthropic", '"signature": "signed"', marks=pytest.mark.slow),
    ],
)
def test_a_conversation_only_grows_and_holds_what_the_vendor_wants_back(play, serve, route, kept):
    server = serve(scripted)
    (episode,) = play(model(server, route), condition="all", config=EVERYTHING).episodes(
        model="tiny"
    )
    assert (episode["outcome"], episode["calls"], episode["tries"]) == ("solved", 6, 3)
    for earlier, later in pairwise(map(sent, server.calls)):
        assert later[: len(earlier)] == earlier
    assert kept in json.dumps(sent(server.calls[-1]))


def test_a_try_shows_where_it_leads_and_is_a_call_like_any_other(play, serve):
    server = serve(scripted)
    results = play(model(server), condition="all", config=EVERYTHING)
    assert [call.prompt for call in server.calls] == [
        "Turn 1: ............F....@..",
        "That gives ............F...@.... Tries left: 1.",
        "Your last reply could not be read. Answer in exactly the format asked for.",
        "That gives ............F......@. Tries left: 0.",
        "Turn 2: ............F..@....",
        "That gives ............F@....... Tries left: 1.",
    ]
    turns = [(turn["answer"], turn["tried"]) for turn in results.turns(model="tiny")]
    assert turns == [(-2, "[-1, 3]"), (-3, "[-2]")]
    (episode,) = results.episodes(model="tiny")
    assert (episode["unreadable_calls"], episode["cost"]) == (1, pytest.approx(6 * 0.011))
    exported = [[(m["role"], m["text"]) for m in one["messages"]] for one in results.calls()]
    assert exported == [[(m["role"], m["content"]) for m in sent(call)] for call in server.calls]


def test_without_history_each_turn_forgets_the_tries_of_the_last(play, serve):
    server = serve(lambda call: RIGHT if replies_in(call) else Say('{"try": true, "step": 1}'))
    play(model(server), condition="try-first")
    assert list(map(replies_in, server.calls)) == [0, 1] * 5


def test_only_a_prompt_with_tries_has_them(play, serve):
    results = play(model(serve(Say('{"try": true, "step": 1}'))), condition="history")
    (episode,) = results.episodes(model="tiny")
    assert (episode["outcome"], episode["calls"]) == ("solved", 5)
    assert "tries" not in episode


def test_examples_come_between_the_system_message_and_each_question(play, serve):
    server = serve(RIGHT)
    play(model(server), condition="few-shot")
    assert [(one["role"], one["content"]) for one in sent(server.calls[1])] == [
        ("system", WALK.RULES),
        ("user", "Turn 1: .........@.F........"),
        ("assistant", '{"step": 2}'),
        ("user", "Turn 2: .....@.F............"),
    ]


def test_an_image_reaches_a_model_that_sees_and_a_blind_one_gets_no_call(play, serve, capsys):
    seeing = Held(shown={"capabilities": ["completion", "vision"]})
    server = serve(RIGHT, {"tiny": seeing, "blind": Held()})
    table = model(server, "ollama")["tiny"]
    results = play({"tiny": table, "blind": table}, condition=["standard", "image"])
    assert "blind/image: the model cannot see images" in capsys.readouterr().err
    assert [one["condition"] for one in results.episodes(model="blind")] == ["standard"]
    images = [
        (call.model, png) for call in server.calls for png in sent(call)[-1].get("images", ())
    ]
    assert [name for name, _ in images] == ["tiny"] * 5
    first, second = (Image.open(BytesIO(base64.b64decode(png))) for _, png in images[:2])
    assert first.format == "PNG"
    assert first.tobytes() != second.tobytes()


class FirstReleaseProvider(api.Provider):
    name = "old"
    billing = "local"

    def call(self, request):
        assert [type(message) for message in request.messages] == [api.Message] * 2
        return api.Reply(text=RIGHT.text)


def test_a_provider_that_knows_no_extras_plays_only_what_needs_none(play, capsys):
    plugin = SimpleNamespace(puzzlebench_providers=api.hookimpl(lambda: [FirstReleaseProvider()]))
    conditions = ["turned", "history", "few-shot", "try-first", "image"]
    results = play({"m": {"provider": "old"}}, condition=conditions, plugins=[WALK, plugin])
    assert [one["condition"] for one in results.episodes(model="m")] == ["turned"]
    said = capsys.readouterr().err
    for name in conditions[1:]:
        what = "images" if name == "image" else "a conversation"
        assert f"m/{name}: the provider old cannot send {what}" in said


@pytest.mark.parametrize(
    ("route", "third_call"),
    [
        ("openai-chat", Say("This model's maximum context length is 300 tokens", status=400)),
        ("openai-chat", Say(RIGHT.text, input_tokens=90)),
        ("ollama", Say("I", stop="cap", input_tokens=3998, output_tokens=2)),
    ],
    ids=["refused", "old messages dropped", "reply cut"],
)
def test_a_conversation_that_outgrows_the_context_is_never_scored(play, serve, route, third_call):
    server = serve(
        lambda call: third_call if replies_in(call) == 2 else Say('{"step": 1}'),
        {"tiny": Held(context=4000)},
    )
    results = play(model(server, route), condition=["history", "turned"])
    (episode,) = results.episodes(model="tiny", condition="history")
    assert (episode["outcome"], episode["turns"]) == ("aborted", 2)
    assert "the conversation has outgrown" in episode["problem"]


def test_a_server_that_is_told_its_context_gets_room_for_a_conversation(play, serve):
    server = serve(RIGHT)
    for condition, room in (("standard", 8), ("history", 32), ("try-first", 32)):
        play(model(server, "ollama"), condition=condition)
        assert server.calls[-1].body["options"]["num_ctx"] == 100 + room * 1024
