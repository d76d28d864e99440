import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from puzzlebench.api import UserError
from puzzlebench_nonogram import listing
from puzzlebench_nonogram.game import Nonogram
from puzzlebench_nonogram.levels import NonogramOptions
from puzzlebench_nonogram.non_format import non_entries, non_text
from puzzlebench_nonogram.puzzle import Puzzle
from puzzlebench_nonogram.solver import analyse
from tests.plugins.nonogram.samples import NO_SOLUTION, NON, SOLUTION, TWO_SOLUTIONS, XML
from tests.plugins.nonogram.strategies import grids
from tests.support.reach import reached, reaches

GAME = Nonogram()
SOLVED = {
    "title": "Tea & toast",
    "width": 4,
    "height": 3,
    "solution": SOLUTION,
    "unique": True,
    "rounds": 1,
    "open_cells": 0,
}
NO_GOAL = NON.partition("\ngoal")[0]
ROWS_LAST = 'title "Tea &amp; toast"\ncolumns\n1,1\n1,1\n1\n1\nheight 3\nwidth 4\nrows\n2,1\n\n3'


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("puzzles")

    def write(text, name=None):
        path = folder / (name or ("mine.xml" if text.lstrip().startswith("<") else "mine.non"))
        path.write_bytes(text.encode())
        return path

    return write


def tier_of(path, **options):
    return GAME.levels("mine", NonogramOptions(file=path, **options))


NIN = "4 3\n2 1\n0\n3\n1 1\n1 1\n1\n1\n"
NIN_FORMS = {
    "clean": NIN,
    "windows": "\ufeff" + NIN.replace("\n", "\r\n").rstrip(),
    "commas and tabs": NIN.replace(" ", ",", 2).replace(" ", "\t"),
    "double spaced": "\n" + NIN.replace("\n", "\n\n"),
    "blank line as an empty clue": NIN.replace("\n0\n", "\n\n"),
    "comments": "# 2 puzzles\n" + NIN.replace("\n0\n", "\n0 # none\n# more\n"),
}


@pytest.mark.parametrize("form", NIN_FORMS)
def test_forms_of_a_nin_file(save, form):
    assert list(GAME.solve(save(NIN_FORMS[form], "mine.NIN"))) == [SOLVED | {"title": ""}]


def test_a_line_above_the_size_of_a_nin_file_is_its_title(save):
    assert list(GAME.solve(save(f"Tea & toast\n1 May\n\n{NIN}", "mine.nin"))) == [SOLVED]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Tea", "no line gives the width and height"),
        ("4\n3\n", "line 1: expected the width and height"),
        (NIN + "1\n", "has 8 clues, but 3 rows and 4 columns need 7"),
        (NIN.replace("\n3\n", "\nx\n"), "line 4: expected a whole number"),
        (NIN.replace("4 3", "3 4"), "row 1 does not fit"),
        ("999999999 999999999\n1\n", "too large"),
    ],
)
def test_a_bad_nin_file_is_refused_with_its_cause(save, text, cause):
    [error] = GAME.solve(save(text, "mine.nin"))
    assert cause in str(error)


def test_a_nonpack_is_read_past_a_bad_puzzle(save):
    parts = [NON, "width 101\nheight 1\n", "\ufeff" + NON, ""]
    text = "====\n".join(parts).replace("\n", "\r\n")
    first, second, third = GAME.solve(save("\ufeff" + text, "MINE.NONPACK"))
    assert first == third == SOLVED
    assert "puzzle 2: too large" in str(second)


@pytest.mark.parametrize("name", ["x" * 5000, "x" * 5000 + ".non", "a\0b", "a\0b.nin"], ids=len)
def test_a_name_that_no_file_can_have_is_a_users_error(tmp_path, name):
    with pytest.raises(UserError):
        tier_of(tmp_path / name)


def test_only_the_public_set_is_named_in_a_title():
    def title(**options):
        return GAME.levels("5x5", NonogramOptions(**options)).load(0).title

    assert title() == "5x5 puzzle 0 of set v1"
    assert title(set="some-secret") == "5x5 puzzle 0 of a private set"


