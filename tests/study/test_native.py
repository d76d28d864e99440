"""The condition `native`, and the config's one `set`."""

import json

import pytest

import puzzlebench
from puzzlebench.api import Call, Reply, Settings, UserError
from puzzlebench.play.loop import Opening, Play, Response
from puzzlebench.study.config import make_config
from puzzlebench.study.suites import installed_tiers


def first_play(registry, game, tier):
    [found] = [t for t in installed_tiers(registry.games[game], registry, [tier]) if t.name == tier]
    opening = Opening.of(found.game, tier, found.level(0), found.options)
    return Play(opening, registry.conditions[game]["native"].prompt)


def sent(play):
    return "\n".join(message.text for message in play.question.messages)


def test_every_game_has_it_and_leaves_all_but_the_cap_to_the_model(registry):
    for game in registry.games:
        settings = registry.conditions[game]["native"].settings
        assert settings == Settings(max_tokens=settings.max_tokens)
        assert settings.max_tokens >= 32 * 1024


@pytest.mark.parametrize(
    ("game", "tier", "left"),
    [
        ("sokoban", "fresh-short", "Turns left: 20. Moves left: 200."),
        ("chess", "mate-in-1", "Moves left: 4. Illegal tries left: 5."),
        ("nonogram", "5x5", "You have one answer."),
        ("skills", "judge", "Answer with one JSON object"),
    ],
)
def test_it_states_the_budget_asks_for_no_reasoning_and_tells_a_cut_reply_so(
    registry, game, tier, left
):
    for stop in ("cap", "done"):
        play = first_play(registry, game, tier)
        assert left in sent(play)
        play.respond(Response([Call(Reply(text="Let me think", stop_reason=stop), 0)]))
        assert ("was cut off" in sent(play)) == (stop == "cap")
        assert '"reasoning"' not in sent(play)


def test_the_budget_falls_as_it_is_spent(registry):
    play = first_play(registry, "sokoban", "fresh-short")
    moves = json.loads(play.opening.game.reference(play.state))["moves"][:3]
    play.respond(Response([Call(Reply(text=moves), 0)]))
    assert sent(play).endswith("Turns left: 19. Moves left: 197.")


def test_one_set_key_makes_every_generated_tier_private(registry):
    tiers = {"nonogram": {"5x5": {"set": "own"}}}
    config = make_config({"set": "secret", "tiers": tiers}, registry)
    sets = {
        tier.name: config.adjusted(tier).rules.get("set")
        for game in ("sokoban", "nonogram", "chess", "skills")
        for tier in installed_tiers(registry.games[game], registry, ())
    }
    others = {name: given for name, given in sets.items() if given != "secret"}
    assert others == {"micro": None, "medium": None, "hard": None, "5x5": "own"}
    assert len(sets) > 20


def test_a_set_key_under_a_model_is_sent_to_the_top(registry):
    with pytest.raises(UserError, match="at the top of the file"):
        make_config({"models": {"m": {"provider": "mock", "set": "secret"}}}, registry)


@pytest.mark.parametrize(
    ("user", "message"),
    [
        ("Solve $board", r"\$board would be sent as it is; write \{\{ board \}\}"),
        ("Solve ${board}", "would be sent as it is"),
        ("At {{ player }}: {BOARD}", r"write \{\{ board \}\}"),
        ("Solve %(board)s", "would be sent as it is"),
        ("At {{ player }}:\n{board}", r"line 2: \{board\} would be sent as it is"),
        ("{\\rtf1\\ansi Solve \\{\\{ board \\}\\}}", "rich text"),
        ("Give {{ max_plan }} moves for <board>", "is the same for different levels"),
    ],
)
def test_a_prompt_that_would_not_show_the_level_is_refused_before_any_call(tmp_path, user, message):
    config = {"prompts": {"mine": {"game": "sokoban", "user": user}}}
    with pytest.raises(UserError, match=message):
        puzzlebench.run(
            {"m": pytest.fail},
            tier="fresh-short",
            condition="mine",
            levels=1,
            config=config,
            db=tmp_path / "results.db",
        )


def test_a_set_that_only_looks_like_a_stored_one_is_pointed_out(tmp_path, capsys):
    def said(name):
        puzzlebench.run("mock/m", tier="5x5", levels=1, config={"set": name}, db=tmp_path / "a.db")
        return capsys.readouterr().err

    assert "differs from one" not in said("caf\u00e9 noir") + said("caf\u00e9 noir") + said("other")
    for twin in ("cafe\u0301 noir", "caf\u00e9\u00a0noir"):
        warning = said(twin)
        assert "differs from one in the database" in warning
        assert "noir" not in warning
