"""The C under ASan and UBSan, where it must also give the answers of the optimised build."""

from random import Random

import pytest

from puzzlebench_chess._native import lib
from puzzlebench_chess.solver import count_wins
from puzzlebench_chess.tables import ENDINGS, Loaded, table
from tests.plugins.chess.playing import MEN
from tests.support.sanitizers import sanitized_driver

SMALL = ["KQK", "KRK", "KPK"]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    return sanitized_driver("chess", tmp_path_factory.mktemp("driver"))


@pytest.mark.parametrize(
    "names", [SMALL, pytest.param([*SMALL, "KQKR"], marks=pytest.mark.slow)], ids=["3", "4"]
)
def test_building_listing_and_probing(driver, names):
    rng, loaded, answers = Random(0), Loaded(names), {}
    for name in names:
        number = ENDINGS[name].number
        answers["b", number] = f"{lib.CHESS_BUILT} {sum(table(name))}"
        answers["l", number, 0, 5] = count_wins(name, 3)
    # Men may share a square here, and some of the material has no table.
    for men in [*MEN.values(), "kpK", "Kk", "Kkn", "K", "KQQk", "KQRBNPk"] * 50:
        squares, black = rng.choices(range(64), k=len(men)), rng.randrange(2)
        answer = lib.chess_probe(loaded.pointer, men.encode(), bytes(squares), black)
        answers["p", men, black, *squares] = answer
    assert {0, 1} < {
        answer % 2 if answer < 253 else answer for answer in list(answers.values())[8:]
    }
    assert driver(answers) == list(map(str, answers.values()))


def test_a_table_needs_those_that_it_turns_into(driver):
    assert driver([("b", lib.CHESS_KPK)]) == [f"{lib.CHESS_LACKS_TABLE} 0"]