FORMS = {
    "clean": NON,
    "no goal or final newline": NO_GOAL.rstrip(),
    "windows": "\ufeff" + NON.replace("\n", "\r\n"),
    "capitals and colons": NON.replace("width", "Width:").replace("rows", "ROWS:"),
    "spaces between blocks": NON.replace(",", " "),
    "padded, with semicolons": NON.replace(",", " ; ").replace("\n", " \t\n  "),
    "double spaced": NON.replace("\n", "\n\n"),
    "blank line as an empty clue": NON.replace("\n0\n", "\n\n"),
    "any order": ROWS_LAST,
    "comments": "# mine\n" + NON.replace("\n0\n", "\n# next\n0 # none\n"),
    "heading and unknown keys": 'My puzzle\n1 May\n\nby "me"\ncolor a #000\n' + NON + "note 3\n",
    "goal in rows": NO_GOAL + "goal\n1101\n0000\n1110\n",
    "goal in marks": NO_GOAL + 'goal "##.#....###."',
    "leading zeros": NON.replace("\n3\n", "\n0,0,03\n"),
    "xml": XML,
    "xml with an empty element": "\n" + XML.replace("<line></line>", "<line/>"),
    "xml with no puzzleset": XML.replace("<puzzleset>", "").replace("</puzzleset>", ""),
    "xml in one ink": XML.replace("black", "navy").replace("X", "*"),
    "xml with colours left out": "".join(x for x in XML.splitlines() if "<color" not in x),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_puzzle(save, form):
    assert list(GAME.solve(save(FORMS[form]))) == [SOLVED]


def test_blank_lines_as_the_first_and_last_clues(save):
    [solved] = GAME.solve(save("width 2\nheight 3\nrows\n\n1\n\n\ncolumns\n1\n\n"))
    assert solved["solution"] == ["..", "#.", ".."]


PROBLEMS = {
    "line 6: a colour puzzle": NON.replace("2,1\n", "2a,1b\n"),
    "a colour puzzle; only black": XML.replace("<count>3", '<count color="red">3'),
    "no solution: the clues contradict": NO_SOLUTION,
    "row clues fill 5 cells and the column clues 6": NO_GOAL.replace("\n3\n", "\n2\n"),
    "row 1 does not fit: it needs 5 cells, and a row has 4": NON.replace("2,1\n", "2,2\n"),
    "row 3 does not fit: it needs 300 cells": XML.replace(">3<", ">300<"),
    "its row 3 has the blocks 2, and the clue is 3": NON.replace('1110"', '1100"'),
    "its column 1 has the blocks 1, and the clue is 1 1": XML.replace("|XXX.|", "|.XXX|"),
    "the goal has 11 cells": NON.replace('1110"', '111"'),
    "the goal has '2'": NON.replace('1110"', '1112"'),
    "too large: 999999999 wide and 3 high": NON.replace("width 4", "width 999999999"),
    "too large: 4 wide and 101 high": XML.replace("<line></line>", "<line/>" * 99),
    "no rows or no columns": NON.replace("width 4", "width 0"),
    "no `height` line": NON.replace("height 3", ""),
    "line 2: width: expected a whole number, not 'four'": NON.replace("width 4", "width four"),
    "line 8: expected a whole number, not '-3'": NON.replace("\n3\n", "\n-3\n"),
    "row 3: expected a whole number, not '3.5'": XML.replace(">3<", ">3.5<"),
    "row 2: expected a <line> with a <count>": XML.replace("<line></line>", "<line>2</line>"),
    "lines 5 to 10: `rows` has 4 clues, but the height is 3": NON.replace("\n0\n", "\n0\n0\n"),
    "`columns` has 3 clues, but the width is 4": NO_GOAL.removesuffix("1\n"),
    "lines 5 to 7: `rows` has 2 clues": NON.replace("\n3\n", "\nl,1\n"),
    "a second `height`": NON + NON,
    'needs one <clues type="rows">': XML.replace('"rows"', '"row"'),
    "of the type 'triddler'": XML.replace('"grid"', '"triddler"'),
}


@pytest.mark.parametrize("cause", PROBLEMS)
def test_a_bad_puzzle_gets_its_file_its_place_and_the_cause(save, cause):
    path = save(PROBLEMS[cause])
    [error] = GAME.solve(path)
    assert isinstance(error, UserError)
    assert str(error).startswith(f"{path}, puzzle 1")
    assert cause in str(error)
    with pytest.raises(UserError) as raised:
        tier_of(path).load(0)
    assert str(raised.value) == str(error)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("empty.non", "\n", "holds no puzzle"),
        ("other.xml", "<html/>", "holds no puzzle"),
        pytest.param("deep.xml", "<a>" * 2000 + "</a>" * 2000, "holds no puzzle", id="deep"),
        ("cut.xml", XML[:300], "not well-formed XML"),
        (
            "entity.xml",
            '<!DOCTYPE a [<!ENTITY b "c">]><puzzle>&b;</puzzle>',
            "defines XML entities",
        ),
        ("picture.png", NON, "a name that ends in .non"),
    ],
)
def test_a_bad_file(save, name, text, cause):
    with pytest.raises(UserError, match=f"{name}: .*{cause}"):
        list(GAME.solve(save(text, name)))


