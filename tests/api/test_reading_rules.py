"""The shared reading rules, through the two readers of `play.reading`."""

import json
import time
from pathlib import Path

import pytest

from puzzlebench.api import Reply, Usage, last_object
from puzzlebench.play.reading import read_as_first_reader, read_reply, split_try_mark
from puzzlebench_nonogram.game import Nonogram
from puzzlebench_nonogram.rules import level_of, start_of
from puzzlebench_sokoban.game import Sokoban

SAMPLES = list(map(json.loads, Path(__file__).with_name("replies.jsonl").read_bytes().splitlines()))
GRID = "##..#/.###./#...#/####./..#.#"
ROWS = GRID.split("/")
PLAIN = "\n".join(ROWS)
COLUMNS = "\n".join(map("".join, zip(*ROWS, strict=True)))
DRAFT = "\n".join(["#####"] * 5)
OBJECT = json.dumps({"grid": ROWS, "confidence": 80})
STATE = start_of(level_of(ROWS))


class Stranger:
    """Reads as a plugin written for the first release does."""

    def read(self, state, reply):
        return (last_object(reply, "pick") or {}).get("pick")


def text_of(sample):
    piece, times = sample.get("repeat", ("", 0))
    return sample["reply"] + piece * times


def read(game, text, stop="done", thinking=False, **fields):
    reply = Reply(text=text, stop_reason=stop, **fields)
    if game == "nonogram":
        answer = read_reply(Nonogram(), STATE, reply, thinking=thinking)
        return answer and "/".join(answer["grid"])
    return read_reply(Sokoban() if game == "sokoban" else game, None, reply, thinking=thinking)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["id"])
def test_sample_replies(sample):
    answer = read(sample["game"], text_of(sample), sample["stop"], sample["thinking"])
    assert answer == (sample["right"].partition("play ")[2] or None)


