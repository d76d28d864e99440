"""The texts of a tier's box for comparing two rows."""

from collections.abc import Sequence

from puzzlebench.report.tables import Pairs
from puzzlebench.results import Comparison


def verdicts(pairs: Pairs, places: Sequence[str]) -> dict[str, tuple[str, str]]:
    """For each two places, in either order, a plain sentence and the figures behind it."""
    found = {}
    for (i, j), pair in pairs.items():
        for a, b, ordered in ((places[i], places[j], pair), (places[j], places[i], pair.swapped)):
            found[f"{a},{b}"] = ordered.sentence, _figures(ordered, a, b)
    return found


def _figures(pair: Comparison, a: str, b: str) -> str:
    interval = f" (95% interval {pair.interval_text})" if pair.interval else ""
    rules = " They played by different rules." if pair.a.rules_key != pair.b.rules_key else ""
    return (
        f"{pair.column.label}: {pair.a_text} for row {a} and {pair.b_text} for row {b}, "
        f"a difference of {pair.difference_text}{interval}; {pair.p_text}.{rules}"
    )