def test_several_solutions_are_solved_but_never_benchmarked(save):
    path = save('title "Twins"\n' + TWO_SOLUTIONS)
    [solved] = GAME.solve(path)
    assert (solved["unique"], solved["rounds"], solved["open_cells"]) == (False, 0, 4)
    assert solved["solution"] in (["#.", ".#"], [".#", "#."])
    message = r"mine.non, puzzle 1 \('Twins'\): several solutions, which differ at row 1, column 1"
    with pytest.raises(UserError, match=message) as raised:
        tier_of(path).load(0)
    assert solved["problem"] == str(raised.value)


def test_an_unproved_puzzle_is_never_benchmarked(save, monkeypatch):
    monkeypatch.setattr(listing, "analyse", partial(analyse, node_budget=0))
    [solved] = GAME.solve(save(TWO_SOLUTIONS))
    assert (solved["unique"], solved["solution"]) == (None, None)
    with pytest.raises(UserError, match="too hard to prove"):
        tier_of(save(TWO_SOLUTIONS)).load(0)


def test_a_bad_puzzle_loses_no_other(save):
    puzzle = XML[XML.index("<puzzle ") : XML.index("</puzzleset>")]
    as_xml = XML.replace(puzzle, puzzle + puzzle.replace(">3<", ">9<") + puzzle)
    for text in as_xml, f"{NON}====\n{NO_SOLUTION}====\n{NON}":
        first, error, last = GAME.solve(save(text))
        assert first == last == SOLVED
        assert ", puzzle 2" in str(error)


def test_a_folder_is_a_tier_in_the_order_of_its_names(tmp_path):
    with pytest.raises(UserError, match="this folder has no file"):
        tier_of(tmp_path)
    files = {"c.XML": XML, "b.non": "", "a.non": non_text("A", ["#"]), "._a.non": "", "x.txt": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    levels = tier_of(tmp_path)
    assert (levels.available, levels.load(0).title, levels.load(2).title) == (3, "A", "Tea & toast")
    with pytest.raises(UserError, match=r"b\.non: holds no puzzle"):
        levels.load(1)


def test_a_tier_is_a_file_or_a_set(save):
    with pytest.raises(UserError, match="both `file` and `set`"):
        tier_of(save(NON), set="v2")


def test_the_dtd_is_not_fetched(save):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        text = XML.replace("pbn-0.3.dtd", f"http://127.0.0.1:{server.server_port}/pbn.dtd")
        solved = list(GAME.solve(save(text)))
        server.shutdown()
    assert (solved, requests) == ([SOLVED], [])


@reaches(empty_clue=0.15)
@given(grids())
def test_what_is_written_is_read_back(grid):
    reached("empty_clue", [] in Puzzle.of(grid).rows)
    [entry] = non_entries(non_text('"A" <b>\n& c', grid))
    assert (entry.title, entry.puzzle()) == ('"A" <b> & c', Puzzle.of(grid))
    assert entry.goal() == "".join(grid)


@reaches(solved=0.1, refused=0.2)
@given(st.sampled_from([NON, XML]), st.data())
def test_a_damaged_file_gives_the_puzzle_or_a_message(save, text, data):
    at = data.draw(st.integers(1, len(text)))
    damaged = text[:at] + data.draw(st.text('019²,-x\n<>/"', max_size=2)) + text[at + 1 :]
    try:
        results = list(GAME.solve(save(damaged)))
    except UserError as error:
        results = [error]
    for result in results:
        reached("solved", not isinstance(result, UserError))
        if reached("refused", isinstance(result, UserError)):
            assert "mine." in str(result)
        else:
            assert result["solution"] == SOLUTION


def test_published_non_files(shared_data):
    folder = shared_data / "nonograms"
    cases = list(map(json.loads, (folder / "expected.jsonl").read_text().splitlines()))
    assert {folder / case["file"] for case in cases} == set(folder.glob("*/*.non"))
    for case in cases:
        [solved] = GAME.solve(folder / case.pop("file"))
        assert {key: solved[key] for key in case} == case


@pytest.mark.parametrize("number", ["00001", "00021", "00023"])
def test_published_xml_files_equal_their_non_files(shared_data, number):
    [non] = shared_data.glob(f"nonograms/webpbn-non/webpbn-{number}-*.non")
    [from_xml] = GAME.solve(shared_data / f"nonograms/webpbn-xml/webpbn-{number}.xml")
    [from_non] = GAME.solve(non)
    assert from_xml | {"title": ""} == from_non | {"title": ""}


def test_a_published_colour_puzzle_is_refused_by_name(shared_data):
    [error] = GAME.solve(shared_data / "nonograms/webpbn-xml/webpbn-color-00047.xml")
    assert "00047.xml, puzzle 1 ('Not To Scale'): a colour puzzle" in str(error)