@pytest.mark.parametrize(
    ("text", "plan"),
    [
        ("UUL", "UUL"),
        ("Final answer: `U, U, L`", "UUL"),
        ("The final answer is UUL.", "UUL"),
        ("### Moves\n\nUUL\n\nThat solves it.", "UUL"),
        ("Moves:\n```\nUUL\n```", "UUL"),
        ("```yaml\nreasoning: go up\nmoves: UUL\n```", "UUL"),
        ('moves = ["U", "U", "L"]', "UUL"),
        (r"\boxed{\mathrm{U}\,\mathrm{U}\,\mathrm{L}}", "UUL"),
        (r"\boxed{\uparrow \uparrow \leftarrow}", "UUL"),
        (r'\boxed{{"moves": "UUL"}}', "UUL"),
        ('<answer>{"moves": "UUL"}</answer>', "UUL"),
        ("<|begin_of_box|>UUL<|end_of_box|>", "UUL"),
        ("{moves: [U, U, L]}", "UUL"),
        ('{"moves": "⬆️⬆️⬅️"}', "UUL"),
        ('{"moves": "U → U → L"}', "UUL"),
        ('{"moves": "UUL"}\nMoves: 3 in all.', "UUL"),
        ('{"moves": "UUL"}\nWait, that is wrong.', None),
        ('{"moves": "UUL"}\nHmm, that doesn\'t work.', None),
        ("Moves: UUL\nScratch that.", None),
        ('{"moves": "UUL"}\nI could push it right. That is illegal, though.', "UUL"),
        ('{"moves":"LULD"} If that had failed I would have used {"moves":"D"}', "LULD"),
        ('{"moves":"LULD"}\nIf that fails:\n```json\n{"moves":"D"}\n```', None),
        ('{"moves":"LULD"} Alternatively, \\boxed{D}', None),
        ('{"moves":"LULD"} Note that {"moves":"D"} would fail.', "LULD"),
        ('I use {"moves":"LULD"} rather than {"moves":"D"}.', "LULD"),
        ('{"moves":"LULD"} I did not use {"moves":"D"}.', "LULD"),
        ('If I play {"moves":"D"}, the box is stuck.', None),
        ('The format is, for example, {"moves":"UDLR"}. I see no plan.', None),
        ('If I go left it sticks, so I go up: {"moves":"UUL"} That wins.', "UUL"),
        ('If my count holds, this wins:\n{"moves":"UUL"}', "UUL"),
        ('{"moves":"D"} Wait. If I go up first, it works:\n{"moves":"UUL"}', "UUL"),
        ('{"reasoning": "Suppose the "left" box", "moves": "UUL"}', "UUL"),
        ("If the box were free, the answer is DDR.", None),
        ("Plan: UUL", "UUL"),
        ("**Final plan:**\nU, U, L", "UUL"),
        ('Plan: DDR\n{"moves": "UUL"}\nPlan: go up twice', "UUL"),
        ("The solution is LULD.", "LULD"),
        ("The shortest solution is up, up, left. It frees the box.", "UUL"),
        ("The solution is right.", None),
        ("The solution is UU. The solution is DD.", None),
        ("The solution is UU. Wait, it is blocked.", None),
        ("Moves\uff1aU\uff0cU\uff0cL\u3002", "UUL"),
        ('\uff5b"moves"\uff1a"U\u3001U\u3001L"\uff5d', "UUL"),
        ('{"moves": "🔼🔼◀️"}', "UUL"),
        ('{"moves": "U ➡️ U ➡️ L"}', "UUL"),
        ('{"moves": "⬆️ Up, ⬆️ Up, ⬅️ Left"}', "UUL"),
        ('{"moves": "DDR"}\nOops.\nMoves: UUL', "UUL"),
        ('<seed:think>{"moves": "D"}</seed:think>\\boxed{UUL}', "UUL"),
        ('analysisTry {"moves": "D"}.assistantfinal{"moves": "UUL"}', "UUL"),
        ('{"moves": "DDR"}\nWait, wrong. The correct answer is UUL.', "UUL"),
        ('{"moves": "DDR"}\nCorrected: UUL', "UUL"),
        ('{"moves": "DDR"}\nScratch that.\n**Moves:** UUL', "UUL"),
        ('{"moves": "UUL"}\nWait, let me check. Yes, the answer is right.', "UUL"),
        ('{"moves": "UUL"}\nThat takes \\boxed{3} moves.', "UUL"),
        ("Moves:\n1. Up\n2. Up\n3. Left", "UUL"),
        ("Moves:\nU\n\nU\n\nL\n\nThat solves it.", "UUL"),
        ("Moves: UUL (3 moves)", "UUL"),
        ("<moves><move>U</move><move>U</move><move>L</move></moves>", "UUL"),
        ('{"moves": "DDR"}\nFinal answer: U2L', None),
        (r"\boxed{U} \boxed{U} \boxed{L}", None),
        ("Legal moves: U, L", None),
        ("Moves: R3 U2", None),
        ("Moves: U\nU\nL", "UUL"),
        ("Moves: Up, Up,\nLeft", "UUL"),
        ('{"moves": "UUL"} or {"moves": "DDR"}', None),
        (r"\boxed{UUL} or \boxed{DDR}", None),
        ('{"moves": "UUL"}\nMoves: DDR', None),
        ('{"moves": "DDR"}\nWait, no: \\boxed{U2L}', None),
        ("<moves>DDR</moves> Better: <moves>the same, upward</moves>", None),
        ("Moves: UUL\nThat solves it.\n---", "UUL"),
        ('{"moves": "U↑L"}', None),
        ('◁think▷{"moves": "D"}◁/think▷No plan.', None),
    ],
)
def test_plans(text, plan):
    assert read("sokoban", text) == plan


def read_template(text):
    """@ stands for the answer that is meant, and % for another."""
    return read("sokoban", text.replace("@", '{"moves": "UUL"}').replace("%", '{"moves": "D"}'))


@pytest.mark.parametrize(
    "text",
    [
        "The box should have room to slide left:\n```json\n@\n```",
        "Here is a plan that would have every box on a target:\n@",
        "I am not sure if this is optimal: @ Good luck.",
        "I initially thought of going down, however the final answer is @",
        "For example, pushing left is a deadlock, and the right plan is:\n@",
        "Whether the box is stuck or not:\n@",
        "@\nNo, it doesn't work to push right, which is why I go up.",
        "@\nWait, no, I misread the board. That plan is right after all.",
        "%\nOops, it should have been @",
        "%\nFinal answer (if rows start at 0): @",
        "%\nThat hits a wall, so I use @",
        "%\nThat hits a wall. Let me see if this works:\n@",
        "%\nLet me redo it.\n<answer>@</answer>",
        "Going down with % hits a wall. Going up gives @",
        "%\nThat hits the wall, and if I go up the way is free:\n@",
        "@\nMy previous answer was %.",
        "@ % is a dead end.",
        "The solution is UUL. Any other move is a mistake.",
        "I will play **UUL**!",
        "Sequence of moves: UUL",
    ],
)
def test_an_answer_that_is_given_is_played_whatever_is_said_around_it(text):
    assert read_template(text) == "UUL"


