"""What the repeats of one level say about it. Each function gives a value from 0 to 1."""

from collections import Counter
from collections.abc import Hashable, Sequence
from math import comb


def pass_at_k(repeats: int, wins: int, k: int) -> float:
    """The unbiased estimate of the chance that at least one of k tries wins. Needs k <= repeats."""
    return 1 - comb(repeats - wins, k) / comb(repeats, k)


def pass_all_k(repeats: int, wins: int, k: int) -> float:
    """The unbiased estimate of pass^k, the chance that all of k tries win. Needs k <= repeats."""
    return comb(wins, k) / comb(repeats, k)


def majority_vote(votes: Sequence[tuple[Hashable, bool]]) -> float:
    """Whether the commonest answer wins, from each answer and whether it won.

    A tie counts as the share of the tied answers that win. With no votes the level is lost.
    """
    counts = Counter(answer for answer, _ in votes)
    most = max(counts.values(), default=0)
    leading = [won for answer, won in votes if counts[answer] == most]
    return sum(leading) / len(leading) if leading else 0.0
