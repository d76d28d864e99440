"""A few chess moves by a real model. It cannot play, so only the record is checked."""

CONFIG = """
[conditions.brief]
prompt = "with-moves"
thinking = false
max_tokens = 16

[models.smol]
provider = "ollama"
conditions = ["brief"]

# The server holds the model to the form of an answer, so that its moves are read and judged.
[models.smol.raw.format]
type = "object"
required = ["move"]
properties.move = { type = "string", pattern = "^[KQ][a-h][1-8]$" }
"""
SUITE = 'game = "chess"\n[tiers.kqk]\nlevels = 2\nmax_moves = 2\nmax_illegal = 2\n'


def test_chess_moves_are_read_judged_and_stored(bench, ollama_url):
    bench.env["OLLAMA_HOST"] = ollama_url
    bench.config(CONFIG)
    print(bench.pytest(bench.write("chess.suite.toml", SUITE).name, "-k", "smol").ok().stdout)

    turns = [turn for turn in bench.export("turns") if turn["model"] == "smol"]
    for turn in turns:
        print(
            *(turn[key] for key in ("level", "fen", "answer", "move", "distance_after")), sep=" | "
        )
    episodes = [episode for episode in bench.export() if episode["model"] == "smol"]
    assert sorted(episode["level"] for episode in episodes) == ["kqk-000", "kqk-001"]
    assert {episode["outcome"] for episode in episodes} <= {"blundered", "out_of_budget"}
    assert sum(episode["tried_moves"] for episode in episodes) == len(turns) >= 2
    assert all(turn["illegal"] == (turn["move"] is None) for turn in turns)
