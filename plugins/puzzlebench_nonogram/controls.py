"""How a person plays: by filling in the grid."""

from puzzlebench.api import Painting
from puzzlebench_nonogram.puzzle import EMPTY, FILLED

PROTOCOL = "draws on the grid, answers once"
CONTROLS = Painting(
    goal="Fill cells so that every row and column fits its clue. A clue gives the lengths of the "
    "line's runs of filled cells, in order, with at least one empty cell between two runs. "
    "There is exactly one solution, and you answer once.",
    filled=FILLED,
    empty=EMPTY,
)