@pytest.mark.parametrize(
    "text",
    [
        "@ Had that been blocked, I'd go with %",
        "@\nLast turn I played %, which was blocked.",
        "@ Were the wall absent, % would do.",
        "@ Backup plan: %",
        "@ If that is incorrect, I would instead use:\n%",
        "@\nIf I am wrong about the wall:\n%",
        "% Actually no, that pushes the box into a corner.",
        "% On second thought, that won\N{RIGHT SINGLE QUOTATION MARK}t work.",
        "% However, this doesn't work.",
        "% I made a mistake; I have no plan.",
        "Consider %. The box gets stuck.",
        "Maybe %? No.",
        "~~%~~",
        "When I play D, the box is stuck.",
        "I don't think the solution is D.",
    ],
)
def test_an_answer_that_is_talked_of_or_taken_back_is_not_played(text):
    assert read_template(text) is None


@pytest.mark.parametrize(
    ("text", "fields", "plan"),
    [
        ('<think>Hm.</think>{"moves": "UUL"} This works since', {"thinking": True}, "UUL"),
        ("Hm.</think>\\boxed{UUL} This works since", {"thinking": True}, "UUL"),
        ('{"moves": "UUL"} This works since', {}, "UUL"),
        ('{"moves": "UUL"} since', {"thinking": True, "usage": Usage(reasoning_tokens=9)}, "UUL"),
        ('Maybe {"moves": "UUL"}', {"thinking": True}, None),
        ("Moves: UU", {}, None),
        ("UU", {}, None),
        ("<moves>UU", {}, None),
        ("\\boxed{DDR} Better: \\boxed{UU", {}, None),
        ('{"moves": "DDR"} Better: {"reasoning": "Go', {}, None),
        ('{"moves": "DDR"} Better: {', {}, None),
    ],
)
def test_plans_in_replies_that_hit_the_cap(text, fields, plan):
    assert read("sokoban", text, "cap", **fields) == plan


@pytest.mark.parametrize(
    ("text", "grid"),
    [
        (f"{DRAFT}\nColumn 2 is wrong. Fixing column 2:\n{PLAIN}", GRID),
        (f"{DRAFT}\n\nThis grid meets all rows and columns:\n{PLAIN}", GRID),
        (f"{PLAIN}\n\nWait, let me check the columns of the grid:\n```\n{COLUMNS}\n```", GRID),
        (f"{OBJECT}\nTransposed:\n{COLUMNS}", GRID),
        (f"{OBJECT}\nColumns: {json.dumps(COLUMNS.split())}", GRID),
        (json.dumps({"grid": ROWS, "first_try": DRAFT.split()}, indent=1), GRID),
        (json.dumps({"columns": COLUMNS.split(), "grid": ROWS}), GRID),
        ("\n".join(" ".join(row) for row in ROWS).translate({35: "1", 46: "0"}), GRID),
        (str([[cell == "#" for cell in row] for row in ROWS]), GRID),
        ("<grid>" + "".join(f"<row>{row}</row>" for row in ROWS) + "</grid>", GRID),
        ("\\boxed{" + "\\\\".join(ROWS).replace("#", "\\blacksquare ") + "}", GRID),
        (f"{OBJECT}\n\nVerify (top to bottom):\n{COLUMNS}", GRID),
        (f"{COLUMNS}\n\nI had it transposed. Corrected:\n{PLAIN}", GRID),
        (f"After checking all columns, I get:\n{PLAIN}", GRID),
        (f"{DRAFT}\n\nIf we now apply the clues again, we get:\n{PLAIN}\nAll match.", GRID),
        (f"{DRAFT}\nColumn 1 fails. Another option:\n{PLAIN}\nAll match.", GRID),
        (f"Supposing that row 1 starts left, the grid is:\n{PLAIN}\nConfidence: 90", GRID),
        (f"{PLAIN}\nThe first clue is 1 1. Wait, no, it is 2 1. Fine.", GRID),
        (f"Suppose the grid were:\n{DRAFT}\nThen nothing fits.", None),
        (f"Columns are all consistent.\n\n{PLAIN}", GRID),
        ("\n\n".join(f"Row {at} (2 1): {row}" for at, row in enumerate(ROWS, 1)), GRID),
        ("\n".join(f'<row n="{at}">{row}</row>' for at, row in enumerate(ROWS)), GRID),
        ("0 = filled, 1 = empty:\n" + PLAIN.translate({35: "0", 46: "1"}), None),
        (f"Final grid (by columns):\n{COLUMNS}", None),
        (f"{json.dumps({'grid': DRAFT.split()})}\nThat is wrong. By columns:\n{COLUMNS}", None),
        ("\n".join(f"Row {5 - at}: {row}" for at, row in enumerate(reversed(ROWS))), None),
        (PLAIN.replace("#", "X"), None),
    ],
)
def test_grids(text, grid):
    assert read("nonogram", text) == grid


