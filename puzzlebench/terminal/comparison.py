"""Prints the comparison of two rows."""

from collections.abc import Iterator, Sequence

from rich.console import Console

from puzzlebench.results.compare import GameComparison
from puzzlebench.terminal.printing import say


def print_comparison(games: Sequence[GameComparison], console: Console) -> None:
    for game in games:
        say(console, game.game, "bold")
        for line in _lines(game):
            say(console, line)
        console.print()


def _lines(game: GameComparison) -> Iterator[str]:
    for letter, standing in (("A", game.a), ("B", game.b)):
        flags = ", ".join(flag.label for flag in standing.flags)
        yield f"{letter}: {standing.row.label}" + (f" [{flags}]" if flags else "")
    if game.a.row.rules_key != game.b.row.rules_key:
        yield "They played by different rules, which may account for a difference."
    for test in game.tests:
        tier, found = test.tier, test.comparison
        interval = f" (95% interval {found.interval_text})" if found.interval else ""
        yield ""
        yield f"{tier}: {found.column.label}, A {found.a_text}, B {found.b_text}"
        yield f"  A - B = {found.difference_text}{interval}, {found.p_text}"
        yield f"  {found.sentence}"
