"""A real model answers every kind of question. The diagnosis must not flatter it."""

TIERS = ("read", "simulate", "judge", "choose")
CONFIG = """
[conditions.brief]
thinking = false
max_tokens = 40

[models.smol]
provider = "ollama"
conditions = ["brief"]
"""


def test_every_tier_is_played_and_the_diagnosis_claims_nothing(bench, ollama_url):
    bench.env["OLLAMA_HOST"] = ollama_url
    bench.config(CONFIG)
    options = ("-k", "smol", "--bench-levels=2", "--bench-no-report")
    print(
        bench.start("run", "skills.suite.toml", *options, module="puzzlebench")
        .wait(900)
        .ok()
        .stdout
    )
    print(*bench.query("SELECT stop_reason, text FROM calls"), sep="\n")

    episodes = [episode for episode in bench.export() if episode["model"] == "smol"]
    assert sorted(episode["tier"] for episode in episodes) == sorted(TIERS * 2)
    assert all(episode["calls"] and episode["outcome"] != "aborted" for episode in episodes)

    diagnosis = bench.cli("diagnose", "smol").ok().stdout
    print(diagnosis)
    assert "There is not enough data to name a cause." in diagnosis
    assert "--model smol --condition brief" in diagnosis