def test_a_grid_that_is_cut_off_does_not_fall_back_to_the_one_before():
    assert read("nonogram", f"{DRAFT}\n\nBetter:\n##.", "cap") is None
    assert read("nonogram", f"{OBJECT}\n\nColumns:\n{COLUMNS[:14]}", "cap") == GRID


@pytest.mark.parametrize(
    "text", ["{“moves”: “U”, “try”: true}", '{moves: "U", try: yes}', '{"try"  :  1, "moves": "U"}']
)
def test_a_try_is_seen_in_any_object_that_can_be_read(text):
    assert split_try_mark(Reply(text=text))[0]


def test_a_confidence_that_is_cut_off_is_none():
    reply = Reply(text=f"{PLAIN}\nConfidence: 9", stop_reason="cap")
    assert read_reply(Nonogram(), STATE, reply, thinking=False)["confidence"] is None


@pytest.mark.parametrize(
    ("text", "today", "at_first"),
    [
        ('{"pick": 4}', 4, 4),
        ('{"pick": 4}\nAnswer: see above', 4, 4),
        ("So \\boxed{4}", 4, None),
        ("{“pick”: 4}", 4, None),
        ('{"pick": 3} Wait, no. <answer>4</answer>', 4, 3),
        ('{"pick": 3} Better: {"pick": ', None, 3),
        ('[THINK]{"pick": 3}[/THINK]No idea.', None, 3),
        ("No idea.", None, None),
    ],
)
def test_a_plugins_game_gets_the_rules_and_keeps_its_first_reading(text, today, at_first):
    assert read(Stranger(), text) == today
    assert read_as_first_reader(Stranger(), None, Reply(text=text)) == at_first


@pytest.mark.parametrize(
    ("text", "plan"),
    [('{"moves": "U→→"}', "U"), ('{"moves": "↑"}', None), ('{"moves": "D"} No: \\boxed{U}', "D")],
)
def test_sokoban_keeps_its_first_reading(text, plan):
    assert read_as_first_reader(Sokoban(), None, Reply(text=text)) == plan


LOOPS = [
    *"{[(<\"' \n#1*-`$\\→",
    *(
        "null",
        "\\boxed{",
        "\\text{",
        "<answer>",
        "Moves: ",
        "grid:\n",
        '"moves":',
        "#.#\n",
        "1 0\n",
    ),
    *(
        "Columns:\n##\n##\n",
        '["#",',
        "[1,",
        "confidence ",
        "the ",
        "<|channel|>final",
        "a:",
        ", ",
        "answer is A",
        "A\n",
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize("piece", LOOPS)
def test_reading_takes_linear_time(piece):
    def seconds(length):
        began = time.process_time()
        for game, key in (("sokoban", "moves"), ("nonogram", "grid")):
            for opening in ("", f'{{"{key}": ', f"{key}: "):
                read(game, opening + piece * (length // len(piece)) + "x}")
        return time.process_time() - began

    # Eight times the text takes 64 times as long if reading is quadratic.
    assert seconds(32_000) < 24 * seconds(4_000) + 0.1
