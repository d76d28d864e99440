"""The Towers of Hanoi, as a whole game in one file."""

from puzzlebench import api

DISCS = 6
PEGS = "ABC"


class Hanoi(api.SearchGame):
    """A position gives the peg of each disc, from the smallest: "AAB" has the largest on B."""

    name = "hanoi"
    rules = (
        "You are playing the Towers of Hanoi. Get every disc onto peg C. The move A-B takes the "
        "top disc of peg A to peg B. A disc may never lie on a smaller one."
    )

    def first_position(self, rng):
        return "A" * DISCS

    def legal_moves(self, position):
        top = {peg: (position + peg).index(peg) for peg in PEGS}
        return [f"{here}-{there}" for here in PEGS for there in PEGS if top[here] < top[there]]

    def after(self, position, move):
        return position.replace(move[0], move[2], 1)

    def is_won(self, position):
        return position == "C" * DISCS

    def show(self, position):
        stacks = ([n for n in range(DISCS, 0, -1) if position[n - 1] == peg] for peg in PEGS)
        return "Each peg's discs by size, from the bottom:\nA: {}\nB: {}\nC: {}".format(*stacks)


@api.hookimpl
def puzzlebench_games():
    return [Hanoi()]
