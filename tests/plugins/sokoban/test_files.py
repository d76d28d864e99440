"""Users' collections, as they are really saved."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench.api import UserError
from puzzlebench_sokoban.collection import split
from puzzlebench_sokoban.drawing import BadDrawing, tidy
from puzzlebench_sokoban.options import SokobanOptions
from tests.plugins.sokoban.playing import GAME, load
from tests.support.damage import damaged
from tests.support.reach import reached, reaches

ROWS = ["######", "##   #", "#@$ .#", "#  * #", "######"]
A = "\n".join(ROWS)
B = "#####\n#@$.#\n#####"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / "mine.xsb"
        path.write_bytes(text.encode())
        return path

    return save


@pytest.mark.parametrize(
    "text",
    [
        A,
        "\ufeff" + A.replace("\n", "\r\n") + "\r\n\r\n",
        A.replace("\n", "\r"),
        A.replace(" ", "-"),
        A.replace(" ", "_"),
        A.replace(" ", "\u00a0"),
        A.replace("\n", " \t\n"),
        "\n".join("    " + row for row in ROWS),
        "\n".join("\t" + row for row in ROWS),
        " #####\n##   #\n#@$ .#\n#  * #\n#####",
        "-#####\n##---#\n#pb-.#\n#--B-#\n#####-",
        "6#\n2#3-#\n#@$-.#\n#2-*-#\n6#",
        "6#|2#3-#|#@$-.#|#2-*-#|3(2#)|",
        "*#####  $\n##   # .\n#@$ .#  @\n#  * #\n#####.",
        f"* * * *\n{A}\n* * * *",
        A.replace("#@$ .#", "#@$ .#  ; start here"),
        f"##########\n# Mine 1 #\n##########\n\n# a comment\n#1\n{A}\n\n#####\n",
    ],
)
def test_spellings_of_one_level(saved, text):
    levels = GAME.levels("mine", SokobanOptions(file=saved(text)))
    assert (levels.available, levels.load(0).data) == (1, {"rows": ROWS})


def test_a_whole_file_is_played_by_default(saved):
    assert GAME.levels("mine", SokobanOptions(file=saved(f"{A}\n\n" * 12))).default == 12


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        (f"{A}\n\n{B}", ["", ""]),
        (f"; My set\n; by me\n\n; 1\n\n{A}\n\n; 2\n'Short'\n\n{B}\n", ["1", "2 'Short'"]),
        (f"One\n{A}\nTwo\n{B}", ["One", "Two"]),
        (f"{A}\nOne\n{B}\nTwo", ["One", "Two"]),
        (f"My set\n\n{A}\n; One\n\n{B}\n; Two\n", ["One", "Two"]),
        (f"; One\n\n{A}\n\n; Two\n\n{B}\n\nThe end\n", ["One", "Two"]),
        (f"Title: One\nAuthor: Me\n{A}\n\nTitle: Two\n{B}", ["One", "Two"]),
        (f"Title: Set\n\n{A}\nAuthor: Me\nTitle: One\n\n{B}\ntitle: Two", ["One", "Two"]),
        (f"One\n\n{A}\nSolution\nrrUUl\n\nTwo\n\n{B}\nAuthor: Me\nSolution:\nR", ["One", "Two"]),
    ],
)
def test_titles_before_or_after(text, titles):
    assert [entry.title for entry in split(text)] == titles


@pytest.mark.parametrize(
    ("drawing", "line", "cause"),
    [
        ("#####|# $.#|#####", 6, "no player"),
        ("######|#@$. #|#   @#|######", 8, "2 players"),
        ("######|#@$$.#|######", 6, r"boxes \(2\) and targets \(1\)"),
        ("#####|#@  #|#####", 6, "no box"),
        ("#####|#@$.#|## ##", 7, "wall round the player is open"),
        ("#####|#@$.|#####", 7, "wall round the player is open"),
        ("#####|#@$.#|  .|#####", 7, "wall round the player is open"),
        ("######|#@$.x#|######", 7, "'x' is none of"),
        ("######|#@$.\t#|######", 7, r"'\\t' is none of"),
        ("########|#@$.#$.#|########", 7, "walled off"),
        ("51#|#@$.46-#|51#", 6, "limit of 50x50"),
        ("999999999999#|#@$.#|5#", 6, "limit of 50x50"),
        ("5#|#@$.#|2(3#", 8, "bracket"),
        ("#####|#$@.#|#####", 6, "no solution"),
        ("####|#@*#|####", 6, "starts on a target"),
    ],
)
def test_a_bad_level_is_named_and_the_others_are_kept(saved, drawing, line, cause):
    path = saved(f"{B}\n\n; Bad\n{drawing.replace('|', chr(10))}\n\n{B}")
    where = re.escape(f"{path}, level 2 ('Bad'), line {line}: ")
    with pytest.raises(UserError, match=f"^{where}.*{cause}"):
        load("mine", 1, file=path)
    first, _, last = GAME.solve(path)
    assert (first["solution"], last["index"], last["optimal"]) == ("R", 2, 1)


def test_solve_tells_unsolvable_from_solved(saved):
    path = saved("#####\n#$@.#\n#####\n\n####\n#@*#\n####")
    lost, won = GAME.solve(path)
    assert (lost["status"], lost["optimal"], lost["solution"]) == ("unsolvable", None, None)
    assert lost["message"] == f"{path}, level 1, line 1: it has no solution"
    assert (won["status"], won["optimal"], won["solution"]) == ("solvable", 0, "")


def test_a_file_with_no_level(saved):
    with pytest.raises(UserError, match=r"mine\.xsb: no Sokoban level found"):
        list(GAME.solve(saved("Shopping list\n# eggs\n")))


def test_written_levels_read_back(saved):
    levels = {f"ladder-{index:03}": load("ladder", index) for index in (0, 2, 3)}
    [(name, text)] = GAME.write("ladder", levels)
    again = [load("mine", index, file=saved(text)) for index in range(3)]
    assert name == "ladder.xsb"
    assert [level.data for level in again] == [level.data for level in levels.values()]
    assert again[1].title == "ladder-002 (set v1)"


@reaches(changed_and_accepted=0.08, refused=0.2)
@given(damaged(st.just(A), [*"#@$.*+ -\n\t|()29;x", *"###   "], most_edits=2))
def test_a_damaged_drawing_is_refused_or_safe_for_the_solver(text):
    for entry in split(text):
        try:
            rows = tidy(entry.lines)
        except BadDrawing:
            rows = None
        reached("changed_and_accepted", rows and rows != tidy(ROWS))
        if reached("refused", rows is None):
            continue
        assert set(rows[0] + rows[-1] + "".join(row[0] + row[-1] for row in rows)) == {"#"}
        assert len(set(map(len, rows))) == len(re.findall("[@+]", "".join(rows))) == 1
        assert tidy(rows) == rows
